"""These functions run a scheduler's commands."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence

import psutil

from sweeper.errors import SweeperError

_ANSWER_SECONDS = 120  # by judgement, long enough for a busy server
_QUOTED_CHARACTERS = 200  # of a listing that cannot be read
_FILTERING_VARIABLES = ("SQUEUE_", "SCANCEL_", "LSB_BJOBS_")  # these would leave jobs out, or change how they are shown

# `qstat --version` tells apart the schedulers that have a qsub. Grid Engine refuses it, under a line with its name.
_QSUB_FAMILIES = {
    "PBS": r"pbs_version",
    "Torque": r"(?im)^version: [0-9]",
    "Grid Engine": r"(?m)^(OGS/GE|[SUAO]?GE|[OG]CS) [0-9]",
}


def run_command(
    argv: Sequence[str], *, env: Mapping[str, str] | None = None, stdin: str = ""
) -> "subprocess.CompletedProcess[str]":
    """Run a command, and return how it ended. Raise an error only if it gives no answer."""
    if env is None:
        env = {name: value for name, value in os.environ.items() if not name.startswith(_FILTERING_VARIABLES)}
    try:
        return subprocess.run(
            argv,
            input=stdin,
            capture_output=True,
            text=True,
            errors="surrogateescape" if stdin else "replace",
            env=env,
            timeout=_ANSWER_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SweeperError(f"{argv[0]} did not answer: {error}.") from None


def complaint_of(process: "subprocess.CompletedProcess[str]") -> str:
    """Return what a command that failed has said, on one line."""
    return " ".join((process.stderr.strip() or process.stdout).split())


def output_of(argv: Sequence[str], *, harmless: str | None = None) -> str:
    """Return what a command prints. Raise an error if it fails, unless each line of its complaint is `harmless`."""
    process = run_command(argv)
    if process.returncode:
        complaints = (process.stderr.strip() or process.stdout.strip()).splitlines()
        if not (harmless and complaints and all(re.search(harmless, line) for line in complaints if line)):
            raise SweeperError(f"{argv[0]} failed: {complaint_of(process)}")
    return process.stdout


def optional_output_of(argv: Sequence[str]) -> str:
    """Return all that a command prints, however it ends. One that is missing prints nothing."""
    try:
        process = run_command(argv)
    except SweeperError:
        return ""
    return process.stdout + process.stderr


def user_name() -> str:
    """Return the user whose jobs these are. USER and LOGNAME may name another, as they do after su."""
    return psutil.Process().username()


def unreadable_listing(command: str, listing: str) -> SweeperError:
    """Return the error for a list of jobs that is not as the manual has it. It must not pass for an empty queue."""
    start = " ".join(listing.split())[:_QUOTED_CHARACTERS]
    return SweeperError(f"The queue cannot be read, since `{command}` printed {repr(start) if start else 'nothing'}.")


def why_qsub_is_not(expected: str) -> str | None:
    """Return a sentence if the qsub on PATH is known to be another scheduler's than the expected one."""
    version = optional_output_of(["qstat", "--version"])
    family = next((name for name, pattern in _QSUB_FAMILIES.items() if re.search(pattern, version)), expected)
    if family == expected:
        return None
    advice = {
        "PBS": "Use executor=pbs.",
        "Grid Engine": "Use executor=sge.",
        "Torque": "sweeper cannot submit to Torque. Submit an array yourself, in which each task runs a shard=I/N.",
    }
    return f"the qsub on PATH is {family}'s. {advice[family]}"
