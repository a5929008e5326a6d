"""The numbers that the page's scripts draw, as columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis import objective
from sweeper.analysis.findings import Facts
from sweeper.analysis.pivot import table_of
from sweeper.analysis.ranking import Best, ranked
from sweeper.analysis.table import KINDS, Table
from sweeper.frames import group_numbers
from sweeper.model import as_text
from sweeper.profilers.names import bare_name
from sweeper.store.folder import Store
from sweeper.text.display import scale_for, shorten

_CELLS = 700_000  # values of metrics, which bounds the page's size
_BREAKDOWNS = 12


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


def _metric(table: Table, name: str) -> dict[str, Any]:
    column = table.frame[name]
    factor, unit = scale_for(column.abs().median(), table.units[name])
    label = "wall time" if name == "duration" and table.frame.loc[column.notna(), "_wall"].all() else name
    found = {"name": name, "label": label, "unit": unit, "factor": factor, "values": _numbers(column)}
    values = objective.by_repeat(table, name)
    if (values["repeat"] > 0).any():
        each = objective.estimates(table, values)[table.frame.index.to_numpy()]
        margin = each.margin()
        found |= {"low": _numbers(each.value - margin), "high": _numbers(each.value + margin)}
    return found


def _importance(table: Table, best: Best) -> list[tuple[str, float]]:
    """The share of the objective's variance that each parameter explains alone, within problems."""
    values = ranked(table)["_objective"]
    frame = table.frame.loc[values.index]
    values = np.log(values) if (values > 0).all() else values
    values = values - values.groupby(group_numbers(frame, table.problem_columns)).transform("mean")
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


def _time_spent(store: Store, rows: pd.DataFrame, table: Table) -> list[dict[str, Any]]:
    """For the quickest few points, the total time of each kind of activity."""
    if not rows["kind"].isin(KINDS[2:]).any():
        return []
    best = ranked(table)
    leads = (best if len(best) else table.frame.drop_duplicates("_measurement"))[:_BREAKDOWNS]
    kinds = [kind for kind in KINDS if kind != "process"]
    frame = table_of(store, rows[rows["point_id"].isin(leads["point_id"])], kinds).frame
    found = []
    for position, lead in zip(table.frame.index.get_indexer(leads.index), leads.itertuples(), strict=True):
        own = frame[
            (frame["point_id"] == lead.point_id)
            & (frame["profiler"] == lead.profiler)
            & (frame["device"].astype(str).fillna("") == str(lead.device) if pd.notna(lead.device) else True)
        ]
        totals = own.groupby("_kind", observed=True)["_total"].sum()
        found.append(
            {"row": int(position), "seconds": {str(kind): float(total) for kind, total in totals.items() if total}}
        )
    return found


def chart_data(store: Store, rows: pd.DataFrame, table: Table, bests: Sequence[Best]) -> dict[str, Any]:
    frame, facts = table.frame, Facts(table.frame, table.units)
    numeric = [name for name in table.metrics if frame[name].dtype.kind == "f" and not name.startswith("device__")]
    numeric = sorted(numeric, key=lambda name: name != table.objective)[: max(12, _CELLS // max(1, len(frame)))]
    names = _coded(frame["name"])
    # A template's instances are one kernel to the charts, unless a point runs several of them.
    family = (
        frame["name"]
        .astype(object)
        .map(lambda name: bare_name(name) or name)
        .where(frame["_kind"] == "kernel", frame["name"].astype(object))
    )
    crowded = family[pd.DataFrame({"measurement": frame["_measurement"], "family": family}).duplicated()]
    family = family.mask(family.isin(crowded), frame["name"].astype(object)).where(frame[numeric].notna().any(axis=1))
    kernels = _coded(family)
    devices = (
        frame["device"]
        .astype(object)
        .fillna(frame["arch"].astype(object).where(~frame["_launched"] & (not frame["_launched"].any())))
    )
    if frame.loc[frame["_launched"], "profiler"].nunique() > 1:
        devices = (devices.fillna("unnamed GPU") + ", " + frame["profiler"].astype(object)).where(frame["_launched"])
    flops = facts["flop_count_sp"].fillna(0) + facts["flop_count_dp"].fillna(0)
    moved, seconds = facts["dram_read_bytes"] + facts["dram_write_bytes"], facts["duration"].where(~frame["_wall"])
    percent = table.units.get("dram_utilization") == "%"
    return {
        "rows": len(frame),
        "maximize": table.goal.maximize,
        "objective": table.objective,
        "parameters": [_parameter(name, frame[column]) for name, column in table.parameters.items()],
        "metrics": [_metric(table, name) for name in numeric],
        "name": {**names, "short": list(shorten(names["levels"], 48).values())},
        "kernel": {**kernels, "short": list(shorten(kernels["levels"], 48).values())},
        "device": _coded(devices),
        **{key: _coded(frame[key]) for key in ("status", "message", "flags")},
        "limiter": _coded(facts.limiter),
        "block": _numbers(facts.block),
        "longest": (~frame["_measurement"].duplicated()).astype(int).tolist(),
        "rank": _numbers(frame["_rank"]),
        "best": frame.index.get_indexer([best.row for best in bests]).tolist(),
        "importance": _importance(table, bests[0]) if bests else [],
        "time": _time_spent(store, rows, table),
        "roofline": {
            "intensity": _numbers((flops / moved).where(flops > 0)),
            "flops": _numbers((flops / seconds).where(flops > 0)),
            # Each roof is worked out from what was reached, and the share of the peak that the profiler says it was.
            "bandwidth": _numbers(
                (moved / seconds / facts["dram_utilization"] * 100).where(percent & (facts["dram_utilization"] >= 1))
            ),
            "peak": _numbers(
                (facts["flop_count_sp"] / seconds / facts["flop_sp_efficiency"] * 100).where(
                    facts["flop_sp_efficiency"] >= 0.5
                )
            ),
        }
        if (flops > 0).any() and moved.notna().any() and seconds.notna().any()
        else None,
    }
