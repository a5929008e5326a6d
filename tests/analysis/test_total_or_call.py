"""Points may differ in their number of calls: by a loop of fixed length, or by splitting their work."""

from pathlib import Path

import pytest

import sweeper

LOOP = {"slow": {"k": (2000, 50)}, "middle": {"k": (1100, 90)}, "fast": {"k": (500, 200)}}
LOOP_PROGRAM = """
case $1 in 1) time=2000000 calls=50;; 2) time=1100000 calls=90;; 3) time=500000 calls=200;; esac
yes KERNEL k $time | head -$calls
"""


def test_both_winners_are_named_and_best_asks_which(cli, imported):
    store = imported(LOOP)
    shown = cli("show", store).out
    assert "Best by total kernel time: v=middle, with total kernel time 99 ms" in shown
    assert "Best by time per call: v=fast, with time per call 500 us" in shown
    assert set(sweeper.table(store)["flags"]) == {"calls_differ"}
    question = cli("best", store, code=2)
    assert "the best by total time is v=middle, and by time per call v=fast" in question.err
    assert not question.out
    page = Path(cli("report", store).out.strip()).read_text()
    assert "Best by total kernel time" in page
    assert "Best by time per call" in page
    assert "Why it wins" not in page
    assert "v=fast by time per call" in cli("explain", store).err


@pytest.mark.parametrize(
    ("objective", "winner", "value"), [("time_per_call", "fast", 5e-4), ("total_time", "middle", 0.099)]
)
def test_a_reader_can_say_which_time_counts(cli, imported, objective, winner, value):
    store = imported(LOOP)
    (best,) = cli("best", store, "--objective", objective, "--format", "json").json()
    assert (best["v"], best[objective]) == (winner, pytest.approx(value))
    assert sweeper.best(store, objective=objective) == [best]
    shown = cli("show", store, "--objective", objective).out
    assert f"Best: v={winner}," in shown
    assert "calls_differ" not in shown
    assert "Best by" not in Path(cli("report", store, "--objective", objective).out.strip()).read_text()


def test_a_campaign_says_it_once_and_launches_nothing_for_that(cli, program, machine, launches):
    machine()
    words = ("params.n=1,2,3", "passes=summary", "baseline.n=1", "--out", "o", "--", program(LOOP_PROGRAM), "{n}")
    shown = cli("run", *words).out
    assert "by total time:\n  n=2: 1.01x" in shown
    assert "by time per call:\n  n=3: 4x" in shown
    launches()
    assert "Best on Card: n=3, with time per call 500 us" in cli("run", "objective=time_per_call", *words).out
    assert sweeper.table("o")["speedup"].tolist() == pytest.approx([1, 2 / 1.1, 4])
    assert "Best on Card: n=2, with total kernel time 99 ms" in cli("run", "objective=total_time", *words).out
    assert sweeper.best("o")[0]["n"] == 2
    assert not launches()


def test_a_search_steers_by_the_time_of_a_call(cli, program, machine):
    machine()
    app = program("yes KERNEL k $((1000 - 20 * $1)) | head -$((2 * $1))")  # its total rises with n
    words = ("params.n=range(1,21)", "passes=summary", "search.budget=10", "objective=time_per_call")
    assert "Best on Card: n=20" in cli("run", *words, "--", app, "{n}").out


@pytest.mark.parametrize(
    "points",
    [
        {1: {"k": (100, 1)}, 10: {"k": (12, 10)}},  # a number of chunks
        {1: {"k": (1000, 1)}, 4: {"k": (252, 4)}, 16: {"k": (65, 16)}},  # that cost next to nothing
        {1: {"k": (10, 10)}, 10: {"k": (120, 1)}, 5: {"k": (55, 2)}},  # the size of a batch
    ],
)
def test_a_parameter_that_splits_the_work_is_ranked_by_the_total(imported, points):
    store = imported(points)
    assert sweeper.best(store)[0]["v"] == 1
    assert sweeper.table(store)["flags"].isna().all()


def test_calls_that_follow_a_parameter_but_fill_the_same_time_are_asked_about(cli, imported):
    store = imported({32: {"k": (1990, 50)}, 64: {"k": (1000, 100)}, 128: {"k": (500, 200)}})
    assert "Which time counts?" in cli("best", store, code=2).err


def test_a_long_set_up_does_not_hide_the_loop(cli, imported):
    store = imported({name: {"seed": 300_000, **kernels} for name, kernels in LOOP.items()})
    assert "by time per call v=fast" in cli("best", store, code=2).err
    assert sweeper.best(store, objective="time_per_call")[0]["time_per_call"] == pytest.approx(5e-4)


def test_a_loop_that_doubles_its_calls_is_asked_about(cli, imported):
    store = imported({64: {"k": (2000, 64)}, 128: {"k": (1100, 128)}, 256: {"k": (600, 256)}})
    assert "by time per call v=256" in cli("best", store, code=2).err


def test_the_time_per_call_of_a_reduction_is_that_of_all_its_passes(cli, program, machine):
    machine()
    app = program("for n in $(seq $3); do echo KERNEL k $1 grid=4096; yes KERNEL k 4 grid=1 | head -$2; done")
    points = [{"time": 1000, "passes": 4, "turns": 7}, {"time": 700, "passes": 1, "turns": 10}]
    campaign = {"points": points, "command": f"{app} {{time}} {{passes}} {{turns}}", "objective": "time_per_call"}
    table = sweeper.run({**campaign, "passes": ["summary"]}, out="o")
    assert table["objective"].tolist() == pytest.approx([704e-9, 1016e-9])


