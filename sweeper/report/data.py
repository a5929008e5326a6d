"""The numbers that the page's scripts draw, as columns."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis import baseline, objective
from sweeper.analysis.ranking import Best, ranked, what_is_ranked
from sweeper.analysis.table import LEADING, SUMMARIES, TRAILING, RankedTable, Table
from sweeper.analysis.why import words as why
from sweeper.analysis.why.kernels import Kernels
from sweeper.frames import group_numbers
from sweeper.model import as_text
from sweeper.profilers.names import bare_name
from sweeper.profilers.timeline import ON_GPU
from sweeper.report.roofline import roofline
from sweeper.text.display import describe, scale_for, shorten
from sweeper.text.quantities import UNITS

_CELLS = 700_000  # values of metrics, which bounds the page's size
_BREAKDOWNS, _BARS, _LINES = 12, 15, 8
_EXPLAINED = 24  # points
_CHARTED = ("objective", "speedup", "total", "share")


def _numbers(values: Any) -> list[float | None]:
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in np.asarray(values, dtype=float).tolist()]


def _coded(column: pd.Series, *, ordered: bool = False) -> dict[str, Any]:
    codes, levels = pd.factorize(column.astype(object), sort=ordered)
    return {"levels": [as_text(level) for level in levels.tolist()], "codes": codes.tolist()}


def _parameter(name: str, column: pd.Series) -> dict[str, Any]:
    numeric = column.dtype.kind in "if"
    if numeric and (column.dropna() % 1 == 0).all() and column.abs().max() < 2**53:
        column = column.astype("Int64")
    return {"name": name, "numeric": numeric, **_coded(column, ordered=True)}


def _column(name: str, values: pd.Series, unit: str, **more: Any) -> dict[str, Any]:
    factor, shown = scale_for(values.astype(float).abs().median(), unit)
    found = {"name": name, "label": name, "unit": shown, "factor": factor, "percent": unit == "%", "chart": True}
    return found | {"values": _numbers(values.astype(float)), **more}


def _intervals(table: Table, values: pd.DataFrame, rows: pd.Series) -> dict[str, Any]:
    if not (values["repeat"] > 0).any():
        return {}
    each = objective.estimates(table, values)[rows.to_numpy()]
    return {"low": _numbers(each.value - each.margin()), "high": _numbers(each.value + each.margin())}


def _metric(table: Table, name: str) -> dict[str, Any]:
    frame = table.frame
    is_wall = name == "duration" and table.kernels.is_wall[frame[name].notna()].all()
    intervals = _intervals(table, objective.by_repeat(table, name), frame.index.to_series())
    return _column(name, frame[name], table.units[name], **intervals) | ({"label": "wall time"} if is_wall else {})


def _summaries(table: RankedTable, leads: pd.Series) -> dict[str, dict[str, Any]]:
    """Those that are `ofPoint` are the same on each of a point's rows."""
    dull = table.dull_summaries
    columns = {}
    for name in SUMMARIES:
        values = table.summaries.get(name)
        if name not in ("verdict", "pareto") and values is not None and values.notna().any():
            column = table.summary_column(name)
            columns[name] = _column(column, values, table.all_units[column], dull=name in dull, chart=name in _CHARTED)
    if "objective" in columns:
        kinds = {what_is_ranked(table, row) for row in table.kernels.is_wall[table.leads].drop_duplicates().index}
        columns["objective"] |= {"label": " or ".join(sorted(kinds)), "ofPoint": True}
        columns["objective"] |= _intervals(table, objective.of_points(table), leads)
    if "speedup" in columns:
        low = table.summaries["speedup_low"]
        ends = {"low": _numbers(low), "high": _numbers(table.summaries["speedup_high"])}
        columns["speedup"] |= {"ofPoint": True, **(ends if low.notna().any() else {})}
    return columns


def _relative(table: RankedTable) -> pd.Series:
    """How many times worse each point is than the best of its problem."""
    values = table.objective_by_row.where(table.objective_by_row > 0)
    by = values.groupby(table.problem_by_row)
    return by.transform("max") / values if table.goal.maximize else values / by.transform("min")


