"""This module says what the points, series and runs of a history are called."""

from sweeper.analysis.history.series import History
from sweeper.model import RowKind
from sweeper.profilers.vocabulary.kernel_names import bare_name
from sweeper.text.display import printable


def point_name(history: History, row: int) -> str:
    """Return a row's parameters, or words that stand for them if the campaign has none, and its host."""
    point = history.table.point_in_sentence(row)
    host = history.chosen_rows["host"].get(row)
    return printable(f"{point} on {host}" if host else point)


def series_name(history: History, row: int, kernel: str | None = None) -> str:
    """Return what a row's series is called: its point, its kernel, and its device if there are several."""
    table = history.table
    row_name = table.frame.at[row, "name"]
    if not kernel and table.kernels.kind[row] != RowKind.PROCESS:
        kernel = bare_name(row_name)
    has_several_devices = len(table.frame["device"].cat.categories) > 1
    device = f"on {table.frame.at[row, 'device']}" if has_several_devices else None
    name = " ".join(filter(None, [table.point(row), kernel, device]))
    return printable(name or row_name)


def run_name(history: History, row: int) -> str:
    """Return the label of a row's run, or its run_id if it has none."""
    run = history.runs.iloc[history.run_positions[row]]
    return printable(run["label"] or run.name)
