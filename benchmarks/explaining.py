"""This benchmark times `explain` beside `show`, on 10,000 points of a kernel with 100 made-up metrics."""

import random
import time
from collections.abc import Mapping

from benchmarks.figures import print_time_ratio
from benchmarks.measuring import SWEEPER, side_by_side
from sweeper.hashing import point_id
from sweeper.model import IMPORTED, Pass, Point, Result, RowKind, Sample
from sweeper.passes import METRICS
from sweeper.profilers.vocabulary import metric_names
from sweeper.store import results
from sweeper.store.folder import Store, unique_name
from sweeper.store.layout import Layout
from sweeper.store.runs import Run

PARTITIONS = 50
POINTS_PER_PARTITION = 200
METRIC_COUNT = 100


def main() -> None:
    _fill(Store("store"))
    costs = side_by_side({"explain": [*SWEEPER, "explain", "store"], "show": [*SWEEPER, "show", "store"]})
    print_time_ratio("explain / show", costs["explain"], costs["show"], target=1.5)


def _fill(store: Store) -> None:
    """Store the points as if they had been imported from ncu's logs."""
    layout = Layout({"a": "int", "b": "int"}, ("a",))
    units = _units_by_metric()
    run = Run(store.new_run_id(), layout, "store")
    store.record_run(run)
    for partition in range(PARTITIONS):
        batch = [_made_up_result({"a": partition, "b": index}, units) for index in range(POINTS_PER_PARTITION)]
        results.write(store, layout, results.as_table(batch, run.run_id, layout))


def _units_by_metric() -> dict[str, str]:
    """Return every metric that sweeper knows, and as many unknown counters as make up the number."""
    units = {metric.name: metric.unit for metric in metric_names.METRICS.values()}
    for number in range(METRIC_COUNT - len(units)):
        units[f"unit{number}__counter.sum"] = ""
    return units


def _made_up_result(values: Mapping[str, int], units: Mapping[str, str]) -> Result:
    samples = []
    for metric, unit in units.items():
        largest = 1 if unit == "ratio" else 100
        samples.append(Sample.single(RowKind.KERNEL, "k", metric, unit, random.uniform(0, largest)))
    point = Point(values, point_id(values), IMPORTED)
    return Result(point, unique_name(), time.time(), Pass(METRICS, "ncu", IMPORTED), tuple(samples), device="Card")
