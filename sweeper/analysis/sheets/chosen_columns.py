"""Makes a sheet of exactly the columns that --columns names."""

from collections.abc import Mapping, Sequence

import pandas as pd

from sweeper.analysis.sheets.background import wall_time_in_words
from sweeper.analysis.sheets.marks import marks_in_words, marks_of, without_hidden
from sweeper.analysis.sheets.named_columns import COMMON_METRICS, Column, NamedColumns
from sweeper.analysis.sheets.sheet import Sheet
from sweeper.frames import group_numbers, without_categories
from sweeper.text.display import joined_by_and


def sheet_of_columns(named: NamedColumns, names: Sequence[str]) -> Sheet:
    """Return these columns in this order, with a row for each row of the table."""
    table = named.table
    columns = {name: named.get(name) for name in names}
    metrics = dict.fromkeys(column.metric for column in columns.values() if column.metric)
    # Even a bare list of points, such as the fastest few, must say which of them are wrong.
    marks_by_metric = {metric: marks_of(table, metric, names) for metric in metrics or [table.objective]}

    cells = {}
    marks = {}
    for name, column in columns.items():
        cells[name] = column.values
        if column.metric:
            marks[name] = marks_by_metric[column.metric]
            cells[name] = without_hidden(column.values, marks[name])

    notes = marks_in_words(table, marks_by_metric.values())
    notes += _unmeasured_in_words(named, columns)
    notes += _missing_labels_in_words(named, columns)
    if "duration" in metrics:
        notes += wall_time_in_words(table)
    return Sheet(
        frame=without_categories(pd.DataFrame(cells, table.frame.index)),
        units={name: column.unit for name, column in columns.items() if column.unit is not None},
        marks=pd.DataFrame(marks, table.frame.index).reset_index(drop=True),
        notes=notes,
        is_chosen=True,
    )


def _unmeasured_in_words(named: NamedColumns, columns: Mapping[str, Column]) -> list[str]:
    """Return a sentence on each column that is empty since no pass has measured its metric for these rows."""
    sentences = [
        named.why_not_shown(name) or f"{name} was not measured, so its column is empty."
        for name, column in columns.items()
        if name in COMMON_METRICS and name not in named.names and column.values.isna().all()
    ]
    return list(dict.fromkeys(sentences))


def _missing_labels_in_words(named: NamedColumns, columns: Mapping[str, Column]) -> list[str]:
    """Return a sentence on what tells rows apart that look alike, or none if the columns tell all rows apart."""
    frame = named.table.frame
    labels = [named.labels[name] for name, column in columns.items() if name in named.labels and not column.metric]
    missing = named.labels_that_differ(group_numbers(frame, labels))
    if not missing:
        return []
    verb = "is" if len(missing) == 1 else "are"
    return [f"The rows also differ in {joined_by_and(missing)}, which {verb} not among the columns."]
