"""`make bench`, or `make bench ARGS="launches planning"` for some."""

import compileall
import contextlib
import importlib
import os
import sys
import tempfile

NAMES = (
    "launches",
    "observing",
    "planning",
    "scale",
    "importing",
    "explaining",
    "history",
    "report",
    "pruning",
    "functions",
    "search",
    "guided",
)

if __name__ == "__main__":
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # these measure sweeper's own cost
    os.environ["PYTHONPATH"] = os.getcwd()  # noqa: PTH109
    compileall.compile_dir("sweeper", quiet=1)  # as an installation would
    sys.path.insert(0, os.environ["PYTHONPATH"])
    for name in sys.argv[1:] or NAMES:
        if name not in NAMES:
            sys.exit(f"'{name}' is not one of {', '.join(NAMES)}.")
        print(f"\n## {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            stack.callback(os.chdir, os.environ["PYTHONPATH"])
            os.chdir(folder)
            importlib.import_module(f"benchmarks.{name}").main()
