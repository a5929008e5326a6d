"""Picks the line of a failed launch's output that a person would give as the cause."""

import re

from sweeper.process.output import Output

# C's stdio holds back 4 KiB of stdout, which then follows the error.
_SEARCHED_CHARACTERS = 8192
_LONGEST_CAUSE = 300  # characters

# Open MPI frames its own account of a rank's exit in lines of dashes. Slurm's and make's take a line each.
_LAUNCHERS_ACCOUNT = re.compile(
    r"^-{70,}\n(?:Primary job|MPI_ABORT was|\w+ (?:detected|noticed) that|\w+ has exited due).*?^-{70,}$"
    r"|^(?:srun: (?:error: \S+ tasks? |Terminating|Job step aborted)|make\S*: \*\*\* \[)[^\n]*",
    re.MULTILINE | re.DOTALL,
)
# These differ from one launch to the next, and would keep like failures from being counted together.
_PROCESS_ID = re.compile(r"^==[0-9]+== ?|(?<=[0-9]:) +[0-9]+(?= (?:Segmentation|Aborted|Killed|Bus|Floating|Illegal))")
_TIME_STAMP = re.compile(r"^\[?(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[ T])?[0-9]{2}:[0-9]{2}:[0-9]{2}[0-9.,]*Z?\]? *")

_WARNING = re.compile(r"^\W*(?:\S+: )*(?:\w*warning|warn|info|note|debug|hint)\b", re.IGNORECASE)
# A result, such as "max error: 1e-7", "error = 0.25" or "0 failures", is no complaint.
_RESULT = re.compile(
    r"\b(?:(?:max|maximum|mean|abs|absolute|rel|relative|rms|l2)\W+error|(?:no|0) (?:errors?|fail\w*)"
    r"|(?:errors?|fail\w*)\W+(?:0|[0-9]+(?:\.|e-)[0-9][0-9e+-]*)(?![.\w]| [A-Za-z]))",
    re.IGNORECASE,
)
_LABELLED_ERROR = re.compile(
    r"(?:error|exception|fatal|panic|assert|what\(\))\]?:|^\[?(?:error|fatal)\b", re.IGNORECASE
)
_WORDED_ERROR = re.compile(
    r"error|exception|fatal|assert|\b(?:fail|abort|invalid|illegal|cannot|can't|could not|couldn't|unable|unknown"
    r"|unsupported|out of|too (?:many|few|large|big|small|much)|no such|not (?:found|enough|supported)|denied"
    r"|mismatch|exceed|must|bad\b|wrong|segmentation|usage:)",
    re.IGNORECASE,
)
# A line of these words alone, such as "Test FAILED!", says that something went wrong and not what.
_EMPTY_WORDS = frozenset(
    "a abort aborted aborting an core done due dumped error errors exit exiting fail failed failure fatal now "  # noqa: SIM905
    "occurred program quitting result run terminated terminating test tests the to with".split()
)
_PROGRESS = re.compile(
    r"(?:running|using|starting|loading|launching|initiali[sz]ing|cleaning|shutting)\b|(?:gpu )?device [0-9]+: ",
    re.IGNORECASE,
)


def cause_in(output: Output, held: str = "", *, has_crashed: bool = False) -> str:
    """Return the line that best says why a launch failed, or empty text if none does.

    `held` is what the program had printed to stdout, and C wrote only at its exit. The lines before that are on stderr.
    What a program last printed before it crashed says only how far it came, unless it reads as an error.
    """
    text = output.text
    before, is_held, _ = text.rpartition(held) if held else ("", "", "")
    on_stderr = _telling_lines(before) if is_held else []
    anywhere = _telling_lines(text)
    candidates = (
        _errors(on_stderr, _LABELLED_ERROR),
        _errors(on_stderr, _WORDED_ERROR),
        _errors(anywhere, _LABELLED_ERROR),
        [line for line in on_stderr if not _PROGRESS.match(line)],
        _errors(anywhere, _WORDED_ERROR),
        on_stderr,
        [] if has_crashed else [line for line in anywhere if not _PROGRESS.match(line)],
    )
    return next((lines[-1] for lines in candidates if lines), "")


def _errors(lines: list[str], pattern: re.Pattern[str]) -> list[str]:
    return [line for line in lines if pattern.search(line) and not _RESULT.search(line) and not _says_nothing(line)]


def _telling_lines(text: str) -> list[str]:
    """Return the last lines of some output, less the warnings and what a launcher added."""
    text = _LAUNCHERS_ACCOUNT.sub("", text[-_SEARCHED_CHARACTERS:].replace("\r\n", "\n"))
    lines = [_PROCESS_ID.sub("", _TIME_STAMP.sub("", line)).strip()[:_LONGEST_CAUSE] for line in text.splitlines()]
    return [line for line in lines if any(map(str.isalnum, line)) and not _WARNING.match(line)]


def _says_nothing(line: str) -> bool:
    return _EMPTY_WORDS.issuperset(re.findall(r"\w+", line.lower()))
