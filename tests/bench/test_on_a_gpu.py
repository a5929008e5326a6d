"""`sweeper.bench` on a stand-in GPU with an exact clock, with no profiler and under the stand-in profilers."""

import json
import subprocess
from pathlib import Path

import pytest

import sweeper
from tests.conftest import REAL_CUPTIS, REAL_TOOLS, STANDINS, require

FUNCTIONS = """
import ctypes, itertools, os, threading, time
import sweeper

gpu = ctypes.CDLL("libcuda.so.1")

def launch(name, cold, warm=None, stream=0):
    gpu.launch(name.encode(), 1000 * cold, 1000 * (warm or cold), stream)

def keep_host(seconds):
    if seconds:  # even a sleep of 0 gives up the core, and a busy machine may keep that until the clock is another
        time.sleep(seconds)

def cached(flush=True):
    gpu.use_gpu(0)
    launch("fill", 700)
    sweeper.bench(lambda: launch("k", 50, warm=20), flush=flush)
    launch("check", 900)
    return {"leaks": gpu.leaks()}

def placed(way):
    gpu.use_gpu(0)
    def on_both_gpus():
        gpu.use_gpu(1)
        launch("k", 80, warm=20)
        gpu.use_gpu(0)
        launch("k", 50, warm=20)
    calls = {
        "two_kernels": lambda: (launch("a", 5), launch("b", 7)),
        "two_streams": lambda: (launch("a", 5), launch("b", 70, stream=3)),
        "waits": lambda: (launch("a", 40), gpu.cuCtxSynchronize(), launch("b", 5)),
        "x_both_gpus": on_both_gpus,
        "host": lambda: time.sleep(0.002),
    }
    sweeper.bench(calls[way])

def split(parts):
    gpu.use_gpu(0)
    microseconds = {1: 100, 2: 60, 3: 45}[parts]
    def call():
        time.sleep(0.004 * parts)  # so that the slower point makes fewer calls
        for _ in range(parts):
            launch("k", microseconds)
    sweeper.bench(call)

def uneven():
    gpu.use_gpu(0)
    times = itertools.cycle([(10, 1), (20, 3), (20, 3), (20, 3), (90, 2)])
    def call():
        first, second = next(times)
        launch("a", first)
        launch("b", second)
    with sweeper.region():
        launch("c", 7)
        sweeper.bench(call)

def answered(n):
    gpu.use_gpu(0)
    with sweeper.region():
        launch("before", 3)
    sweeper.bench(lambda: launch("k", 10 * n))
    return 1

def delayed():
    gpu.use_gpu(0)
    sweeper.bench(lambda: (keep_host(float(os.environ["HOST_SECONDS"])), launch("k", 10)))

def nightly():
    gpu.use_gpu(0)
    if os.environ.get("TRITON_INTERPRET"):
        import triton
    host_seconds, microseconds = open("tonight").read().split()
    sweeper.bench(lambda: (keep_host(float(host_seconds)), launch("k", int(microseconds))))

def held_up_once():
    gpu.use_gpu(0)
    host_seconds = itertools.chain([0, 0.05], itertools.repeat(0))  # the second call is the warm-up's first
    sweeper.bench(lambda: (keep_host(next(host_seconds)), launch("k", 10)))

def on_another_thread():
    def work():
        gpu.use_gpu(0)
        launch("k", 500)
    with sweeper.region():
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    return {"busy": gpu.is_busy(0)}

def fickle():
    gpu.use_gpu(0)
    seconds = 0.011 if os.path.exists("has_run") else 0
    open("has_run", "w").close()
    sweeper.bench(lambda: (keep_host(seconds), launch("k", 10)))

def steady():
    gpu.use_gpu(0)
    sweeper.bench(lambda: time.sleep(0.02))
"""


def build_driver(folder, *options):
    toolkit = require(REAL_CUPTIS, "cuda.h, which the extra [cupti] has,")[0]
    includes = [f"-I{include}" for include in toolkit.include_folders]
    words = ["-std=c++17", "-shared", "-fPIC", *includes, *options, STANDINS / "clocked_gpu.cpp"]
    subprocess.run([require(REAL_TOOLS["c++"], "c++"), *words, "-o", folder / "libcuda.so.1"], check=True)
    return folder


