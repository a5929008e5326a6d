"""This benchmark measures what the tracer adds to a program's wall time. Each runs with it and without, in turns."""

import os
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.figures import print_figure
from benchmarks.measuring import python_command
from sweeper.dependencies.trace import Trace
from sweeper.dependencies.tracer_library import tracer_library


@dataclass(frozen=True)
class Program:
    """A program is a command to time. The shorter it is, the more rounds it needs for a steady median."""

    title: str
    argv: Sequence[str]
    rounds: int


SMALL_FILES = [f"file{number}" for number in range(5000)]
PROGRAMS = (
    Program(title="a program that does nothing", argv=["/bin/true"], rounds=1000),
    Program(title="a program that computes", argv=["awk", "BEGIN { for (i = 0; i < 5e6; i++) s += i }"], rounds=21),
    Program(title="Python importing pandas", argv=python_command("import pandas"), rounds=15),
    Program(title=f"reading {len(SMALL_FILES):,} small files", argv=["cat", *SMALL_FILES], rounds=41),
)


def main() -> None:
    for name in SMALL_FILES:
        Path(name).write_text("text")
    trace = Trace(tracer_library())
    for program in PROGRAMS:
        _compare_observed_and_alone(program, trace)


def _compare_observed_and_alone(program: Program, trace: Trace) -> None:
    plain_environment = dict(os.environ)
    traced_environment = plain_environment | trace.variables(plain_environment)
    observed_seconds = []
    alone_seconds = []
    for _ in range(program.rounds):
        trace.clear()
        observed_seconds.append(_wall_seconds(program.argv, traced_environment))
        alone_seconds.append(_wall_seconds(program.argv, plain_environment))

    observed_ms = 1000 * statistics.median(observed_seconds)
    alone_ms = 1000 * statistics.median(alone_seconds)
    detail = f"{observed_ms:.2f} ms against {alone_ms:.2f} ms"
    print_figure(f"{program.title}, observed / alone", observed_ms / alone_ms, detail=detail)


def _wall_seconds(argv: Sequence[str], environment: Mapping[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run(argv, env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began
