"""history over 365 runs of 500 points, beside pandas reading that store. The numbers are made up."""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.measuring import SWEEPER, cost_of, say, say_ratio, side_by_side
from sweeper.config.validate import load_campaign
from sweeper.model import Result, Sample
from sweeper.planning.invocation import Invocation
from sweeper.store import results
from sweeper.store.folder import unique
from sweeper.store.record import Record, Role, no_launches, write_record
from sweeper.store.runs import PassSet


def _fill() -> None:
    Path("c.yaml").write_text("command: /bin/true {a} {b}\nprofiler: none\nparams: {a: 'range(20)', b: 'range(25)'}")
    invocation, random = Invocation(load_campaign("c.yaml"), "store"), np.random.default_rng(0)
    store, plan = invocation.store, invocation.plan()
    points = invocation.points(plan)
    first = write_record(store, Record(invocation.new_run(), plan.as_table(Role.PLANNED), no_launches())).run
    for night in range(365):
        pass_ = replace(invocation.pass_sets[0].passes[-1], options=f'{{"label": "{night}"}}')
        run = replace(first, run_id=store.new_run_id(), label=str(night), pass_sets=[PassSet("cpu", [pass_])])
        store.record_run(run)
        times = random.lognormal(0.1 * (night >= 200), 0.02, len(points)).tolist()
        made = [
            Result(
                point,
                unique(),
                time.time(),
                pass_,
                (Sample.single("process", "true", "duration", "s", value),),
                device="cpu",
            )
            for point, value in zip(points, times, strict=True)
        ]
        results.write(store, run.layout, results.as_table(made, run.run_id, run.layout))
    results.merge(store)


def main() -> None:
    cost_of([sys.executable, "-m", "benchmarks.history"])
    costs = side_by_side(
        {
            "pandas": [sys.executable, "-c", "import pandas; pandas.read_parquet('store/results')"],
            "history": [*SWEEPER, "history", "store"],
        },
        5,
    )
    say_ratio("history / read_parquet", costs["history"], costs["pandas"], 3)
    say("history, MB", costs["history"].megabytes, 1024)


if __name__ == "__main__":
    _fill()
