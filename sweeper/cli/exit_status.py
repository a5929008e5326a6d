"""This module names the statuses that the command line exits with."""

from enum import IntEnum


class ExitStatus(IntEnum):
    """An exit status tells a script how a command ended."""

    OK = 0
    NOT_ALL_WELL = 1  # it ran, but something failed, is pending or is worse
    MISTAKE = 2  # the request or the set-up was wrong
    INTERRUPTED = 130  # as a shell reports Ctrl-C
