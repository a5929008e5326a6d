"""From a point's spec to the exact command, environment and folders of one launch on this machine."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sweeper.config.secrets import HIDDEN
from sweeper.measure import rank
from sweeper.measure.setup import Setup
from sweeper.model import MPI_LAUNCHERS, Pass
from sweeper.process import host
from sweeper.profilers import PROFILERS
from sweeper.profilers.base import Request
from sweeper.specs.launch import Hidden, LaunchSpec, revealed
from sweeper.specs.places import ARCH, BINARY, SCRATCH


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    bare: list[str]  # the same without the profiler
    name: str  # the program's, or its script's
    env: dict[str, str]  # what is added to sweeper's own
    hidden: tuple[str, ...]  # the names of those whose values are never shown or stored
    cwd: str
    stdin: str | None
    programs: tuple[str, ...]  # the prefix's, if there is one, and the command's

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
    profiler = []
    if pass_.kind.tool:
        profiler = _profilers_words(spec, setup, pass_, logs, only_regions=only_regions)
        env |= PROFILERS[pass_.profiler].environment(setup.tools[pass_.profiler])
    return Launch(
        argv=[*prefix, *profiler, *command],
        bare=[*prefix, *command],
        name=spec.name or Path(command[0]).name,
        env=env,
        hidden=tuple(name for name, value in spec.env if isinstance(value, Hidden)),
        cwd=filled(spec.cwd, marks),
        stdin=filled(spec.stdin, marks) if spec.stdin else None,
        programs=(*prefix[:1], command[0]),
    )


def _profilers_words(spec: LaunchSpec, setup: Setup, pass_: Pass, logs: str, *, only_regions: bool) -> list[str]:
    has_ranks = any(Path(word).name.partition(".")[0] in MPI_LAUNCHERS for word in spec.prefix)
    stem = f"{pass_.name}-{rank.PLACEHOLDER}" if has_ranks else ""
    request = request_for(setup, pass_, logs, stem, has_parts=bool(spec.function))
    words = [
        setup.tools[pass_.profiler],
        *PROFILERS[pass_.profiler].command(replace(request, only_regions=only_regions)),
    ]
    if not has_ranks:
        return words
    chosen = ",".join(map(str, setup.specs[pass_.kind].ranks)) or "all"
    return [sys.executable, "-I", "-S", rank.__file__, chosen, str(len(words)), *words]
