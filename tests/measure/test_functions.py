"""Campaigns from Python, and functions in place of commands."""

import functools
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweeper
from sweeper.store.writer import Writer
from tests.slurm import wait_until

BENCH = """
import os, sys, time
import sweeper
open("starts", "a").write("x")

def sleepy(n, fault=""):
    print("at", n)
    time.sleep(0.2)
    if fault == "raise": raise ValueError("no good")
    if fault == "exit": sys.exit(3)
    if fault == "crash": os.abort()
    if fault == "hang": sum(range(10**12))
    with sweeper.region():
        time.sleep(0.02 * n)
    return {"twice": 2 * n, "way": "tiled"}

def kernels(n):
    print("KERNEL fill 9000")
    if n == 3: os.abort()
    with sweeper.region():
        for call in range(3):
            occupancy = f"sm__warps_active.avg.pct_of_peak_sustained_active={10 * n + call}"
            print(f"KERNEL k {100 * n + call} registers={n} {occupancy}")

def whole(n):
    print(f"KERNEL k {n}")
"""


@pytest.fixture
def bench():
    """Write bench.py, and give a function that counts the processes which have imported it since the last count."""
    Path("bench.py").write_text(BENCH)

    def starts():
        count = len(Path("starts").read_text()) if Path("starts").exists() else 0
        Path("starts").unlink(missing_ok=True)
        return count

    return starts


@pytest.mark.needs_no_kernel
def test_a_dictionary_takes_ranges_and_arrays_and_shares_a_store_with_its_file(cli, program, launches):
    params = {"a": range(1, 4, 2), "b": np.array([0.1, 0.5], dtype=np.float32), "c": (np.int64(7),)}
    campaign = {"command": [Path(program()).absolute(), "{a}", "{b}", "{c}", "{d}"], "params": params}
    table = sweeper.run(campaign | {"points": pd.DataFrame({"d": ["x"]})}, out="o")
    assert sorted(launches()) == ["1 0.1 7 x", "1 0.5 7 x", "3 0.1 7 x", "3 0.5 7 x"]
    assert len(table) == 4
    cli("run", "o", "--out", "o")
    assert launches() == []


@pytest.mark.parametrize(
    ("campaign", "message"),
    [
        ({"command": "true", "repeat": 2}, "Did you mean repeats?"),
        ({"command": "true {m}", "params": {"n": range(3)}}, "command uses {m}"),
        ({"command": "true", "params": {"n": range(0)}}, "is empty"),
        ({"command": "true", "params": {"n": [int]}}, "params: n: <class 'int'> is not a number"),
        ({"command": "true", "params": {"n": [np.float32]}}, "give a name that stands for it"),
        ({"function": "bench.py"}, "such as bench.py:matmul"),
        ({"function": "none.py:f"}, "'none.py' does not exist"),
        ({"function": "bench.py:sleep"}, "has no attribute 'sleep'"),
        ({"function": "bench.py:sleepy", "params": {"size": 1}}, "unexpected keyword argument 'size'"),
        ({"function": "bench.py:sleepy"}, "missing a required argument: 'n'"),
        ({"function": "bench.py:sleepy", "command": "true"}, "takes the place of command"),
        ({"function": "bench.py:sleepy", "profiler": "nvprof"}, "cannot tell a function's points apart"),
        ({"function": functools.partial(print, threading.Lock())}, "cannot be sent to another process"),
    ],
)
def test_a_mistake_is_named(bench, campaign, message):
    with pytest.raises(sweeper.SweeperError, match=re.escape(message)):
        sweeper.run(campaign, out="o")
    assert not Path("o").exists()


def test_points_share_a_process_and_only_their_regions_are_timed(cli, bench):
    words = ("run", "function=bench.py:sleepy", "--out", "o")
    cli(*words, "params.n=1,2,3")
    table = sweeper.table("o")
    assert bench() == 1
    assert table[["twice", "way"]].to_numpy().tolist() == [[2 * n, "tiled"] for n in (1, 2, 3)]
    assert (table["duration"] >= 0.02 * table["n"]).all()
    assert table["duration"].max() < 0.2
    assert cli("output", "o", "n=2").out.startswith("at 2\n")
    assert "n=3" in cli(*words, "params.n=1,2,3", "objective=twice", "maximize=true", "check=twice>2", code=1).out
    assert bench() == 0
    assert sweeper.table("o")["status"].tolist() == ["wrong", "ok", "ok"]
    assert "returned no twic. Did you mean twice?" in cli(*words, "params.n=1", "objective=twic", code=1).err
    Path("bench.py").write_text(BENCH.replace("2 * n", "3 * n"))
    cli(*words, "params.n=1,2,3", "repeats=2")
    assert bench() == 2
    assert sweeper.table("o")["twice"].tolist() == [3, 6, 9]


