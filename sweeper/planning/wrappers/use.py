"""This module ties a wrapper to the request that it was found in, so that a message can speak of both."""

from dataclasses import dataclass, replace

from sweeper.planning.wrappers.typed_request import Request
from sweeper.planning.wrappers.wrapper_words import Start
from sweeper.specs.values import Words

_UNKNOWN_PROGRAM = ("PROGRAM", "ARGUMENTS")  # in a line to type, where the request does not tell what is run


@dataclass(frozen=True)
class Use:
    """A use is one wrapper in the prefix or the command of a request."""

    start: Start
    in_prefix: bool
    request: Request

    @property
    def has_program(self) -> bool:
        """Return whether the wrapper starts a program. With none, a profiler may only be reading a report."""
        return self.in_prefix or bool(self.start.after)

    @property
    def key(self) -> str:
        """Return the campaign's key that has the wrapper."""
        return "prefix" if self.in_prefix else "command"

    @property
    def subject(self) -> str:
        """Return the beginning of a message, such as "command starts docker run"."""
        return f"{self.key} starts {self.start.name} {self.start.subcommand}".rstrip()

    def request_with(self, words: Words) -> Request:
        """Return the request with other words for the prefix or the command that has this wrapper."""
        if self.in_prefix:
            return replace(self.request, prefix=words)
        return replace(self.request, command=words if words else _UNKNOWN_PROGRAM)
