"""This module reads many rows of a CSV trace at once with Arrow, and sums the calls that are alike."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sweeper.profilers.parsing.sums import Times
from sweeper.profilers.timeline.call_table import CallLog, Subject
from sweeper.profilers.vocabulary.kernel_names import device_number
from sweeper.text.files import cells
from sweeper.text.numbers import Numbers

if TYPE_CHECKING:
    import pyarrow as pa

_CALL_NUMBER = r" \[[0-9]+\]$"  # old releases of nvprof put this after each call's name
_ROWS_CHECKED_FOR_CALL_NUMBERS = 5000  # a log that has them has them throughout; the size is a judgement


@dataclass(frozen=True)
class CallGroup:
    """A group is the calls of a block that have the same name, shape, device and resources."""

    row: dict[str, str]  # the cells that they share
    times: Times


@dataclass(frozen=True)
class CallBlock:
    """A block is many consecutive calls of a trace, with times in the units of their table."""

    groups: list[CallGroup]
    group_of_call: NDArray[np.int32]
    duration: NDArray[np.float64]
    start: NDArray[np.float64]
    stream: NDArray[np.float64]

    def add_to(
        self, log: CallLog, subjects: Sequence[Subject | None], *, duration_unit: float, start_unit: float
    ) -> None:
        """Log the single calls. `subjects` has one for each group, or None to leave it out. Units are in seconds."""
        has_subject = np.array([subject is not None for subject in subjects])
        is_logged = slice(None) if has_subject.all() else has_subject[self.group_of_call]  # a slice makes no copy
        place_among_subjects = np.cumsum(has_subject) - 1
        gpu_of_group = np.array([device_number(group.row.get("device", "")) for group in self.groups], dtype=float)
        log.add_many(
            [subject for subject in subjects if subject],
            place_among_subjects[self.group_of_call[is_logged]],
            # A float cannot hold 0.001 exactly, so dividing by 1,000 adds less noise than multiplying by that.
            duration=self.duration[is_logged] / (1 / duration_unit),
            start=self.start[is_logged] / (1 / start_unit),
            stream=self.stream[is_logged],
            gpu=gpu_of_group[self.group_of_call[is_logged]],
        )


def read_block(rows: str, columns: Sequence[str], group_by: Sequence[str], numbers: Numbers) -> CallBlock | None:
    """Return the calls in some rows, or None if any row is odd. The ordinary parser copes with that, or names it."""
    first_row = dict(zip(columns, cells(rows[: rows.find("\n")], ","), strict=False))
    numbers.read(first_row.get("duration", ""))  # it is evidence of the file's decimal mark

    keys = [column for column in group_by if column in columns]
    stream_column = "strm" if "strm" in columns else "stream"  # nsys's heading, or nvprof's
    try:
        table = _read_csv(rows, columns, number_columns=("duration", "start", stream_column), text_columns=keys)
    except ValueError:
        return None
    durations = table["duration"].to_numpy()
    if not np.isfinite(durations).all():
        return None

    groups, group_of_call = _group(_without_call_numbers(table), keys)
    if not all(group.row["name"] for group in groups):
        return None
    return CallBlock(
        groups=groups,
        group_of_call=group_of_call,
        duration=durations,
        start=table["start"].to_numpy(),
        stream=table[stream_column].to_numpy(),
    )


def _read_csv(
    rows: str, columns: Sequence[str], *, number_columns: Sequence[str], text_columns: Sequence[str]
) -> "pa.Table":
    """Return some columns of the rows. One that the table lacks is all null."""
    import pyarrow as pa
    import pyarrow.csv

    types = dict.fromkeys(number_columns, pa.float64()) | dict.fromkeys(text_columns, pa.string())
    return pyarrow.csv.read_csv(
        io.BytesIO(rows.encode()),
        pyarrow.csv.ReadOptions(column_names=columns),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), include_missing_columns=True
        ),
    )


def _without_call_numbers(table: "pa.Table") -> "pa.Table":
    """Return the table without the number after each call's name, which would make every call a group of its own."""
    import pyarrow.compute as pc

    first_names = table["name"].slice(0, _ROWS_CHECKED_FOR_CALL_NUMBERS)
    if not pc.any(pc.match_substring_regex(first_names, _CALL_NUMBER)).as_py():
        return table
    names = pc.replace_substring_regex(table["name"], _CALL_NUMBER, "")
    return table.set_column(table.schema.get_field_index("name"), "name", names)


def _group(table: "pa.Table", keys: list[str]) -> tuple[list[CallGroup], NDArray[np.int32]]:
    """Return the groups of calls that have the same keys, and the number of each call's group."""
    import pyarrow as pa

    numbered = table.append_column("call", pa.array(np.arange(len(table))))
    statistics = [("duration", statistic) for statistic in ("count", "mean", "min", "max")]
    grouped = numbered.group_by(keys).aggregate([*statistics, ("call", "list")])

    calls_of_group = grouped["call_list"].combine_chunks()
    group_of_call = np.empty(len(table), dtype=np.int32)
    group_of_call[calls_of_group.flatten().to_numpy()] = calls_of_group.value_parent_indices().to_numpy()

    groups = []
    for row in grouped.drop_columns("call_list").to_pylist():
        times = Times(
            count=row["duration_count"], mean=row["duration_mean"], low=row["duration_min"], high=row["duration_max"]
        )
        groups.append(CallGroup(row={key: _as_printed(row[key]) for key in keys}, times=times))
    return groups, group_of_call


def _as_printed(cell: str) -> str:
    """Return a cell without the .0 that pandas adds to whole numbers in a column that has an empty cell."""
    cell = cell.strip()
    return cell.removesuffix(".0") if re.fullmatch(r"[0-9]+\.0", cell) else cell
