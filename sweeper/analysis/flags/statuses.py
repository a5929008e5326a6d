"""Works out one status and one message for each point, from those of all its launches."""

from dataclasses import dataclass

import pandas as pd

from sweeper import passes
from sweeper.analysis.table.measurements import LAUNCHING_PASSES
from sweeper.analysis.table.wide_table import Table
from sweeper.model import IMPORTED, Status

_ESSENTIAL_PASSES = passes.names_of_passes(lambda kind: kind.is_essential)


@dataclass(frozen=True)
class Statuses:
    """Statuses say how each row's point ended, and are indexed by row."""

    status: pd.Series  # the text of a Status
    message: pd.Series
    is_incomplete: pd.Series  # a launch failed, but the point is still a result


def statuses_of(table: Table, rows: pd.DataFrame) -> Statuses:
    """Return the status of each point's first serious failure, with its message or else the first of any launch."""
    point = table.kernels.point
    remarks = rows[(rows["status"] != Status.OK) | rows["message"].notna()]

    # A kernel that was timed did launch, whatever the static pass predicted.
    timed_points = point[table.kernels.total.notna()]
    is_prediction = ~remarks["pass_name"].isin(LAUNCHING_PASSES) | (remarks["revision"] == IMPORTED)
    is_disproved = (remarks["status"] == Status.INVALID) & is_prediction & remarks["measurement"].isin(timed_points)
    is_failure = (remarks["status"] != Status.OK) & ~is_disproved
    is_minor = _are_minor_failures(remarks, is_failure, rows)
    is_serious = is_failure & ~is_minor

    serious_first = pd.concat([remarks[is_serious], remarks[~is_serious]])
    return Statuses(
        status=_first_of_each_point(remarks[is_serious], "status", point).fillna(Status.OK.value),
        message=_first_of_each_point(serious_first, "message", point),
        is_incomplete=point.isin(remarks.loc[is_minor, "measurement"]),
    )


def _are_minor_failures(remarks: pd.DataFrame, is_failure: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Return which failures leave their point a result.

    A point that has measured something survives the failure of its counters, or of another of its imported logs.
    It never survives a wrong answer.
    """
    is_dispensable = ~remarks["pass_name"].isin(_ESSENTIAL_PASSES) | (remarks["revision"] == IMPORTED)
    is_minor = is_failure & is_dispensable & (remarks["status"] != Status.WRONG)
    if not is_minor.any():
        return is_minor
    is_measured = rows["mean"].notna() & rows["pass_name"].isin(LAUNCHING_PASSES)
    return is_minor & remarks["measurement"].isin(rows.loc[is_measured, "measurement"])


def _first_of_each_point(rows: pd.DataFrame, column: str, point: pd.Series) -> pd.Series:
    """Return, by row of the table, the first value that the long rows of its point have in a column."""
    by_point = rows.dropna(subset=column).drop_duplicates("measurement").set_index("measurement")[column]
    return point.map(by_point.astype(object)).astype(object)
