"""This module finds a profiler's program, and says what to do where it is missing."""

from collections.abc import Sequence
from dataclasses import dataclass

from sweeper.errors import SweeperError
from sweeper.gpu.toolkit import find_nvidia_tool, output_of


@dataclass(frozen=True)
class Installation:
    """An installation finds a profiler's program. Launches need it, and so does reading some of its reports."""

    program: str
    hint: str = "Put it on PATH."  # what to tell a user who lacks the program
    folders: Sequence[str] = ()  # patterns for the folders to search, besides PATH and the CUDA toolkit
    help_arguments: Sequence[str] = ()  # make it list its options; needed only if releases differ in those

    def find(self) -> str | None:
        """Return the program's path, or None if it is not installed."""
        return find_nvidia_tool(self.program, self.folders)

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
