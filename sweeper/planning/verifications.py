"""This module adds to each point's spec where its answer is, and what that is compared with."""

import functools
from collections.abc import Sequence
from pathlib import Path

from sweeper.answers.comparison import why_unfit_as_expected
from sweeper.build.sources import Sources
from sweeper.config.template import Columns, Template
from sweeper.config.verify_section import Verify
from sweeper.errors import SweeperError
from sweeper.planning.placeholders import without_marks
from sweeper.planning.written_files import WrittenFiles
from sweeper.specs.launch import LaunchSpec, Verification
from sweeper.specs.places import Folders
from sweeper.specs.values import HashedFile


class Verifications:
    """This completes the specs of a campaign that has `verify`, and looks at each expected file only once."""

    def __init__(self, verify: Verify, folders: Folders, sources: Sources, arch: str) -> None:
        self._verify = verify
        self._folders = folders
        self._sources = sources
        self._arch = arch
        self._written_files = WrittenFiles(folders, arch)
        self._expected = functools.cache(self._check_expected)

    def added_to(
        self, specs: Sequence[LaunchSpec], placeholders: Columns, reference_keys: Sequence[str] | None
    ) -> list[LaunchSpec]:
        """Return the specs with their verifications. `placeholders` has the values of the same points."""
        written_names = _rendered(self._verify.file, placeholders, len(specs))
        expected_names = _rendered(self._verify.expected, placeholders, len(specs))
        completed = []
        for position, spec in enumerate(specs):
            expected = self._expected(expected_names[position]) if self._verify.expected else None
            files = (*spec.files, expected) if expected else spec.files
            written = None
            if self._verify.file:
                written = self._written_files.path("verify.file", written_names[position], spec.cwd, files)
            if written and written == spec.records_file:
                raise SweeperError("verify.file and records.file name the same file. Each needs one of its own.")
            verification = Verification(
                file=written,
                dtype=self._verify.dtype,
                expected=expected.path if expected else None,
                reference=reference_keys[position] if reference_keys else None,
            )
            completed.append(spec._replace(files=files, verification=verification))
        return completed

    def _check_expected(self, text: str) -> HashedFile:
        name = without_marks(text, self._folders, self._arch)
        path = Path(self._folders.root, name)
        if not path.is_file():
            raise SweeperError(f"verify.expected: '{name}' is not a file in {self._folders.root}.")
        hashed = HashedFile(self._folders.portable(str(path)), self._sources.hash(path))
        why_unfit = why_unfit_as_expected(path, self._verify.dtype)
        if why_unfit:
            raise SweeperError(f"verify.expected: '{name}' {why_unfit}.")
        return hashed


def _rendered(template: Template | None, placeholders: Columns, size: int) -> list[str]:
    return template.render_all(placeholders, size) if template else []
