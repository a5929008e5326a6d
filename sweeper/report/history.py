"""This module gathers the page's data on a store's history."""

import math
from collections.abc import Container
from typing import Any

import numpy as np

from sweeper.analysis.history import story
from sweeper.analysis.history.names import series_name
from sweeper.analysis.history.series import History, history_of
from sweeper.analysis.ranking.statistics import Reals
from sweeper.analysis.wording import finite_or_none
from sweeper.errors import SweeperError
from sweeper.store.folder import Store
from sweeper.text.display import scale_for

_MOST_SERIES = 200  # which bounds the page's size
_RUN_NAME_CHARACTERS = len("20250101T1200")  # a run_id begins with its date and time


def history_data(store: Store) -> dict[str, Any] | None:
    """Return the series of the objective and their runs, or None unless some point has several runs."""
    if len(store.runs) < 2:
        return None
    try:
        history = history_of([store.path])
    except SweeperError:  # nothing has a value of the objective
        return None
    if all(len(rows) < 2 for rows in history.series) and not history.failing:
        return None

    words = [*story.story_of(history), *history.notes]
    if len(history.series) > _MOST_SERIES:
        words.append(
            f"This page draws {_MOST_SERIES} of the {len(history.series):,} series, and leaves out those that changed "
            "least or that the latest run lacks. `sweeper history` has them all."
        )
    again = history.measured_again(history.values)
    standing_out = set(story.departures(history))
    drawn = _most_telling_first(history, standing_out)[:_MOST_SERIES]
    return {
        "what": f"total {history.metric}" if history.in_total else history.metric,
        "series": [_series_data(history, position, again, stands_out=position in standing_out) for position in drawn],
        "runs": [_run_data(run_id, facts) for run_id, facts in history.runs.to_dict("index").items()],
        "words": words,
    }


def _series_data(history: History, position: int, again: Reals, *, stands_out: bool) -> dict[str, Any]:
    rows = history.series[position]
    course = history.courses[position]
    factor, unit = scale_for(course.stretches[-1].last_level, history.unit)
    return {
        "name": series_name(history, rows[-1]),
        "runs": history.run_positions[rows].tolist(),
        "values": [float(f"{value:.6g}") for value in history.values[rows]],
        "again": [[run, value] for run, value in enumerate(again[rows].tolist()) if not math.isnan(value)],
        "stretches": [vars(stretch) for stretch in course.stretches],
        "steps": [{"at": step.first_after, "ratio": finite_or_none(step.ratio)} for step in course.steps],
        "drifts": len(course.drifts),
        "standsOut": stands_out,
        "factor": factor,
        "unit": unit,
    }


def _run_data(run_id: str, facts: dict[str, Any]) -> dict[str, Any]:
    """Return a run's name on the axis, and the lines that are shown when the pointer is over it."""
    return {
        "name": facts["label"] or run_id[:_RUN_NAME_CHARACTERS],
        "facts": [run_id, *(f"{name}: {value}" for name, value in facts.items() if value)],
    }


def _most_telling_first(history: History, standing_out: Container[int]) -> list[int]:
    """Return the series' positions: those that the latest run measured or failed at first, and then by their change."""
    failing_points = set(history.chosen_rows.loc[history.failing, "point"])

    def rank(position: int) -> tuple[bool, float]:
        last_row = history.series[position][-1]
        is_current = history.is_latest[last_row] or history.series_rows.at[last_row, "point"] in failing_points
        levels = history.courses[position].levels
        if position in standing_out:
            levels = np.append(levels, history.values[last_row])
        return not is_current, -_relative_range(levels)

    return sorted(range(len(history.series)), key=rank)


def _relative_range(levels: Reals) -> float:
    """Return how far apart the highest and the lowest level are, as a fraction of the largest."""
    largest = np.abs(levels).max()
    return float(np.ptp(levels) / largest) if largest else 0.0