@pytest.mark.needs_no_kernel
def test_a_point_that_raises_crashes_or_hangs_costs_only_itself(bench):
    faults = ["", "crash", "exit", "hang", "ok", "raise"]
    table = sweeper.run({"function": "bench.py:sleepy", "params": {"n": 1, "fault": faults}, "timeout": 2}, out="o")
    assert table["status"].tolist() == ["ok", "failed", "failed", "timeout", "ok", "failed"]
    assert bench() <= 3
    assert "SIGABRT" in table["message"][1]
    assert table["message"][5] == "the function raised ValueError: no good"
    assert "in sleepy" in sweeper.output("o", "fault=hang")


@pytest.mark.parametrize("body", ["def f(): yield 1", "async def f(): return 1", "async def f(): yield 1"])
@pytest.mark.needs_no_kernel
def test_a_function_that_a_call_does_not_run_is_not_timed(body):
    Path("lazy.py").write_text(body)
    (row,) = sweeper.run({"function": "lazy.py:f"}, out="o").itertuples()
    assert row.status == "failed"
    assert "calling it ran nothing" in row.message


@pytest.mark.needs_no_kernel
def test_a_thread_that_is_left_running_does_not_hold_up_the_campaign():
    Path("left.py").write_text("import threading\ndef f(): threading.Thread(target=threading.Event().wait).start()")
    assert sweeper.run({"function": "left.py:f"}, out="o")["status"].tolist() == ["ok"]


@pytest.mark.parametrize("seconds", ["0", "0,60"], ids=["at the last point", "before a long point"])
def test_a_point_that_cannot_be_stored_ends_the_process_with_the_cause(cli, monkeypatch, seconds):
    def refuse(*_):
        raise sweeper.SweeperError("The disk is full.")

    monkeypatch.setattr(Writer, "add", refuse)
    Path("slow.py").write_text(
        "import time\ndef rest(seconds):\n    time.sleep(seconds)\n    open(f'did-{seconds}', 'w')"
    )
    failed = cli("run", "function=slow.py:rest", "profiler=none", f"params.seconds={seconds}", code=2)
    assert "The disk is full." in failed.err
    assert [path.name for path in Path().glob("did-*")] == ["did-0"]


def test_a_point_that_crashes_is_not_charged_with_the_storing_of_the_one_before(cli, monkeypatch):
    add = Writer.add
    storing_seconds = 5

    def add_slowly(writer, result, *arguments):
        if result.point.values["n"] == 1:
            time.sleep(storing_seconds)
        add(writer, result, *arguments)

    monkeypatch.setattr(Writer, "add", add_slowly)
    Path("dies.py").write_text("import os, time\ndef at_two(n):\n    time.sleep(0.1)\n    if n == 2: os._exit(1)")
    cli("run", "function=dies.py:at_two", "profiler=none", "params.n=1,2", "--out", "o", code=1)
    seconds = pd.read_parquet("o/details/launches")["seconds"]
    assert len(seconds) == 2
    assert seconds.max() < storing_seconds / 2


def test_an_interrupted_process_keeps_the_points_that_it_had_done(cli, bench, spawn):
    words = ("run", "function=bench.py:sleepy", "params.n=range(1,13)", "--out", "o")
    process = spawn(*words)
    wait_until(lambda: list(Path("o/results").rglob("*.parquet")), "the first results")
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    done = len(sweeper.table("o"))
    assert 0 < done < 12
    assert f"Made {12 - done} launch" in spawn(*words).communicate()[1]


