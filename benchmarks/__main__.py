"""Run the benchmarks. `make bench` runs them all, and `make bench ARGS="launches planning"` runs those two."""

import compileall
import importlib
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

# Each is a module with a function `main`, which may write to the current folder.
BENCHMARKS = (
    "points",
    "launches",
    "observing",
    "planning",
    "scale",
    "importing",
    "pytorch_traces",
    "explaining",
    "history",
    "gate",
    "report",
    "pruning",
    "functions",
    "building",
    "compiling",
    "search",
    "guided",
    "race",
    "verifying",
    "hosts",
)


def main(names: Sequence[str]) -> None:
    """Run the named benchmarks on the checkout in the current folder."""
    checkout = Path.cwd()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the benchmarks measure sweeper's own cost
    os.environ["PYTHONPATH"] = str(checkout)
    sys.path.insert(0, str(checkout))
    compileall.compile_dir("sweeper", quiet=1)  # as an installation would

    for name in names:
        if name not in BENCHMARKS:
            sys.exit(f"'{name}' is not one of {', '.join(BENCHMARKS)}.")
        print(f"\n## {name}", flush=True)
        _run_in_empty_folder(name, checkout)


def _run_in_empty_folder(name: str, checkout: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            importlib.import_module(f"benchmarks.{name}").main()
        finally:
            os.chdir(checkout)


if __name__ == "__main__":
    main(sys.argv[1:] or BENCHMARKS)
