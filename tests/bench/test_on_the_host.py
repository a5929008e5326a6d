"""`sweeper.bench` with no GPU, where it goes by the wall clock."""

from pathlib import Path

import pytest

import sweeper
from sweeper.store import details
from sweeper.store.folder import Store

FUNCTIONS = '''
import gc, itertools, threading, time, weakref
import numpy as np
import sweeper

def sleeper(*first_seconds, then):
    """Return a call that sleeps for each of some times in turn, and from then on for another."""
    seconds = itertools.chain(first_seconds, itertools.repeat(then))
    return lambda: time.sleep(next(seconds))

def compiling(ms, compile_seconds=0.3):
    sweeper.bench(sleeper(compile_seconds, then=ms / 1000))

def counted(ms):
    numbers = itertools.count(1)
    def call():
        time.sleep(ms / 1000) if ms else None
        return next(numbers)
    return {"first": sweeper.bench(call), "made": next(numbers) - 1}

def in_a_thread(target):
    thread = threading.Thread(target=target)
    thread.start()
    return thread

def arranged(way):
    def bench():
        sweeper.bench(sleeper(then=0.02))
    if way == "inside":
        with sweeper.region():
            bench()
    if way == "inside_with_more":
        with sweeper.region():
            time.sleep(0.01)
            bench()
            time.sleep(0.01)
    if way == "beside":
        with sweeper.region():
            time.sleep(0.02)
        bench()
    if way == "twice":
        bench()
        bench()
    if way == "nested":
        sweeper.bench(bench)
    if way == "round_a_region":
        sweeper.bench(sweeper.region()(sleeper(then=0.02)))
    if way == "thread":
        in_a_thread(bench).join()
    if way == "second_choice":
        try:
            sweeper.bench(lambda: 1 / 0)
        except ZeroDivisionError:
            bench()

def faulty(way):
    divisors = iter([1, 1, 0])
    if way == "called":
        sweeper.bench(np.ones(3))
    if way == "first":
        sweeper.bench(lambda: 1 / 0)
    if way == "later_caught":
        try:
            sweeper.bench(lambda: 1 / next(divisors))
        except ZeroDivisionError:
            pass
    if way == "in_thread":
        in_a_thread(lambda: sweeper.bench(lambda: 1 / 0)).join()
    if way == "generator":
        sweeper.bench(lambda: (n for n in range(3)))
    if way == "two_threads":
        def second_thread():
            in_a_thread(lambda: sweeper.bench(int)).join()
        sweeper.bench(second_thread)
    if way == "none":
        sweeper.bench(int)

arrays = []

def holding(n):
    gc.disable()  # it would run at a time of its own choosing
    left_over = sum(array() is not None for array in arrays)
    array = np.ones(1)
    arrays.append(weakref.ref(array))
    numbers = itertools.count(1)  # the first point fails at its first call, and the second at its second
    sweeper.bench(lambda: (array, len(arrays) > 2 or 1 / (next(numbers) - len(arrays))))
    return {"left_over": left_over}

def without_bench():
    time.sleep(0.01)

def summed(n):
    total = np.zeros(2)
    sweeper.bench(lambda: np.add(total, n, out=total))
    return {"answer": total, "calls_made": total[0]}

out = np.zeros(4)

def accumulating(ms, step=1):
    def call():
        time.sleep(ms / 1000)
        out[:] += step
    sweeper.bench(call)
    print("done")
    np.save("answer.npy", out)
    return out
'''


@pytest.fixture(autouse=True)
def functions():
    Path("functions.py").write_text(FUNCTIONS)


def sweep(function, params, **keys):
    return sweeper.run({"function": f"functions.py:{function}", "params": params, **keys}, out="o")


def test_outside_a_campaign_it_calls_once_and_returns_the_result():
    made = []
    assert sweeper.bench(lambda: made.append(1) or "result") == "result"
    assert made == [1]


def test_the_duration_is_the_median_call_and_the_compilation_is_in_no_figure(cli):
    table = sweep("compiling", {"ms": [2, 10]}, derive={"rate": "1 / duration"})
    assert (table["duration"] / table["ms"]).between(0.001, 0.002).all()
    assert table["bench_max"].max() < 0.3
    assert table["bench_calls"][0] > table["bench_calls"][1] >= 5
    assert (table["rate"] * table["duration"]).tolist() == pytest.approx([1, 1])
    assert table["flags"].isna().all()
    assert "ms=2, with wall time" in cli("show", "o").out

    calls = sweeper.calls("o", "ms=2")
    row = table.iloc[0]
    assert len(calls) == row["bench_calls"]
    assert calls["duration"].agg(["min", "max"]).tolist() == [row["bench_min"], row["bench_max"]]
    assert calls["duration"][calls["is_median"]].item() == calls["duration"].quantile(0.5, "lower") == row["duration"]
    assert row["bench_spread"] == pytest.approx(calls["duration"].std() / calls["duration"].mean())
    assert "duration_p90" in cli("show", "o", "--percentiles", "90").out


