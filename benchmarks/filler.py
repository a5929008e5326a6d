"""Fills a benchmark's temporary store with made-up numbers, since launching that many points would take too long."""

import sys
import time
from pathlib import Path

import numpy as np

from sweeper.config.validate import load_campaign
from sweeper.model import Result, Sample
from sweeper.planning.invocation import Invocation
from sweeper.store import results
from sweeper.store.folder import unique
from sweeper.store.plans import write_plan

CAPTURED = [f"m{n}" for n in range(9)]


def campaign_text(rows: int, columns: int) -> str:
    captures = ", ".join(f"{name}: {name}=(.*)" for name in CAPTURED)
    params = f"params: {{a: 'range({rows})', b: 'range({columns})'}}"
    return f"command: /bin/true {{a}} {{b}}\nprofiler: none\n{params}\ncapture: {{{captures}}}\n"


def fill(file: Path, out: str) -> None:
    invocation = Invocation(load_campaign(file), out)
    store, plan, random = invocation.store, invocation.plan(), np.random.default_rng(0)
    run, pass_ = invocation.record(plan), invocation.pass_sets[0].passes[-1]
    store.record_run(run)
    write_plan(store, plan.ids, plan.revisions)
    points = invocation.points(plan)
    for start in range(0, len(points), 10_000):
        made = []
        for point in points[start : start + 10_000]:
            values = zip(["duration", *CAPTURED], random.lognormal(size=10).tolist(), strict=True)
            samples = tuple(
                Sample.single("process", "true", name, "s" * (name == "duration"), value) for name, value in values
            )
            made.append(Result(point, unique(), time.time(), pass_, samples, device="cpu"))
        results.write(store, invocation.layout, results.as_table(made, run.run_id, invocation.layout))
    results.merge(store)


if __name__ == "__main__":
    Path(f"{sys.argv[1]}.yaml").write_text(campaign_text(int(sys.argv[2]), int(sys.argv[3])))
    fill(Path(f"{sys.argv[1]}.yaml"), sys.argv[1])
