"""This module gathers the page's data on a store's history."""

from typing import Any

import numpy as np

from sweeper.analysis.history import presentation
from sweeper.analysis.history.series import History, history_of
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
    if all(len(rows) < 2 for rows in history.series):
        return None

    words = [*presentation.steps_in_words(history), *history.notes]
    if len(history.series) > _MOST_SERIES:
        words.append(
            f"This page has {_MOST_SERIES} of the {len(history.series):,} series. `sweeper history` has them all."
        )
    return {
        "what": f"total {history.metric}" if history.in_total else history.metric,
        "series": [_series_data(history, position) for position in _most_telling_first(history)[:_MOST_SERIES]],
        "runs": [_run_data(run_id, facts) for run_id, facts in history.runs.to_dict("index").items()],
        "words": words,
    }


def _series_data(history: History, position: int) -> dict[str, Any]:
    rows = history.series[position]
    fit = history.fits[position]
    factor, unit = scale_for(fit.levels[-1], history.unit)
    return {
        "name": presentation.series_name(history, rows[-1]),
        "runs": history.run_positions[rows].tolist(),
        "values": [float(f"{value:.6g}") for value in history.values[rows]],
        "steps": fit.steps,
        "levels": fit.levels,
        "factor": factor,
        "unit": unit,
    }


def _run_data(run_id: str, facts: dict[str, Any]) -> dict[str, Any]:
    """Return a run's name on the axis, and the lines that are shown when the pointer is over it."""
    return {
        "name": facts["label"] or run_id[:_RUN_NAME_CHARACTERS],
        "facts": [run_id, *(f"{name}: {value}" for name, value in facts.items() if value)],
    }


def _most_telling_first(history: History) -> list[int]:
    """Return the series' positions: those that the latest run measured first, and then by how far they stepped."""

    def rank(position: int) -> tuple[bool, float]:
        last_row = history.series[position][-1]
        return not history.is_latest[last_row], -_relative_range(history.fits[position].levels)

    return sorted(range(len(history.series)), key=rank)


def _relative_range(levels: list[float]) -> float:
    """Return how far apart the highest and the lowest level are, as a fraction of the largest."""
    largest = np.abs(levels).max()
    return float(np.ptp(levels) / largest) if largest else 0.0
