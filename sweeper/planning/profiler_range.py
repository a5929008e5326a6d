"""This module refuses `profile_from_start: false` where a number would still be one for the whole program."""

from collections.abc import Sequence

from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError, under
from sweeper.model import Pass
from sweeper.profilers import PROFILERS


def require_passes_within_range(campaign: Campaign, passes: Sequence[Pass]) -> None:
    """Raise unless these passes can keep to the program's cudaProfilerStart and cudaProfilerStop, if they must."""
    if campaign.profile_from_start or not campaign.launches:
        return
    with under("profile_from_start"):
        if campaign.function:
            raise SweeperError("a function's points share one process. Use `with sweeper.region():` in it instead.")

        timed_passes = [pass_ for pass_ in passes if pass_.kind.is_timed]
        if timed_passes and not any(pass_.kind.tool for pass_ in timed_passes):
            raise SweeperError(
                "no profiler times the kernels here, and the wall time would be that of the whole program. "
                "Use a GPU, a profiler and the pass summary, or remove this key."
            )

        for pass_ in passes:
            if pass_.kind.tool:
                calls = campaign.calls if pass_.kind.reads_counters else None
                obstacle = PROFILERS[pass_.profiler].why_not_in_range(calls)
                if obstacle:
                    raise SweeperError(obstacle)
