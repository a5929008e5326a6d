"""nvprof."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sweeper.gpu.toolkit import ask
from sweeper.model import Diagnosis, Profile, Scope
from sweeper.passes import Role
from sweeper.profilers.base import CommandLine, Profiler, Request
from sweeper.profilers.database import SQLITE, open_database
from sweeper.profilers.diagnoses import FLUSH, NO_KERNELS
from sweeper.profilers.nvprof import command, export, log
from sweeper.profilers.nvprof.complaints import COMPLAINTS
from sweeper.profilers.vocabulary import METRICS, NativeNames
from sweeper.text.numbers import Numbers

_HERE = Path(__file__).parent
_DLL_NOT_FOUND = 0xC0000135


class Nvprof(Profiler):
    name = "nvprof"
    roles = (Role.TIMES, Role.COUNTERS)
    install_hint = "Install a CUDA toolkit up to version 12, and put nvprof on PATH."
    report_suffix = ".nvvp"
    summary_has_shapes = False
    adds_registers = "nvprof's patch for concurrent kernels adds to it, which the trace pass avoids"
    native_names = NativeNames(_HERE / "metrics.csv", (_HERE / "metric_names.txt").read_text().split())
    formulas = _HERE / "formulas.csv"
    no_kernels = replace(NO_KERNELS, remedy=FLUSH)
    command_line = CommandLine(
        other_names=("pgprof",),
        flags="-[sfhV]|--(analysis-metrics|dependency-analysis|profile-(all|child)-processes|query-.*|csv|print-.*"
        "|quiet|force-overwrite|help|version)",
        of_report="-o|--export-profile",
        of_output="-[fsu]|--(csv|log-file|demangling|normalized-time-unit|force-overwrite|quiet"
        "|profile-child-processes|print-(?!gpu-trace).*)",
    )
    complaints = COMPLAINTS
    text_clue = log.CLUE
    command = staticmethod(command.command)
    parse = staticmethod(log.parse)

    def preference(self, role: Role, capability: tuple[int, int]) -> int:
        if capability < (7, 5):
            return 5
        return 1 if role is Role.TIMES and capability < (8, 0) else 0

    def environment(self, tool: str) -> Mapping[str, str]:
        """On Windows it needs CUPTI's library, which the toolkit does not put on PATH."""
        library = next(Path(tool).parent.parent.glob("extras/CUPTI/lib*/cupti*.dll"), None)
        return {"PATH": os.pathsep.join([os.environ.get("PATH", ""), str(library.parent)])} if library else {}

    def refusal(self, request: Request, code: int, output: str) -> Diagnosis | None:
        if code % 2**32 == _DLL_NOT_FOUND:
            remedy = "Put the toolkit's folder extras/CUPTI/lib64 on PATH."
            return Diagnosis("it exited with 0xC0000135, which means that a DLL was not found", remedy, Scope.MACHINE)
        return super().refusal(request, code, output)

    def refused_metrics(self, said: str, asked: Collection[str]) -> set[str]:
        names = re.findall(r'(?:Metric|Event) "([^"]*)" cannot be found', said)
        return {name for name in asked if name.removeprefix("event:") in names}

    def read_own(self, path: Path, request: Request) -> list[Profile]:
        if path.suffix == self.report_suffix:  # when it writes one, it prints no table
            return self.read_binary(path, SQLITE) or []
        return super().read_own(path, request)

    def read_binary(self, path: Path, start: bytes) -> list[Profile] | None:
        if not start.startswith(SQLITE):
            return None
        with open_database(path) as database:
            if "StringTable" not in database.tables:
                return None
            (profile,) = self.profiles([export.parse(database)])
            if not export.has_unnamed_records(database):
                return [profile]
        options = ["--import-profile", str(path.absolute()).replace("%", "%%"), *command.CSV]
        printed = self.profiles(log.parse(ask([tool, *options], None), Numbers("."))) if (tool := self.find()) else []
        more = [s for p in printed for s in p.samples if p.kind.reads_counters or s.kind in ("api", "openacc")]
        if not more:
            cause = "its counters and OpenACC events need nvprof to name them"
            return [replace(profile, diagnosis=profile.diagnosis or Diagnosis(cause, self.install_hint, Scope.WARNING))]
        return [replace(profile, samples=(*profile.samples, *more))]

    def spellings(self, metric: str, asked_as: str) -> list[Sequence[str]]:
        if asked_as.startswith("event:") or metric not in METRICS:
            return [] if "__" in asked_as else [[asked_as.removeprefix("nvprof:")]]
        return super().spellings(metric, asked_as)

    def stored_name(self, asked_as: str) -> str | None:
        return asked_as.partition(":")[2] if asked_as.startswith(("nvprof:", "event:")) else None
