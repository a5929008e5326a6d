"""This benchmark times `history` over 365 runs of 500 points, beside pandas reading that store.

The numbers are made up. Running this module as a program fills the store.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.figures import MEMORY_TARGET_MEGABYTES, print_figure, print_time_ratio
from benchmarks.measuring import SWEEPER, prepare_with, python_command, side_by_side
from sweeper.config.loading import load_campaign
from sweeper.model import Pass, Point, Result, RowKind, Sample
from sweeper.planning.invocation import Invocation
from sweeper.store import results
from sweeper.store.folder import unique_name
from sweeper.store.record import PointRole, Record, no_launches, write_record
from sweeper.store.runs import PassSet

CAMPAIGN = "command: /bin/true {a} {b}\nprofiler: none\nparams: {a: 'range(20)', b: 'range(25)'}"
NIGHTS = 365

# Every point has 2% of noise, and gets about 10% slower on one night, so that each series has a step to find.
LOG_NOISE = 0.02
LOG_SLOWDOWN = 0.1
FIRST_SLOW_NIGHT = 200


def main() -> None:
    prepare_with([sys.executable, "-m", "benchmarks.history"])
    commands = {
        "pandas": python_command("import pandas; pandas.read_parquet('store/results')"),
        "history": [*SWEEPER, "history", "store"],
    }
    costs = side_by_side(commands, rounds=5)
    print_time_ratio("history / read_parquet", costs["history"], costs["pandas"], target=3)
    print_figure("history, MB", costs["history"].megabytes, target=MEMORY_TARGET_MEGABYTES)


def _fill_store() -> None:
    """Store a run of the campaign for each night, with the night's number as its label."""
    Path("c.yaml").write_text(CAMPAIGN)
    invocation = Invocation(load_campaign("c.yaml"), "store")
    store = invocation.store
    plan = invocation.plan()
    points = invocation.points(plan)
    record = Record(invocation.new_run(), plan.as_table(PointRole.PLANNED), no_launches())
    first_run = write_record(store, record).run
    generator = np.random.default_rng(0)

    for night in range(NIGHTS):
        pass_ = replace(invocation.pass_sets[0].passes[-1], options=f'{{"label": "{night}"}}')
        run = replace(first_run, run_id=store.new_run_id(), label=str(night), pass_sets=[PassSet("cpu", [pass_])])
        store.record_run(run)
        log_level = LOG_SLOWDOWN if night >= FIRST_SLOW_NIGHT else 0.0
        durations = generator.lognormal(log_level, LOG_NOISE, len(points)).tolist()
        batch = [_timed_result(point, pass_, seconds) for point, seconds in zip(points, durations, strict=True)]
        results.write(store, run.layout, results.as_table(batch, run.run_id, run.layout))
    results.merge(store)


def _timed_result(point: Point, pass_: Pass, seconds: float) -> Result:
    duration = Sample.single(RowKind.PROCESS, "true", "duration", "s", seconds)
    return Result(point, unique_name(), time.time(), pass_, (duration,), device="cpu")


if __name__ == "__main__":
    _fill_store()
