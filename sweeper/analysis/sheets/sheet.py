"""Defines a sheet, which is what gets printed or written to a file, whatever its format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from sweeper.model import Value


@dataclass(frozen=True)
class Mark:
    """A mark says why a cell must not be taken for a good number."""

    word: str  # a status, or else flags with commas between them
    hides_value: bool  # the cell is left empty; if not, the mark is only a warning
    message: str = ""


@dataclass(frozen=True)
class Grid:
    """This says what the rows, the columns and the cells of a sheet are, where it shows one metric as a grid."""

    title: str  # what the cells hold, such as "duration"
    unit: str
    down: Sequence[str]  # the headings of the first columns, which name the rows
    across: str  # the name whose values head the other columns
    values_across: Mapping[str, Value | None]  # the value that each of those headings stands for


@dataclass(frozen=True)
class Sheet:
    """A sheet is a frame in base units, with what a reader needs in order to trust its cells."""

    frame: pd.DataFrame  # its rows are numbered from 0, and its headings are text
    units: Mapping[str, str]  # by heading, for the columns that hold quantities
    marks: pd.DataFrame | None = None  # like the frame, with a Mark in each cell that has one
    notes: Sequence[str] = ()
    grid: Grid | None = None
    is_chosen: bool = False  # the user has chosen its columns or its grid; if not, it is a whole table

    def take(self, rows: Sequence[int]) -> "Sheet":
        """Return the sheet with only these rows, in this order."""
        marks = None if self.marks is None else self.marks.take(rows).reset_index(drop=True)
        return replace(self, frame=self.frame.take(rows).reset_index(drop=True), marks=marks)

    def marks_in(self, heading: str) -> dict[int, Mark]:
        """Return the marks of one column, by row."""
        if self.marks is None or heading not in self.marks:
            return {}
        return dict(self.marks[heading].dropna().items())
