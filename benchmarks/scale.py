"""This benchmark times `show`, `status` and a resume with nothing left to do, on 100,000 points of 10 metrics.

It compares them with pandas reading the same rows from one file, and with themselves on a tenth of the points.
"""

import sys

import pandas as pd

from benchmarks.figures import MEMORY_TARGET_MEGABYTES, print_figure, print_time_ratio
from benchmarks.measuring import SWEEPER, prepare_with, python_command, side_by_side

ROWS = 50
SMALL_COLUMNS = 200
LARGE_COLUMNS = 10 * SMALL_COLUMNS
METRICS_PER_POINT = 10  # the filler stores a duration and nine captures


def main() -> None:
    prepare_with([sys.executable, "-m", "benchmarks.filler", "small", str(ROWS), str(SMALL_COLUMNS)])
    prepare_with([sys.executable, "-m", "benchmarks.filler", "large", str(ROWS), str(LARGE_COLUMNS)])
    prepare_with(python_command("import sweeper; sweeper.load('large').to_parquet('one.parquet')"))

    read_parquet = python_command("import pandas; pandas.read_parquet('one.parquet')")
    large_costs = side_by_side({"pandas": read_parquet, **_commands_on("large")})
    stored_rows = len(pd.read_parquet("large/results", columns=["repeat"]))
    if stored_rows != METRICS_PER_POINT * ROWS * LARGE_COLUMNS:
        raise SystemExit("The resume has launched something.")
    small_costs = side_by_side(_commands_on("small"))

    for name, small in small_costs.items():
        large = large_costs[name]
        print_time_ratio(f"{name} / read_parquet", large, large_costs["pandas"], target=3)
        print_figure(f"{name}, MB", large.megabytes, target=MEMORY_TARGET_MEGABYTES)
        print_figure(f"{name}, time against a tenth of the points", large.seconds / small.seconds, target=10)


def _commands_on(store: str) -> dict[str, list[str]]:
    return {
        "show": [*SWEEPER, "show", store],
        "status": [*SWEEPER, "status", store],
        "resume": [*SWEEPER, "run", f"{store}.yaml", "--out", store],
    }
