"""`sweeper init` writes a first campaign for the user's own program."""

import logging
import shlex
import shutil
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.errors import SweeperError
from sweeper.launchers import is_mpi_launcher

log = logging.getLogger("sweeper")

SUMMARY = "Write a short, commented campaign for your own program."
EXAMPLES = ("sweeper init -- ./app 4096 256",)

_SCRIPT_SUFFIXES = (".py", ".sh", ".jl", ".pl")


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="where to write it (default: PROGRAM.yaml)")
    options.add_program(parser, "The program follows --, and each number among its arguments becomes a parameter.")


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.cli.first_campaign import first_campaign
    from sweeper.config.template import Command

    command = arguments.program
    if not command:
        raise SweeperError("Put your program after --, as in: sweeper init -- ./app 4096 256")
    Command.parse(command)  # this raises an error for a command that no campaign could have
    _check_wrappers(command, arguments.file)
    _check_program(command[0])

    path = Path(arguments.file or f"{_name_of(command)}.yaml")
    if path.exists():
        raise SweeperError(f"{path} exists already. Name another file: sweeper init other.yaml -- ...")
    path.write_text(first_campaign(command, path), encoding="utf-8")
    print(f"Wrote {path}. Add values to its params, then: sweeper run {shlex.quote(str(path))}")
    return ExitStatus.OK


def _check_wrappers(command: list[str], file: str | None) -> None:
    """Refuse a command that `run` would refuse. For a container, only warn if profiler=none would let it run."""
    from sweeper.planning.wrappers.clients import Circumstances
    from sweeper.planning.wrappers.known_wrappers import WrapperKind
    from sweeper.planning.wrappers.refusals import refusal_of, uses_in
    from sweeper.planning.wrappers.typed_request import Request

    request = Request("init", (file,) if file else (), prefix=(), command=tuple(command))
    circumstances = Circumstances(Path.cwd(), is_here=False)
    refusal = refusal_of(request, circumstances)
    if not refusal:
        return
    kinds = [use.start.kind for use in uses_in(request, circumstances)]
    refused_kind = next(kind for kind in kinds if kind not in (WrapperKind.LOCAL, WrapperKind.SHELL))
    if refused_kind is not WrapperKind.ENGINE or refusal_of(request, replace(circumstances, may_profile=False)):
        raise SweeperError(refusal)
    log.warning(refusal)


def _check_program(program: str) -> None:
    if is_mpi_launcher(program):
        raise SweeperError(f"Leave out {program}, and then add a line such as 'prefix: {program} -n 4' to the file.")
    if not shutil.which(program):
        log.warning(f"'{program}' is not a program here yet. Build it before you run the campaign.")


def _name_of(command: list[str]) -> str:
    """Return the name of a command's program, or that of its script if it is one such as `python bench.py`."""
    program, *words = command
    if words and words[0].endswith(_SCRIPT_SUFFIXES):
        return Path(words[0]).stem
    return Path(program).stem
