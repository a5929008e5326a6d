"""A link lets home call a function of sweeper on a host, which has the very same release."""

from collections.abc import Callable
from typing import IO, ParamSpec, TypeVar, cast

from sweeper.errors import SweeperError
from sweeper.hosts.messages import read_message, write_message

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


class Unreachable(SweeperError):
    """A host could not be reached, or the link to it has dropped. What it was doing may well go on."""


class Link:
    """A link has the two streams of a process that runs `serving.py` on a host. One thread uses it at a time."""

    def __init__(self, host_name: str, requests: IO[bytes], answers: IO[bytes]) -> None:
        self.host_name = host_name
        self._requests = requests
        self._answers = answers

    def call(
        self, function: Callable[Arguments, Answer], *arguments: Arguments.args, **keywords: Arguments.kwargs
    ) -> Answer:
        """Call a module's function on the host. Its arguments and its answer must be fit for a message.

        A SweeperError or an OSError there is raised here as a SweeperError.
        """
        request = {
            "module": function.__module__,
            "function": function.__name__,
            "arguments": arguments,
            "keywords": keywords,
        }
        try:
            write_message(self._requests, request)
            reply = read_message(self._answers)
        except (EOFError, OSError, ValueError):
            raise Unreachable("the link has dropped.") from None
        if "error" in reply:
            raise SweeperError(reply["error"])
        return cast("Answer", reply["answer"])