@pytest.fixture(scope="module")
def driver_folder(tmp_path_factory):
    return build_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def sweep(driver_folder, machine):
    """Return a function that sweeps on the stand-in. Its attribute `requests` gives what the profilers were asked."""
    Path("functions.py").write_text(FUNCTIONS)

    def run(function, params, profiler, env=None, **keys):
        env = {"LD_LIBRARY_PATH": str(driver_folder), **(env or {})}
        campaign = {"function": f"functions.py:{function}", "params": params, "profiler": profiler, "env": env}
        return sweeper.run({"passes": ["summary"], **campaign, **keys}, out="o")

    run.requests = machine(watts=100)
    return run


def microseconds(seconds):
    return (seconds * 1e6).round(2).tolist()


@pytest.mark.parametrize("profiler", ["none", "nsys", "ncu"])
def test_each_call_is_cold_unless_it_is_asked_to_be_warm_and_the_flush_is_not_counted(sweep, profiler):
    table = sweep("cached", {"flush": [False, True]}, profiler)
    for column in ("duration", "total", "objective", "bench_min", "bench_median", "bench_max"):
        assert microseconds(table[column]) == [20, 50]
    assert table["calls"].tolist() == [1, 1]
    assert (table["bench_calls"] == 1 if profiler == "ncu" else table["bench_calls"] >= 5).all()
    assert table["leaks"].tolist() == [0, 0]
    assert table["flags"].isna().all()


def test_events_leave_out_the_launching_and_follow_every_stream_and_gpu(sweep, cli):
    table = sweep("placed", {"way": ["two_kernels", "two_streams", "waits", "x_both_gpus"]}, "none")
    # After a wait of its own, the GPU really is idle for the 30 us of the next launch.
    assert microseconds(table["duration"]) == [12, 70, 75, 80]
    printed = cli("show", "o").out
    assert "with GPU time 12 us" in printed
    assert "wall" not in printed + cli("show", "o", "--format", "csv").out


def test_a_call_with_no_work_for_the_gpu_gets_its_wall_time_and_the_output_says_so(sweep, cli):
    table = sweep("placed", {"way": ["two_kernels", "host"]}, "none").set_index("way")
    assert table["duration"]["host"] == table["wall_time"]["host"] >= 0.002
    assert table["wall_time"].isna()["two_kernels"]
    assert "Two clocks are compared: 1 result with wall times, as at way=host," in cli("show", "o").out
    sweep("placed", {"way": ["two_kernels", "host"]}, "none", per="way")
    assert "Two clocks" not in cli("show", "o").out


@pytest.mark.slow
def test_the_output_says_where_repeats_or_versions_have_different_clocks(sweep, cli):
    sweep("fickle", {}, "none", repeats=2)
    printed = cli("show", "o").out
    assert "a mix of GPU time and wall time" in printed
    assert "Two clocks are compared" in printed

    for label, slowness in (("slow", "0.011"), ("quick", "0")):
        sweep("delayed", {}, "none", env={"HOST_SECONDS": slowness}, label=label)
    assert "The clock differs: wall time in A, and GPU time in B." in cli("compare", "o@slow", "o@quick").err


def test_one_call_that_is_held_up_does_not_choose_the_clock(sweep):
    assert microseconds(sweep("held_up_once", {}, "none", repeats=1)["duration"]) == [10]


@pytest.mark.slow
def test_the_gate_does_not_take_another_clock_for_a_speedup(sweep, cli):
    def night(number, host_seconds):
        keys = {"derive": {"rate": "1 / duration"}, "label": f"night{number}", "repeats": 1}
        sweep("delayed", {}, "none", env={"HOST_SECONDS": host_seconds}, **keys)

    for number, host_seconds in enumerate([0.02, 0.02, 0.02, 0.02, 0]):
        night(number, host_seconds)
    for options in ([], ["--metric", "rate", "--better", "higher"]):
        printed = cli("history", "o", "--check", *options, code=1).out
        assert "at the only point the clock changed from wall time to GPU time" in " ".join(printed.split())

    for number in (5, 6, 7):
        night(number, 0)
    cli("history", "o", "--check")
    assert sweeper.history("o")[0]["changes"][-1]["changed"]["clock"] == ["wall time", "GPU time"]


