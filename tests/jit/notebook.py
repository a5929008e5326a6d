"""A real notebook kernel, whose cells the tests run one at a time."""

import ast
import contextlib
import importlib.util
import os
import sys

from tests.conftest import require

CELL_SECONDS = 180
SET_UP = """
import json, pathlib, sweeper
from sweeper.build.functions import reference_or_pickle

def key(function):
    return reference_or_pickle(function)[0]

def sweep(function, **more):
    '''Return the one point's row, and how many times a swept function has called `count` so far.'''
    table = sweeper.run({"function": function, "params": {"n": [8]}, "profiler": "none", "repeats": 1, **more})
    calls = pathlib.Path("calls")
    return {**json.loads(table.iloc[0].to_json()), "calls": len(calls.read_text()) if calls.exists() else 0}

def count():
    with open("calls", "a") as file:
        file.write("x")
"""


class CellError(Exception):
    pass


class Notebook:
    """It works in `folder`, which also has its caches."""

    def __init__(self, folder, *packages):
        for package in ("ipykernel", *packages):
            require(importlib.util.find_spec(package), package)
        self.folder = folder
        self._environment = {
            **{name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"},
            "TRITON_CACHE_DIR": str(folder / "triton-cache"),
            "CUPY_CACHE_DIR": str(folder / "cupy-cache"),
            "IPYTHONDIR": str(folder / "ipython"),
        }

    def __enter__(self):
        from jupyter_client import KernelManager

        self._manager = KernelManager(ip="127.0.0.1", connection_file=str(self.folder / "connection.json"))
        self._manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        self._manager.start_kernel(cwd=str(self.folder), env=self._environment)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self._manager.shutdown_kernel, now=True)
            self._client = self._manager.client()
            self._client.start_channels()
            self._client.wait_for_ready(CELL_SECONDS)
            self.run(SET_UP)
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        self._client.stop_channels()
        self._manager.shutdown_kernel(now=True)

    def run(self, *cells):
        for cell in cells:
            self._execute(cell)

    def value(self, expression):
        """Return the value of an expression, which must be made of literals."""
        self._execute(f"_shown = repr({expression})")
        reply = self._execute("", user_expressions={"value": "_shown"})
        return ast.literal_eval(ast.literal_eval(reply["user_expressions"]["value"]["data"]["text/plain"]))

    def _execute(self, cell, **options):
        reply = self._client.execute_interactive(cell, timeout=CELL_SECONDS, output_hook=lambda _: None, **options)
        if reply["content"]["status"] != "ok":
            raise CellError(f"{reply['content']['ename']}: {reply['content']['evalue']}")
        return reply["content"]
