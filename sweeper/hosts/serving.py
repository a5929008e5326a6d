"""This module runs on a host for as long as a link lasts, and carries out the calls that come over it."""

import contextlib
import importlib
import os
import sys
import threading
import time
from typing import Any

from sweeper.errors import SweeperError, as_sentence
from sweeper.hosts.messages import read_message, write_message

_HEARTBEAT_SECONDS = 5


def main(greeting: str = "") -> None:
    """Carry out calls until home hangs up, or sends None. The greeting tells home that all else has been printed."""
    # The link gets descriptors of its own, so that nothing which a call prints or starts can disturb it.
    requests = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        if greeting:
            answers.write(f"\n{greeting}\n".encode())
            answers.flush()
            threading.Thread(target=_beat, daemon=True).start()
        for request in iter(lambda: read_message(requests), None):
            write_message(answers, _reply_to(request))
    except (EOFError, BrokenPipeError):
        return


def _beat() -> None:
    """Print empty lines on stderr, by which home can tell a slow call from a link that has gone silent."""
    with contextlib.suppress(OSError):
        while True:
            time.sleep(_HEARTBEAT_SECONDS)
            os.write(sys.stderr.fileno(), b"\n")


def _reply_to(request: dict[str, Any]) -> dict[str, Any]:
    try:
        function = getattr(importlib.import_module(request["module"]), request["function"])
        return {"answer": function(*request["arguments"], **request["keywords"])}
    except SweeperError as error:
        return {"error": str(error)}
    except OSError as error:
        return {"error": as_sentence(error)}
    except Exception as error:  # the link is sound, so home must not take this for a reason to connect again
        return {"error": f"{request['module']}.{request['function']} has failed: {type(error).__name__}: {error}"}


if __name__ == "__main__":
    main(*sys.argv[1:])