def test_explain_leads_with_the_total_where_other_kernels_make_two_passes_for_one(cli, imported):
    printed = cli("explain", imported({"lib": {"scan": (100, 10)}, "mine": {"sweep": (70, 20)}}), "v=lib", "v=mine").out
    assert "v=mine is 1.4 times slower than v=lib" in printed
    assert "which take 70 us against 100 us each" in printed


def test_nothing_is_asked_where_both_times_agree(imported):
    assert sweeper.best(imported({"a": {"k": (60, 2)}, "b": {"k": (10, 10)}}))[0]["v"] == "b"


def test_the_small_passes_of_a_reduction_raise_no_question(cli, program, machine):
    machine()
    app = program(
        "echo KERNEL k $((900 + 50 * $1)) grid=4096; for n in $(seq $((1 + $1))); do echo KERNEL k 5 grid=1; done"
    )
    cli("run", "params.n=1,2", "passes=summary", "--out", "o", "--", app, "{n}")
    assert sweeper.best("o")[0]["n"] == 1


def test_a_number_that_the_program_prints_keeps_the_name_total_time(cli, program, machine):
    machine()
    app = program("echo KERNEL k $1; echo t=$((9 - $1))")
    words = ("params.n=1,2", "passes=summary", "capture.total_time=t=(.)", "objective=total_time", "--out", "o")
    assert "Best on Card: n=2, with total_time 7" in cli("run", *words, "--", app, "{n}").out


def test_objective_is_refused_where_no_kernel_time_is_ranked(cli):
    cli("run", "capture.t=(.)", "objective=t", "--out", "o", "--", "echo", "1")
    assert "ranked by t" in cli("best", "o", "--objective", "total_time", code=2).err


def test_explain_sets_one_call_against_one_where_more_were_profiled(cli, imported):
    store = imported({"old": {"k": (129, 3)}, "new": {"k": (100, 4)}})
    printed = cli("explain", store, "v=old", "v=new").out
    assert "v=old is 1.29 times slower than v=new: time per call 129 us against 100 us" in printed
    assert "it has 3 against 4, which take 387 us against 400 us" in printed
    assert sweeper.explain(store, "v=new", "v=old")[0]["ratio"] == pytest.approx(1.29)
    assert "v=new is 1.03 times slower" in cli("explain", store, "v=old", "v=new", "--objective", "total_time").out


def test_compare_does_not_call_a_slower_kernel_the_same(cli, imported):
    before = imported({1: [{"k": (1000, 100)}] * 3}, "before")
    after = imported({1: [{"k": (2000, 50)}] * 3}, "after")
    result = cli("compare", before, after, "--format", "json", code=1)
    assert result.json()[0]["verdict"] == "undecided"
    assert "1 by total time and 2 by time per call" in result.err
    (row,) = cli("compare", before, after, "--metric", "time_per_call", "--format", "json", code=1).json()
    assert (row["verdict"], row["ratio"]) == ("worse", pytest.approx(2))
    assert cli("compare", before, after, "--metric", "total_time", "--format", "json").json()[0]["verdict"] == "same"


def test_the_gate_does_not_pass_a_slower_kernel_that_is_called_less(cli, imported):
    for night, (time, calls) in enumerate([(1000, 100), (1001, 100), (999, 100), (1002, 100), (2000, 50)]):
        imported({1: {"k": (time, calls)}}, label=f"night{night}")
    assert "a call takes 2x as long, but there are fewer" in cli("history", "o", "--check", code=1).out
    assert "1 worse" in cli("history", "o", "--check", "--metric", "time_per_call", code=1).out
    assert "1 same" in cli("history", "o", "--check", "--metric", "total_time").out


CHUNKS = "[ $1 = 2 ] && time=60000 || time=10000; echo KERNEL k 900000; yes KERNEL k $time | head -$(($1 - 1))"


def test_the_calls_of_a_warm_up_count_towards_the_total_at_their_warm_time(cli, program, machine):
    machine()
    words = ("params.chunks=2,10", "passes=summary", "--out", "o", "--", program(CHUNKS), "{chunks}")
    cli("run", *words)
    rows = cli("show", "o", "--warmup", "1", "--format", "json").json()
    assert [row["objective"] for row in rows] == pytest.approx([120e-6, 100e-6])
    assert "Best on Card: chunks=10, with total kernel time 100 us" in cli("run", "calls.warmup=1", *words).out
    assert sweeper.table("o")["total"].tolist() == pytest.approx([120e-6, 100e-6])
    rows = cli("show", "o", "--warmup", "0", "--format", "json").json()
    assert [row["objective"] for row in rows] == pytest.approx([960e-6, 990e-6])


def test_a_first_call_of_another_shape_keeps_its_own_time_in_the_total(cli, program, machine):
    machine()
    app = program("echo KERNEL k 1000 grid=4096; echo KERNEL k 10 grid=16; echo KERNEL k 4 grid=1")
    cli("run", "passes=summary", "calls.warmup=1", "--out", "o", "--", app)
    assert sweeper.table("o")["objective"].tolist() == pytest.approx([1014e-9])
    assert cli("show", "o", "--warmup", "2", "--format", "json").json()[0]["objective"] == pytest.approx(1014e-9)
