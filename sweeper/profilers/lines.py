"""A log's lines, one at a time, with a fast way through a table of a million calls."""

import io
import re
from collections.abc import Iterator, Sequence

from sweeper.text.files import cells
from sweeper.text.numbers import Numbers

_CHUNK = 1 << 24
_WORTH_ARROW = 1 << 18
_NOT_A_ROW = re.compile(r"\n[^0-9]")

Calls = tuple[dict[str, str], int, float, float, float]  # the cells that they share; count, mean, min and max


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

    def take_calls(self, header: Sequence[str], value: str, keys: Sequence[str], numbers: Numbers) -> Iterator[Calls]:
        """Consume the comma-separated rows ahead in bulk, for as long as they are many and regular."""
        while self.text[self.at : self.at + 1].isdigit():
            stop = _NOT_A_ROW.search(self.text, self.at, self.at + _CHUNK)
            end = stop.start() if stop else self.text.rfind("\n", self.at, self.at + _CHUNK)
            if end - self.at < _WORTH_ARROW or numbers.decimal == "," or len(set(header)) < len(header):
                return
            block = self.text[self.at : end]
            first = dict(zip(header, cells(block[: block.find("\n")], ","), strict=False))
            if not re.fullmatch(r"[0-9]+(\.[0-9]{4,})?", first.get(value, "")):
                return
            try:
                found = _grouped(block, header, value, [key for key in keys if key in header])
            except ValueError:  # the ordinary reader copes with each odd row
                return
            self.at = end + 1
            yield from found


def _grouped(block: str, header: Sequence[str], value: str, keys: list[str]) -> list[Calls]:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    types = {value: pa.float64()} | dict.fromkeys(keys, pa.string())
    table = pyarrow.csv.read_csv(
        io.BytesIO(block.encode()),
        pyarrow.csv.ReadOptions(column_names=header),
        convert_options=pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types)),
    )
    if table[value].null_count:
        raise ValueError(value)
    if pc.any(pc.match_substring_regex(table["name"].slice(0, 5000), r" \[[0-9]+\]$")).as_py():
        names = pc.replace_substring_regex(table["name"], r" \[[0-9]+\]$", "")  # old nvprof numbers each call
        table = table.set_column(table.schema.get_field_index("name"), "name", names)
    statistics = ("count", "mean", "min", "max")
    rows = table.group_by(keys).aggregate([(value, statistic) for statistic in statistics]).to_pylist()
    count, mean, low, high = (f"{value}_{statistic}" for statistic in statistics)
    return [({key: row[key].strip() for key in keys}, row[count], row[mean], row[low], row[high]) for row in rows]
