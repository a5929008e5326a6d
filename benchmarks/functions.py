"""200 short points of a function whose file takes 2 s to import, beside a process for each of a tenth of them."""

import shutil
from pathlib import Path

from benchmarks.measuring import SWEEPER, Cost, say_ratio, side_by_side
from sweeper.profilers import PROFILERS

BENCH = """
import sys, time
time.sleep(2)

def short(n):
    time.sleep(0.001)

if __name__ == "__main__":
    short(int(sys.argv[1]))
"""


def main() -> None:
    Path("bench.py").write_text(BENCH)
    run = [*SWEEPER, "run", "--out", "out"]
    shared = [*run, "function=bench.py:short", "params.n=range(200)"]
    commands = {"each": [*run, "profiler=none", "params.n=range(20)", "--", SWEEPER[0], "bench.py", "{n}"]}
    commands |= {
        name: [*shared, f"profiler={name}"] for name in ("none", "nsys") if name == "none" or PROFILERS[name].find()
    }
    costs = side_by_side(commands, 1, lambda: shutil.rmtree("out", ignore_errors=True))
    each = Cost(10 * costs.pop("each").seconds, 0)
    for name, cost in costs.items():
        say_ratio(f"one process, profiler={name} / a process for each, with none", cost, each, 0.05)
