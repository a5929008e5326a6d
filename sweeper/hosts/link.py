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
    """A link has the two streams of a process that runs `serving.py` on a host. One thread calls over it at a time."""

    def __init__(
        self,
        host_name: str,
        requests: IO[bytes],
        answers: IO[bytes],
        *,
        hang_up: Callable[[], None] | None = None,
        why_dropped: Callable[[], str] = str,
    ) -> None:
        self.host_name = host_name
        self._requests = requests
        self._answers = answers
        self._hang_up = hang_up or requests.close
        self._why_dropped = why_dropped

    def call(
        self, function: Callable[Arguments, Answer], *arguments: Arguments.args, **keywords: Arguments.kwargs
    ) -> Answer:
        """Call a module's function on the host. Its arguments and its answer must be fit for a message.

        Any error there is raised here as a SweeperError.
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
            raise self._dropped() from None
        except KeyboardInterrupt:
            self.close()  # or the next call would get the answer to this one
            raise
        if not isinstance(reply, dict) or not reply.keys() & {"error", "answer"}:
            raise self._dropped()
        if "error" in reply:
            raise SweeperError(reply["error"])
        return cast("Answer", reply["answer"])

    def dismiss(self) -> None:
        """Have the process on the host end, and leave the streams open for the one that follows it."""
        try:
            write_message(self._requests, None)
        except (OSError, ValueError):
            raise self._dropped() from None

    def close(self) -> None:
        """End the link, from any thread. A call that is under way raises Unreachable, and so does each later one."""
        self._hang_up()

    def _dropped(self) -> Unreachable:
        cause = self._why_dropped()
        self.close()
        return Unreachable(f"the link has dropped: {cause}" if cause else "the link has dropped.")