@pytest.mark.parametrize("profiler", ["auto", "ncu"])
def test_each_point_gets_its_own_kernels_and_counters_from_one_start_of_the_profiler(cli, bench, machine, profiler):
    calls = machine()
    campaign = {"function": "bench.py:kernels", "params": {"n": [1, 2]}, "profiler": profiler, "warmup": 1}
    table = sweeper.run(campaign | {"calls": {"warmup": 1, "count": 1}}, out="o")
    assert [call.options.get("--nvtx-include") for call in calls()][1:] == ["sweeper-region"]
    assert table[["name", "calls", "achieved_occupancy"]].to_numpy().tolist() == [["k", 2, 0.11], ["k", 2, 0.21]]
    assert table["duration"].tolist() == pytest.approx([101.5e-9, 201.5e-9])
    if profiler != "ncu":
        assert table["registers"].tolist() == [1, 2]
    assert sweeper.calls("o")["call"].tolist() == [0, 1, 2]
    assert sweeper.explain("o", "best", "worst")[0]["name"] == "k"
    cli("explain", "o", "--measure")
    table = sweeper.run(campaign | {"params": {"n": range(1, 7)}, "passes": "summary"}, out="crash")
    assert (table["duration"] * 1e9).fillna(0).tolist() == pytest.approx([101, 201, 0, 401, 501, 601])
    table = sweeper.run(campaign | {"function": "bench.py:whole"}, out="whole")
    assert (table["total"] * 1e9).tolist() == pytest.approx([1, 2])


@pytest.mark.slow
def test_the_real_nsys_tells_the_points_apart(bench, real, tmp_path):
    real("nsys")
    params = {"n": [1, 3, 5], "fault": ["", "crash"]}
    table = sweeper.run({"function": "bench.py:sleepy", "params": params, "profiler": "nsys"}, out=tmp_path / "o")
    assert table["status"].tolist() == ["ok", "failed"] * 3
    sound = table[table["status"] == "ok"]
    assert (sound["duration"] - 0.02 * sound["n"]).between(0, 0.1).all()
    assert set(sound["profiler"]) == {"nsys"}


def test_the_real_ncu_accepts_the_command_line(cli, bench, real):
    real("ncu")
    printed = cli("run", "function=bench.py:whole", "params.n=1", "profiler=ncu", "--out", "o", code=2)
    assert "failed to connect to the CUDA driver" in printed.err


def test_a_search_over_a_function_shares_its_processes(bench):
    def cost(x, scale=2.0):
        Path(f"{os.getpid()}.pid").touch()
        return np.float32(scale * abs(x - 17) + 1)

    table = sweeper.run({"function": cost, "params": {"x": range(40)}, "objective": "result", "search": {"budget": 20}})
    assert len(table) == 20
    assert sweeper.best("outputs/cost")[0]["x"] == 17
    assert len(list(Path().glob("*.pid"))) == 5


NOTEBOOK = """
import sys, sweeper
sys.modules["ipykernel"] = sys
SCALE = {scale}
def helper(n):
    return n * SCALE + {offset}
def f(n):
    import time; time.sleep(0.1)
    open("launches.txt", "a").write("x\\n")
    return helper(n), type(n).__name__
print(sweeper.run(dict(function=f, params=dict(n=[1, 100.0, 3])))[["result_0", "result_1"]].to_numpy().tolist()[-1])
"""


@pytest.mark.slow
def test_a_notebooks_function_is_measured_again_only_when_it_or_what_it_uses_changes(launches):
    def cell(text):
        """Return what a cell printed, how many launches it made, and whether it showed its progress."""
        done = subprocess.run([sys.executable, "-c", text], capture_output=True, text=True, check=True)
        return done.stdout.strip(), len(launches()), "3/3" in done.stderr

    assert cell(NOTEBOOK.format(scale=2, offset=0)) == ("[200.0, 'float']", 3, True)
    assert cell("# moved down\n" + NOTEBOOK.format(scale=2, offset=0))[1] == 0
    assert cell(NOTEBOOK.format(scale=3, offset=0))[:2] == ("[300.0, 'float']", 3)
    assert cell(NOTEBOOK.format(scale=3, offset=1))[:2] == ("[301.0, 'float']", 3)
    assert sweeper.view("outputs/f")._repr_html_().startswith('<iframe srcdoc="&lt;!doctype html&gt;')


@pytest.mark.needs_no_kernel
def test_a_file_that_runs_its_sweep_when_it_is_imported_is_told_so():
    Path("s.py").write_text("import sweeper\ndef f(): pass\nsweeper.run({'function': 's.py:f'})")
    with pytest.raises(sweeper.SweeperError, match="Put that under"):
        sweeper.run({"function": "s.py:f"})
