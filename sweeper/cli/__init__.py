"""The command line: parse, call one function, print. Each command imports what it needs, so that --help is quick."""

import gc
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

from sweeper.cli.arguments import parse
from sweeper.errors import SweeperError

log = logging.getLogger("sweeper")


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # the collector would otherwise take a tenth of the start-up
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        module, _, function = arguments.handler.partition(":")
        code: int = getattr(importlib.import_module(f"sweeper.cli.{module}"), function)(arguments)
        sys.stdout.flush()
    except SweeperError as error:
        log.error(f"sweeper: {error}")
        return 2
    except KeyboardInterrupt:
        log.error("Interrupted. What was stored is kept, and the same command resumes.")
        return 130
    except BrokenPipeError:  # as with `sweeper show DIR | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        log.error(f"sweeper: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}.")
        return 2
    finally:
        log.removeHandler(handler)
        if argv is None:
            gc.freeze()  # or the collector walks all of pandas as Python exits
    return code