def _speedups(table: RankedTable) -> dict[str, Any] | None:
    """Which parameter goes across, and the rows of each line."""
    frame, goal = table.frame, table.goal
    if not goal.baseline or table.summaries["speedup"].isna().all():
        return None
    speedup = table.summaries["speedup"]
    others = sorted(
        (name for name in table.varying if name not in goal.baseline), key=lambda name: name not in goal.per
    )
    across = goal.scales_with or (others or list(goal.baseline))[0]
    names = [name for name in table.varying if name != across]
    points = frame[table.leads & speedup.notna()]
    points = points if across in goal.baseline else points[table.summaries["verdict"][points.index] != baseline.OWN]
    line = group_numbers(points, ["device", "profiler", *(table.parameters[name] for name in names)])
    series = []
    for number in np.log(speedup[points.index]).groupby(line).mean().sort_values(ascending=False).index:
        rows = points.index[line == number]
        device = f" on {frame.at[rows[0], 'device']}" if points["device"].nunique() > 1 else ""
        series.append({"name": table.point(rows[0], names) + device, "rows": frame.index.get_indexer(rows).tolist()})
        if len(series) == _LINES:
            break
    ideal = goal.baseline[goal.scales_with] if goal.scales_with else None
    return {"across": across, "series": series, "of": line.nunique(), "over": describe(goal.baseline), "ideal": ideal}


def _front(table: RankedTable) -> dict[str, Any] | None:
    if not table.goal.others:
        return None
    objectives = [
        _column(
            name,
            table.by_row(table.ranking.objectives[name]),
            table.unit_of(name),
            maximize=maximize,
        )
        for name, maximize in table.goal.objectives.items()
    ]
    return {"objectives": objectives[:2], "on": table.summaries["pareto"].astype(int).tolist()}


def _importance(table: RankedTable, best: Best) -> list[tuple[str, float]]:
    """The share of the objective's variance that each parameter explains alone, within problems."""
    values = ranked(table)
    frame = table.frame.loc[values.index]
    values = np.log(values) if (values > 0).all() else values
    values = values - values.groupby(table.problem_by_row).transform("mean")
    if best.rivals < 3 or not (total := (values**2).sum()):
        return []
    free = {
        name: column
        for name, column in table.parameters.items()
        if name not in table.goal.per and frame[column].nunique() > 1
    }
    shares = []
    for name, column in free.items():
        by = values.groupby(frame[column], dropna=False)
        left = ((values - by.transform("mean")) ** 2).sum() / total
        if by.ngroups < len(values):  # adjusted, since many levels explain much by chance alone
            shares.append((name, round(max(0.0, float(1 - left * (len(values) - 1) / (len(values) - by.ngroups))), 4)))
    return sorted(shares, key=lambda pair: pair[1]) if len(shares) > 1 else []


def _time_spent(table: RankedTable, bests: Sequence[Best]) -> list[dict[str, Any]]:
    """For each problem's best point and then the next best, its longest activities on the GPU and on the host."""
    frame, found = table.frame, []
    others = ranked(table).index if bests else table.first_rows
    for row in list(dict.fromkeys([*(best.row for best in bests), *others[:_BREAKDOWNS]]))[: 2 * _BREAKDOWNS]:
        own = table.activities[table.activities["measurement"] == table.kernels.point[row]]
        own = own.sort_values("total", ascending=False)
        short = shorten(own["name"].unique(), 36)
        parts = {"gpu": own[own["kind"].isin(ON_GPU)], "host": own[~own["kind"].isin(ON_GPU)]}
        bars = {
            where: [
                {"name": short[each.name], "kind": each.kind, "calls": each.calls, "total": each.total, "share": share}
                for each, share in zip(part[:_BARS].itertuples(), _numbers(part["share"]), strict=False)
            ]
            for where, part in parts.items()
        }
        if len(own) > 1:
            counts = {where: len(part) for where, part in parts.items()}
            found.append({"row": int(frame.index.get_loc(row)), **bars, "of": counts})
    return found