def test_without_bench_a_name_of_its_own_does_not_stand_in_for_the_duration():
    derive = {"bench_median": "100 * duration", "rate": "1 / duration"}
    (row,) = sweep("without_bench", {}, derive=derive, objective="rate", maximize=True).itertuples()
    assert row.objective == pytest.approx(1 / row.duration)


def test_a_quick_call_is_made_a_bounded_number_of_times_and_the_first_result_is_returned():
    (row,) = sweep("counted", {"ms": 0}, warmup=1, timeout=60).itertuples()
    assert row.first == 1
    assert 5 <= row.bench_calls <= 1000
    assert row.bench_calls + 2 <= row.made <= 2001
    assert details.read(Store.open("o"), "launches")["seconds"].item() < 0.05  # they are charged as one


@pytest.mark.slow
def test_a_slow_call_is_made_three_times():
    (row,) = sweep("counted", {"ms": 2050}).itertuples()
    assert (row.made, row.bench_calls) == (3, 1)


def test_regions_and_benches_add_up_and_one_within_a_timed_call_adds_nothing():
    once = ["inside", "nested", "round_a_region", "thread", "second_choice"]
    twice = ["inside_with_more", "beside", "twice"]
    seconds = sweep("arranged", {"way": once + twice}).set_index("way")["duration"]
    assert seconds[once].between(0.02, 0.039).all()
    assert seconds[twice].between(0.04, 0.079).all()


def test_a_fault_fails_its_own_point_even_if_the_function_hides_it():
    causes = {
        "called": "was given ndarray. Write sweeper.bench(lambda: kernel[grid](...))",
        "first": "ZeroDivisionError",
        "later_caught": "ZeroDivisionError",
        "in_thread": "ZeroDivisionError",
        "generator": "calling it ran nothing",
        "two_threads": "two threads were within sweeper.bench at once",
    }
    table = sweep("faulty", {"way": [*causes, "none"]}).set_index("way")
    assert table["status"]["none"] == "ok"
    for way, cause in causes.items():
        assert table["status"][way] == "failed"
        assert cause in table["message"][way]


def test_a_point_that_fails_within_bench_leaves_no_array_for_the_next():
    table = sweep("holding", {"n": [1, 2, 3]})
    assert sorted(table["status"]) == ["failed", "failed", "ok"]
    assert table["left_over"].dropna().tolist() == [0]


def test_the_timeout_is_for_one_call_and_not_for_all_that_are_made():
    table = sweep("compiling", {"ms": [150, 5000], "compile_seconds": 0}, timeout=0.6)
    assert table["status"].tolist() == ["ok", "timeout"]


@pytest.mark.slow
def test_cutoff_goes_by_one_call_and_not_by_the_compilation_or_the_number_of_calls():
    sweep("compiling", {"ms": 1, "compile_seconds": 0}, cutoff=2)
    points = [(1, 0), (1, 1), (100, 0), (1000, 0)]
    table = sweep("compiling", {}, points=[{"ms": ms, "compile_seconds": wait} for ms, wait in points], cutoff=2)
    assert table["status"].tolist() == ["ok", "ok", "ok", "cut"]


@pytest.mark.parametrize("file", [{}, {"file": "answer.npy"}], ids=["returned", "written"])
@pytest.mark.slow
def test_verify_sees_the_answer_of_one_call_of_a_kernel_that_accumulates(file):
    points = [{"ms": 1, "step": 1}, {"ms": 9, "step": 1}, {"ms": 9, "step": 2}]
    table = sweep("accumulating", {}, points=points, verify={"against": points[0], **file})
    assert table["status"].tolist() == ["ok", "ok", "wrong"]
    assert (table["bench_calls"] >= 5).all()
    assert sweeper.output("o", "ms=1").split() == ["done"]


def test_under_verify_every_repeat_returns_what_one_call_has_left():
    (row,) = sweep("summed", {"n": 1}, verify={"against": {"n": 1}}, check="calls_made == 1", repeats=2).itertuples()
    assert (row.status, row.repeats, row.calls_made) == ("ok", 2, 1)


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{"repeats": "race"}, {"search": {"budget": 2}}], ids=["race", "search"])
def test_the_quickest_call_wins_a_race_and_a_search(keys):
    sweep("compiling", {"ms": [20, 1], "compile_seconds": 0}, **keys)
    assert sweeper.best("o")[0]["ms"] == 1


@pytest.mark.slow
def test_under_the_real_nsys_it_is_the_range_of_one_call(real, tmp_path):
    real("nsys")
    campaign = {"function": "functions.py:arranged", "params": {"way": ["inside", "beside", "twice"]}}
    table = sweeper.run(campaign | {"profiler": "nsys"}, out=tmp_path / "o").set_index("way")
    assert 0.02 <= table["duration"]["inside"] < 0.039
    assert table["duration"][["beside", "twice"]].between(0.04, 0.079).all()
    assert table["bench_median"].equals(table["duration"])
    assert len(sweeper.calls(tmp_path / "o", "way=inside")) == table["bench_calls"]["inside"] >= 5
