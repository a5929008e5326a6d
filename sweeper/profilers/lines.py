"""A log's lines, one at a time, with a fast way through a table of a million calls."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
    which: ArrayLike  # each call's group
    duration: NDArray[np.float64]
    start: NDArray[np.float64]
    stream: NDArray[np.float64]

    def add_to(self, log: CallLog, subjects: Sequence[Subject], duration: float, start: float) -> None:
        """`duration` and `start` are those columns' units, in seconds."""
        log.add_many(
            subjects,
            self.which,
            duration=self.duration / (1 / duration),
            start=self.start / (1 / start),
            stream=self.stream,
        )


class Lines:
    def __init__(self, text: str) -> None:
        for old, new in (("\r\n", "\n"), ("\r", "\n"), ("\u201c", '"'), ("\u201d", '"'), ("\u00a0", " "), ("\0", "")):
            if old in text:
                text = text.replace(old, new)
        self.text, self.at = text, 0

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
        """Consume the comma-separated rows ahead in bulk, for as long as they are many and regular."""
        while self.text[self.at : self.at + 1].isdigit():
            stop = _NOT_A_ROW.search(self.text, self.at, self.at + _CHUNK)
            end = stop.start() if stop else self.text.rfind("\n", self.at, self.at + _CHUNK)
            if end - self.at < _WORTH_ARROW or numbers.decimal == "," or len(set(header)) < len(header):
                return
            block = self.text[self.at : end]
            first = dict(zip(header, cells(block[: block.find("\n")], ","), strict=False))
            if not re.fullmatch(r"[0-9]+(\.[0-9]{4,})?", first.get("duration", "")):
                return
            try:
                found = _grouped(block, header, [key for key in keys if key in header])
            except ValueError:  # the ordinary reader copes with each odd row
                return
            self.at = end + 1
            yield found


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
    if table["duration"].null_count:
        raise ValueError("duration")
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
        ({key: row[key].strip() for key in keys}, *(row[f"duration_{name}"] for _, name in statistics))
        for row in found.drop_columns("at_list").to_pylist()
    ]
    return Block(groups, which, *(table[name].to_numpy() for name in ("duration", "start", stream)))
