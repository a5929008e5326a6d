"""Says what a reader must know of a sheet's numbers, and cannot see in its few columns."""

from sweeper.analysis.sheets.sheet import Sheet
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.frames import plain_value
from sweeper.model import RowKind
from sweeper.profilers.vocabulary.metric_names import BENCH_MEDIAN
from sweeper.text.display import describe


def wall_time_in_words(table: RankedTable) -> list[str]:
    """Return a warning if the row of a kernel has the time of its whole process, or else nothing."""
    is_wall = table.kernels.is_wall[table.kernels.kind == RowKind.KERNEL]
    if not is_wall.any():
        return []
    has_profiled_rows = table.frame.loc[is_wall.index[~is_wall], "duration"].notna().any()
    subject = "Where there is no profiler, duration" if has_profiled_rows else "duration"
    rows = is_wall.index[is_wall]
    meaning = "the whole process's wall time"
    if table.measured(BENCH_MEDIAN)[rows].notna().all():
        meaning = f"the {' or '.join(table.clock[rows].unique())} of one whole call"
    return [f"{subject} is {meaning}. Registers and occupancy are the compiler's figures for that arch."]


def shared_labels_in_words(sheet: Sheet, table: RankedTable) -> list[str]:
    """Return a sentence on the device, kernel and parameters that all rows share and the sheet does not show."""
    shown = [*sheet.grid.down, sheet.grid.across] if sheet.grid else list(sheet.frame)
    columns = {table.headings[column]: column for column in table.parameters.values()}
    columns |= {"name": "name", "device": "device"}

    shared = {}
    for heading, column in columns.items():
        values = table.frame[column].drop_duplicates()
        if heading not in shown and len(values) == 1:
            shared[heading] = plain_value(values.iloc[0])
    description = describe(shared)
    return [f"All rows have {description}."] if description else []