def _explanations(kernels: Kernels, bests: Sequence[Best]) -> dict[str, Any] | None:
    """The words of `sweeper explain` for each two points; of a large store, for the best and a spread of the others."""
    table = kernels.table
    frame = table.frame
    points = (
        table.rank_by_row[table.leads & table.kernels.point.isin(kernels.evidence.records.point)].sort_values().index
    )
    if len(points) < 2:
        return None
    spread = points[np.linspace(0, len(points) - 1, _EXPLAINED).round().astype(int)]
    first = [*(best.row for best in bests[: _EXPLAINED // 3]), *points[: _EXPLAINED // 3], points[-1]]
    chosen = set(list(dict.fromkeys([*first, *np.random.default_rng(0).permutation(spread)]))[:_EXPLAINED])
    rows = [row for row in points if row in chosen]
    texts = {f"{a},{b}": "\n".join(why.of_two(kernels, rows[a], rows[b])) for a, b in combinations(range(len(rows)), 2)}
    return {"rows": frame.index.get_indexer(rows).tolist(), "of": len(points), "texts": texts}


def _roofline(kernels: Kernels) -> dict[str, list[float | None]] | None:
    figures = roofline(kernels.evidence)
    return None if figures is None else {name: _numbers(column) for name, column in figures.items()}


def chart_data(kernels: Kernels, bests: Sequence[Best]) -> dict[str, Any]:
    table, frame = kernels.table, kernels.table.frame
    launched = table.launched_by_row
    numeric = [name for name in table.metrics if frame[name].dtype.kind == "f" and not name.startswith("device__")]
    numeric = sorted(numeric, key=lambda name: name != table.objective)[: max(12, _CELLS // max(1, len(frame)))]
    names = _coded(frame["name"])
    # A template's instances are one kernel to the charts, unless a point runs several of them.
    family = (
        frame["name"]
        .astype(object)
        .map(lambda name: bare_name(name) or name)
        .where(table.kernels.kind == "kernel", frame["name"].astype(object))
    )
    crowded = family[pd.DataFrame({"point": table.kernels.point, "family": family}).duplicated()]
    family = family.mask(family.isin(crowded), frame["name"].astype(object)).where(frame[numeric].notna().any(axis=1))
    families = _coded(family)
    devices = (
        frame["device"].astype(object).fillna(frame["arch"].astype(object).where(~launched & (not launched.any())))
    )
    if frame.loc[launched, "profiler"].nunique() > 1:
        devices = (devices.fillna("unnamed GPU") + ", " + frame["profiler"].astype(object)).where(launched)
    leads = table.kernels.point.map(pd.Series(table.leading_rows, table.kernels.point[table.leading_rows]))
    summaries = _summaries(table, leads)
    first = [summaries.pop(name) for name in ("objective", "speedup") if name in summaries]
    words = {
        name: frame[name] for name in (*LEADING, *TRAILING, *(m for m in table.units if frame[m].dtype.kind != "f"))
    }
    words |= {
        table.summary_column(name): table.summaries[name] for name in ("verdict", "pareto") if name in table.summaries
    }
    rivals = table.leads.groupby(table.problem_by_row).transform("sum")
    metrics = [_metric(table, name) for name in numeric]
    return {
        "rows": len(frame),
        "per": list(table.goal.per),
        "derived": [_parameter(column, frame[column]) for column in table.derived.values()],
        "words": {name: _coded(column) for name, column in words.items() if not name.startswith("device__")},
        "aliases": {} if "wall_time" in table.metrics else {"wall_time": "duration"} if "wall_time" in frame else {},
        "units": {name: factor for name, (factor, _) in UNITS.items()},
        "relative": _numbers(_relative(table)) if table.goal.per else None,
        "speedups": _speedups(table),
        "front": _front(table),
        "leads": (leads == frame.index).astype(int).tolist(),
        "maximize": table.goal.maximize,
        "objective": table.objective,
        "parameters": [_parameter(name, frame[column]) for name, column in table.parameters.items()],
        "metrics": [*first, *metrics[:1], *summaries.values(), *metrics[1:]],
        "shortNames": list(shorten(names["levels"], 48).values()),
        "kernel": {**families, "short": list(shorten(families["levels"], 48).values())},
        "device": _coded(devices),
        "limiter": _coded(kernels.evidence.limiter.reindex(frame.index)),
        "block": _numbers(kernels.evidence.signals["block_size"].reindex(frame.index)),
        "cause": _coded(kernels.leading.reindex(frame.index)),
        "explanations": _explanations(kernels, bests),
        "longest": (~table.kernels.point.duplicated()).astype(int).tolist(),
        "rank": _numbers(table.rank_by_row),
        "best": np.flatnonzero((table.rank_by_row == 1) & (rivals > 1)).tolist(),
        "importance": _importance(table, bests[0]) if bests else [],
        "time": _time_spent(table, bests),
        "roofline": _roofline(kernels),
    }
