"""Each table row's status, message and flags, and the advice that goes with a flag."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.analysis import builds, objective
from sweeper.analysis.table import Table
from sweeper.errors import counted
from sweeper.model import IMPORTED, LINE, STALE
from sweeper.profilers.names import bare_name
from sweeper.profilers.timeline import CAP, CAPPED, SLOW_FIRST
from sweeper.store.current import has_flag

ADVICE = {
    "missing_kernel": "lack a kernel that most points ran, and cannot be the best. A launch probably failed unchecked.",
    "missing_line": "lack a line of the objective that most points printed, and cannot be the best.",
    STALE: "have results that the latest run could not use, and are not ranked. To measure them, put them in params.",
    "same_code": "have the same machine code as a point that was built with other values.",
    "throttled": "ran while the GPU was throttled by heat or power. Let it cool, and add repeats.",
    "shared_gpu": "ran while another process was on the GPU. Choose a free one with CUDA_VISIBLE_DEVICES.",
    "display": "have memory counters that include the traffic of the display which the GPU drives.",
    "outlier": "have a repeat whose objective is far from the others. Add warmup=1, or more repeats.",
    SLOW_FIRST: "have a kernel whose slow first calls raise its mean. calls.warmup=1 or show --warmup 1 drops them.",
    CAPPED: f"have only their first calls kept, up to {CAP:,} or the log's end. Their averages are of all.",
    "mixed_shapes": "pool calls of several grid or block sizes. sweeper.load has each size's own rows.",
    "incomplete": "lack some of their measurements: see the message column, or `sweeper status`.",
    "no_energy": "have no energy: see the message column. It takes a GPU with NVML's counter, and a launch of 1 s.",
    "missing_capture": "did not print a number that capture looks for.",
    "program_failed": "come from a program that failed after its kernels were measured.",
}
_OUTLIER = 5 * 1.4826  # five standard deviations, as the median absolute deviation estimates them


def judged(table: Table, rows: pd.DataFrame) -> Table:
    """Return the table with each row's status, message and flags. Points that cannot be compared are marked."""
    point = table.kernels.point
    noted = rows[(rows["status"] != "ok") | rows["message"].notna()]
    # A kernel that was timed did launch, whatever the static pass predicted.
    disproved = (noted["status"] == "invalid") & noted["measurement"].isin(point[table.kernels.total.notna()])
    bad = (noted["status"] != "ok") & ~disproved
    # A point with a sound time is still a result when its counters, or another of its logs, failed.
    minor = bad & (noted["status"] != "wrong")
    minor &= ~noted["pass_name"].isin(passes.names(lambda kind: kind.is_essential)) | (noted["revision"] == IMPORTED)
    if minor.any():
        measured = rows["mean"].notna() & rows["pass_name"].isin(passes.names(lambda kind: kind.launches))
        minor &= noted["measurement"].isin(rows.loc[measured, "measurement"])
    serious = bad & ~minor
    status = _first(noted[serious], "status", point).fillna("ok")
    message = _first(pd.concat([noted[serious], noted[~serious]]), "message", point)
    table = replace(table, frame=table.frame.assign(status=status, message=message))

    is_timed_kernel = (table.kernels.kind == "kernel") & table.kernels.total.notna() & ~table.kernels.is_wall
    lacks_kernel = _lacking_one(table, is_timed_kernel, bare_name)
    lacks_line = _lacking_one(table, (table.kernels.kind == LINE) & objective.is_by_line(table), str)
    numbers = table.points.is_stale.index
    is_comparable = ~table.points.is_stale & ~numbers.isin(lacks_kernel) & ~numbers.isin(lacks_line)
    table = replace(table, points=replace(table.points, is_comparable=is_comparable))

    raised = _stored_flags(table, rows)
    raised["incomplete"] = raised.get("incomplete", False) | point.isin(noted.loc[minor, "measurement"])
    raised["mixed_shapes"] = table.frame["shape"] == "mixed"
    raised["missing_kernel"] = point.isin(lacks_kernel)
    raised["missing_line"] = point.isin(lacks_line)
    raised["same_code"] = builds.has_same_code(table)
    raised[STALE] = table.by_row(table.points.is_stale)
    raised["outlier"] = point.isin(_with_outliers(table))
    flags = np.full(len(point), None, dtype=object)
    for name, mask in raised.items():
        flags[mask] = [f"{before},{name}" if before else name for before in flags[mask]]
    return replace(table, frame=table.frame.assign(flags=flags))


def _stored_flags(table: Table, rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Return, for each flag that a launch has raised, which rows of the table have it."""
    stored = rows.loc[rows["flags"].notna(), ["measurement", "flags"]].drop_duplicates()
    names = sorted({name for text in stored["flags"].unique() for name in text.split(",")} - {STALE})
    return {name: table.kernels.point.isin(stored.loc[has_flag(stored, name), "measurement"]) for name in names}


def _first(rows: pd.DataFrame, column: str, measurement: pd.Series) -> pd.Series:
    found = rows.dropna(subset=column).drop_duplicates("measurement").set_index("measurement")[column]
    return measurement.map(found.astype(object)).astype(object)


def _with_outliers(table: Table) -> pd.Series:
    if table.repeats["repeat"].nunique() < 5:
        return table.kernels.point[:0]
    values = objective.of_points(table)
    values = values[values.groupby("row")["value"].transform("size") >= 5]
    median = values.groupby("row")["value"].transform("median")
    distance = (values["value"] - median).abs()
    far = (distance > _OUTLIER * distance.groupby(values["row"]).transform("median")) & (distance > median.abs() / 10)
    return table.kernels.point[values["row"][far]]


def _lacking_one(table: Table, rows: pd.Series, family: Callable[[str], str]) -> pd.Series:
    """Return the points without one of these kernels or lines that most points of their problem have."""
    rows = rows & (table.frame["status"] == "ok") & ~table.by_row(table.points.is_stale)
    names = table.frame.loc[rows, "name"]
    if names.nunique() < 2:
        return table.kernels.point[:0]
    seen = pd.DataFrame({"point": table.kernels.point[rows], "problem": table.problem_by_row[rows]})
    seen["kernel"] = pd.factorize(names.map(family))[0]  # a template's arguments may follow the parameters
    seen = seen.drop_duplicates()
    points = seen.groupby("problem")["point"].transform("nunique")
    usual = seen.groupby(["problem", "kernel"])["point"].transform("size") * 2 > points
    expected = seen["problem"].map(seen[usual].groupby("problem")["kernel"].nunique())
    return seen["point"][usual.groupby(seen["point"]).transform("sum") < expected]


def advice(table: Table) -> list[str]:
    flags = table.frame["flags"].dropna()
    lines = []
    for flag, words in ADVICE.items():
        count = table.kernels.point[flags.index[flags.str.contains(flag)]].nunique() if len(flags) else 0
        if count:
            lines.append(f"{flag} ({counted(count, 'point')}): these {words}")
    return lines
