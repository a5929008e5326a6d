"""A function gets the values that its caller has, and is measured afresh when they change."""

import subprocess
import sys
from pathlib import Path

import pytest

SWEEP = """
def sweep(function):
    print(sweeper.run({"function": function, "params": {"n": [5]}, "profiler": "none"}, out="o")["v"].tolist()[0])
"""


def run_script(text, *, as_notebook=False):
    """Return the value that each sweep gave, and how many of the sweeps launched anything."""
    text = f"import logging, sweeper\nlogging.basicConfig(level='INFO')\n{SWEEP}\n{text}"
    Path("script.py").write_text(text)
    words = ["-c", text] if as_notebook else ["script.py"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return list(map(float, done.stdout.split())), done.stderr.count("Made 1 launch")


@pytest.mark.needs_no_kernel
def test_globals_that_are_set_under_the_guard_reach_the_function():
    Path("settings.py").write_text("BASE = int('0')")
    script = """
import enum, threading, settings
class Mode(enum.Enum):
    SLOW = 1
    FAST = 2
class Tile:
    size = 0
FACTOR = 1
MODE = Mode.SLOW
OPTIONS = {"extra": 0}
LOCK = threading.Lock()
def scaled(n):
    return n * FACTOR
def work(n):
    with LOCK:
        return {"v": scaled(n) + 100 * (MODE is Mode.FAST) + OPTIONS["extra"] + Tile.size + settings.BASE}
def main():
    global MODE
    MODE = Mode.FAST
    OPTIONS.update(extra=1000)
    Tile.size = 10000
    settings.BASE = 100000
    sweep(work)
if __name__ == "__main__":
    for FACTOR in (2, 3, 3):
        sweep(work)
    main()
"""
    assert run_script(script) == ([10, 15, 15, 111115], 3)


def test_a_global_that_cannot_be_sent_is_refused_by_its_name():
    script = """
import threading
GUARD = None
def work(n):
    return {"v": GUARD is None}
if __name__ == "__main__":
    GUARD = threading.Lock()
    sweep(work)
"""
    with pytest.raises(AssertionError, match="work uses GUARD, which was set after its file was imported"):
        run_script(script)


def test_a_notebook_function_follows_its_base_classes_and_attributes():
    Path("settings.py").write_text("BASE = 0")
    script = """
import settings
def define(base):
    global Base, Kernel
    class Base:
        def scale(self):
            return base
    class Kernel(Base):
        _private = 0
def work(n):
    return {"v": n * Kernel().scale() + Kernel._private + work.offset + settings.BASE}
work.offset = 0
for base in (1, 1, 2):
    define(base)
    sweep(work)
Kernel._private = 100
sweep(work)
work.offset = 1000
sweep(work)
settings.BASE = 10000
sweep(work)
"""
    assert run_script(script, as_notebook=True) == ([5, 5, 10, 110, 1110, 11110], 5)


def test_a_global_reaches_the_function_however_it_was_changed():
    script = """
import argparse, numpy as np
options, _ = argparse.ArgumentParser().parse_known_args()
CONFIG = dict(k=0)
TABLE = np.zeros(3)
NOISE = np.random.rand(3)
class Tile:
    size = 0
def work(n):
    return {"v": CONFIG["k"] + TABLE[0] + Tile.size + globals()["LATE"] + len(vars(options)) + 0 * NOISE[0]}
LATE = 2 * 0
def fill(config, table, tile, parsed):
    config["k"] = 10
    np.copyto(table, 100)
    setattr(tile, "size", 1000)
    parsed.given = True
if __name__ == "__main__":
    fill(CONFIG, TABLE, Tile, options)
    globals().update(LATE=10000)
    sweep(work)
"""
    assert [run_script(script) for _ in range(2)] == [([11111], 1), ([11111], 0)]


def test_a_notebook_function_follows_a_variable_that_it_reads(monkeypatch):
    script = "import os\nsweep(lambda n: {'v': int(os.environ['MY_TILE'])})"
    for value in (1, 2):
        monkeypatch.setenv("MY_TILE", str(value))
        assert run_script(script, as_notebook=True) == ([value], 1)


def test_a_changed_global_reaches_code_that_the_function_finds_within_nested_values():
    script = """
import types
FIRST = SECOND = THIRD = FOURTH = 1
def first():
    return FIRST
def second():
    return SECOND
def third():
    return THIRD
class Variant:
    def cost(self):
        return FOURTH
TABLE = {"kernels": {"fast": first}, "variants": [Variant()]}
OPTIONS = types.SimpleNamespace(kernel=second)
def helper(kernel=third):
    return kernel()
def work(n):
    return {"v": TABLE["kernels"]["fast"]() + OPTIONS.kernel() + helper() + TABLE["variants"][0].cost()}
if __name__ == "__main__":
    FIRST, SECOND, THIRD, FOURTH = 2, 30, 400, 5000
    sweep(work)
"""
    assert run_script(script) == ([5432], 1)
