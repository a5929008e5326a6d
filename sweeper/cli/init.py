"""init: a first campaign for the user's own program."""

import json
import logging
import os
import re
import shlex
import shutil
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from sweeper.config.template import Command
from sweeper.errors import SweeperError
from sweeper.model import MPI_LAUNCHERS
from sweeper.planning.wrappers.clients import Circumstances
from sweeper.planning.wrappers.refusals import refusal_of, uses_in
from sweeper.planning.wrappers.retyping import Request
from sweeper.planning.wrappers.table import Kind
from sweeper.text.numbers import typed

log = logging.getLogger("sweeper")

_CAMPAIGN = """\
# Run it with:  sweeper run {file}
# Each {{name}} takes that parameter's values in turn. Nothing runs through a shell.
command: {command}

# A value, a list, range(32, 1025, 32) or pow2(32, 1024). Rename them to suit.
params:{params}

# where: [{example} <= 1024]                  # leave out the other points
# metrics: [achieved_occupancy]       # or a group: occupancy, memory, roofline, full
# capture: {{error: 'error = (\\S+)'}}   # a number that the program prints
# check: [error < 1e-6]               # a point that fails this is never the best
# timeout: 60                         # seconds for each launch
# repeats: auto
"""


def _check_wrappers(arguments: Namespace) -> None:
    """Refuse a command that `run` would refuse. For a container, that depends on keys that are yet to be written."""
    request = Request("init", (arguments.file,) if arguments.file else (), prefix=(), command=tuple(arguments.program))
    circumstances = Circumstances(Path.cwd(), is_here=False)
    refusal = refusal_of(request, circumstances)
    if not refusal:
        return
    first = next(use for use in uses_in(request, circumstances) if use.start.kind not in (Kind.LOCAL, Kind.SHELL))
    if first.start.kind is not Kind.ENGINE or refusal_of(request, replace(circumstances, may_profile=False)):
        raise SweeperError(refusal)
    log.warning(refusal)


def init(arguments: Namespace) -> int:
    if not arguments.program:
        raise SweeperError("Put your program after --, as in: sweeper init -- ./app 4096 256")
    Command.parse(arguments.program)
    program, *words = arguments.program
    _check_wrappers(arguments)
    if Path(program).stem in MPI_LAUNCHERS:
        raise SweeperError(f"Leave out {program}, and then add a line such as 'prefix: {program} -n 4' to the file.")
    if not shutil.which(program):
        log.warning(f"'{program}' is not a program here yet. Build it before you run the campaign.")
    script = [word for word in words[:1] if re.search(r"\.(py|sh|jl|pl)$", word)]
    path = Path(arguments.file or f"{Path((script or [program])[0]).stem}.yaml")
    if path.exists():
        raise SweeperError(f"{path} exists already. Name another file: sweeper init other.yaml -- ...")
    if Path(program).name != program and not Path(program).is_absolute():  # paths in a campaign start from its file
        program = os.path.join(".", os.path.relpath(program, path.parent))  # noqa: PTH118
    params: dict[str, str] = {}
    written = [program]
    for before, word in zip(["", *words], words, strict=False):
        option, equals, value = word.rpartition("=")
        if named := re.findall(r"\{(\w+)\}", word):
            params |= {name: "[1]" for name in named if name not in params}
        elif not isinstance(typed(value), str):
            label = re.sub(
                r"\W", "_", (option if equals else before if re.match("--?[A-Za-z]", before) else "").lstrip("-")
            )
            name = label if label.isidentifier() and label not in params else f"arg{len(params) + 1}"
            params[name], word = f"[{value}]", f"{option}{equals}{{{name}}}"
        written.append(word.replace("${", "\\${"))
    command = " ".join(word if re.fullmatch(r"[\w{}=./:,+-]+", word) else shlex.quote(word) for word in written)
    lines = "".join(f"\n  {name}: {values}" for name, values in params.items()) or " {}"
    facts = {
        "file": shlex.quote(str(path)),
        "command": json.dumps(command, ensure_ascii=False),
        "example": next(iter(params), "n"),
    }
    path.write_text(_CAMPAIGN.format(params=lines, **facts), encoding="utf-8")
    print(f"Wrote {path}. Add values to its params, then: sweeper run {facts['file']}")
    return 0
