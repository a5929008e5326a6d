"""The gate passes real noise, which has heavy tails and drifts, and still stops slowdowns."""

import numpy as np
import pytest

from benchmarks import gate
from sweeper.analysis.history.checks import check_latest

QUIET = [100, 101, 99, 100]
SPIKY = [100, 101, 100, 150, 100, 99, 100, 101, 100, 100] * 2


def verdicts(*series, maximize=False):
    arrays = [np.array(values, dtype=float) for values in series]
    return [check.verdict for check in check_latest(arrays, 0.02, maximize=maximize)]


def verdicts_run_by_run(before, later):
    return [verdicts([*before, *later[:count]])[0] for count in range(1, len(later) + 1)]


@pytest.mark.parametrize("neighbours", [0, 5, 30])
def test_a_short_and_quiet_history_fails_at_once_on_a_plain_slowdown(neighbours):
    assert verdicts([*QUIET, 120], *[[*QUIET, 100]] * neighbours) == ["worse", *["same"] * neighbours]


def test_a_figure_that_has_never_varied_fails_at_once_past_the_threshold():
    assert verdicts([100] * 20 + [103], [100] * 20 + [101], [*SPIKY, 100]) == ["worse", "same", "same"]


def test_a_slowdown_fails_two_checks_and_is_then_the_new_level():
    assert verdicts_run_by_run(QUIET * 3, [120] * 4) == ["worse", "worse", "same", "same"]
    assert verdicts_run_by_run(SPIKY, [120] * 4) == ["undecided", "worse", "worse", "same"]


def test_a_spike_like_earlier_ones_passes_and_so_does_the_run_that_recovers():
    assert verdicts_run_by_run(SPIKY, [150, 100]) == ["undecided", "same"]
    assert verdicts_run_by_run(SPIKY, [150, 150]) == ["undecided", "worse"]


def test_the_spikes_of_one_series_show_what_the_machine_may_do_to_another():
    assert verdicts([*QUIET * 5, 130], [*SPIKY, 100]) == ["undecided", "same"]


def test_one_spike_does_not_blind_a_short_history():
    assert verdicts([100, 101, 99, 200, 100, 200]) == ["worse"]
    assert verdicts_run_by_run([100, 101, 130, 100, 99], [120, 120]) == ["undecided", "worse"]
    assert verdicts_run_by_run([100, 101, 140, 100, 99, 101], [120, 120]) == ["undecided", "worse"]


def test_a_doubling_fails_at_once_even_after_a_larger_spike():
    assert verdicts([*SPIKY, 500, 100, 100, 200]) == ["worse"]
    assert verdicts([100, 102, 200], *[[100, 102, 101]] * 50)[0] == "worse"
    assert verdicts([*(10_000 / np.array(SPIKY)), 50], maximize=True) == ["worse"]


def test_a_speed_up_is_better():
    assert verdicts([*SPIKY, 80]) == ["better"]


def test_a_spike_that_a_confirmation_refuted_starts_no_streak():
    values = np.array([*SPIKY, 120, 120], dtype=float)
    again = np.array([np.nan] * len(SPIKY) + [100, np.nan])
    assert check_latest([values], 0.02, maximize=False, again=[again])[0].verdict == "undecided"


@pytest.mark.slow
def test_on_real_histories_one_check_in_a_hundred_is_a_false_alarm_at_most(corpus):
    paths = sorted((corpus / "histories").glob("*.csv"))
    tally = sum((gate.replay(gate.read_history(path)) for path in paths), gate.Tally())
    assert tally.false_alarms <= 0.01 * tally.checks
    assert tally.fifths_caught >= 0.97 * tally.injections > 0  # some fall on a real speed-up, which hides them
    assert tally.doublings_caught == tally.injections


@pytest.mark.slow
@pytest.mark.parametrize("kind", gate.KINDS_OF_NOISE)
def test_made_up_noise_seldom_fails_and_hides_few_slowdowns(kind):
    tally = gate.replay_made_up(kind)
    # A slower mode looks just like a slowdown until it has come and gone, and a slowdown may look just like it.
    most_alarms, least_caught = (0.05, 0.7) if kind == "two modes" else (0.02, 0.98)
    assert tally.false_alarms <= most_alarms * tally.checks
    assert tally.fifths_caught >= least_caught * tally.injections
    assert tally.doublings_caught == tally.injections
