"""This program fills a benchmark's store with made-up numbers, since launching so many points would take too long.

`python -m benchmarks.filler NAME ROWS COLUMNS` writes the campaign NAME.yaml, which has a grid of that many points,
and the store NAME, in which all of them are measured.
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np

import sweeper
from sweeper.config.loading import load_campaign
from sweeper.model import Result, RowKind, Sample
from sweeper.planning.invocation import Invocation
from sweeper.store import results
from sweeper.store.folder import unique_name
from sweeper.store.record import PointRole, Record, no_launches, write_record

CAPTURES = [f"m{number}" for number in range(9)]
UNITS_BY_METRIC = {"duration": "s"} | dict.fromkeys(CAPTURES, "")
POINTS_PER_BATCH = 10_000  # a matter of judgement: it bounds how many results are in memory at once


def main(name: str, rows: int, columns: int) -> None:
    campaign_file = Path(f"{name}.yaml")
    campaign_file.write_text(_campaign_text(rows, columns))
    _fill(campaign_file, name)


def _campaign_text(rows: int, columns: int) -> str:
    captures = ", ".join(f"{name}: {name}=(.*)" for name in CAPTURES)
    return (
        "command: /bin/true {a} {b}\n"
        "profiler: none\n"
        f"params: {{a: 'range({rows})', b: 'range({columns})'}}\n"
        f"capture: {{{captures}}}\n"
    )


def _fill(campaign_file: Path, out: str) -> None:
    """Record a run of the campaign, and store a launch for each of its points."""
    invocation = Invocation(load_campaign(campaign_file), out)
    store = invocation.store
    plan = invocation.plan()
    record = Record(invocation.new_run(), plan.as_table(PointRole.PLANNED), no_launches())
    run = write_record(store, record).run
    loaded = _copy_real_dependencies(campaign_file, out)
    pass_ = invocation.pass_sets[0].passes[-1]
    generator = np.random.default_rng(0)
    points = invocation.points(plan)

    for start in range(0, len(points), POINTS_PER_BATCH):
        batch = [
            Result(point, unique_name(), time.time(), pass_, _made_up_samples(generator), device="cpu", loaded=loaded)
            for point in points[start : start + POINTS_PER_BATCH]
        ]
        results.write(store, invocation.layout, results.as_table(batch, run.run_id, invocation.layout))
    results.merge(store)


def _copy_real_dependencies(campaign_file: Path, out: str) -> tuple[str, ...]:
    """Launch one point, copy the record of what it depended on into the store, and return that record's keys.

    A resume then has as much to check as it would after real launches.
    """
    probe = f"{out}-probe"
    sweeper.run(campaign_file, ["params.a=0", "params.b=0"], out=probe)
    shutil.copytree(Path(probe, "details", "dependencies"), Path(out, "details", "dependencies"))
    revision = sweeper.load(probe)["revision"].iloc[0]
    return tuple(revision.split(".")[1:])


def _made_up_samples(generator: np.random.Generator) -> tuple[Sample, ...]:
    values = generator.lognormal(size=len(UNITS_BY_METRIC)).tolist()
    return tuple(
        Sample.single(RowKind.PROCESS, "true", metric, unit, value)
        for (metric, unit), value in zip(UNITS_BY_METRIC.items(), values, strict=True)
    )


if __name__ == "__main__":
    main(name=sys.argv[1], rows=int(sys.argv[2]), columns=int(sys.argv[3]))
