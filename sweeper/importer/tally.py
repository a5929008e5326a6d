"""This module keeps count of what an import does with each file."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

log = logging.getLogger("sweeper")


@dataclass
class Tally:
    """A tally says what became of each file of an import. Its text is the line that `sweeper import` prints."""

    with_launches: set[Path] = field(default_factory=set)  # they tell of launches, whether new or not
    added: set[Path] = field(default_factory=set)  # at least one of their launches was new to the store
    failed: set[Path] = field(default_factory=set)  # they are unreadable, or tell of a launch that failed
    foreign: set[Path] = field(default_factory=set)  # no known tool wrote them
    clean: set[Path] = field(default_factory=set)  # they are compute-sanitizer's, with no errors to store

    def fail(self, path: Path, message: str) -> None:
        """Count a file as failed, and tell the user the first reason for each file."""
        if path not in self.failed:
            log.error(message)
        self.failed.add(path)

    def __str__(self) -> str:
        read = len((self.added | self.clean) - self.failed)
        already_imported = len(self.with_launches - self.added - self.failed)
        skipped = len(self.foreign) + already_imported
        remark = f" ({already_imported:,} already imported)" if already_imported else ""
        return f"Files: {read:,} read, {len(self.failed):,} failed, {skipped:,} skipped{remark}."
