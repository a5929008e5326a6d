"""What the latest run lacks. The gate fails on any of it, since a result that is missing has not passed."""

import pandas as pd

from sweeper.analysis.table import Table
from sweeper.errors import counted
from sweeper.frames import is_among
from sweeper.model import NO_PROFILER
from sweeper.store.current import Current
from sweeper.store.status import status_of
from sweeper.text.display import printable


def what_is_missing(latest: Current, table: Table, rows: pd.DataFrame, metric: str, label: str | None) -> list[str]:
    """Return a clause for each gap. `rows` are the history's facts on each row of the table."""
    gaps = []
    refused = latest.store.refused_label
    if refused:
        gaps.append(f"the run labelled {refused} could not start, and stored nothing")
    elif label is not None and latest.run.label != label:
        gaps.append(f"the latest run is not labelled {label}")

    status = status_of(latest)
    if status.pending:
        gaps.append(
            f"{status.pending:,} of {counted(status.points, 'point')} {'is' if status.pending == 1 else 'are'} pending"
        )

    today = rows[rows["is_latest"] & (rows["status"] == "ok")]
    before = rows[~rows["is_latest"] & rows["has_value"]]
    lost = {
        "ran on the host, with no GPU": today["on_host"] & _among(today, before[~before["on_host"]]),
        f"gave no {metric}": ~today["has_value"].groupby(today["run"]).transform("any") & _among(today, before),
    }
    if (latest.run.config or {}).get("profiler") != NO_PROFILER:
        was_profiled = _among(today, before[before["profiler"] != NO_PROFILER])
        lost["had no profiler to time the kernels"] = today["is_wall"] & ~today["on_host"] & was_profiled
    for what, has_lost in lost.items():
        if has_lost.any():
            first = table.point(today.index[has_lost][0]) or "the only one"
            gaps.append(f"{counted(today.loc[has_lost, 'point'].nunique(), 'point')}, such as {first}, {what}")

    invalid = status.problems[status.problems["status"] == "invalid"]
    ruled_out = invalid[is_among(invalid["point_id"], before["point_id"].unique())]
    if len(ruled_out):
        why = ruled_out["message"].iloc[0]
        gaps.append(f"{counted(len(ruled_out), 'point')} that worked before can no longer launch: {why}")
    return list(map(printable, gaps))


def _among(rows: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    return rows["point"].isin(others["point"])
