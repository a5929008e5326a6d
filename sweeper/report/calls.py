"""The page's data on single calls: a timeline, and each kernel's distribution."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.listed_calls import calls_of
from sweeper.analysis.ranking import Best, ranked
from sweeper.analysis.table import RankedTable
from sweeper.store.folder import Store
from sweeper.text.display import scale_for, shorten

_POINTS, _KERNELS, _LANES, _BARS = 12, 12, 24, 3000


def _distributions(calls: pd.DataFrame, short: dict[str, str]) -> list[dict[str, Any]]:
    by = calls[calls["kind"] == "kernel"].groupby("name", observed=True)["duration"]
    found = []
    for name in by.sum().nlargest(_KERNELS).index:
        times = by.get_group(name).to_numpy()
        quantiles = np.quantile(times, [0, 0.25, 0.5, 0.75, 1]).tolist()
        found.append({"name": short[name], "calls": len(times), "first": times[0], "quantiles": quantiles})
    return found


def _timeline(calls: pd.DataFrame, short: dict[str, str]) -> dict[str, Any] | None:
    if calls["start"].isna().any():
        return None
    gpu = calls[calls["kind"] != "nvtx"]
    lane = ("stream " + calls["stream"].astype(object).map(str)).where(calls["stream"].notna(), "GPU")
    lane = lane.mask(calls["kind"] == "nvtx", "NVTX")
    shown = calls[lane.isin(lane.unique()[:_LANES]) & (calls["start"] + calls["duration"] >= gpu["start"].min())][
        :_BARS
    ]
    first, last = gpu["start"].min(), (shown["start"] + shown["duration"])[shown["kind"] != "nvtx"].max()
    if not last > first:
        return None
    factor, unit = scale_for(last - first, "s")
    names, levels = pd.factorize(shown["name"].astype(object))
    times = {"start": shown["start"] - first, "duration": shown["duration"]}
    return {
        **{name: (each / factor).round(6).tolist() for name, each in times.items()},
        **{"lane": lane[shown.index].tolist(), "kind": shown["kind"].tolist(), "name": names.tolist()},
        **{"names": [short[name] for name in levels], "unit": unit, "end": (last - first) / factor, "of": len(calls)},
    }


def calls_data(store: Store, rows: pd.DataFrame, table: RankedTable, bests: Sequence[Best]) -> list[dict[str, Any]]:
    """For the best points, and a spread of the others. Of each, its first repeat and rank."""
    if not (store.details / "calls").exists() or not bests:
        return []
    points, found = ranked(table).index, []
    spread = points[np.linspace(0, len(points) - 1, _POINTS).round().astype(int)]
    for row in list(dict.fromkeys([*(best.row for best in bests[: _POINTS // 2]), points[-1], *spread]))[:_POINTS]:
        calls = calls_of(store, rows, table, row, first_only=True)
        calls = calls[calls["rank"] == calls["rank"].min()] if calls["rank"].notna().any() else calls
        if len(calls) > 1:
            short = shorten(calls["name"].unique(), 36)
            charts = {"kernels": _distributions(calls, short), "timeline": _timeline(calls, short)}
            found.append({"row": int(table.frame.index.get_loc(row)), **charts})
    return found
