"""This module looks after `records.file` for one launch."""

from collections.abc import Sequence
from pathlib import Path

from sweeper.measure.command import Launch
from sweeper.measure.observers.base import Observer
from sweeper.measure.observers.captures import Captures
from sweeper.measure.written_file import WrittenFile
from sweeper.store.folder import Store


class RecordsFile(WrittenFile):
    """This is the file that a launch writes its table to. If the campaign names none, it does nothing."""

    def __init__(self, store: Store, launch: Launch) -> None:
        super().__init__(store, "records.file", Path(launch.records_file) if launch.records_file else None)

    def announce_to(self, observers: Sequence[Observer]) -> None:
        """Tell the observer that reads the launch where its records will be."""
        for observer in observers:
            if isinstance(observer, Captures):
                observer.records_file = self.path
