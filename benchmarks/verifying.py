"""This benchmark measures the time and the memory that `verify` takes for large answers."""

from pathlib import Path

import numpy as np

from benchmarks.figures import print_figure, print_time_ratio
from benchmarks.measuring import SWEEPER, python_command, side_by_side

ARRAY_BYTES = 10**9
TEXT_BYTES = 10**8  # text is far slower, and its memory does not depend on its size either
MEMORY_TARGET_MEGABYTES = 200


def main() -> None:
    block = np.random.default_rng(0).random(250_000, dtype=np.float32)
    nearly = np.nextafter(block, 1)  # so that every value needs the arithmetic of a tolerance
    for name, values in (("right", block), ("near", nearly)):
        _write_repeatedly(Path(f"{name}.bin"), values.tobytes(), ARRAY_BYTES)
        _write_repeatedly(Path(f"{name}.txt"), "".join(f"{value:.9g}\n" for value in values).encode(), TEXT_BYTES)

    _measure("1 GB of float32", "bin", "numpy.fromfile('{}', 'float32')", ["verify.dtype=float32"])
    _measure("100 MB of text", "txt", "numpy.loadtxt('{}')", [])


def _write_repeatedly(path: Path, content: bytes, total_bytes: int) -> None:
    with path.open("wb") as file:
        for _ in range(round(total_bytes / len(content))):
            file.write(content)


def _measure(title: str, suffix: str, load: str, keys: list[str]) -> None:
    """Set a whole run, whose program only links the answer, against NumPy with both files in memory."""
    near = f"near.{suffix}"
    right = f"right.{suffix}"
    run = [*SWEEPER, "run", "--fresh", "--out", suffix, "verify.file=answer", f"verify.expected={right}", *keys]
    by_numpy = python_command(f"import numpy; assert numpy.allclose({load.format(near)}, {load.format(right)})")
    costs = side_by_side({"sweeper": [*run, "--", "ln", near, "answer"], "numpy": by_numpy}, rounds=1)
    print_time_ratio(f"{title}: run / numpy.allclose", costs["sweeper"], costs["numpy"])
    print_figure(
        f"{title}: MB of the whole run",
        costs["sweeper"].megabytes,
        target=MEMORY_TARGET_MEGABYTES,
        detail=f"NumPy: {costs['numpy'].megabytes:.0f}",
    )
