"""Importing a wide page of ncu's, one trace of a million calls, and many small logs. The logs are made up."""

import csv
import random
import shutil
import sys
from pathlib import Path

from benchmarks.measuring import SWEEPER, cost_of, say, say_ratio, side_by_side

HEADER = (
    '"Start","Duration","Grid X","Grid Y","Grid Z","Block X","Block Y","Block Z","Registers Per Thread",'
    '"Static SMem","Dynamic SMem","Device","Context","Stream","Name","Correlation_ID"\nms,us,,,,,,,,B,B,,,,,\n'
)


def _clear() -> None:
    shutil.rmtree("out", ignore_errors=True)


def _write_summaries(folder: Path, count: int) -> None:
    folder.mkdir()
    rows = "".join(
        f'"{"API calls" if n > 3 else "GPU activities"}",5.0,9.000000,3,3.000000,2.000000,4.000000,"f{n}"\n'
        for n in range(15)
    )
    table = f'"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"\n,%,us,,us,us,us,\n{rows}'
    for n in range(count):
        (folder / f"{n}.csv").write_text(f"==1== Profiling application: ./app {n}\n==1== Profiling result:\n{table}")


def _ncu_raw_page() -> None:
    names = [f"unit{n}__counter.sum" for n in range(195)]
    head = "ID,Process ID,Process Name,Host Name,Kernel Name,Context,Stream,Block Size,Grid Size,Device,CC".split(",")  # noqa: SIM905
    with Path("raw.csv").open("w", newline="") as file:
        rows = csv.writer(file, quoting=csv.QUOTE_ALL)
        rows.writerows([[*head, "gpu__time_duration.sum", *names], [*[""] * len(head), "ns", *[""] * len(names)]])
        for n in range(2000):
            values = [random.randrange(10**7) if at % 2 else f"{random.uniform(0, 99):.2f}" for at in range(len(names))]
            call = [n, 1, "app", "host", f"kernel{n % 10}", 1, 7, "(256, 1, 1)", "(64, 1, 1)", 0, "8.0"]
            rows.writerow([*call, random.randrange(10**6), *values])
    read_csv = [sys.executable, "-c", "import pandas; pandas.read_csv('raw.csv', skiprows=[1])"]
    costs = side_by_side({"ours": [*SWEEPER, "import", "raw.csv", "--out", "out"], "pandas": read_csv}, 5, _clear)
    say_ratio("ncu's 2,000 calls of 207 columns / read_csv", costs["ours"], costs["pandas"], 3)


def main() -> None:
    _ncu_raw_page()
    with Path("trace.csv").open("w") as file:
        file.write(f"==1== Profiling application: ./app\n{HEADER}")
        for n in range(1_000_000):
            file.write(f'{n / 7:.6f},{random.uniform(1, 99):.6f},{64 << n % 3},1,1,256,1,1,32,0,0,"Card (0)","1","7",')
            file.write(f'"kernel{n % 10}(float const *, float*, int)",{n}\n')
    read_csv = [sys.executable, "-c", "import pandas; pandas.read_csv('trace.csv', skiprows=[0, 2])"]
    costs = side_by_side({"ours": [*SWEEPER, "import", "trace.csv", "--out", "out"], "pandas": read_csv}, before=_clear)
    say_ratio("a million calls / read_csv", costs["ours"], costs["pandas"], 3)
    say("a million calls, MB", costs["ours"].megabytes, 1024)
    cost_of([*SWEEPER, "import", "trace.csv", "--out", "with"])
    shutil.copytree("with", "without", ignore=shutil.ignore_patterns("calls"))
    costs = side_by_side({name: [*SWEEPER, "show", name] for name in ("with", "without")}, 7)
    say_ratio("show with those calls / without", costs["with"], costs["without"])

    for count in (200, 2000):
        _write_summaries(Path(str(count)), count)
    costs = side_by_side({name: [*SWEEPER, "import", name, "--out", "out"] for name in ("200", "2000")}, before=_clear)
    say_ratio("2,000 logs / 200 logs", costs["2000"], costs["200"], 10)
    say("ms for each of 2,000 logs, start-up included", costs["2000"].seconds / 2, 5)
