import numpy as np
import pytest
import scipy.stats

from sweeper.analysis.statistics import estimate, verdicts
from sweeper.config.validate import load_campaign

POINTS, REPEATS, TRIALS = 50, 10, 400
NOISES = pytest.mark.parametrize(
    ("shape", "slow"), [(shape, slow) for shape in ("normal", "lognormal") for slow in (0, 0.05)]
)


def noise(random, size, shape, slow, spread=0.02):
    values = random.normal(1, spread, size) if shape == "normal" else random.lognormal(0, spread, size)
    return values * np.where(random.random(size) < slow, 1.5, 1)


def compared(random, shape, slow, factor):
    a, b = (noise(random, POINTS * REPEATS, shape, slow) for _ in "ab")
    b[:REPEATS] *= factor
    point = np.repeat(np.arange(POINTS), REPEATS)
    return verdicts(estimate(b, point, POINTS).log() - estimate(a, point, POINTS).log(), 0.02)[0]


@pytest.mark.parametrize("sizes", [(10, 10), (3, 17), (5, 6)])
def test_the_interval_is_scipys_yuen_interval(sizes):
    a, b = (np.random.default_rng(size).lognormal(0, 0.3, size) * at for at, size in enumerate(sizes, 1))
    change = estimate(b) - estimate(a)
    expected = scipy.stats.ttest_ind(b, a, equal_var=False, trim=0.2).confidence_interval()
    assert [(change.value + sign * change.margin())[0] for sign in (-1, 1)] == pytest.approx(list(expected))


@NOISES
def test_identical_distributions_give_a_false_verdict_in_at_most_one_comparison_in_twenty(shape, slow):
    random = np.random.default_rng(0)
    assert (
        np.mean([np.isin(compared(random, shape, slow, 1), ["better", "worse"]).any() for _ in range(TRIALS * 3)])
        <= 0.05
    )


@NOISES
def test_a_slowdown_of_a_tenth_at_one_point_is_called_worse_nine_times_in_ten(shape, slow):
    random = np.random.default_rng(1)
    assert np.mean([compared(random, shape, slow, 1.1)[0] == "worse" for _ in range(TRIALS)]) >= 0.9


def repeated_until_precise(repeats, draws):
    each = (draws[:count] for count in range(repeats.min, repeats.max))
    return next((some for some in each if estimate(some).is_precise(repeats.precision)[0]), draws[: repeats.max])


@NOISES
def test_auto_repeats_follow_the_noise_and_their_intervals_hold_the_truth(shape, slow):
    campaign, random = load_campaign(None, ["repeats=auto"], ["true"]), np.random.default_rng(2)
    counts = {}
    for spread in (0.001, 0.02, 0.1):
        runs = [repeated_until_precise(campaign.repeats, noise(random, 30, shape, slow, spread)) for _ in range(TRIALS)]
        counts[spread] = np.median([len(values) for values in runs])
        assert np.mean([abs(each.value[0] - 1) <= each.margin()[0] for each in map(estimate, runs)]) >= 0.9
    assert counts[0.001] == 5 < counts[0.02] < counts[0.1] == 30
