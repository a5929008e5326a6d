"""cupti times a Python function's points within one process, by the ranges of the real package `nvtx`."""

import os
from pathlib import Path

import pytest

import sweeper
from tests.conftest import STANDINS
from tests.profilers.cupti.results import nanoseconds, ranges

BENCH = """import ctypes
import os

import nvtx

import sweeper

assert hasattr(nvtx, "annotate"), "this is the stand-in for NVTX"
gpu = ctypes.CDLL(os.environ["PLAY_LIBRARY"])
with open(os.environ["IMPORTS_FILE"], "a") as imports:
    imports.write("x")

def play(words):
    gpu.play(words.encode())

def with_region(n):
    play("kernel fill 9000")
    with sweeper.region():
        play(f"kernel k {100 * n} registers={n} kernel k {100 * n + 10} registers={n}")
    play("kernel check 7000")

def whole(n):
    play(f"kernel k {n}")

def annotated(n):
    with nvtx.annotate("forward", domain="model"):
        play("kernel a 5 threads 1 kernel b 5 end")
    play("kernel c 5")

def benched(n):
    play("kernel fill 9000")
    with sweeper.region(), nvtx.annotate("all"):
        sweeper.bench(lambda: play(f"together kernel a {100 * n} memset 64 7 kernel b 50 end"))

def faulty(n, fault):
    play(f"kernel k {n}")
    if n == 2:
        play(fault.replace("+", " "))
"""


@pytest.fixture(autouse=True)
def bench(tmp_path, monkeypatch, standin):
    """Write bench.py, and keep the stand-in for NVML but not the one for NVTX."""
    modules = tmp_path / "modules"
    modules.mkdir()
    (modules / "pynvml.py").symlink_to(STANDINS / "pynvml.py")
    monkeypatch.setenv("PYTHONPATH", f"{modules}:{STANDINS.parents[1]}")
    monkeypatch.setenv("DRIVER_FOLDER", str(standin.driver.parent))
    monkeypatch.setenv("PLAY_LIBRARY", str(standin.play_library))
    monkeypatch.setenv("IMPORTS_FILE", str(tmp_path / "imports"))
    Path("bench.py").write_text(BENCH)


def sweep(function, values, **keys):
    campaign = {"function": f"bench.py:{function}", "params": {"n": values}, "profiler": "cupti"}
    campaign["env"] = {"LD_LIBRARY_PATH": os.environ["DRIVER_FOLDER"]}  # through which sweeper waits for the GPU
    return sweeper.run(campaign | keys, out="o")


def test_points_share_a_process_and_only_their_regions_are_timed():
    table = sweep("with_region", [1, 2, 3], warmup=1)
    assert table[["name", "calls", "registers"]].to_numpy().tolist() == [["k", 2, n] for n in (1, 2, 3)]
    assert table["total"].map(nanoseconds).tolist() == [210, 410, 610]
    assert Path(os.environ["IMPORTS_FILE"]).read_text() == "x"

    table = sweep("with_region", [1, 2, 3], warmup=1, calls={"warmup": 1})
    assert table["duration"].map(nanoseconds).tolist() == [110, 210, 310]
    assert Path(os.environ["IMPORTS_FILE"]).read_text() == "x"


def test_with_no_region_the_whole_call_counts_and_its_last_kernel_is_waited_for():
    times = [100, 200_000_000]
    assert sweep("whole", times, repeats=2)["total"].map(nanoseconds).tolist() == times


def test_a_bench_shows_one_call_with_its_own_memset_and_none_of_the_flushes():
    table = sweep("benched", [1, 2])
    assert table["total"].map(nanoseconds).tolist() == [100, 50, 200, 50]
    assert table["gpu_span"].map(nanoseconds).tolist() == [157, 157, 257, 257]
    assert table["gpu_busy"].tolist() == [1] * 4
    assert table["flags"].isna().all()

    memsets = sweeper.load("o").query("kind == 'memset'")
    assert memsets["count"].tolist() == [1, 1]
    assert memsets["max"].map(nanoseconds).tolist() == [7, 7]
    assert len(sweeper.calls("o", "n=1")) == 3 * table["bench_calls"][0]


def test_the_functions_own_ranges_are_kept_and_its_threads_count():
    sweep("annotated", [1])
    assert ranges() == {"a": "forward", "b": None, "c": None}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("crash", "SIGSEGV"),
        ("_exit+0", "exit"),
        ("kernel+k+5+record=dropped", "dropped 1 record"),
        ("profile+kernel+k+5+end", "uses CUPTI itself"),
    ],
)
def test_a_point_that_spoils_the_shared_trace_costs_only_itself(fault, cause):
    table = sweep("faulty", [], params={"n": [1, 2, 3], "fault": [fault]})
    assert table["status"].tolist() == ["ok", "failed", "ok"]
    assert table["total"].fillna(0).map(nanoseconds).tolist() == [1, 0, 3]
    assert cause in table["message"][1]
