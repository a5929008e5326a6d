"""This module finds the profilers and the sanitizer that launches will run under."""

import functools

from sweeper.errors import SweeperError
from sweeper.process.container import tools
from sweeper.process.container.container import Container
from sweeper.profilers.installation import Installation


class ToolFinder:
    """This finds the tools of this machine."""

    def find(self, installation: Installation) -> str | None:
        """Return the path of a tool's program as a launch names it, or None if launches cannot have it."""
        return installation.find()

    def prepare(self, installation: Installation) -> None:
        """Build a tool's program, if it is one that is built on first use. Raise SweeperError if that fails."""
        installation.prepare()

    def help_of(self, installation: Installation, path: str) -> str:
        return installation.help_of(path)

    def hint(self, installation: Installation) -> str:
        """Return what to tell a user who lacks a tool."""
        return installation.hint


class ContainerToolFinder(ToolFinder):
    """This takes an image's own tool, which suits its CUDA. Where it has none, this machine's is brought in."""

    def __init__(self, container: Container) -> None:
        self._container = container
        self._brought_in = functools.cache(self._bring_in)
        self._why_not_brought_in: dict[Installation, str] = {}

    def find(self, installation: Installation) -> str | None:
        return self._container.survey.programs.get(installation.program) or self._brought_in(installation)

    def _bring_in(self, installation: Installation) -> str | None:
        path = installation.find()
        if not path:
            return None
        try:
            installation.prepare()
            return tools.brought_in(self._container, installation, path)
        except SweeperError as error:
            self._why_not_brought_in[installation] = str(error)
            return None

    def prepare(self, installation: Installation) -> None:
        """Do nothing, since only a tool that has started in the container is ever found."""

    def help_of(self, installation: Installation, path: str) -> str:
        if not installation.help_arguments:
            return ""
        return self._container.output_of([path, *installation.help_arguments])

    def hint(self, installation: Installation) -> str:
        if installation in self._why_not_brought_in:
            return self._why_not_brought_in[installation]
        return f"Neither the image nor this machine has it. {installation.hint}"


ON_THIS_MACHINE = ToolFinder()
