"""This module says which GPUs nvprof suits, how it is started, and how metrics are asked of it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from sweeper.config.sections import Calls
from sweeper.model import Diagnosis, Scope
from sweeper.passes import Role
from sweeper.profilers.nvprof.command import EVENT_PREFIX, REPORT_SUFFIX, command_for
from sweeper.profilers.nvprof.installation import INSTALLATION
from sweeper.profilers.nvprof.reading import NvprofReader
from sweeper.profilers.request import Request
from sweeper.profilers.running import CommandLine, Preference, Profiler
from sweeper.profilers.vocabulary.metric_names import METRICS

_FIRST_CAPABILITY_WITHOUT_COUNTERS = (7, 5)
_FIRST_CAPABILITY_WITHOUT_TIMES = (8, 0)
_DLL_NOT_FOUND = 0xC0000135  # an exit code on Windows
_METRIC_PREFIX = "nvprof:"  # marks a name in a campaign as nvprof's own


class Nvprof(Profiler):
    """This makes the command lines of nvprof."""

    name = "nvprof"
    installation = INSTALLATION
    reader = NvprofReader()
    roles = (Role.TIMES, Role.COUNTERS)
    summary_has_shapes = False
    report_suffix = REPORT_SUFFIX
    command_line = CommandLine(
        other_names=("pgprof",),
        flags="-[sfhV]|--(analysis-metrics|dependency-analysis|profile-(all|child)-processes|query-.*|csv|print-.*"
        "|quiet|force-overwrite|help|version)",
        of_report="-o|--export-profile",
        of_output="-[fsu]|--(csv|log-file|demangling|normalized-time-unit|force-overwrite|quiet"
        "|profile-child-processes|print-(?!gpu-trace).*)",
    )
    command = staticmethod(command_for)

    def preference(self, role: Role, capability: tuple[int, int]) -> Preference:
        if capability < _FIRST_CAPABILITY_WITHOUT_COUNTERS:
            return Preference.BEST
        if role is Role.TIMES and capability < _FIRST_CAPABILITY_WITHOUT_TIMES:
            return Preference.LAST_RESORT
        return Preference.NEVER

    def why_not_in_range(self, calls: Calls | None) -> str | None:
        if calls and calls.skip:
            return (
                "nvprof reads the counters of all the calls in the range, and cannot leave out the first. Remove "
                "calls.skip and calls.warmup, or call cudaProfilerStart() after those calls."
            )
        return None

    def environment(self, tool: str) -> Mapping[str, str]:
        """Return a PATH that has CUPTI's library, which nvprof needs on Windows and the toolkit does not put there."""
        toolkit = Path(tool).parent.parent
        library = next(toolkit.glob("extras/CUPTI/lib*/cupti*.dll"), None)
        if not library:
            return {}
        return {"PATH": os.pathsep.join([os.environ.get("PATH", ""), str(library.parent)])}

    def refusal(self, request: Request, code: int, output: str) -> Diagnosis | None:
        unsigned_code = code % 2**32
        if unsigned_code == _DLL_NOT_FOUND:
            remedy = "Put the toolkit's folder extras/CUPTI/lib64 on PATH."
            return Diagnosis("it exited with 0xC0000135, which means that a DLL was not found", remedy, Scope.MACHINE)
        return super().refusal(request, code, output)

    def spellings(self, metric: str, asked_as: str) -> list[Sequence[str]]:
        """Return nvprof's names for a shared metric. An event or an unknown name is passed on as it was asked for."""
        if metric in METRICS and not asked_as.startswith(EVENT_PREFIX):
            return super().spellings(metric, asked_as)
        if "__" in asked_as or ":" in metric:  # such a name is one of Nsight Compute's
            return []
        return [[asked_as.removeprefix(_METRIC_PREFIX)]]

    def stored_name(self, asked_as: str) -> str | None:
        if asked_as.startswith((_METRIC_PREFIX, EVENT_PREFIX)):
            return asked_as.partition(":")[2]
        return None
