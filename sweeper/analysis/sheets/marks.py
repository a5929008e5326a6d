"""Marks the cells of points that failed or have flags, in a sheet that lacks the columns which would say so."""

from collections.abc import Collection, Iterable

import pandas as pd

from sweeper.analysis.flags.row_flags import NOT_RANKED, has_any, has_partial_value
from sweeper.analysis.sheets.sheet import Mark
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.errors import counted
from sweeper.model import Flag, Status
from sweeper.text.display import listed

_MAX_NAMED_POINTS = 5  # a judgement of what fits in a line or two


def marks_of(table: RankedTable, metric: str, shown: Collection[str] = ()) -> pd.Series:
    """Return a Mark for each row whose value of a metric needs one, given the headings that are `shown` beside it.

    The value is hidden where it is no result: if the point has not ended `ok`, or a flag keeps it from being ranked.
    """
    frame = table.frame
    marks = {}
    if "flags" not in shown:
        is_no_result = _is_unranked(table) | has_partial_value(table, metric)
        for row, flags in frame["flags"].dropna().items():
            if is_no_result[row]:
                marks[row] = Mark(_gravest(flags), hides_value=True)
            else:
                marks[row] = Mark(flags, hides_value=False)
    if "status" not in shown:
        is_current = ~table.by_row(table.points.is_stale) | ("flags" in shown)  # an old failure may no longer be one
        not_ok = frame.loc[(frame["status"] != Status.OK) & is_current, ["status", "message"]].fillna("")
        for row, status, message in not_ok.itertuples():
            marks[row] = Mark(status, hides_value=True, message=message)
    return pd.Series(marks, dtype=object).reindex(frame.index)


def _is_unranked(table: RankedTable) -> pd.Series:
    """Return which rows have a flag that has kept their point from being ranked."""
    has_only_zero_times = has_any(table, [Flag.ZERO_TIME]) & table.objective_by_row.isna()
    return ~table.by_row(table.points.is_comparable) | has_only_zero_times


def _gravest(flags: str) -> str:
    """Return the flag that best says why a value is hidden."""
    names = flags.split(",")
    return next((flag.value for flag in (Flag.STALE, *NOT_RANKED) if flag in names), flags)


def is_hidden(marks: pd.Series) -> pd.Series:
    """Return which rows have a mark that hides their value."""
    return marks.map(lambda mark: isinstance(mark, Mark) and mark.hides_value).astype(bool)


def without_hidden(values: pd.Series, marks: pd.Series) -> pd.Series:
    """Return some values, with null in place of those that their marks hide."""
    return values.mask(is_hidden(marks))


def marks_in_words(table: RankedTable, marks_by_column: Iterable[pd.Series]) -> list[str]:
    """Return a sentence for each status and flag among some marks, which names the points that have it."""
    rows_by_reason: dict[tuple[bool, str], list[int]] = {}
    for marks in marks_by_column:
        for row, mark in marks.dropna().items():
            for word in mark.word.split(","):
                rows_by_reason.setdefault((mark.hides_value, word), []).append(row)

    sentences = []
    for (hides_value, word), rows in sorted(rows_by_reason.items(), reverse=True):
        row_of_each_point = table.kernels.point[rows].drop_duplicates().index
        points = [table.point(row) for row in row_of_each_point[:_MAX_NAMED_POINTS]]
        subject = counted(len(row_of_each_point), "point")
        sentence = f"No numbers are given for {subject} marked {word}" if hides_value else f"Flagged {word}, {subject}"
        if any(points):
            sentence += f": {listed(points, _MAX_NAMED_POINTS, count=len(row_of_each_point))}"
        sentences.append(f"{sentence}.")
    return sentences
