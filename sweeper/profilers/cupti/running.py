"""This module says which GPUs CUPTI suits, and makes the launcher's command line."""

from sweeper.config.sections import Calls
from sweeper.model import Diagnosis, Scope
from sweeper.passes import Role
from sweeper.profilers.cupti.installation import CuptiInstallation
from sweeper.profilers.cupti.reading import TRACE_SUFFIX, CuptiReader
from sweeper.profilers.request import Request
from sweeper.profilers.running import Preference, Profiler

_FIRST_CAPABILITY = (5, 0)  # the oldest that CUDA 12 supports


class Cupti(Profiler):
    """This makes the command lines of library/launcher.cpp."""

    name = "cupti"
    installation = CuptiInstallation()
    reader = CuptiReader()
    roles = (Role.TIMES,)
    yields_to_wall_time = True
    tells_parts = True

    def preference(self, role: Role, capability: tuple[int, int]) -> Preference:
        """Return a place below nsys's, until `make gpu-check` has recorded that their times agree on a GPU."""
        if role is Role.TIMES and capability >= _FIRST_CAPABILITY:
            return Preference.UNPROVEN
        return Preference.NEVER

    def why_not_in_range(self, calls: Calls | None) -> str | None:
        return None

    def command(self, request: Request) -> list[str]:
        return ["--output", request.path(TRACE_SUFFIX), *request.extra, "--"]

    def refusal(self, request: Request, code: int, output: str) -> Diagnosis | None:
        if request.extra:
            return Diagnosis("it takes no options", "Remove profiler_args.summary.", Scope.REQUEST)
        return None
