"""This benchmark replays histories through the gate, run by run, and counts its false alarms and what it catches.

A history is an array with a row for each run and a column for each series. It has NaN where a run lacks a series, and
lower is better. The real ones are those in SWEEPER_CORPUS, and the others are made up.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from sweeper.analysis.history.checks import Check, check_latest
from sweeper.analysis.ranking.statistics import DEFAULT_THRESHOLD, ChangeVerdict

Gate = Callable[[Sequence[np.ndarray]], list[Check]]

FIRST_JUDGED_RUN = 4  # as in the manual, whose fifth night is the first that it checks
RUNS_BETWEEN_INJECTIONS = 3  # an injection takes up to six checks, so not every run gets one

# Every made-up series has this much ordinary noise, besides what its kind adds.
LOG_NOISE = 0.015
KINDS_OF_NOISE = ("normal", "heavy tails", "shared spikes", "slow spells", "wander", "two modes")
# These are the made-up histories of each kind: how many there are, with their runs and their series.
SIZES = ((20, 12, 1), (10, 12, 20), (2, 120, 3), (2, 120, 30))


@dataclass(frozen=True)
class Tally:
    """A tally counts what a gate did in some replays."""

    checks: int = 0
    false_alarms: int = 0  # the checks that failed only on what was gone by the next run
    injections: int = 0
    tenths_caught: int = 0  # slowdowns of 10%, within three runs
    fifths_caught: int = 0  # slowdowns of 20%, within two runs
    doublings_caught: int = 0  # at once

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    def __str__(self) -> str:
        return (
            f"{self.false_alarms} false alarms in {self.checks} checks ({self.false_alarms / self.checks:.1%}); "
            f"of {self.injections} slowdowns of each size, it caught {self.tenths_caught} of 10% within three "
            f"runs, {self.fifths_caught} of 20% within two, and {self.doublings_caught} doublings at once"
        )


def main() -> None:
    corpus = os.environ.get("SWEEPER_CORPUS")
    if corpus is None:
        print("SWEEPER_CORPUS is not set, so no real history is replayed.")
    else:
        for path in sorted(Path(corpus, "histories").glob("*.csv")):
            print(f"{path.stem}: {replay(read_history(path))}", flush=True)
    for kind in KINDS_OF_NOISE:
        print(f"made up, {kind}: {replay_made_up(kind)}", flush=True)


def read_history(path: Path) -> np.ndarray:
    """Return the history in a CSV file whose first column numbers the runs."""
    return np.asarray(pd.read_csv(path, index_col=0), dtype=float)


def todays_gate(series: Sequence[np.ndarray]) -> list[Check]:
    """Return the checks that `history --check` makes by default."""
    return check_latest(series, DEFAULT_THRESHOLD, maximize=False)


def replay(history: np.ndarray, gate: Gate = todays_gate) -> Tally:
    """Check each run by the runs before it. At some, also check again with one series slowed from that run on."""
    tally = Tally()
    for run in range(FIRST_JUDGED_RUN, len(history) - 1):
        tally += Tally(checks=1, false_alarms=int(_is_false_alarm(history, run, gate)))
        is_measured = np.isfinite(history[: run + 3])
        can_be_slowed = is_measured[run:].all(axis=0) & (is_measured[:run].sum(axis=0) >= FIRST_JUDGED_RUN)
        columns = np.flatnonzero(can_be_slowed)
        turn, runs_since_turn = divmod(run, RUNS_BETWEEN_INJECTIONS)
        if len(columns) and not runs_since_turn and run + 2 < len(history):
            column = columns[turn % len(columns)]
            tally += Tally(
                injections=1,
                tenths_caught=int(_is_caught(history, run, column, gate, factor=1.1, within_runs=3)),
                fifths_caught=int(_is_caught(history, run, column, gate, factor=1.2, within_runs=2)),
                doublings_caught=int(_is_caught(history, run, column, gate, factor=2, within_runs=1)),
            )
    return tally


def _alarms(history: np.ndarray, run: int, gate: Gate) -> dict[int, Check]:
    """Return the checks that call a run worse, by their series' columns."""
    columns = np.flatnonzero(np.isfinite(history[run])).tolist()
    series = [history[: run + 1, column] for column in columns]
    checks = gate([values[np.isfinite(values)] for values in series])
    by_column = zip(columns, checks, strict=True)
    return {column: check for column, check in by_column if check.verdict is ChangeVerdict.WORSE}


def _is_false_alarm(history: np.ndarray, run: int, gate: Gate) -> bool:
    """Return whether a check fails, and each series that fails it is over halfway back to its level in the next run."""
    alarms = _alarms(history, run, gate)
    for column, check in alarms.items():
        halfway = history[run, column] / np.sqrt(check.ratio)
        if not history[run + 1, column] < halfway:
            return False
    return bool(alarms)


def _is_caught(history: np.ndarray, run: int, column: int, gate: Gate, *, factor: float, within_runs: int) -> bool:
    slowed = history.copy()
    slowed[run:, column] *= factor
    return any(column in _alarms(slowed, later, gate) for later in range(run, run + within_runs))


def replay_made_up(kind: str, gate: Gate = todays_gate, sizes: Sequence[tuple[int, int, int]] = SIZES) -> Tally:
    """Return the tally of short and long histories, of few series and of many, that have one kind of noise."""
    random = np.random.default_rng(0)
    tally = Tally()
    for count, runs, series in sizes:
        for _ in range(count):
            tally += replay(made_up_history(kind, runs, series, random), gate)
    return tally


def made_up_history(kind: str, runs: int, series: int, random: np.random.Generator) -> np.ndarray:
    """Return a history in which the program never changes, and which has one of the KINDS_OF_NOISE."""
    shape = (runs, series)
    logs = random.normal(0, LOG_NOISE, shape)
    if kind == "heavy tails":  # Student's t with three degrees of freedom
        logs /= np.sqrt(random.chisquare(3, shape) / 3)
    elif kind == "shared spikes":  # one run in twenty slows half the series, typically by 15%
        sizes = random.lognormal(np.log(0.15), 0.7, (runs, 1)) * (random.random((runs, 1)) < 0.05)
        logs += sizes * random.uniform(0.5, 1.5, shape) * (random.random(shape) < 0.5)
    elif kind == "slow spells":  # heavy-tailed shocks, to the machine and to each series, halve with each run
        shocks = 0.007 * (random.standard_t(3, (runs, 1)) + random.standard_t(3, shape))
        logs = logs / 2 + lfilter([1], [1, -0.5], shocks, axis=0)
    elif kind == "wander":  # the machine and each series take a random walk, of 0.5% a run each
        logs += (random.normal(0, 0.005, (runs, 1)) + random.normal(0, 0.005, shape)).cumsum(axis=0)
    elif kind == "two modes":  # one run in five lands on a machine where each series is 5% to 30% slower
        logs += np.log(random.uniform(1.05, 1.3, series)) * (random.random((runs, 1)) < 0.2)
    return np.exp(logs)
