"""show, status and an empty resume on 100,000 points of 10 metrics, beside pandas reading the same rows."""

import sys

import pandas as pd

from benchmarks.measuring import SWEEPER, cost_of, say, say_ratio, side_by_side


def _commands(name: str) -> dict[str, list[str]]:
    return {
        "show": [*SWEEPER, "show", name],
        "status": [*SWEEPER, "status", name],
        "resume": [*SWEEPER, "run", f"{name}.yaml", "--out", name],
    }


def main() -> None:
    for name, columns in (("small", 200), ("large", 2000)):
        cost_of([sys.executable, "-m", "benchmarks.filler", name, "50", str(columns)])
    cost_of([sys.executable, "-c", "import sweeper; sweeper.load('large').to_parquet('one.parquet')"])
    costs = side_by_side(
        {"pandas": [sys.executable, "-c", "import pandas; pandas.read_parquet('one.parquet')"], **_commands("large")}
    )
    if len(pd.read_parquet("large/results", columns=["repeat"])) != 10 * 50 * 2000:
        raise SystemExit("The resume has launched something.")
    for name, small in side_by_side(_commands("small")).items():
        say_ratio(f"{name} / read_parquet", costs[name], costs["pandas"], 3)
        say(f"{name}, MB", costs[name].megabytes, 1024)
        say(f"{name}, time against a tenth of the points", costs[name].seconds / small.seconds, 10)
