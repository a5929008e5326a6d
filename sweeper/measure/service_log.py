"""This module keeps what a service prints in a file, and looks in it for the sign that the service is ready."""

import codecs
import re
import threading
from pathlib import Path

from sweeper.config.secrets import Secrets
from sweeper.process.output import LONGEST_QUOTE_CHARACTERS, Output

FILE_NAME = "service.txt"  # within a folder of logs

# A program that prints to a terminal may add these sequences of ECMA-48, for colours and links.
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_SEARCHED_CHARACTERS = 1 << 14  # of earlier output, for a pattern that spans lines; by judgement


class ServiceLog:
    """A log takes a service's output as it comes, and keeps it without colours and without hidden values."""

    def __init__(self, folder: Path, secrets: Secrets, ready: re.Pattern[str] | None) -> None:
        folder.mkdir(parents=True)
        self._file = (folder / FILE_NAME).open("wb")
        self._secrets = secrets
        self._ready = ready
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished_line = ""  # it may end within a colour's code or a secret, so it is not written yet
        self._searched = ""
        self.has_matched = threading.Event()
        self.kept = Output()  # the two ends of what the file has
        self._look_for_ready("")  # a pattern such as ^ needs no output

    @property
    def last_line(self) -> str:
        """Return the last line so far that is not blank, even if it is not finished."""
        unfinished = self._secrets.hide_in_excerpt(_plain(self._unfinished_line)).strip()
        return unfinished[:LONGEST_QUOTE_CHARACTERS] or self.kept.last_line

    def printed(self, data: bytes) -> None:
        """Take the next part of the output, which may end within a line or a character."""
        text = self._unfinished_line + self._decoder.decode(data)
        line_start = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1  # a progress bar ends its lines with \r alone
        lines = _plain(text[:line_start])
        self._unfinished_line = text[line_start:]
        self._write(lines)
        self._look_for_ready(lines)

    def _look_for_ready(self, lines: str) -> None:
        if self._ready and not self.has_matched.is_set():
            self._searched = self._searched[-_SEARCHED_CHARACTERS:] + lines
            if self._ready.search(self._searched + _plain(self._unfinished_line)):
                self.has_matched.set()

    def close(self) -> None:
        with self._file:
            self._write(self._secrets.hide_in_excerpt(_plain(self._unfinished_line)))

    def _write(self, text: str) -> None:
        data = self._secrets.hide(text).encode()
        self.kept.feed(data)
        self._file.write(data)
        self._file.flush()


def _plain(text: str) -> str:
    return _TERMINAL_CODE.sub("", text).replace("\r\n", "\n")
