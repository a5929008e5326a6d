"""Some parts of a command differ from one machine or launch to the next. A spec has a mark in place of each."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sweeper import bundled

# No argument can hold a zero byte, so these marks cannot be mistaken for anything that a user wrote.
ROOT = "\0root\0"  # the folder that the campaign's relative paths start from
STORE = "\0store\0"
BUNDLED = "\0bundled\0"  # the folder of the kernels that come with sweeper
BINARY = "\0binary\0"  # the program that the point's build makes
SCRATCH = "\0scratch\0"  # the launch's own temporary folder
PORT = "\0port\0"  # the free port that the point's service is given
ARCH = "\0arch\0"  # the GPU's architecture, such as sm_80


@dataclass(frozen=True)
class Folders:
    """These are the places of a campaign and its store on this machine. They turn paths into marks and back."""

    root: Path
    store: Path

    @cached_property
    def _by_mark(self) -> dict[str, str]:
        """Return the folder of each mark. The root comes last, since the others may lie within it."""
        return {STORE: str(self.store), BUNDLED: str(bundled.KERNELS), ROOT: str(self.root)}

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
        """Return `portable` of each of many texts, working it out once for each that is distinct."""
        if os.sep not in "".join(texts):
            return texts
        portable_texts = {text: self.portable(text) for text in set(texts)}
        return [portable_texts[text] for text in texts]

    def filled(self, text: str, marks: Mapping[str, str] | None = None) -> str:
        """Return a spec's text as it is on this machine. `marks` has the values of the marks that are not folders."""
        if "\0" not in text:
            return text
        for mark, value in {**self._by_mark, **(marks or {})}.items():
            text = text.replace(mark, value)
        return text
