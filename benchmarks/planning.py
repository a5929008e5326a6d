"""This benchmark filters ten million combinations, beside Kernel Tuner's Searchspace.

Each measurement is made in a process of its own, which imports only the one tool, so that its peak memory is that
tool's. That process is this file, run as `planning.py TOOL GRIDS`, and it prints its measurement as JSON.
"""

import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.figures import print_figure

WHERE = ["32 <= bx * by <= 1024", "(bx * by) % 32 == 0", "bx * tx * by * ty * 4 <= 49152", "tx % vec == 0"]
ROUNDS = 5

# No condition names the parameter `grid`, so its number of values scales the space.
GRIDS = 10
VALID_POINTS_PER_GRID = 55_088


@dataclass(frozen=True)
class Measurement:
    """A measurement says how many points a tool kept, how long it took without its imports, and its peak memory."""

    points: float
    seconds: float
    megabytes: float


def main() -> None:
    sweeper_rounds = []
    tuner_rounds = []
    tenfold_rounds = []
    for _ in range(ROUNDS):
        sweeper_rounds.append(_measure_in_new_process("sweeper", GRIDS))
        tuner_rounds.append(_measure_in_new_process("kernel_tuner", GRIDS))
        tenfold_rounds.append(_measure_in_new_process("sweeper", 10 * GRIDS))
    sweeper = _median(sweeper_rounds)
    tuner = _median(tuner_rounds)
    tenfold = _median(tenfold_rounds)
    assert sweeper.points == tuner.points == GRIDS * VALID_POINTS_PER_GRID

    times = f"{sweeper.seconds:.3f} s against {tuner.seconds:.3f} s"
    memories = f"{sweeper.megabytes:.0f} MB against {tuner.megabytes:.0f} MB"
    print_figure("time / Kernel Tuner's", sweeper.seconds / tuner.seconds, target=0.2, detail=times)
    print_figure("memory / Kernel Tuner's", sweeper.megabytes / tuner.megabytes, target=1, detail=memories)
    print_figure("time at ten times the size", tenfold.seconds / sweeper.seconds, target=12)
    print_figure("memory at ten times the size", tenfold.megabytes / sweeper.megabytes, target=12)


def _measure_in_new_process(tool: str, grids: int) -> Measurement:
    printed = subprocess.check_output([sys.executable, __file__, tool, str(grids)])
    return Measurement(**json.loads(printed))


def _median(rounds: Sequence[Measurement]) -> Measurement:
    return Measurement(
        points=statistics.median(measurement.points for measurement in rounds),
        seconds=statistics.median(measurement.seconds for measurement in rounds),
        megabytes=statistics.median(measurement.megabytes for measurement in rounds),
    )


def _parameters(grids: int) -> dict[str, list[int]]:
    return {
        "bx": list(range(8, 257, 8)),
        "by": list(range(1, 33)),
        "tx": list(range(1, 9)),
        "ty": list(range(1, 9)),
        "unroll": [1, 2, 4, 8],
        "vec": [1, 2, 4, 8],
        "grid": list(range(1, grids + 1)),
    }


def _measure_sweeper(parameters: dict[str, list[int]]) -> Measurement:
    from sweeper.space.expression import Expression
    from sweeper.space.space import enumerate_space

    began = time.perf_counter()
    conditions = [Expression.parse(condition) for condition in WHERE]
    points = len(enumerate_space([{name: values} for name, values in parameters.items()], {}, conditions))
    seconds = time.perf_counter() - began
    return Measurement(points=points, seconds=seconds, megabytes=_peak_megabytes())


def _measure_kernel_tuner(parameters: dict[str, list[int]]) -> Measurement:
    from kernel_tuner.searchspace import Searchspace

    began = time.perf_counter()
    points = Searchspace(parameters, WHERE, max_threads=1024).size
    seconds = time.perf_counter() - began
    return Measurement(points=points, seconds=seconds, megabytes=_peak_megabytes())


def _peak_megabytes() -> float:
    """Return the most resident memory that this process has had."""
    kilobytes = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kilobytes) / 1024


def _print_measurement(tool: str, grids: int) -> None:
    measure = _measure_sweeper if tool == "sweeper" else _measure_kernel_tuner
    print(json.dumps(asdict(measure(_parameters(grids)))))


if __name__ == "__main__":
    _print_measurement(tool=sys.argv[1], grids=int(sys.argv[2]))
