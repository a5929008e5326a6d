"""Makes the sheet that a request asks for."""

from sweeper.analysis.sheets.chosen_columns import sheet_of_columns
from sweeper.analysis.sheets.grid import sheet_of_grid
from sweeper.analysis.sheets.named_columns import NamedColumns
from sweeper.analysis.sheets.request import ColumnsRequest, SheetRequest
from sweeper.analysis.sheets.sheet import Sheet
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.errors import under
from sweeper.store.counted_rows import Current


def sheet_for(request: SheetRequest, current: Current, table: RankedTable, *, has_whole_points: bool = True) -> Sheet:
    """Return some columns of a table, or a grid.

    `has_whole_points` says that no option has cut some rows from a point, or split them, or chosen their kind.
    """
    named = NamedColumns(current, table)
    if isinstance(request, ColumnsRequest):
        with under("--columns"):
            return sheet_of_columns(named, request.names)
    with under("--pivot"):
        return sheet_of_grid(named, request, has_whole_points=has_whole_points)
