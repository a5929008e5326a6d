"""ncu's .ncu-rep files, through NVIDIA's ncu-report package."""

import math
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.profilers.ncu.calls import Call, classified
from sweeper.profilers.sums import LoggedRun
from sweeper.profilers.units import base_unit


def parse(path: Path) -> LoggedRun:
    """Raises ImportError where the package is not installed."""
    import ncu_report

    try:
        report = ncu_report.load_report(str(path))
    except (OSError, RuntimeError, ValueError) as error:
        raise SweeperError(f"ncu-report cannot open it ({error}). It is damaged, or from a newer ncu.") from None
    run = LoggedRun()
    for calls in report:
        for action in calls:
            call = Call(action.name(action.NameBase_MANGLED))
            for name in action.metric_names():
                value = action[name].value()
                factor, unit = base_unit(action[name].unit() or "")
                if isinstance(value, int | float):
                    call.values[name, unit] = (value * factor,) if math.isfinite(value) else "nan"
                elif isinstance(value, str) and not name.startswith(("group:", "breakdown:")):
                    call.values[name, ""] = value
            call.add_to(run)
    return classified(run)
