"""This module works out where a launch writes the files that sweeper then reads: its answer and its records."""

import os
from collections.abc import Sequence

from sweeper.config.records_section import Records
from sweeper.config.template import Columns
from sweeper.errors import SweeperError
from sweeper.planning.placeholders import without_marks
from sweeper.specs.places import ARCH, Folders
from sweeper.specs.values import HashedFile


class WrittenFiles:
    """This gives the path of a written file in the form that a spec has."""

    def __init__(self, folders: Folders, arch: str) -> None:
        self._folders = folders
        self._arch = arch

    def of_records(
        self,
        records: Records | None,
        placeholders: Columns,
        cwds: Sequence[str],
        inputs: Sequence[Sequence[HashedFile]],
    ) -> Sequence[str | None]:
        """Return each point's `records.file`, from the points' values, folders and hashed files."""
        if not records or not records.file:
            return [None] * len(cwds)
        names = records.file.render_all(placeholders, len(cwds))
        return [self.path("records.file", *of_point) for of_point in zip(names, cwds, inputs, strict=True)]

    def path(self, key_name: str, name: str, cwd: str, inputs: Sequence[HashedFile]) -> str:
        """Return the file that a launch in some folder writes, or raise an error if it is one of its inputs."""
        starts_with_folder = name.startswith("\0") and not name.startswith(ARCH)  # that is, with the mark of one
        path = name if starts_with_folder else os.path.join(cwd, name)  # noqa: PTH118
        path = os.path.normpath(self._folders.filled(path))
        if any(os.path.normpath(self._folders.filled(file.path)) == path for file in inputs):
            shown = without_marks(name, self._folders, self._arch)
            raise SweeperError(f"{key_name}: '{shown}' is removed before each launch, but the campaign also reads it.")
        return self._folders.portable(path)
