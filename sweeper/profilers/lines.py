"""A log's lines, one at a time, with a fast way through a table of a million calls."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeper.profilers.calls import CallLog, Subject
from sweeper.text.files import cells
from sweeper.text.numbers import Numbers

_CHUNK = 1 << 24
_WORTH_ARROW = 1 << 18
_NOT_A_ROW = re.compile(r"\n[^0-9]")


@dataclass(frozen=True)
class Block:
    """Many calls, in the units of their table."""

    groups: list[tuple[dict[str, str], int, float, float, float]]  # the cells that they share; count, mean, min and max
    which: NDArray[np.int32]  # each call's group
    duration: NDArray[np.float64]
    start: NDArray[np.float64]
    stream: NDArray[np.float64]

    def add_to(self, log: CallLog, subjects: Sequence[Subject | None], duration: float, start: float) -> None:
        """Log the calls of the groups with a subject. `duration` and `start` are those columns' units, in seconds."""
        has_subject = np.array([subject is not None for subject in subjects])
        is_logged = slice(None) if has_subject.all() else has_subject[self.which]
        place_among_subjects = np.cumsum(has_subject) - 1
        log.add_many(
            [subject for subject in subjects if subject],
            place_among_subjects[self.which[is_logged]],
            duration=self.duration[is_logged] / (1 / duration),
            start=self.start[is_logged] / (1 / start),
            stream=self.stream[is_logged],
        )


class Lines:
    def __init__(self, text: str) -> None:
        for old, new in (("\r\n", "\n"), ("\r", "\n"), ("\u201c", '"'), ("\u201d", '"'), ("\u00a0", " "), ("\0", "")):
            if old in text:
                text = text.replace(old, new)
        self.text = text
        self.at = 0
        self._declined_until = 0  # rows before this place have been looked at, and cannot be read in bulk

    def __iter__(self) -> Iterator[str]:
        while self.at < len(self.text):
            end = self.text.find("\n", self.at)
            line = self.text[self.at : end if end >= 0 else None]
            self.at += len(line) + 1
            yield line

    @property
    def is_cut_off(self) -> bool:
        """Whether the file ends within the line that was just read."""
        return self.at > len(self.text)

    def take_calls(self, header: Sequence[str], keys: Sequence[str], numbers: Numbers) -> Iterator[Block]:
        """Consume the comma-separated rows ahead in bulk, for as long as they are many and regular.

        A reader may ask after every row. Rows that were declined are not looked at again, so the work stays linear.
        """
        if numbers.decimal == "," or len(set(header)) < len(header):
            return
        while self.at >= self._declined_until and self.text[self.at : self.at + 1].isdigit():
            end = self._end_of_rows()
            block = None
            if end - self.at >= _WORTH_ARROW:
                block = _block_of(self.text[self.at : end], header, keys, numbers)
            if block is None:
                self._declined_until = end
                return
            self.at = end + 1
            yield block

    def _end_of_rows(self) -> int:
        """Return where the whole lines ahead that start with a digit end, within one chunk."""
        if stop := _NOT_A_ROW.search(self.text, self.at, self.at + _CHUNK):
            return stop.start()
        return self.text.rfind("\n", self.at, self.at + _CHUNK)


def _block_of(rows: str, header: Sequence[str], keys: Sequence[str], numbers: Numbers) -> Block | None:
    """Return None if any row is odd. The ordinary reader copes with such a row, or names it."""
    first = dict(zip(header, cells(rows[: rows.find("\n")], ","), strict=False))
    numbers.read(first.get("duration", ""))  # it is evidence of the file's decimal mark
    try:
        return _grouped(rows, header, [key for key in keys if key in header])
    except ValueError:
        return None


def _as_printed(cell: str) -> str:
    """Return a cell without the .0 that pandas adds to whole numbers in a column that has an empty cell."""
    cell = cell.strip()
    return cell[:-2] if re.fullmatch(r"[0-9]+\.0", cell) else cell


def _grouped(block: str, header: Sequence[str], keys: list[str]) -> Block:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    stream = "strm" if "strm" in header else "stream"
    types = dict.fromkeys(("duration", "start", stream), pa.float64()) | dict.fromkeys(keys, pa.string())
    table = pyarrow.csv.read_csv(
        io.BytesIO(block.encode()),
        pyarrow.csv.ReadOptions(column_names=header),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), include_missing_columns=True
        ),
    )
    if not np.isfinite(table["duration"].to_numpy()).all():
        raise ValueError("a row has no duration")
    if pc.any(pc.match_substring_regex(table["name"].slice(0, 5000), r" \[[0-9]+\]$")).as_py():
        names = pc.replace_substring_regex(table["name"], r" \[[0-9]+\]$", "")  # old nvprof numbers each call
        table = table.set_column(table.schema.get_field_index("name"), "name", names)
    statistics = [("duration", name) for name in ("count", "mean", "min", "max")]
    found = (
        table.append_column("at", pa.array(np.arange(len(table))))
        .group_by(keys)
        .aggregate([*statistics, ("at", "list")])
    )
    members, which = found["at_list"].combine_chunks(), np.empty(len(table), dtype=np.int32)
    which[members.flatten().to_numpy()] = members.value_parent_indices().to_numpy()
    groups: list[Any] = [
        ({key: _as_printed(row[key]) for key in keys}, *(row[f"duration_{name}"] for _, name in statistics))
        for row in found.drop_columns("at_list").to_pylist()
    ]
    if not all(shared["name"] for shared, *_ in groups):
        raise ValueError("a row has no name")
    return Block(groups, which, *(table[name].to_numpy() for name in ("duration", "start", stream)))
