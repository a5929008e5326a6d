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

from sweeper.model import as_text
from sweeper.text.display import printable, scale_for

log = logging.getLogger("sweeper")


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = pa.Table.from_pandas(frame, preserve_index=False).to_pylist()
    return rows


def print_json(value: Any) -> None:
    lines = ",\n".join(map(json.dumps, value)) if isinstance(value, list) else ""
    print(f"[\n{lines}\n]" if lines else json.dumps(value, indent=1))


def _numbers(column: pd.Series, unit: str) -> tuple[str, list[str]]:
    """One unit and one number of decimals for the whole column, so that its values compare at a glance."""
    values = column.to_numpy(dtype=float, na_value=np.nan)
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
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


def print_frame(frame: pd.DataFrame, form: str, units: Mapping[str, str] | None = None) -> None:
    """CSV and JSON keep base units. For people, the columns in `units` are scaled and rounded."""
    if form == "json":
        print_json(records(frame))
    elif form == "csv":
        frame.to_csv(sys.stdout, index=False, lineterminator="\n")
    elif len(frame.columns):
        markdown, forms, columns = form == "markdown", [], []
        for name in frame:
            right = frame[name].dtype.kind in "if"
            unit, cells = (
                _numbers(frame[name], units[name])
                if units and name in units and right
                else ("", _words(frame[name], markdown))
            )
            head = printable(f"{name} ({unit})" if unit else name)
            width = max(len(head), 3, max(map(len, cells), default=0))
            forms.append(f"%{width}s" if right else f"%-{width}s")
            columns.append([head, "-" * (width - 1) + (":" if right and markdown else "-"), *cells])
        line = f"| {' | '.join(forms)} |" if markdown else "  ".join(forms)
        print("\n".join([(line % row).rstrip() for row in zip(*columns, strict=True)]))


def print_notes(notes: Sequence[str], form: str) -> None:
    """Sentences go under a table; beside data for programs, they go to stderr."""
    if form in ("csv", "json"):
        for note in notes:
            log.info(note)
    elif notes and form == "markdown":
        print("\n" + "\n".join("- " + re.sub(r"([<>|*\[\]])", r"\\\1", note.strip()) for note in notes))
    elif notes:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 10**6
        print(
            "\n"
            + "\n".join(textwrap.fill(note, width, subsequent_indent="  ", break_on_hyphens=False) for note in notes)
        )
