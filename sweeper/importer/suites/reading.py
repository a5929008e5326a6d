"""This module recognises a suite's file, and has the right reader read it.

A reader is a module with `CLUES`, patterns that all match near the start of its files, and `read(text, better)`.
"""

import gzip
import io
import itertools
import re
import zlib
from pathlib import Path
from types import ModuleType

from sweeper.errors import SweeperError, under
from sweeper.importer.suites import google_benchmark, kernel_tuner, nvbench
from sweeper.importer.suites.base import Suite
from sweeper.text.files import decode

_READERS = (kernel_tuner, nvbench, google_benchmark)

# Only this much is read of a file that is not a suite's, since a profiler's report may have gigabytes. By judgement,
# it is ample for the header that each suite starts with.
_START_BYTES = 128 * 1024
_GZIP_SIGNATURE = b"\x1f\x8b"

# A reader trusts the shape of its document, so a damaged one may raise any of these.
_ERRORS_OF_A_DAMAGED_FILE = (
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


def read_suite(path: Path, better: str | None = None) -> Suite | None:
    """Return what a suite's file holds, or None for any other file.

    `better` is "higher" or "lower", if the user has given the direction of a tuner's objective.
    """
    with under(str(path)):
        try:
            reader = _reader_for(path)
            if reader is None:
                return None
            suite: Suite = reader.read(_json_text(path), better)
        except _ERRORS_OF_A_DAMAGED_FILE as error:
            raise SweeperError(f"its JSON is damaged or cut short ({error!r:.200}).") from None
        if not suite.cases:
            raise SweeperError(f"it is a file of {suite.tool}'s with no results.")
    return suite


def _reader_for(path: Path) -> ModuleType | None:
    try:
        start = _json_text(path, _START_BYTES)
    except UnicodeError:  # it is no text, and may be a profiler's binary report
        return None
    for reader in _READERS:
        if all(re.search(clue, start) for clue in reader.CLUES):
            return reader
    return None


def _json_text(path: Path, max_bytes: int = -1) -> str:
    """Return a file's text from the first line that opens a JSON object. The program may have printed others first."""
    with gzip.open(path) if _is_packed(path) else path.open("rb") as file:
        lines = io.StringIO(decode(file.read(max_bytes)))
    return "".join(itertools.dropwhile(lambda line: not line.lstrip().startswith("{"), lines))


def _is_packed(path: Path) -> bool:
    if not path.name.lower().endswith(".json.gz"):
        return False
    with path.open("rb") as file:
        return file.read(len(_GZIP_SIGNATURE)) == _GZIP_SIGNATURE
