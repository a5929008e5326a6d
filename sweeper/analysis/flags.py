"""Each table row's status, message and flags, and the advice that goes with a flag."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.analysis import builds, loops, objective, untimed
from sweeper.analysis.table import Table
from sweeper.errors import counted
from sweeper.model import IMPORTED, STALE, TIME_PER_CALL, TOTAL_TIME
from sweeper.profilers.timeline import CAP, CAPPED, SLOW_FIRST
from sweeper.store.current import has_flag

CALLS_DIFFER = "calls_differ"
MIXED_SHAPES = "mixed_shapes"
ZERO_TIME = "zero_time"
NOT_RANKED = (*untimed.INCOMPARABLE, ZERO_TIME)  # the flags that can keep a point which worked from winning
OF_UNTIMED_WORK = (*NOT_RANKED, untimed.FEWER_KERNELS)  # those that say that a point may be slower than it seems

ADVICE = {
    untimed.MISSING_KERNEL: (
        "lack a kernel that their rivals run, and cannot be the best. A launch probably failed unchecked. If they do "
        "not need it, choose the kernels that count with `kernels`, or list the parameter under `per`."
    ),
    untimed.MISSING_LINE: "lack a line of the objective that their rivals print, and cannot be the best.",
    untimed.HIDDEN_GRAPHS: (
        "launched CUDA graphs whose kernels are not in the log, and cannot be the best. Import the report or its "
        "SQLite export, or profile with nsys --cuda-graph-trace=node."
    ),
    untimed.ONLY_WARMUP: (
        "call their main kernel too seldom for the warm-up, which leaves it out, and cannot be the best. Lower the "
        "warm-up; or, if that kernel is set-up, choose the others with `kernels`."
    ),
    untimed.FEWER_KERNELS: (
        "ran fewer kernels than they launched, or than a rival or most of their own repeats ran. Such a repeat is left "
        "out, but the point is ranked. Have the program check its launches."
    ),
    ZERO_TIME: "have a time of 0, which is no measurement. Such a repeat is left out of the objective.",
    CALLS_DIFFER: (
        "make different numbers of calls. If the program loops for a fixed time, the time of one call matters; if it "
        f"splits its work, the total does. Say which with objective={TIME_PER_CALL} or objective={TOTAL_TIME}, or "
        "with the --objective of show, best, explain and report."
    ),
    STALE: "have results that the latest run could not use, and are not ranked. To measure them, put them in params.",
    "same_code": "have the same machine code as a point that was built with other values.",
    "throttled": "ran while the GPU was throttled by heat or power. Let it cool, and add repeats.",
    "shared_gpu": "ran while another process was on the GPU. Choose a free one with CUDA_VISIBLE_DEVICES.",
    "display": "have memory counters that include the traffic of the display which the GPU drives.",
    "outlier": "have a repeat whose objective is far from the others. Add warmup=1, or more repeats.",
    SLOW_FIRST: "have a kernel whose slow first calls raise its mean. calls.warmup=1 or show --warmup 1 drops them.",
    CAPPED: f"have only their first calls kept, up to {CAP:,} or the log's end. Their averages are of all.",
    MIXED_SHAPES: "pool calls of several grid or block sizes. `show --by-shape` gives each its own row.",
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

    untimed_work = untimed.flags_of_points(table, rows)
    is_comparable = ~table.points.is_stale & ~untimed_work[list(untimed.INCOMPARABLE)].any(axis=1)
    table = replace(table, points=replace(table.points, is_comparable=is_comparable))
    table = replace(table, points=replace(table.points, has_unexplained_calls=loops.has_unexplained_calls(table)))

    raised = _stored_flags(table, rows)
    raised["incomplete"] = raised.get("incomplete", False) | point.isin(noted.loc[minor, "measurement"])
    raised[MIXED_SHAPES] = table.frame["shape"] == "mixed"
    raised |= {name: table.by_row(of_points) for name, of_points in untimed_work.items()}
    raised[ZERO_TIME] = point.isin(objective.points_with_zero_time(table))
    raised[CALLS_DIFFER] = table.by_row(table.points.has_unexplained_calls)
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


def has_any(table: Table, names: Collection[str]) -> pd.Series:
    """Return which rows have one of these flags."""
    return table.frame["flags"].fillna("").astype(str).str.contains("|".join(names))


def advice(table: Table, only: Collection[str] = ADVICE) -> list[str]:
    """Return a sentence on each flag that some point has, or on `only` some."""
    flags = table.frame["flags"].dropna()
    lines = []
    for flag in only:
        count = table.kernels.point[flags.index[flags.str.contains(flag)]].nunique() if len(flags) else 0
        if count:
            lines.append(f"{flag} ({counted(count, 'point')}): these {ADVICE[flag]}")
    return lines
