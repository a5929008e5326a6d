"""The JSON of benchmark suites and tuners, whose axes become parameters."""

import gzip
import json
import re
import zlib
from pathlib import Path
from typing import Any

from sweeper.errors import SweeperError, under
from sweeper.importer.suites import google_benchmark, kernel_tuner, nvbench
from sweeper.importer.suites.base import Suite
from sweeper.text.files import read_text

_READERS = (kernel_tuner, nvbench, google_benchmark)
_START = 1 << 16  # characters, within which a file shows what it is
_OF_A_DAMAGED_FILE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
    EOFError,
    gzip.BadGzipFile,
    zlib.error,
)
_NOT_FINITE = re.compile(r'(?<=": )-?(?:nan|inf)(?=\s*[,}])')  # as C prints them, and so older Google Benchmark


def _document(text: str) -> Any:
    """Return the JSON that a text starts with. What follows it is the program's."""
    return json.JSONDecoder().raw_decode(_NOT_FINITE.sub("NaN", text.lstrip()))[0]


def read_suite(path: Path, better: str | None = None) -> Suite | None:
    """Return None if the file is not of such a tool. `better` is the direction of a tuner's objective."""
    with path.open("rb") as file:
        start = file.read(_START)
    with under(str(path)):
        try:
            is_packed = start.startswith(b"\x1f\x8b") and path.name.lower().endswith(".json.gz")
            if not is_packed and not re.search(
                rb'"(benchmarks|tune_params_keys|devices)" ?:', start.replace(b"\0", b"")
            ):
                return None
            text = gzip.decompress(path.read_bytes()).decode() if is_packed else read_text(path)
            text = text[opening.start() :] if (opening := re.search(r"^\s*\{", text, re.MULTILINE)) else ""
            reader = next((each for each in _READERS if re.search(each.CLUE, text[:_START])), None)
            if not reader:
                return None
            if reader is kernel_tuner:
                suite = kernel_tuner.read(_document(kernel_tuner.closed(text)), better)
            else:
                suite = reader.read(_document(text))
        except _OF_A_DAMAGED_FILE as error:
            raise SweeperError(f"its JSON is damaged or cut short ({error!r:.200}).") from None
        if not suite.cases:
            raise SweeperError(f"it is a file of {suite.tool}'s with no results.")
    return suite
