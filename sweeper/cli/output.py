"""Frames as a table, CSV, JSON or Markdown."""

import json
import logging
import math
import re
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sweeper.cli import layout
from sweeper.cli.layout import Column
from sweeper.model import as_text
from sweeper.text.display import printable, scale_for

log = logging.getLogger("sweeper")

_PIPED = 160  # columns for a table, where there is no terminal


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = pa.Table.from_pandas(frame, preserve_index=False).to_pylist()
    return rows


def print_json(value: Any) -> None:
    lines = ",\n".join(map(json.dumps, value)) if isinstance(value, list) else ""
    print(f"[\n{lines}\n]" if lines else json.dumps(value, indent=1))


def _numbers(column: pd.Series, unit: str, beside: pd.DataFrame) -> tuple[str, list[str]]:
    """One unit and one number of decimals for the whole column, so that its values compare at a glance."""
    values = column.to_numpy(dtype=float, na_value=np.nan)
    sizes = np.abs(beside.to_numpy(dtype=float, na_value=np.nan))
    sizes = sizes[np.isfinite(sizes) & (sizes != 0)]
    factor, shown = scale_for(float(np.median(sizes)) if len(sizes) else 1.0, unit)
    values, sizes = values / factor, sizes / factor
    if len(sizes) and (
        sizes.min() < 1e-4 or sizes.max() >= 1e12 or (not unit and sizes.min() >= 1e6 and (sizes % 1).any())
    ):
        return shown, _formatted(values, ".4g")
    places = 0
    if (sizes % 1 > 1e-9).any():
        places = 1 if shown == "%" else int(np.clip((3 if unit else 4) - np.floor(np.log10(np.median(sizes))), 0, 6))
        places = max(places, 1 - int(np.floor(np.log10(sizes.min())))) if shown != "%" else places
    return shown, _formatted(values, f".{places}f")


def _formatted(values: Any, spec: str) -> list[str]:
    return [format(value, spec) if math.isfinite(value) else "" for value in values.tolist()]


def _words(column: pd.Series, markdown: bool) -> list[str]:
    at, values = pd.factorize(column)
    texts = [printable(as_text(value)) for value in values.tolist()]
    if markdown:
        texts = [re.sub(r"([\\`*<>|\[\]&~$]|(?<!\w)_|_(?!\w))", r"\\\1", text) for text in texts]
    return list(np.array([*texts, ""], dtype=object)[at])


def print_frame(
    frame: pd.DataFrame, form: str, units: Mapping[str, str] | None = None, alike: Sequence[str] = ()
) -> None:
    """CSV and JSON keep base units. For people, the columns in `units` are scaled, those `alike` together."""
    if form == "json":
        print_json(records(frame))
    elif form == "csv":
        frame.to_csv(sys.stdout, index=False, lineterminator="\n")
    elif len(frame.columns):
        columns = columns_of(frame, units or {}, alike, markdown=form == "markdown")
        print("\n".join(layout.markdown(columns) if form == "markdown" else layout.fitted(columns, table_width())))


def columns_of(
    frame: pd.DataFrame, units: Mapping[str, str], alike: Sequence[str] = (), *, markdown: bool = False
) -> list[Column]:
    found = []
    for name in frame:
        if (is_number := frame[name].dtype.kind in "if") and name in units:
            unit, cells = _numbers(frame[name], units[name], frame[list(alike) if name in alike else [name]])
        else:
            unit, cells = "", _words(frame[name], markdown)
        found.append(Column(printable(f"{name} ({unit})" if unit else name), cells, is_number))
    return found


def table_width() -> int:
    return shutil.get_terminal_size((_PIPED, 0)).columns


def _filled(text: str) -> str:
    """Sentences are wrapped only for a terminal."""
    width = shutil.get_terminal_size((10**6, 0)).columns
    indent = " " * (
        len(first[0])
        if (first := re.match(r" +([0-9]+\. )?", text)) and first[1]
        else len(text) - len(text.lstrip()) + 2
    )
    return textwrap.fill(text, width, subsequent_indent=indent, break_on_hyphens=False)


def _escaped(text: str) -> str:
    return re.sub(r"([<>|*\[\]])", r"\\\1", text)


def print_lines(lines: Sequence[str], form: str) -> None:
    """Text whose indented lines are, in Markdown, a list."""
    if form == "markdown":
        lines = [
            re.sub(r"^  ( {2,3})?(?![0-9]+\. )", lambda m: "    - " if m[1] else "- ", _escaped(line)) for line in lines
        ]
    print("\n".join(lines if form == "markdown" else map(_filled, lines)))


def print_notes(notes: Sequence[str], form: str) -> None:
    """Sentences go under a table; beside data for programs, they go to stderr."""
    if form in ("csv", "json", "junit"):
        for note in notes:
            log.info(note)
    elif notes and form == "markdown":
        print("\n" + "\n".join(("  - " if note[0] == " " else "- ") + _escaped(note.strip()) for note in notes))
    elif notes:
        print_lines(["", *notes], form)
