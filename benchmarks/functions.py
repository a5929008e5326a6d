"""This benchmark sweeps 200 short points of a function whose file takes 2 s to import.

It compares one process for all the points with a process for each.
"""

import shutil
import sys
from pathlib import Path

from benchmarks.figures import print_time_ratio
from benchmarks.measuring import SWEEPER, Cost, side_by_side
from sweeper.profilers import PROFILERS

POINTS = 200
SAMPLED_POINTS = 20  # a process for each point is so slow that only these are timed, and the time is scaled up

PROGRAM = """
import sys, time
time.sleep(2)

def short(n):
    time.sleep(0.001)

if __name__ == "__main__":
    short(int(sys.argv[1]))
"""


def main() -> None:
    Path("bench.py").write_text(PROGRAM)
    profilers = ["none"]
    if PROFILERS["nsys"].installation.find():
        profilers.append("nsys")

    sweep = [*SWEEPER, "run", "--out", "out"]
    script = [sys.executable, "bench.py", "{n}"]
    commands = {"a process for each": [*sweep, "profiler=none", f"params.n=range({SAMPLED_POINTS})", "--", *script]}
    for profiler in profilers:
        commands[profiler] = [*sweep, "function=bench.py:short", f"params.n=range({POINTS})", f"profiler={profiler}"]
    costs = side_by_side(commands, rounds=1, before_each=lambda: shutil.rmtree("out", ignore_errors=True))

    baseline = Cost(seconds=POINTS / SAMPLED_POINTS * costs["a process for each"].seconds, megabytes=0)
    for profiler in profilers:
        title = f"one process, profiler={profiler} / a process for each, with none"
        print_time_ratio(title, costs[profiler], baseline, target=0.05)
