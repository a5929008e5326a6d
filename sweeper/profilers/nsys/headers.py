"""This module recognises the headers of `nsys stats`, and gives their columns the same names in every release."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from sweeper.text.files import heading

_HEADING_AND_UNIT = re.compile(r"(?P<heading>.*?)\s*(?:\((?P<unit>.*)\))?", re.DOTALL)
_SYNONYMS = {
    "average": "avg",
    "minimum": "min",
    "maximum": "max",
    "operation": "name",
    "range": "name",
    "kernelname": "name",
    "instances": "count",
    "numcalls": "count",
    "calls": "count",
    "operations": "count",
    "kernelinstances": "count",
}
# These are the columns that each table must have. um_sum is not among the tables, since it lists only ten addresses.
_NEEDED_COLUMNS = (
    {"totaltime", "count", "name"},
    {"duration", "grdx", "name"},
    {"totalcpupagefaults", "totalgpupagefaults"},
    {"cpupagefaults", "cpuinstructionaddress"},
)


@dataclass(frozen=True)
class Column:
    """A column has one name in every release, and the unit that its heading gives, if any."""

    name: str
    unit: str

    @classmethod
    def headed(cls, printed: str) -> "Column":
        """Return the column with a heading. Both `Avg (ns)` and the older `Average` are named avg."""
        match = _HEADING_AND_UNIT.fullmatch(printed)
        assert match  # the pattern fits any text
        unit = (match["unit"] or "").strip()
        if unit == "%":
            return cls(name="percent", unit=unit)
        is_time = "s" in unit.lower()[-3:]  # as in ns and nsec, whose case a spreadsheet may have changed
        name = heading(match["heading"])
        return cls(name=_SYNONYMS.get(name, name), unit=unit.lower() if is_time else unit)


def is_header(headings: Iterable[str]) -> bool:
    """Return whether some cells are the header of a table that is read."""
    columns = {Column.headed(printed).name for printed in headings}
    if "avgsize" in columns:  # this is nvprof's summary of unified memory, which has a count, a total time and a name
        return False
    return any(needed <= columns for needed in _NEEDED_COLUMNS)
