"""The parts of a command that differ from one machine or launch to the next. A spec leaves them open."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sweeper import bundled

# No argument can hold a zero byte, so these cannot be mistaken for anything that a user wrote.
ROOT = "\0root\0"
STORE = "\0store\0"
BUNDLED = "\0bundled\0"
BINARY = "\0binary\0"
SCRATCH = "\0scratch\0"
ARCH = "\0arch\0"


@dataclass(frozen=True)
class Folders:
    """Where a campaign and its store are on this machine."""

    root: Path
    store: Path

    @cached_property
    def _by_mark(self) -> dict[str, str]:
        """Return the folders, those that may lie within another first."""
        folders = {STORE: self.store, BUNDLED: bundled.KERNELS, ROOT: self.root}
        return {mark: str(folder) for mark, folder in folders.items()}

    def portable(self, text: str) -> str:
        """Return the text with marks in place of this machine's folders."""
        if os.sep not in text:
            return text
        for mark, folder in self._by_mark.items():
            if text == folder:
                return mark
            text = text.replace(folder + os.sep, mark + os.sep)
        return text

    def all_portable(self, texts: list[str]) -> list[str]:
        if os.sep not in "".join(texts):
            return texts
        distinct = {text: self.portable(text) for text in set(texts)}
        return [distinct[text] for text in texts]

    def filled(self, text: str, marks: Mapping[str, str] | None = None) -> str:
        """Return a spec's text as it is on this machine, with the given values for the other marks."""
        if "\0" in text:
            for mark, value in {**self._by_mark, **(marks or {})}.items():
                text = text.replace(mark, value)
        return text
