"""This module finds a profiler's program, and says what to do where it is missing."""

from collections.abc import Sequence

from sweeper.errors import SweeperError
from sweeper.gpu.toolkit import find_nvidia_tool, output_of


class Installation:
    """An installation finds a profiler's program. Launches need it, and so does reading some of its reports."""

    def __init__(
        self,
        program: str,
        *,
        hint: str = "Put it on PATH.",
        folders: Sequence[str] = (),
        help_arguments: Sequence[str] = (),
        behind_script: Sequence[str] = (),
    ) -> None:
        self.program = program
        self._hint = hint
        self._folders = folders  # patterns for the folders to search, besides PATH and the CUDA toolkit
        self.help_arguments = help_arguments  # make it list its options; needed only if releases differ in those
        # A toolkit's bin/ has only a script for some tools. From there, these patterns lead to the program itself.
        self.behind_script = behind_script

    @property
    def hint(self) -> str:
        """Return what to tell a user who lacks the program."""
        return self._hint

    def find(self) -> str | None:
        """Return the program's path, or None if it is not installed. The program may still need `prepare`."""
        return find_nvidia_tool(self.program, self._folders)

    def prepare(self) -> None:
        """Build the program, if it is one that is built on first use. Raise SweeperError if that fails."""

    def needed_files(self) -> tuple[str, ...]:
        """Return the files outside the program's own folder that a container needs, to run this machine's."""
        return ()

    def help_of(self, path: str) -> str:
        """Return the options that the release at this path lists, or empty text if all releases agree."""
        if not self.help_arguments:
            return ""
        return output_of([path, *self.help_arguments])

    def require(self, *, to_read: str, alternative: str) -> str:
        """Return the program's path, or raise an error that says what it was needed for and what else would do."""
        path = self.find()
        if not path:
            raise SweeperError(f"reading {to_read} needs {self.program}. {self.hint} {alternative}")
        return path
