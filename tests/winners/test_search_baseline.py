"""A search measures its baseline, so that its winner has a speedup."""

import pytest

import sweeper


@pytest.fixture
def search(program, launches):
    """Return a function that searches 400 points, and gives the table and the launches."""

    def run(baseline, *words):
        campaign = {
            "command": f"{program('echo cost=$((100 - $1 - $2))')} {{x}} {{y}}",
            "params": {"x": "range(20)", "y": "range(20)"},
            "capture": {"cost": r"cost=(\d+)"},
            "objective": "cost",
            "search": {"budget": 4},
            "baseline": baseline,
        }
        return sweeper.run(campaign, words, out="o"), launches()

    return run


def test_a_single_baseline_goes_first_and_within_the_budget(search):
    table, launched = search({"x": 0, "y": 0})
    assert (launched[0], len(launched)) == ("0 0", 4)
    assert table["speedup"].tolist() == pytest.approx((100 / table["cost"]).tolist())
    assert search({"x": 0, "y": 0})[1] == []


def test_each_problem_gets_its_own(search):
    table, launched = search({"x": 0}, "params.y=1,2", "per=y")
    assert len(launched) == 8
    assert table["speedup"].notna().all()


def test_of_several_the_one_that_the_winner_is_compared_with_is_added(search, cli):
    table, launched = search({"x": 0})
    winner = table.loc[table["cost"].idxmin()]
    assert launched[4:] == [f"0 {winner['y']}"]
    assert winner["speedup"] == pytest.approx((100 - winner["y"]) / winner["cost"])
    assert search({"x": 0})[1] == []
    assert "5 done, 0 failed, 0 pending" in cli("status", "o").out


def test_a_baseline_can_be_added_to_a_finished_search(search):
    search({})
    table, launched = search({"x": 0, "y": 0})
    assert launched == ["0 0"]
    assert table["speedup"].notna().all()
