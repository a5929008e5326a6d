"""This module times whole processes in turns, so that a change in the machine's load falls on all of them alike."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

SWEEPER = [sys.executable, "-m", "sweeper"]


@dataclass(frozen=True)
class Cost:
    """A cost is the wall time and the peak resident memory of a process."""

    seconds: float
    megabytes: float


def python_command(code: str) -> list[str]:
    """Return the command that runs this code in a new interpreter."""
    return [sys.executable, "-c", code]


def cost_of(argv: Sequence[str]) -> Cost:
    """Run a command with its output discarded, and return what it cost. End the benchmarks if it fails."""
    if sys.platform != "linux":
        raise SystemExit("The benchmarks need Linux.")
    began = time.perf_counter()
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, wait_status, usage = os.wait4(process.pid, 0)
    if wait_status:
        raise SystemExit(f"This failed: {' '.join(argv)}")
    return Cost(seconds=time.perf_counter() - began, megabytes=usage.ru_maxrss / 1024)  # Linux counts kilobytes


def prepare_with(argv: Sequence[str]) -> None:
    """Run a command that makes a benchmark's input, and whose own cost is of no interest."""
    cost_of(argv)


def side_by_side(
    commands: Mapping[str, Sequence[str]], *, rounds: int = 3, before_each: Callable[[], object] | None = None
) -> dict[str, Cost]:
    """Run the commands in turns, and return the median time and the largest memory of each."""
    costs_by_name: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, argv in commands.items():
            if before_each is not None:
                before_each()
            costs_by_name[name].append(cost_of(argv))
    return {name: _over_all_rounds(costs) for name, costs in costs_by_name.items()}


def _over_all_rounds(costs: Sequence[Cost]) -> Cost:
    return Cost(
        seconds=statistics.median(cost.seconds for cost in costs),
        megabytes=max(cost.megabytes for cost in costs),
    )
