"""Each table row's status, message and flags, and the advice that goes with a flag."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.analysis import objective
from sweeper.analysis.table import Table
from sweeper.errors import counted
from sweeper.frames import group_numbers
from sweeper.model import IMPORTED, LINE
from sweeper.profilers.names import bare_name
from sweeper.profilers.timeline import CAP, CAPPED, SLOW_FIRST

ADVICE = {
    "missing_kernel": "lack a kernel that most points ran, and cannot be the best. A launch probably failed unchecked.",
    "missing_line": "lack a line of the objective that most points printed, and cannot be the best.",
    "stale": "were measured before the program changed, and are not ranked. Put them in params to measure them again.",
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


def add(table: Table, rows: pd.DataFrame, stale: Collection[str], same_code: pd.Series) -> None:
    frame, measurement = table.frame, table.frame["_measurement"]
    noted = rows[(rows["status"] != "ok") | rows["message"].notna()]
    # A kernel that was timed did launch, whatever the static pass predicted.
    disproved = (noted["status"] == "invalid") & noted["measurement"].isin(measurement[frame["_total"].notna()])
    bad = (noted["status"] != "ok") & ~disproved
    # A point with a sound time is still a result when its counters, or another of its logs, failed.
    minor = bad & (noted["status"] != "wrong")
    minor &= ~noted["pass_name"].isin(passes.names(lambda kind: kind.is_essential)) | (noted["revision"] == IMPORTED)
    if minor.any():
        measured = rows["mean"].notna() & rows["pass_name"].isin(passes.names(lambda kind: kind.launches))
        minor &= noted["measurement"].isin(rows.loc[measured, "measurement"])
    serious = bad & ~minor
    frame["status"] = _first(noted[serious], "status", measurement).fillna("ok")
    frame["message"] = _first(pd.concat([noted[serious], noted[~serious]]), "message", measurement)

    stored = rows.loc[rows["flags"].notna(), ["measurement", "flags"]].drop_duplicates()
    raised = {
        name: measurement.isin(stored["measurement"][stored["flags"].str.contains(name, regex=False)])
        for name in sorted({name for text in stored["flags"].unique() for name in text.split(",")})
    }
    raised["incomplete"] = raised.get("incomplete", False) | measurement.isin(noted.loc[minor, "measurement"])
    raised["mixed_shapes"] = frame["shape"] == "mixed"
    kernels = (frame["_kind"] == "kernel") & frame["_total"].notna() & ~frame["_wall"]
    raised["missing_kernel"] = measurement.isin(_lacking_one(table, kernels, bare_name))
    lines = (frame["_kind"] == LINE) & objective.is_by_line(table)
    raised["missing_line"] = measurement.isin(_lacking_one(table, lines, str))
    raised["same_code"] = same_code
    raised["stale"] = frame["point_id"].isin(stale)
    frame["_unranked"] = raised["missing_kernel"] | raised["missing_line"] | raised["stale"]
    raised["outlier"] = measurement.isin(_with_outliers(table))
    flags = np.full(len(frame), None, dtype=object)
    for name, mask in raised.items():
        flags[mask] = [f"{before},{name}" if before else name for before in flags[mask]]
    frame["flags"] = flags


def _first(rows: pd.DataFrame, column: str, measurement: pd.Series) -> pd.Series:
    found = rows.dropna(subset=column).drop_duplicates("measurement").set_index("measurement")[column]
    return measurement.map(found.astype(object)).astype(object)


def _with_outliers(table: Table) -> pd.Series:
    if table.repeats["repeat"].nunique() < 5:
        return table.frame["_measurement"][:0]
    values = objective.of_points(table)
    values = values[values.groupby("row")["value"].transform("size") >= 5]
    median = values.groupby("row")["value"].transform("median")
    distance = (values["value"] - median).abs()
    far = (distance > _OUTLIER * distance.groupby(values["row"]).transform("median")) & (distance > median.abs() / 10)
    return table.frame.loc[values["row"][far], "_measurement"]


def _lacking_one(table: Table, rows: pd.Series, family: Callable[[str], str]) -> pd.Series:
    """Measurements without one of these kernels or lines that most points of their problem have."""
    ran = table.frame[rows & (table.frame["status"] == "ok")]
    if ran["name"].nunique() < 2:
        return ran["_measurement"][:0]
    seen = ran[["_measurement"]].assign(problem=group_numbers(ran, table.problem_columns))
    seen["kernel"] = pd.factorize(ran["name"].map(family))[0]  # a template's arguments may follow the parameters
    seen = seen.drop_duplicates()
    points = seen.groupby("problem")["_measurement"].transform("nunique")
    usual = seen.groupby(["problem", "kernel"])["_measurement"].transform("size") * 2 > points
    expected = seen["problem"].map(seen[usual].groupby("problem")["kernel"].nunique())
    return seen["_measurement"][usual.groupby(seen["_measurement"]).transform("sum") < expected]


def advice(frame: pd.DataFrame) -> list[str]:
    flagged = frame.loc[frame["flags"].notna(), ["_measurement", "flags"]]
    counts = (
        {flag: flagged["_measurement"][flagged["flags"].str.contains(flag)].nunique() for flag in ADVICE}
        if len(flagged)
        else {}
    )
    return [f"{flag} ({counted(count, 'point')}): these {ADVICE[flag]}" for flag, count in counts.items() if count]
