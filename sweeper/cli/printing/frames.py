"""These functions print a frame as a table, CSV, JSON or Markdown."""

import json
import shutil
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from sweeper.analysis.json_record import Record
from sweeper.cli.output_format import Format
from sweeper.cli.printing import layout
from sweeper.cli.printing.cells import columns_of
from sweeper.text.short_names import shorten

# These are in characters, and are chosen by eye.
_WIDTH_WITHOUT_TERMINAL = 160
MAX_NAME_WIDTH = 40


def print_frame(
    frame: pd.DataFrame, output_format: Format, units: Mapping[str, str] | None = None, alike: Sequence[str] = ()
) -> None:
    """Print a frame. CSV and JSON keep base units.

    For people, the columns in `units` are scaled, and those that are `alike` share one scale.
    """
    if output_format is Format.JSON:
        print_json(records_of(frame))
        return
    if output_format is Format.CSV:
        frame.to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    if frame.columns.empty:
        return

    columns = columns_of(frame, units or {}, alike, markdown=output_format is Format.MARKDOWN)
    print_columns(columns, output_format)


def print_columns(columns: Sequence[layout.Column], output_format: Format, label_count: int = 0) -> None:
    """Print columns of text for people. If a table must fold, each part starts with the first `label_count`."""
    if output_format is Format.MARKDOWN:
        lines = layout.markdown_lines(columns)
    else:
        lines = layout.table_lines(columns, table_width(), label_count)
    print("\n".join(lines))


def print_json(value: Any) -> None:
    """Print a value as JSON. A list has one item on each line, which keeps a long table short and easy to search."""
    if isinstance(value, list) and value:
        items = ",\n".join(map(json.dumps, value))
        print(f"[\n{items}\n]")
    else:
        print(json.dumps(value, indent=1))


def table_width() -> int:
    """Return how many characters wide a table may be."""
    return shutil.get_terminal_size(fallback=(_WIDTH_WITHOUT_TERMINAL, 0)).columns


def records_of(frame: pd.DataFrame) -> list[Record]:
    """Return a frame's rows with plain Python values, and with None for those that are missing."""
    records: list[Record] = pa.Table.from_pandas(frame, preserve_index=False).to_pylist()
    return records


def frame_of(records: list[Record]) -> pd.DataFrame:
    """Return some records as a frame, in which whole numbers stay whole even where some are missing."""
    nullable_types = {pa.int64(): pd.Int64Dtype()}
    return pa.Table.from_pylist(records).to_pandas(types_mapper=nullable_types.get)


def with_short_names(frame: pd.DataFrame, width: int = MAX_NAME_WIDTH) -> pd.DataFrame:
    """Return a frame with the kernels' names in its column `name` cut to a width."""
    return frame.assign(name=frame["name"].map(shorten(frame["name"].unique(), width)))
