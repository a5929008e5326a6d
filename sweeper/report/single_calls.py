"""This module gathers the page's data on single calls: a timeline, and each kernel's distribution."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.ranking.best_points import Best, scores_best_first
from sweeper.analysis.single_calls.listing import calls_of
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.model import RowKind
from sweeper.store.folder import Store
from sweeper.text.display import scale_for
from sweeper.text.short_names import shorten

# These keep the page small and its charts legible.
_MOST_POINTS = 12
_MOST_WINNERS = _MOST_POINTS // 2
_MOST_KERNELS = 12
_MOST_LANES = 24
_MOST_BARS = 3000
_NAME_CHARACTERS = 36


def calls_data(
    store: Store, stored_rows: pd.DataFrame, table: RankedTable, bests: Sequence[Best]
) -> list[dict[str, Any]]:
    """Return the charts of some points' calls, each from the point's first repeat and its first rank."""
    if not bests or not (store.details / "calls").exists():
        return []
    points = []
    for row in _rows_to_draw(table, bests):
        calls = calls_of(store, stored_rows, table, row, first_only=True)
        if calls["rank"].notna().any():
            calls = calls[calls["rank"] == calls["rank"].min()]
        if len(calls) < 2:
            continue
        short_names = shorten(calls["name"].unique(), _NAME_CHARACTERS)
        points.append(
            {
                "row": int(table.frame.index.get_loc(row)),
                "kernels": _distributions(calls, short_names),
                "timeline": _timeline(calls, short_names),
            }
        )
    return points


def _rows_to_draw(table: RankedTable, bests: Sequence[Best]) -> list[int]:
    """Return the rows of the winners, of the worst point and of a spread of the others."""
    winners = [best.row for best in bests[:_MOST_WINNERS]]
    best_first = scores_best_first(table).index
    spread = best_first[np.linspace(0, len(best_first) - 1, _MOST_POINTS).round().astype(int)]
    return list(dict.fromkeys([*winners, best_first[-1], *spread]))[:_MOST_POINTS]


def _distributions(calls: pd.DataFrame, short_names: Mapping[str, str]) -> list[dict[str, Any]]:
    """Return the first duration and the quartiles of each of the longest kernels, in seconds."""
    by_kernel = calls[calls["kind"] == RowKind.KERNEL].groupby("name", observed=True)["duration"]
    distributions = []
    for name in by_kernel.sum().nlargest(_MOST_KERNELS).index:
        durations = by_kernel.get_group(name).to_numpy()
        distributions.append(
            {
                "name": short_names[name],
                "calls": len(durations),
                "first": durations[0],
                "quantiles": np.quantile(durations, [0, 0.25, 0.5, 0.75, 1]).tolist(),
            }
        )
    return distributions


def _timeline(calls: pd.DataFrame, short_names: Mapping[str, str]) -> dict[str, Any] | None:
    """Return a bar for each of the first calls, timed from the first on the GPU, or None if starts are unknown."""
    if calls["start"].isna().any():
        return None
    is_range = calls["kind"] == RowKind.NVTX
    streams = ("stream " + calls["stream"].astype(object).map(str)).where(calls["stream"].notna(), "GPU")
    calls = calls.assign(lane=streams.mask(is_range, "NVTX"), end=calls["start"] + calls["duration"])

    origin = calls.loc[~is_range, "start"].min()
    is_in_view = calls["lane"].isin(calls["lane"].unique()[:_MOST_LANES]) & (calls["end"] >= origin)
    bars = calls[is_in_view][:_MOST_BARS]
    span = bars.loc[bars["kind"] != RowKind.NVTX, "end"].max() - origin
    if pd.isna(span) or span <= 0:
        return None

    factor, unit = scale_for(span, "s")
    name_codes, names = pd.factorize(bars["name"].astype(object))
    return {
        "start": ((bars["start"] - origin) / factor).round(6).tolist(),
        "duration": (bars["duration"] / factor).round(6).tolist(),
        "lane": bars["lane"].tolist(),
        "kind": bars["kind"].tolist(),
        "name": name_codes.tolist(),
        "names": [short_names[name] for name in names],
        "unit": unit,
        "end": span / factor,
        "callCount": len(calls),
    }
