"""This module takes out of a program's output what terminals, launchers and libraries have put into its lines."""

import re
from collections.abc import Sequence

from sweeper.records.headings import folded

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_LINE_END = re.compile(r"\r*\n|\r")

# Open MPI's --tag-output puts this before each piece of output, so a row that is printed in pieces has several.
_OPEN_MPI_TAG = re.compile(r"\[[^\[\]\s]*,[0-9]+\]<std(?:out|err)>:")
_TIME = r"\[?(?:[0-9]{2,4}[-/][0-9/-]+[ T])?[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?\]?"
_LEVEL = r"\[?(?:DEBUG|INFO|WARNING)\]?"
_PREFIXES = [  # each may stand after those above it
    re.compile(prefix, re.MULTILINE)
    for prefix in (
        r"^ *[0-9]+: ",  # srun --label
        r"^\[[0-9]+\] ",  # MPICH's -prepend-rank
        r"^\[(?:rank|default)[0-9]+\]:",  # torchrun --tee
        rf"^(?:{_TIME}[ -]+{_LEVEL}(?: -|:)? |{_LEVEL} {_TIME} |INFO:[\w.]+:)",  # the usual formats of Python's logging
    )
]

_NCCL_MARK = r":[0-9]+:[0-9]+ \[[0-9]+\] NCCL "  # it follows the host's name, and has the process, thread and device
_HOST_IN_NCCL_LOG = re.compile(rf"^([\w.-]+){_NCCL_MARK}", re.MULTILINE)


def without_terminal_codes(text: str) -> str:
    """Return a text with no colours, and with one kind of line end."""
    return _LINE_END.sub("\n", _COLOUR.sub("", text))


def as_program_wrote(text: str, names: Sequence[str]) -> str:
    """Return a text as its program alone would have written it. `names` are those that its table is known to have."""
    text = _OPEN_MPI_TAG.sub("", text)
    for prefix in _PREFIXES:
        if _stands_before_table(prefix, text, names):
            text = prefix.sub("", text)
    return _with_whole_nccl_rows(text)


def _stands_before_table(prefix: re.Pattern[str], text: str, names: Sequence[str]) -> bool:
    """Return whether the header has a prefix too. If only rows have it, it is their first cell."""
    if not prefix.search(text):
        return False
    lines_with_prefix = [line for line in text.split("\n") if prefix.match(line)]
    if not names:
        return len(lines_with_prefix) > text.count("\n") / 2
    letters = folded("".join(lines_with_prefix))
    return all(folded(name) in letters for name in names)


def _with_whole_nccl_rows(text: str) -> str:
    """Return a text with NCCL's log moved out of the rows, and under them.

    nccl-tests prints a row's size before it runs that size, so with NCCL_DEBUG the log lands within the row. No space
    comes before the host's name there, so only the log's other lines show where it starts.
    """
    hosts = set(_HOST_IN_NCCL_LOG.findall(text)) if " NCCL " in text else set()
    if not hosts:
        return text
    line_of_log = rf"(?:{'|'.join(map(re.escape, sorted(hosts)))}){_NCCL_MARK}.*\n"
    broken_row = re.compile(rf"^(?P<start> +[0-9].*?)(?P<log>(?:{line_of_log})+)(?P<end>.*\n)", re.MULTILINE)
    return broken_row.sub(r"\g<start>\g<end>\g<log>", text)
