"""The page's data on a store's history."""

from typing import Any

import numpy as np

from sweeper.analysis.history import telling
from sweeper.analysis.history.series import History, history_of
from sweeper.errors import SweeperError
from sweeper.store.folder import Store
from sweeper.text.display import scale_for

_SERIES = 200


def history_data(store: Store) -> dict[str, Any] | None:
    """Return None unless some point has several runs."""
    try:
        history = history_of([store.path]) if len(store.runs) > 1 else None
    except SweeperError:  # nothing has a value of the objective
        return None
    if not history or max(map(len, history.series)) < 2:
        return None
    series = []
    for position in _most_telling_first(history)[:_SERIES]:
        rows = history.series[position]
        fit = history.fits[position]
        factor, unit = scale_for(fit.levels[-1], history.unit)
        values = [float(f"{value:.6g}") for value in history.values[rows]]
        series.append(
            {
                "name": telling.subject(history, rows[-1]),
                "runs": history.order[rows].tolist(),
                "values": values,
                "steps": fit.steps,
                "levels": fit.levels,
                "factor": factor,
                "unit": unit,
            }
        )
    runs = [
        {"name": facts["label"] or run_id[:13], "facts": [run_id, *(f"{k}: {v}" for k, v in facts.items() if v)]}
        for run_id, facts in history.invoked.to_dict("index").items()
    ]
    words = [*telling.steps_in_words(history), *history.notes]
    if len(history.series) > _SERIES:
        words.append(f"This page has {_SERIES} of the {len(history.series):,} series. `sweeper history` has them all.")
    what = f"total {history.metric}" if history.in_total else history.metric
    return {"what": what, "series": series, "runs": runs, "words": words}


def _reach(levels: list[float]) -> float:
    return float(np.ptp(levels) / (np.abs(levels).max() or 1))


def _most_telling_first(history: History) -> list[int]:
    """Return the series' positions: those that the latest run measured first, and then by how far they stepped."""

    def rank(position: int) -> tuple[bool, float]:
        last_row = history.series[position][-1]
        return not history.is_latest[last_row], -_reach(history.fits[position].levels)

    return sorted(range(len(history.series)), key=rank)
