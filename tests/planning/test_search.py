"""A search measures only some points, within a budget, and chooses each by the results so far."""

import numpy as np
import pandas as pd
import pytest

import sweeper
from benchmarks.search import points_needed, shortfall

BOWL = "echo c=$((10 + ($1 - 7) * ($1 - 7) + ($2 - 20) * ($2 - 20)))"  # its least cost is 10, at x=7 and y=20
BOWL_WITH_FAILURES = f"[ $1 -lt 25 ] || exit 1; {BOWL}"
WORDS = ("params.x=range(30)", "params.y=range(30)", "capture.c=c=(.*)", "objective=c")


@pytest.mark.slow
def test_a_search_finds_the_bottom_of_a_bowl_within_its_budget(cli, program, launches):
    messages = cli("run", *WORDS, "search.budget=70", "--", program(BOWL_WITH_FAILURES), "{x}", "{y}", code=1).err
    launched = launches()
    assert len(launched) == len(set(launched)) == 70
    assert sweeper.table("outputs/app")["c"].min() <= 12
    assert "70 points" in messages
    assert "0 pending" in messages


@pytest.mark.slow
def test_raising_the_budget_carries_on_as_if_it_had_never_stopped(cli, program, launches):
    app = program(BOWL)
    for budget in (14, 14, 25):
        cli("run", *WORDS, f"search.budget={budget}", "--", app, "{x}", "{y}")
    resumed = launches()
    cli("run", *WORDS, "search.budget=25", "--out", "b", "--", app, "{x}", "{y}")
    assert launches() == resumed
    cli("run", *WORDS, "search={budget:25,seed:1}", "--out", "c", "--", app, "{x}", "{y}")
    assert launches() != resumed


def test_each_problem_has_a_budget_and_only_its_best_few_get_counters_on_several_gpus(cli, program, machine):
    calls = machine(gpus=2)
    keys = ("params.n=1,2", "params.t=range(1,40)", "per=[n]", "search.budget=6")
    cli("run", *keys, "--", program("echo KERNEL k $2"), "{n}", "{t}")
    assert {call.gpu for call in calls()} == {"GPU-0000-feed", "GPU-1000-feed"}
    for _, rows in sweeper.table("outputs/app").groupby("n"):
        assert rows["achieved_occupancy"].notna().tolist() == [True] * 3 + [False] * 3


def test_a_budget_beyond_the_space_measures_all_of_it(cli, launches, program):
    cli("run", "params.w=a,b,c", "params.f=true,false,0.5,1", "search.budget=99", "--", program(), "{w}", "{f}")
    assert len(set(launches())) == 12


@pytest.mark.slow
def test_on_real_spaces_the_score_meets_its_target(corpus):
    spaces = [pd.read_csv(path) for path in (corpus / "spaces").glob("*.csv.gz")]
    medians = []
    for space in spaces:
        medians.append(np.median([points_needed(space, "model", seed, 300) for seed in range(31)]))
    assert len(medians) == 3
    geometric_mean = np.exp(np.log(medians).mean())
    assert geometric_mean <= 80


def test_counters_that_are_denied_stay_pending_until_a_later_run_can_read_them(cli, program, machine, monkeypatch):
    def status():
        counts = cli("status", "outputs/app", "--format", "json").json()
        return {name: counts[name] for name in ("done", "failed", "pending")}

    calls = machine()
    words = ("run", "params.n=range(1,9)", "search.budget=3", "--", program("echo KERNEL k $1"), "{n}")
    monkeypatch.setenv("STANDIN_SAYS_NCU_METRICS", "==ERROR== ERR_NVGPUCTRPERM")
    assert "The metrics pass stays pending" in cli(*words, code=1).err
    assert status() == {"done": 0, "failed": 0, "pending": 3}
    timed = sweeper.table("outputs/app")
    assert timed["status"].tolist() == ["ok"] * 3
    assert timed["duration"].notna().all()
    assert "achieved_occupancy" not in timed.dropna(axis=1, how="all")

    calls()
    monkeypatch.delenv("STANDIN_SAYS_NCU_METRICS")
    cli(*words)
    assert [call.counting for call in calls()] == [True] * 3  # nothing is timed again
    assert status() == {"done": 3, "failed": 0, "pending": 0}
    counted = sweeper.table("outputs/app")
    assert counted["n"].tolist() == timed["n"].tolist()
    assert counted["achieved_occupancy"].tolist() == [0.5] * 3


def test_what_is_learnt_on_one_problem_guides_the_others():
    grid = pd.MultiIndex.from_product([2 ** np.arange(10, 18), range(32, 1025, 32), [1, 2, 4, 8, 16], [1, 2, 4]])
    space = grid.to_frame(index=False, name=["n", "block", "tile", "unroll"])
    log2 = np.log2(space)
    best_block = 7 + 0.3 * (log2["n"] - 13)  # it drifts with the problem's size
    slowdown = 1 + (log2["block"] - best_block) ** 2 / 4 + (log2["tile"] - 2) ** 2 / 6 + (log2["unroll"] - 1).abs() / 10
    space = space.assign(time_ms=space["n"] * slowdown, status="ok")
    assert np.mean([shortfall(space, "n", seed) for seed in range(5)]) < 1.05
    assert np.mean([shortfall(one_problem, "n", 0) for _, one_problem in space.groupby("n")]) > 1.1
