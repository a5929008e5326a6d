"""This module follows one container from outside: when its program begins and ends, and what is the program's output.

A container may take longer to start than its program takes to run. So inside.sh reads the clock, and leaves notes.
"""

import math
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.process.container.images import Image
from sweeper.process.container.survey import CLOCK_READING
from sweeper.process.guardian import remove_container
from sweeper.process.output import LONGEST_QUOTE_CHARACTERS, Output

BEGINS = "\x1esweeper begins\x1e"  # what was printed before this is the entrypoint's
_MESSAGES_FILE = ".messages"  # among the notes: the client's stderr
_MAKING_SECONDS = 0.5  # by judgement
LONGEST_START_SECONDS = 600  # by judgement; Podman may first copy a large image, for the user's own ids


@dataclass(frozen=True)
class Wrapped:
    """This is the client's process, which runs a command in a container."""

    argv: list[str]
    env: Mapping[str, str]  # what is added to sweeper's own
    cwd: str
    removal: Sequence[Sequence[str]]  # the commands that end the container
    notes: str  # the folder that inside.sh writes to
    trace_file: str | None
    has_ranks: bool  # a launcher outside starts several containers, so no mark says where the output begins
    has_terminal: bool


@dataclass(frozen=True)
class _Note:
    """This is what inside.sh has written so far. Its times are by the clock of `time.time`."""

    missing_program: str | None
    began: float | None
    seconds: float | None  # known once the program has ended


def why_not_started(printed: str) -> str:
    """Return what a runtime has said of a container that did not start, without its advice to read its help."""
    lines = [line.strip() for line in printed.splitlines() if line.strip() and "--help" not in line]
    return " ".join(lines[-2:])[-2 * LONGEST_QUOTE_CHARACTERS :].rstrip(".") or "it printed nothing"


class Enclosure:
    """An enclosure is the container round one process. Start its client within a `with` block."""

    def __init__(self, wrapped: Wrapped, image: Image, output: Output, key: str) -> None:
        """`output` gets what the program prints. `key` is the campaign's key that names the program, for an error."""
        self.wrapped = wrapped
        self.client_output = Output(listeners=[self._pass_on], kept_bytes=0)
        self._image = image
        self._output = output
        self._key = key
        self._folder = Path(wrapped.notes)
        self._has_begun = wrapped.has_ranks
        self._before_program = b""
        self._killed_at: float | None = None  # by `time.time`
        self._began: float | None = None  # by `perf_counter`, as it was first noticed

    def __enter__(self) -> "Enclosure":
        self._image.require_unchanged()
        self._folder.mkdir(parents=True)
        self.messages = (self._folder / _MESSAGES_FILE).open("wb")
        self._entered = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self.messages.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _pass_on(self, data: bytes) -> None:
        if not self._has_begun:
            self._before_program, mark, data = (self._before_program + data).partition(BEGINS.encode())
            self._has_begun = bool(mark)
        if self.wrapped.has_terminal:  # which puts a carriage return before each line break
            data = data.replace(b"\r\n", b"\n")
        if data:
            self._output.feed(data)

    def _notes(self) -> list[_Note]:
        return [_read_note(path) for path in self._folder.iterdir() if path.name != _MESSAGES_FILE]

    def deadline(self, timeout: float | None) -> float:
        """Return the time by `perf_counter` at which to end the container. Its start and its end do not count."""
        now = time.perf_counter()
        if self._began is None:
            if not self._notes():
                return self._entered + LONGEST_START_SECONDS
            self._began = now
        if not timeout:
            return math.inf
        if now > self._began + timeout and all(note.seconds is not None for note in self._notes()):
            return self._began + timeout + LONGEST_START_SECONDS
        return self._began + timeout

    def end(self, *, was_client_killed: bool) -> None:
        """End the container, unless it has ended by itself. Call this once its client has ended."""
        self._killed_at = time.time()
        notes = self._notes()
        if not notes:  # the engine may still be making it, for a client that is gone
            remove_container(self.wrapped.removal)
            time.sleep(_MAKING_SECONDS)
        if was_client_killed or not notes or any(note.seconds is None for note in notes):
            remove_container(self.wrapped.removal)

    def programs_seconds(self, code: int, *, was_killed: bool) -> float:
        """Return for how long the program ran, given how its client ended. Raise SweeperError if it never began."""
        self._image.require_unchanged()
        notes = self._notes()
        messages = (self._folder / _MESSAGES_FILE).read_bytes()
        missing = [note.missing_program for note in notes if note.missing_program]
        if missing:
            raise SweeperError(
                f"{self._key}: the program '{missing[0]}' is not in the container. Install it in the image, "
                "or give its path, such as ./program for one beside the campaign."
            )
        starts = [note.began for note in notes if note.began]
        if not starts:
            printed = (self._before_program + messages).decode(errors="replace") or self._output.text
            raise SweeperError(f"container: it did not start: {why_not_started(printed)}.")

        durations = [note.seconds for note in notes if note.seconds is not None]
        has_ended = len(durations) == len(notes)
        if code == 0 and not has_ended and not was_killed:
            raise SweeperError("container: its runtime returned while the program was still running.")
        if code != 0 and (self.wrapped.has_ranks or not has_ended):  # the launcher or the runtime may say why
            self._output.feed(messages)
        return max(durations) if has_ended else max(0.0, (self._killed_at or time.time()) - min(starts))


def _read_note(path: Path) -> _Note:
    text = path.read_text(encoding="utf-8", errors="replace")
    if text.startswith("missing "):
        return _Note(missing_program=text.removeprefix("missing "), began=None, seconds=None)
    readings = [float(reading.replace(",", ".")) for reading in CLOCK_READING.findall(text)]
    seconds = None
    if "ended" in text and text.endswith("\n"):
        seconds = max(0.0, readings[-1] - readings[-2])
    return _Note(missing_program=None, began=next(iter(readings), None), seconds=seconds)
