"""This module hands out a log's lines one at a time, with a fast way through a table of a million calls."""

import re
from collections.abc import Iterator, Sequence

from sweeper.profilers.parsing.bulk_calls import CallBlock, read_block
from sweeper.text.numbers import Numbers

# Both sizes are a judgement.
_MAX_BLOCK_CHARACTERS = 1 << 24  # bounds the memory that reading in bulk needs
_MIN_BLOCK_CHARACTERS = 1 << 18  # fewer rows are not worth setting up Arrow's reader
_NOT_A_ROW = re.compile(r"\n[^0-9]")  # a row of calls starts with a time
# These are what other systems, word processors and web pages put in place of the characters that a tool printed.
_AS_PRINTED = {"\r\n": "\n", "\r": "\n", "\u201c": '"', "\u201d": '"', "\u00a0": " "}


class Lines:
    """This iterates over the lines of a log. Between two lines, a parser may take many rows of calls at once."""

    def __init__(self, text: str) -> None:
        for saved, printed in _AS_PRINTED.items():
            if saved in text:
                text = text.replace(saved, printed)
        self._text = text
        self.position = 0  # where the next line starts
        self._declined_until = 0  # rows before this position have been looked at, and cannot be read in bulk

    def __iter__(self) -> Iterator[str]:
        while self.position < len(self._text):
            end = self._text.find("\n", self.position)
            if end < 0:
                end = len(self._text)
            line = self._text[self.position : end]
            self.position = end + 1
            yield line

    @property
    def is_cut_off(self) -> bool:
        """Return whether the file ends within the line that was just read, with no newline."""
        return self.position > len(self._text)

    def take_calls(self, columns: Sequence[str], group_by: Sequence[str], numbers: Numbers) -> Iterator[CallBlock]:
        """Consume the comma-separated rows ahead in bulk, for as long as they are many and regular.

        A parser may ask after every row. Rows that were declined are not looked at again, so the work stays linear.
        """
        has_repeated_column = len(set(columns)) < len(columns)
        if numbers.decimal == "," or has_repeated_column:  # the bulk reader handles neither
            return
        while self.position >= self._declined_until and self._is_before_a_digit():
            end = self._end_of_rows()
            block = None
            if end - self.position >= _MIN_BLOCK_CHARACTERS:
                block = read_block(self._text[self.position : end], columns, group_by, numbers)
            if block is None:
                self._declined_until = end
                return
            self.position = end + 1
            yield block

    def _is_before_a_digit(self) -> bool:
        return self._text[self.position : self.position + 1].isdigit()

    def _end_of_rows(self) -> int:
        """Return where the whole lines ahead that start with a digit end, within the size of one block."""
        limit = self.position + _MAX_BLOCK_CHARACTERS
        other_line = _NOT_A_ROW.search(self._text, self.position, limit)
        if other_line:
            return other_line.start()
        return self._text.rfind("\n", self.position, limit)
