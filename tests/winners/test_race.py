"""`repeats: race` repeats only the points that could win, and times the winner by new repeats."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import sweeper
from benchmarks import race as simulation

# The costs of point n are the lines of the file costs-n, one for each launch. The last then holds for good.
SCRIPTED = """count=$(grep -c "^$1$" count.txt); echo $1 >> count.txt
cost=$(sed -n "$((count + 1))p" costs-$1); echo "cost=${cost:-$(tail -1 costs-$1)}"
"""


@pytest.fixture
def race(program, launches):
    """Return a function that races points with some scripted costs, and gives how often each was launched."""

    def run(costs, *words, out="o"):
        Path("count.txt").touch()
        for point, values in costs.items():
            Path(f"costs-{point}").write_text("".join(f"{value}\n" for value in values))
        campaign = {
            "command": f"{program(SCRIPTED)} {{n}}",
            "params": {"n": list(costs)},
            "capture": {"cost": r"cost=(\S+)"},
            "objective": "cost",
            "repeats": "race",
            "ignore": "count.txt",
        }
        sweeper.run(campaign, words, out=out)
        return dict(Counter(map(int, launches())))

    return run


def winner(store="o"):
    (best,) = sweeper.best(store)
    return best["n"], pytest.approx(best["cost"])


def test_a_point_that_is_far_behind_is_launched_once_and_nothing_twice(race, cli):
    costs = {1: [20], 2: [10], 3: [30]}
    assert race(costs) == {1: 1, 2: 10, 3: 1}
    assert race(costs) == {}
    shown = cli("show", "o").out
    assert "from 5 new repeats" in shown
    assert "provisional" not in shown


def test_a_point_whose_first_launch_was_unlucky_can_still_win(race):
    counts = race({1: [10, 10.8, 10.2, 10.9, 10.3, 10.5], 2: [10.6, 9.5], 3: [20]})
    assert winner() == (2, 9.5)
    assert counts[3] == 1


@pytest.mark.parametrize("sign", [1, -1])
def test_the_winner_stays_the_winner_but_its_time_is_from_new_repeats(race, sign):
    lucky = [sign * 99] * 5 + [sign * 104]
    race({1: lucky, 2: [sign * 102]}, f"maximize={sign < 0}")
    assert winner() == (1, sign * 104)
    assert sweeper.table("o")["cost"].tolist() == [sign * 104, sign * 102]
    assert "99" not in sweeper.output("o", "best", repeat=30)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_winner_whose_final_repeats_are_all_far_worse_gives_way(race, cli, sign):
    costs = {1: [sign * 100] * 5 + [sign * 500], 2: [sign * 200], 3: [sign * 300]}
    assert race(costs, f"maximize={sign < 0}") == {1: 8, 2: 10, 3: 1}
    assert winner() == (2, sign * 200)
    assert "race has not" not in cli("best", "o").err
    assert race(costs, f"maximize={sign < 0}") == {}


def test_if_the_whole_machine_slows_the_rivals_are_timed_again_and_the_best_still_wins(race, cli):
    counts = race({1: [100] * 5 + [200], 2: [150, 300], 3: [900]})
    assert winner() == (1, 200)
    assert sweeper.table("o")["repeats"].tolist()[0] == 5
    assert counts[2] > 1


def test_two_slow_final_repeats_do_not_unseat_a_winner(race):
    race({1: [100] * 5 + [500, 500, 100], 2: [200]})
    assert winner()[0] == 1


def test_a_better_point_that_is_added_later_takes_over(race):
    race({1: [10], 2: [20]})
    assert race({3: [5]}) == {3: 10}
    assert winner() == (3, 5)


def test_a_winner_that_fails_its_final_repeats_gives_way(race):
    race({1: [10] * 6 + ["none"], 2: [20]})
    assert winner() == (2, 20)


def test_points_that_cannot_be_told_apart_stop_at_the_limit(race):
    noisy = [10, 12, 8, 11, 9, 12, 8, 10]
    assert sorted(race({1: noisy, 2: noisy}, "repeats.max=8", "repeats.final=2").values()) == [8, 10]


def test_each_problem_has_its_race(race):
    assert race({1: [10], 2: [20]}, "per=n") == {1: 6, 2: 6}


def test_earlier_repeats_are_used(race):
    costs = {1: [10], 2: [20]}
    race(costs, "repeats=5")
    assert race(costs) == {1: 5}


def test_merged_shards_and_a_clusters_tasks_end_with_a_timed_winner(race, toy_scheduler, cli):
    costs = {point: [10 + abs(point - 3)] for point in range(1, 7)}
    for shard in (0, 1):
        race(costs, f"shard={shard}/2", out=f"part{shard}")
    sweeper.merge("part0", "part1", out="merged")
    race(costs, "executor=toy", "executor.chunk=3", out="cluster")
    for store in ("merged", "cluster"):
        assert winner(store) == (3, 10)
        assert "race has not" not in cli("best", store).err
    assert "The race has not been run to its end for n=6" in cli("best", "merged", "--where", "n == 6").err


def test_one_repeat_recommends_a_race_where_one_can_be_held(race, cli):
    race({1: [10], 2: [20]}, "repeats=1")
    assert "settle it with repeats=race." in cli("best", "o").err
    race({1: [10], 2: [20]}, "repeats=1", "objective=cost,duration")
    assert "settle it with repeats=5" in cli("best", "o").err
    with pytest.raises(sweeper.SweeperError, match="needs one best point"):
        race({1: [10]}, "objective=cost,duration")


def test_in_simulation_it_picks_as_well_as_ten_repeats_with_a_fifth_of_the_launches_and_no_luck():
    times = np.concatenate([np.linspace(1, 1.06, 20), np.linspace(1.1, 5, 1000)])
    races = [simulation.pick_by_race(times, seed) for seed in range(100)]
    fixed = [simulation.pick_by_fixed_repeats(times, seed) for seed in range(100)]
    assert sum(times[pick.point] <= 1.01 for pick in races) >= sum(times[pick.point] <= 1.01 for pick in fixed)
    assert max(pick.launches for pick in races) <= fixed[0].launches / 5
    assert np.mean([pick.reported_time / times[pick.point] for pick in races]) == pytest.approx(1, abs=0.004)
    assert np.mean([pick.reported_time / times[pick.point] for pick in fixed]) < 0.994
