"""This module starts the command line, and turns each error into a message and an exit status."""

import gc
import io
import logging
import os
import sys
from collections.abc import Sequence

from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.parsing import parse
from sweeper.errors import SweeperError, as_sentence

log = logging.getLogger("sweeper")

# At Python's own threshold, the garbage collector takes a tenth of the start-up.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main(argv: Sequence[str] | None = None) -> int:
    """Carry out one command, and return its exit status. Without `argv`, it is that of this process."""
    owns_process = argv is None
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if owns_process and "_ARGCOMPLETE" in os.environ:  # the shell sets this when the user presses Tab
        from sweeper.cli.tab_completion import complete_and_exit

        complete_and_exit()

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a name may hold characters that the terminal lacks
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        return int(_carry_out(sys.argv[1:] if argv is None else argv))
    finally:
        log.removeHandler(handler)
        if owns_process:
            gc.freeze()  # or the collector would walk all of pandas as Python exits


def _carry_out(words: Sequence[str]) -> ExitStatus:
    try:
        command, arguments = parse(words)
        status = command.handle(arguments)
        sys.stdout.flush()
    except SweeperError as error:
        log.error(f"sweeper: {error}")
        return ExitStatus.MISTAKE
    except KeyboardInterrupt:
        log.error("Interrupted. What was stored is kept, and the same command resumes.")
        return ExitStatus.INTERRUPTED
    except BrokenPipeError:
        # The reader has seen enough, as in `sweeper show DIR | head`. Python flushes stdout once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitStatus.OK
    except OSError as error:
        log.error(f"sweeper: {as_sentence(error)}")
        return ExitStatus.MISTAKE
    return status
