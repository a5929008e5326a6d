"""This module picks the line of a failed launch's output that a person would give as the cause."""

import re

from sweeper.process.output import LONGEST_QUOTE_CHARACTERS, Output

# C's stdio holds back 4 KiB of stdout, which then follows the error. So twice that much is searched.
_SEARCHED_CHARACTERS = 8192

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
# A line such as "CUDA error: ..." says that it is an error.
_LABELLED_ERROR = re.compile(
    r"(?:error|exception|fatal|panic|assert|what\(\))\]?:|^\[?(?:error|fatal)\b", re.IGNORECASE
)
# A line such as "cannot open the file" only sounds like one.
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
# A line such as "Running on device 0" says what the program was about to do.
_PROGRESS = re.compile(
    r"(?:running|using|starting|loading|launching|initiali[sz]ing|cleaning|shutting)\b|(?:gpu )?device [0-9]+: ",
    re.IGNORECASE,
)


def cause_in(output: Output, held: str = "", *, has_crashed: bool = False) -> str:
    """Return the line that best says why a launch failed, or empty text if none does.

    `held` is what the program had printed to stdout, and C wrote only at its exit. The lines before that are on stderr.
    """
    text = output.text
    anywhere = _telling_lines(text)
    on_stderr = []
    if held and held in text:
        on_stderr = _telling_lines(text.rpartition(held)[0])

    best_first = [
        _errors(on_stderr, _LABELLED_ERROR),
        _errors(on_stderr, _WORDED_ERROR),
        _errors(anywhere, _LABELLED_ERROR),
        _without_progress(on_stderr),
        _errors(anywhere, _WORDED_ERROR),
        on_stderr,
    ]
    if not has_crashed:  # before a crash, an ordinary line says only how far the program came
        best_first.append(_without_progress(anywhere))
    for lines in best_first:
        if lines:
            return lines[-1]
    return ""


def _telling_lines(text: str) -> list[str]:
    """Return the last lines of some output, less the warnings and what a launcher added."""
    text = text[-_SEARCHED_CHARACTERS:].replace("\r\n", "\n")
    text = _LAUNCHERS_ACCOUNT.sub("", text)
    lines = []
    for printed in text.splitlines():
        line = _PROCESS_ID.sub("", _TIME_STAMP.sub("", printed))
        line = line.strip()[:LONGEST_QUOTE_CHARACTERS]
        has_words = any(character.isalnum() for character in line)
        if has_words and not _WARNING.match(line):
            lines.append(line)
    return lines


def _errors(lines: list[str], pattern: re.Pattern[str]) -> list[str]:
    """Return the lines that match a pattern for errors, and that say what the error is."""
    return [line for line in lines if pattern.search(line) and not _RESULT.search(line) and not _says_nothing(line)]


def _without_progress(lines: list[str]) -> list[str]:
    return [line for line in lines if not _PROGRESS.match(line)]


def _says_nothing(line: str) -> bool:
    return _EMPTY_WORDS.issuperset(re.findall(r"\w+", line.lower()))
