"""This module gets the text that a launch's records are read from, and keeps it for a later reading."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweeper.config.secrets import HIDDEN
from sweeper.model import Details
from sweeper.store.details import SideTable
from sweeper.text.files import decode

LARGEST_SOURCE_BYTES = 64 << 20  # by judgement, since it is held in memory and stored for every launch
_TOO_LARGE = f"is larger than {LARGEST_SOURCE_BYTES >> 20} MiB"


@dataclass(frozen=True)
class RecordsSource:
    """A source is the whole of a launch's file of records, or of its output."""

    file: str | None  # the file's name, or None for the output
    text: str = ""
    problem: str | None = None  # a clause that says why there is no text

    def __str__(self) -> str:
        return self.file or "the output"

    @property
    def details(self) -> Details:
        """Return its row of the side table."""
        return {SideTable.RECORDS: {"file": [self.file], "text": [self.text], "problem": [self.problem]}}


def source_in_file(path: Path) -> RecordsSource:
    try:
        if not path.is_file():
            return RecordsSource(path.name, problem="was not written by the launch")
        if path.stat().st_size > LARGEST_SOURCE_BYTES:
            return RecordsSource(path.name, problem=_TOO_LARGE)
        return RecordsSource(path.name, decode(path.read_bytes()))
    except UnicodeError as error:
        return RecordsSource(path.name, problem=f"is damaged or cut off ({error})")
    except OSError as error:
        return RecordsSource(path.name, problem=f"cannot be read ({error.strerror})")


def source_in_output(output: bytes) -> RecordsSource:
    if len(output) > LARGEST_SOURCE_BYTES:
        return RecordsSource(None, problem=f"{_TOO_LARGE}. Have the program write its table to records.file")
    return RecordsSource(None, output.decode(errors="replace"))


def kept_source(kept: Mapping[str, Any] | None, output: Mapping[str, Any] | None) -> RecordsSource | None:
    """Return a launch's source from its rows of the side tables `records` and `output`, or None unless it is whole."""
    if kept:
        source = RecordsSource(kept["file"], kept["text"], kept["problem"])
    elif output and not output["left_out"]:
        source = RecordsSource(None, output["text"])
    else:
        return None
    return None if HIDDEN in source.text else source  # a secret was cut out
