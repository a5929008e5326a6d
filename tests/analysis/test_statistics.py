"""Seeded simulations hold the estimator, the verdicts and the stopping rule of repeats=auto to their error rates."""

from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import sweeper
from sweeper.analysis.ranking.statistics import estimate, verdicts

POINTS = 50
REPEATS = 10
TRIALS = 400
FEWEST_AUTO_REPEATS = 5
MOST_AUTO_REPEATS = 30
NOISES = pytest.mark.parametrize(
    ("distribution", "slow_share"), [("normal", 0), ("normal", 0.05), ("lognormal", 0), ("lognormal", 0.05)]
)


def noisy_ones(random, size, distribution, slow_share, spread=0.02):
    """Return noisy measurements of the value 1, of which some share is half as large again."""
    values = random.normal(1, spread, size) if distribution == "normal" else random.lognormal(0, spread, size)
    return values * np.where(random.random(size) < slow_share, 1.5, 1)


def simulated_verdicts(random, distribution, slow_share, slowdown):
    """Return the verdict on each point of a comparison in which only the first point has slowed down."""
    before = noisy_ones(random, POINTS * REPEATS, distribution, slow_share)
    after = noisy_ones(random, POINTS * REPEATS, distribution, slow_share)
    after[:REPEATS] *= slowdown
    point = np.repeat(np.arange(POINTS), REPEATS)
    change = estimate(after, point, POINTS).log() - estimate(before, point, POINTS).log()
    texts, _margins = verdicts(change, threshold=0.02)
    return texts


@pytest.mark.parametrize(("size_before", "size_after"), [(10, 10), (3, 17), (5, 6)])
def test_the_interval_is_scipys_yuen_interval(size_before, size_after):
    before = np.random.default_rng(size_before).lognormal(0, 0.3, size_before)
    after = 2 * np.random.default_rng(size_after).lognormal(0, 0.3, size_after)
    change = estimate(after) - estimate(before)
    interval = [(change.value - change.margin())[0], (change.value + change.margin())[0]]
    expected = scipy.stats.ttest_ind(after, before, equal_var=False, trim=0.2).confidence_interval()
    assert interval == pytest.approx(list(expected))


@NOISES
def test_identical_distributions_give_a_false_verdict_in_at_most_one_comparison_in_twenty(distribution, slow_share):
    random = np.random.default_rng(0)
    comparisons = [simulated_verdicts(random, distribution, slow_share, slowdown=1) for _ in range(TRIALS * 3)]
    has_false_verdict = np.isin(comparisons, ["better", "worse"]).any(axis=1)
    assert has_false_verdict.mean() <= 0.05


@NOISES
def test_a_slowdown_of_a_tenth_at_one_point_is_called_worse_nine_times_in_ten(distribution, slow_share):
    random = np.random.default_rng(1)
    comparisons = np.array([simulated_verdicts(random, distribution, slow_share, slowdown=1.1) for _ in range(TRIALS)])
    assert (comparisons[:, 0] == "worse").mean() >= 0.9


def measured_with_auto_repeats(draws):
    """Run a campaign whose nth point gives the nth row of `draws`, a value in each repeat. Return what it stored."""

    def next_draw(trial):
        with Path(f"repeats-of-{trial}").open("ab") as tally:  # each repeat has a process of its own
            repeat = tally.tell()
            tally.write(b".")
        return {"cost": draws[trial][repeat]}

    campaign = {"function": next_draw, "params": {"trial": range(len(draws))}, "objective": "cost", "repeats": "auto"}
    sweeper.run({**campaign, "profiler": "none"}, out="o")
    return sweeper.load("o").query("metric == 'cost'")


def simulated_campaign(distribution, slow_share, trials):
    """Return what repeats=auto stores of so many points at each of three levels of noise, the quietest first."""
    random = np.random.default_rng(2)
    spreads = np.repeat([0.001, 0.02, 0.1], trials)
    draws = [noisy_ones(random, MOST_AUTO_REPEATS, distribution, slow_share, spread).tolist() for spread in spreads]
    return measured_with_auto_repeats(draws)


def assert_repeats_follow_the_noise(stored):
    repeats_by_level = np.bincount(stored["trial"]).reshape(3, -1)
    quiet, ordinary, noisy = np.median(repeats_by_level, axis=1)
    assert quiet == FEWEST_AUTO_REPEATS < ordinary < noisy == MOST_AUTO_REPEATS


def test_auto_repeats_follow_the_noise():
    assert_repeats_follow_the_noise(simulated_campaign("normal", slow_share=0.05, trials=15))


@pytest.mark.slow
def test_the_intervals_of_auto_repeats_hold_the_truth():
    # Each kind of noise takes minutes of real launches, so this uses the one that is both skewed and has slow repeats.
    stored = simulated_campaign("lognormal", slow_share=0.05, trials=TRIALS)
    assert_repeats_follow_the_noise(stored)
    estimates = estimate(stored["mean"], stored["trial"], 3 * TRIALS)
    holds_the_truth = np.abs(estimates.value - 1) <= estimates.margin()
    assert holds_the_truth.reshape(3, TRIALS).mean(axis=1).min() >= 0.9