def run_night(sweep, number, *, host_seconds=0, kernel_microseconds=10, env=None):
    Path("tonight").write_text(f"{host_seconds} {kernel_microseconds}")
    sweep("nightly", {}, "none", env=env, label=f"night{number}", repeats=1, ignore=["tonight"])


@pytest.mark.slow
def test_the_gate_judges_a_run_and_its_confirmation_only_by_those_with_the_same_clock(sweep, cli):
    for number, host_seconds in enumerate([0, 0, 0.02, 0.02]):
        run_night(sweep, number, host_seconds=host_seconds)
    printed = " ".join(cli("history", "o", "--check").out.split())
    assert "fewer than two earlier runs that were timed alike" in printed
    assert "some have GPU time and others wall time" in printed

    run_night(sweep, 4, kernel_microseconds=1000)
    assert "it is 100 times its usual level" in cli("history", "o", "--check", code=1).out
    Path("tonight").write_text("0.02 10")
    assert "when measured again" not in cli("history", "o", "--check", "--confirm", code=1).out


@pytest.mark.slow
def test_an_interpreter_that_only_copies_on_the_gpu_is_no_speedup(sweep, cli):
    Path("triton.py").touch()
    for number in range(2):
        run_night(sweep, number)
    run_night(sweep, 2, kernel_microseconds=2, env={"TRITON_INTERPRET": "1"})
    printed = cli("history", "o", "--check", code=1).out
    assert "ran on the CPU (interpreted)" in printed
    assert "0 better" in printed
    assert "interpreted" in cli("history", "o").out
    assert "interpreted" in cli("explain", "o").err
    assert "interpreted" in cli("compare", "o@night1", "o@night2", "--format", "junit", code=1).out


def test_the_only_gpu_is_waited_for_though_another_thread_has_queued_its_work(sweep):
    assert sweep("on_another_thread", {}, "none", env={"STANDIN_ONE_GPU": "1"})["busy"].tolist() == [0]


@pytest.mark.slow
def test_a_driver_whose_events_could_miss_a_stream_gives_a_wall_time(sweep, cli, tmp_path):
    old_driver = build_driver(tmp_path, "-DOLD_DRIVER")
    sweep("cached", {}, "none", env={"LD_LIBRARY_PATH": str(old_driver)})
    assert "wall time" in cli("show", "o").out


def test_a_full_gpu_fails_the_point_that_wants_a_flush(sweep):
    table = sweep("cached", {"flush": [False, True]}, "none", env={"STANDIN_FULL_GPU": "1"})
    assert table["status"].tolist() == ["ok", "failed"]
    assert "GPU 0 has no room for the 8,388,608 B" in table["message"][1]


@pytest.mark.parametrize("profiler", ["nsys", "ncu"])
@pytest.mark.slow
def test_every_objective_is_of_one_whole_call_however_many_kernels_and_calls_there_are(sweep, profiler):
    keys = {"baseline": {"parts": 1}, "derive": {"rate": "0.0054 / duration"}, "repeats": 2}
    for objective in ("duration", "total_time", "time_per_call"):
        table = sweep("split", {"parts": [1, 2, 3]}, profiler, objective=objective, **keys)
        assert microseconds(table["objective"]) == microseconds(table["bench_median"]) == [100, 120, 135]
        assert table["calls"].tolist() == [1, 2, 3]
        assert table["speedup"].tolist() == pytest.approx([1, 100 / 120, 100 / 135])
        assert table["flags"].isna().all()
    table = sweep("split", {"parts": [1, 2, 3]}, profiler, objective="rate", maximize=True, **keys)
    assert table["objective"].tolist() == table["rate"].tolist() == pytest.approx([54, 45, 40])
    table = sweep("split", {"parts": [1, 2, 3]}, profiler, objective="bench_min", **keys)
    assert microseconds(table["objective"]) == [100, 120, 135]


