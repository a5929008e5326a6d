"""explain beside show, on 10,000 points of a kernel with 100 metrics. The numbers are made up."""

import random
import time

from benchmarks.measuring import SWEEPER, say_ratio, side_by_side
from sweeper.model import IMPORTED, Pass, Point, Result, Sample, point_id
from sweeper.passes import METRICS
from sweeper.profilers import vocabulary
from sweeper.store import results
from sweeper.store.folder import Store, unique
from sweeper.store.layout import Layout
from sweeper.store.runs import Run


def _fill(store: Store) -> None:
    layout, units = Layout({"a": "int", "b": "int"}, ("a",)), {m.name: m.unit for m in vocabulary.METRICS.values()}
    units |= {f"unit{n}__counter.sum": "" for n in range(100 - len(units))}
    store.record_run(run := Run(store.new_run_id(), layout, "store"))
    for a in range(50):
        made = []
        for values in ({"a": a, "b": b} for b in range(200)):
            samples = tuple(
                Sample.single("kernel", "k", name, unit, random.uniform(0, 1 if unit == "ratio" else 100))
                for name, unit in units.items()
            )
            point, pass_ = Point(values, point_id(values), IMPORTED), Pass(METRICS, "ncu", IMPORTED)
            made.append(Result(point, unique(), time.time(), pass_, samples, device="Card"))
        results.write(store, layout, results.as_table(made, run.run_id, layout))


def main() -> None:
    _fill(Store("store"))
    costs = side_by_side({name: [*SWEEPER, name, "store"] for name in ("explain", "show")})
    say_ratio("explain / show", costs["explain"], costs["show"], 1.5)
