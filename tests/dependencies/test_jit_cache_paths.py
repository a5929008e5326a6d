"""Which paths are a JIT's cache, and which are the user's although they lie beside it."""

import sys

import pytest

import sweeper
from sweeper.dependencies.jit_caches import caches_of, without_caches
from sweeper.dependencies.trace import Access

TRITON_KEY = "A2" * 26
CUPY_KEY = "0f" * 20


@pytest.mark.parametrize(
    ("environment", "path", "counts"),
    [
        ({}, f"/home/me/.triton/cache/{TRITON_KEY}/add.cubin", False),
        ({}, "/home/me/.triton", False),
        ({}, f"/home/me/.cupy/kernel_cache/{CUPY_KEY}.cubin", False),
        ({"TRITON_HOME": "/scratch"}, f"/scratch/.triton/cache/{TRITON_KEY}", False),
        ({"TRITON_CACHE_DIR": "."}, f"/study/{TRITON_KEY}/add.json", False),
        ({"TRITON_CACHE_DIR": "."}, "/study/kernels.py", True),
        ({"CUPY_CACHE_DIR": "/study"}, "/study/mine.cubin", True),
        ({}, f"/home/me/.triton/cache/{TRITON_KEY}/add.autotune.json", True),
        ({}, f"/home/me/.triton/override/{TRITON_KEY}/add.ptx", True),  # which Triton runs in place of its own code
        ({}, f"/study/{CUPY_KEY}.cubin", True),
    ],
)
def test_only_a_caches_own_entries_are_passed_over(environment, path, counts):
    caches = caches_of({"HOME": "/home/me", **environment}, cwd="/study")
    assert (path in without_caches({Access.READ: {path}}, caches)[Access.READ]) == counts


READER = f"""
import os, pathlib
print(pathlib.Path(os.environ["TRITON_CACHE_DIR"], "{TRITON_KEY}", "add.cubin").read_text())
"""


def test_a_command_is_measured_again_once_the_cache_that_served_it_is_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reader.py").write_text(READER)
    campaign = {"command": f"{sys.executable} -S reader.py", "capture": {"code": r"(\d+)"}, "profiler": "none"}
    for cache, code in [("first", 1), ("first", 22), ("second", 333)]:
        entry = tmp_path / cache / TRITON_KEY
        entry.mkdir(parents=True, exist_ok=True)
        (entry / "add.cubin").write_text(str(code))
        monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / cache))
        assert sweeper.run({**campaign, "repeats": 1})["code"].item() == code