@pytest.mark.slow
def test_the_rows_are_those_of_the_median_call_and_every_call_is_kept(sweep, cli):
    table = sweep("uneven", {}, "nsys")
    assert table["name"].tolist() == ["a", "c", "b"]
    assert microseconds(table["total"]) == [20, 7, 3]
    assert microseconds(table.loc[0, ["bench_min", "bench_median", "bench_max"]].astype(float)) == [18, 30, 99]

    calls = sweeper.calls("o")
    assert (calls["name"] == "a").sum() == table["bench_calls"][0]
    assert microseconds(calls["duration"][calls["is_median"]]) == [7, 20, 3]
    for options in (["--warmup", "1"], ["--percentiles", "99"]):
        shown = json.loads(cli("show", "o", *options, "--format", "json").out)
        assert [row["total"] for row in shown] == pytest.approx([20e-6, 7e-6, 3e-6])


@pytest.mark.parametrize("profiler", ["nsys", "ncu"])
@pytest.mark.slow
def test_calls_warmup_takes_nothing_from_a_call_that_is_warm_already(sweep, profiler):
    for keys in ({}, {"calls": {"warmup": 2}}, {"calls": {"warmup": 1}, "label": "anew"}):
        assert microseconds(sweep("cached", {}, profiler, **keys)["objective"]) == [50]


@pytest.mark.parametrize("profiler", ["nsys", "ncu"])
@pytest.mark.slow
def test_the_call_that_gives_the_answer_to_verify_adds_nothing_to_the_time(sweep, profiler):
    table = sweep("answered", {"n": [1, 2]}, profiler, verify={"against": {"n": 1}})
    assert microseconds(table["total"]) == [10, 3, 20, 3]


@pytest.mark.slow
def test_compare_sees_no_change_where_only_the_number_of_calls_differs(sweep, cli):
    for label, slowness in (("a", "0"), ("b", "0.01")):
        sweep("delayed", {}, "nsys", env={"HOST_SECONDS": slowness}, label=label, repeats=2)
        Path("o").rename(label)
    assert sweeper.table("a")["bench_calls"].item() > sweeper.table("b")["bench_calls"].item()
    assert "0 better, 0 worse, 1 same" in cli("compare", "a", "b").out


def test_ncu_is_shown_one_call_and_flushes_only_for_the_points_that_want_it(sweep):
    keys = {"passes": ["metrics"], "metrics": ["achieved_occupancy"], "calls": {"skip": 1}, "warmup": 1}
    table = sweep("cached", {"flush": [False, True]}, "ncu", **keys)
    assert table["achieved_occupancy"].notna().all()
    assert [request.options["--cache-control"] for request in sweep.requests()] == ["all", "none"]

    logs = [log.read_text() for log in Path("o/logs").rglob("*.csv")]
    assert {log.count(",k,") for log in logs} == {1, 2}  # one for each point of a process


def test_a_sanitizer_checks_one_call(sweep, sanitizer):
    Path("functions.py").write_text(
        "import sweeper\ndef noted():\n    made = []\n    sweeper.bench(lambda: made.append(1))\n"
        "    open('made', 'w').write(str(len(made)))\n"
    )
    sweep("noted", {}, "none", sanitize=["memcheck"])
    assert Path("made").read_text() == "1"


@pytest.mark.slow
def test_the_energy_is_that_of_one_call(sweep):
    (row,) = sweep("steady", {}, "none", observe=["energy"]).itertuples()
    assert row.power == pytest.approx(100, rel=0.1)
    assert 100 * 0.02 * 0.9 < row.energy < 100 * 0.04


@pytest.mark.slow
def test_with_energy_the_calls_that_are_listed_are_the_profilers(sweep):
    table = sweep("cached", {}, "nsys", observe=["energy"])
    assert microseconds(table["duration"]) == microseconds(table["bench_event_time"]) == [50]
    assert set(sweeper.calls("o")["name"]) == {"k"}
