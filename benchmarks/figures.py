"""This module prints a benchmark's figures beside their targets.

A target is the largest value that the project aims for. The targets are a matter of judgement, and missing one is
reported but is no failure.
"""

from benchmarks.measuring import Cost

MEMORY_TARGET_MEGABYTES = 1024  # for any command on a large store or log


def print_figure(title: str, value: float, *, target: float | None = None, detail: str = "") -> None:
    """Print a line such as "seconds to open: 2.5 (target 3: met)  [detail]"."""
    line = f"{title}: {value:.3g}"
    if target is not None:
        verdict = "met" if value <= target else "MISSED"
        line += f" (target {target:g}: {verdict})"
    if detail:
        line += f"  [{detail}]"
    print(line, flush=True)


def print_time_ratio(title: str, measured: Cost, baseline: Cost, *, target: float | None = None) -> None:
    """Print how many times as long one command took as another, with both times and the first one's memory."""
    detail = f"{measured.seconds:.2f} s against {baseline.seconds:.2f} s; {measured.megabytes:.0f} MB"
    print_figure(title, measured.seconds / baseline.seconds, target=target, detail=detail)
