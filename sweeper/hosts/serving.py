"""This module runs on a host for as long as a link lasts, and carries out the calls that come over it."""

import importlib
import os
import sys
from typing import Any

from sweeper.errors import SweeperError
from sweeper.hosts.messages import read_message, write_message


def main() -> None:
    # The link gets descriptors of its own, so that nothing which a call prints or starts can disturb it.
    requests = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        while True:
            write_message(answers, _reply_to(read_message(requests)))
    except (EOFError, BrokenPipeError):
        return


def _reply_to(request: dict[str, Any]) -> dict[str, Any]:
    function = getattr(importlib.import_module(request["module"]), request["function"])
    try:
        return {"answer": function(*request["arguments"], **request["keywords"])}
    except SweeperError as error:
        return {"error": str(error)}
    except OSError as error:
        file = f"{error.filename}: " if error.filename else ""
        return {"error": f"{file}{error.strerror or error}."}


if __name__ == "__main__":
    main()
