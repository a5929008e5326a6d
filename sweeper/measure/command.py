"""From a point's spec to the exact command, environment and folders of one launch on this machine."""

import json
import os
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sweeper.config.secrets import HIDDEN
from sweeper.measure import rank, separation
from sweeper.measure.point_setup import setup_for
from sweeper.measure.setup import Setup
from sweeper.model import MPI_LAUNCHERS, Pass
from sweeper.process import guardian, host
from sweeper.profilers import PROFILERS
from sweeper.profilers.base import Request
from sweeper.specs.launch import Hidden, LaunchSpec, revealed
from sweeper.specs.places import ARCH, BINARY, SCRATCH


@dataclass(frozen=True)
class Launch:
    argv: list[str]  # as it is shown and recorded
    started: list[str]  # the same with the shells that keep the profiler's words apart from the program's
    bare: list[str]  # the same without the profiler
    name: str  # the program's, or its script's
    env: dict[str, str]  # what is added to sweeper's own
    hidden: tuple[str, ...]  # the names of those whose values are never shown or stored
    cwd: str
    stdin: str | None
    programs: tuple[str, ...]  # the prefix's, if there is one, and the command's
    temporary: str  # the folder to make for the profiler's temporary files, if it needs one

    @property
    def starts_with_shell(self) -> bool:
        """Return whether the first process is the shell before the profiler, as it is where there is no prefix."""
        return self.started[0] != self.argv[0]

    @property
    def shown_env(self) -> dict[str, str]:
        return {**self.env, **dict.fromkeys(self.hidden, HIDDEN)}

    def for_log(self) -> dict[str, Any]:
        facts = {"argv": self.argv, "bare": self.bare, "name": self.name, "env": self.shown_env}
        return facts | {"cwd": self.cwd, "stdin": self.stdin}


def uses_scratch(spec: LaunchSpec) -> bool:
    return SCRATCH in "".join((*spec.argv, *spec.prefix, spec.cwd, *revealed(spec.env).values()))


def request_for(setup: Setup, pass_: Pass, logs: str, stem: str = "", *, has_parts: bool = False) -> Request:
    spec = setup.specs[pass_.kind]
    wanted = (*pass_.metrics, *spec.metrics)
    names = [name for metric, names in setup.native_metrics.items() if metric in wanted for name in names]
    return Request(
        pass_.kind,
        Path(logs),
        stem or pass_.name,
        metrics=tuple(dict.fromkeys(names)),
        kernels=spec.kernels.pattern if spec.kernels else None,
        calls=spec.calls,
        extra=spec.args,
        keep_report=spec.keep_reports and pass_.kind.reads_counters,
        has_parts=has_parts,
        each_call=bool(spec.reading.warmup_calls) or spec.reading.timeline,
        help=setup.helps.get(pass_.profiler, ""),
    )


def launch_for(
    spec: LaunchSpec, setup: Setup, pass_: Pass, binary: str, logs: str, scratch: str, *, only_regions: bool = False
) -> Launch:
    marks = {BINARY: binary, SCRATCH: scratch, ARCH: setup.arch}
    filled = setup.folders.filled
    command = [filled(word, marks) for word in spec.argv]
    prefix = [filled(word, marks) for word in spec.prefix]
    for words in filter(None, (command, prefix)):
        words[0] = setup.programs.get(words[0], words[0])
    if spec.function:
        job = json.dumps({"points": [json.loads(spec.function.arguments)], "optional": spec.function.optional})
        command += ["-u", "-m", host.__name__, filled(spec.function.file), spec.function.name, job]

    env = {name: filled(value, marks) for name, value in revealed(spec.env).items()}
    shown: list[str] = []
    started: list[str] = []
    temporary = ""
    if pass_.kind.tool:
        profiler = PROFILERS[pass_.profiler]
        has_ranks = any(Path(word).name.partition(".")[0] in MPI_LAUNCHERS for word in spec.prefix)
        stem = f"{pass_.name}-{rank.PLACEHOLDER}" if has_ranks else ""
        request = request_for(setup_for(setup, spec), pass_, logs, stem, has_parts=bool(spec.function))
        shown = [setup.tools[pass_.profiler], *profiler.command(replace(request, only_regions=only_regions))]
        started = shown
        if separation.IS_POSSIBLE:
            temporary = _temporary_folder(env, logs) if profiler.records_in_tmpdir else ""
            started = separation.Separation(
                messages=request.path(separation.MESSAGES_SUFFIX),
                temporary=temporary,
                takes_stdout=profiler.prints_on_stdout(request),
            ).around(shown)
        if has_ranks:
            shown = _in_each_rank(shown, setup.specs[pass_.kind].ranks)
            started = _in_each_rank(started, setup.specs[pass_.kind].ranks)
        env |= profiler.environment(setup.tools[pass_.profiler])
    return Launch(
        argv=[*prefix, *shown, *command],
        started=[*prefix, *started, *command],
        bare=[*prefix, *command],
        name=spec.name or Path(command[0]).name,
        env=env,
        hidden=tuple(name for name, value in spec.env if isinstance(value, Hidden)),
        cwd=filled(spec.cwd, marks),
        stdin=filled(spec.stdin, marks) if spec.stdin else None,
        programs=(*prefix[:1], command[0]),
        temporary=temporary,
    )


def _temporary_folder(env: dict[str, str], logs: str) -> str:
    """Return a path within the usual folder for temporary files, which the user may have chosen for its room."""
    chosen = env.get("TMPDIR") or os.environ.get("TMPDIR")
    parent = chosen if chosen and os.access(chosen, os.W_OK) else tempfile.gettempdir()
    return str(Path(parent, guardian.temporary_name(Path(logs).name)).absolute())


def _in_each_rank(profiler: list[str], ranks: tuple[int, ...]) -> list[str]:
    chosen = ",".join(map(str, ranks)) or "all"
    return [sys.executable, "-I", "-S", rank.__file__, chosen, str(len(profiler)), *profiler]
