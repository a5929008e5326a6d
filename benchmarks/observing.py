"""What the tracer adds to a program's wall time: each program runs with it and without, in turns."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.measuring import say
from sweeper.dependencies.library import tracer_library
from sweeper.dependencies.trace import Trace

FILES = 5000
PROGRAMS = {  # each with its number of rounds
    "a program that does nothing": (["/bin/true"], 1000),
    "a program that computes": (["awk", "BEGIN { for (i = 0; i < 5e6; i++) s += i }"], 21),
    "Python importing pandas": ([sys.executable, "-c", "import pandas"], 15),
    f"reading {FILES:,} small files": (["cat", *(f"file{number}" for number in range(FILES))], 41),
}


def _seconds(argv: Sequence[str], environment: Mapping[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run(argv, env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def main() -> None:
    for number in range(FILES):
        Path(f"file{number}").write_text("text")
    trace = Trace(tracer_library())
    plain = dict(os.environ)
    traced = plain | trace.variables(plain)
    for name, (argv, rounds) in PROGRAMS.items():
        pairs = []
        for _ in range(rounds):
            trace.clear()
            pairs.append((_seconds(argv, traced), _seconds(argv, plain)))
        observed, alone = (statistics.median(times) * 1e3 for times in zip(*pairs, strict=True))
        say(f"{name}, observed / alone", observed / alone, detail=f"{observed:.2f} ms against {alone:.2f} ms")
