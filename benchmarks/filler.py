"""Fills a benchmark's temporary store with made-up numbers, since launching that many points would take too long."""

import shutil
import sys
import time
from pathlib import Path

import numpy as np

import sweeper
from sweeper.config.validate import load_campaign
from sweeper.model import Result, Sample
from sweeper.planning.invocation import Invocation
from sweeper.store import results
from sweeper.store.folder import unique
from sweeper.store.record import Record, Role, no_launches, write_record

CAPTURED = [f"m{n}" for n in range(9)]


def campaign_text(rows: int, columns: int) -> str:
    captures = ", ".join(f"{name}: {name}=(.*)" for name in CAPTURED)
    params = f"params: {{a: 'range({rows})', b: 'range({columns})'}}"
    return f"command: /bin/true {{a}} {{b}}\nprofiler: none\n{params}\ncapture: {{{captures}}}\n"


def real_dependencies(file: Path, out: str) -> tuple[str, ...]:
    """Launch one point, and return what it depended on, so that a resume has as much to check as it would."""
    sweeper.run(file, ["params.a=0", "params.b=0"], out=f"{out}-probe")
    shutil.copytree(Path(f"{out}-probe", "details", "dependencies"), Path(out, "details", "dependencies"))
    return tuple(sweeper.load(f"{out}-probe")["revision"].iloc[0].split(".")[1:])


def fill(file: Path, out: str) -> None:
    invocation = Invocation(load_campaign(file), out)
    store = invocation.store
    plan = invocation.plan()
    run = write_record(store, Record(invocation.new_run(), plan.as_table(Role.PLANNED), no_launches())).run
    loaded = real_dependencies(file, out)
    pass_ = invocation.pass_sets[0].passes[-1]
    random = np.random.default_rng(0)
    points = invocation.points(plan)
    for start in range(0, len(points), 10_000):
        made = []
        for point in points[start : start + 10_000]:
            values = zip(["duration", *CAPTURED], random.lognormal(size=10).tolist(), strict=True)
            samples = tuple(
                Sample.single("process", "true", name, "s" * (name == "duration"), value) for name, value in values
            )
            made.append(Result(point, unique(), time.time(), pass_, samples, device="cpu", loaded=loaded))
        results.write(store, invocation.layout, results.as_table(made, run.run_id, invocation.layout))
    results.merge(store)


if __name__ == "__main__":
    Path(f"{sys.argv[1]}.yaml").write_text(campaign_text(int(sys.argv[2]), int(sys.argv[3])))
    fill(Path(f"{sys.argv[1]}.yaml"), sys.argv[1])
