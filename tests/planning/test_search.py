import numpy as np
import pandas as pd
import pytest

import sweeper
from benchmarks.search import points_needed, shortfall

BOWL = "[ $1 -lt 25 ] || exit 1; echo c=$((10 + ($1 - 7) * ($1 - 7) + ($2 - 20) * ($2 - 20)))"
WORDS = ("params.x=range(30)", "params.y=range(30)", "capture.c=c=(.*)", "objective=c")


@pytest.mark.slow
def test_a_search_finds_the_bottom_of_a_bowl_within_its_budget(cli, program, launches):
    said = cli("run", *WORDS, "search.budget=70", "--", program(BOWL), "{x}", "{y}", code=1)
    assert len(launched := launches()) == len(set(launched)) == 70
    assert sweeper.table("outputs/app")["c"].min() <= 12 and "70 points" in said.err and "0 pending" in said.err


@pytest.mark.slow
def test_raising_the_budget_carries_on_as_if_it_had_never_stopped(cli, program, launches):
    app = program(BOWL.partition(";")[2])
    for budget in (14, 14, 25):
        cli("run", *WORDS, f"search.budget={budget}", "--", app, "{x}", "{y}")
    resumed = launches()
    cli("run", *WORDS, "search.budget=25", "--out", "b", "--", app, "{x}", "{y}")
    assert launches() == resumed
    cli("run", *WORDS, "search={budget:25,seed:1}", "--out", "c", "--", app, "{x}", "{y}")
    assert launches() != resumed


def test_each_problem_has_a_budget_and_only_its_best_few_get_counters_on_several_gpus(cli, program, machine):
    calls = machine(gpus=2)
    cli(
        "run",
        "params.n=1,2",
        "params.t=range(1,40)",
        "per=[n]",
        "search.budget=6",
        "--",
        program("echo KERNEL k $2"),
        "{n}",
        "{t}",
    )
    assert {call.gpu for call in calls()} == {"GPU-0000-feed", "GPU-1000-feed"}
    for _, rows in sweeper.table("outputs/app").groupby("n"):
        assert rows["achieved_occupancy"].notna().tolist() == [True] * 3 + [False] * 3


def test_a_budget_beyond_the_space_measures_all_of_it(cli, launches, program):
    cli("run", "params.w=a,b,c", "params.f=true,false,0.5,1", "search.budget=99", "--", program(), "{w}", "{f}")
    assert len(set(launches())) == 12


@pytest.mark.slow
def test_on_real_spaces_the_score_meets_its_target(corpus):
    spaces = [pd.read_csv(path) for path in (corpus / "spaces").glob("*.csv.gz")]
    medians = [np.median([points_needed(space, "model", seed, 300) for seed in range(31)]) for space in spaces]
    assert len(medians) == 3 and np.exp(np.log(medians).mean()) <= 80


def test_counters_that_are_denied_stay_pending(cli, program, machine, monkeypatch):
    machine()
    monkeypatch.setenv("STANDIN_SAYS_NCU_METRICS", "==ERROR== ERR_NVGPUCTRPERM")
    cli("run", "params.n=range(1,9)", "search.budget=3", "--", program("echo KERNEL k $1"), "{n}", code=1)


def test_what_is_learnt_on_one_problem_guides_the_others():
    grid = pd.MultiIndex.from_product([2 ** np.arange(10, 18), range(32, 1025, 32), [1, 2, 4, 8, 16], [1, 2, 4]])
    space = grid.to_frame(index=False, name=["n", "block", "tile", "unroll"])
    n, block, tile, unroll = (np.log2(space[name]) for name in space)
    slowdown = 1 + (block - 7 - 0.3 * (n - 13)) ** 2 / 4 + (tile - 2) ** 2 / 6 + (unroll - 1).abs() / 10
    space = space.assign(time_ms=space["n"] * slowdown, status="ok")
    assert np.mean([shortfall(space, "n", seed) for seed in range(5)]) < 1.05
    assert np.mean([shortfall(each, "n", 0) for _, each in space.groupby("n")]) > 1.1
