"""This module recognises a report of compute-sanitizer, or of cuda-memcheck before it, and says what it found."""

import re

# Each line of a report starts so. It may follow a launcher's tag, or a line that the program left unfinished.
MARK = "========= "
STATEMENT_START = "compute-sanitizer found "  # how a statement of errors starts

_TITLE = rf"{MARK}(?:COMPUTE-SANITIZER|CUDA-MEMCHECK)"
_BANNER = re.compile(rf"{_TITLE}\s*$", re.MULTILINE)
_BEFORE_REPORT = re.compile(rf"(?={_TITLE}\s)")
# racecheck has a summary of its own, which counts warnings apart. The other tools share one, and follow it
# with a second line about the errors that "were not printed", which the first has already counted.
_SUMMARY = re.compile(
    rf"{MARK}(?:ERROR SUMMARY: |RACECHECK SUMMARY: [0-9]+ hazards? displayed \()"
    r"(?P<errors>[0-9]+) errors?\b(?! (?:was|were) )"
)
# The first line of an error. The lines of detail under it are indented.
_HEADLINE = re.compile(
    rf"{MARK}(?:(?:Error|ERROR): )?(?P<headline>(?:Invalid |Uninitialized |Barrier error|Warpsync error|Program hit "
    r"|Leaked |Unused memory|Malloc/Free error|Host API memory access error|Out-of-range |Misaligned |Illegal "
    r"|(?<=: )Race reported |(?<=: )(?:\(Warp Level Programming\) )?Potential [A-Z]{3} hazard)[^\r\n]*)"
)
_WARNING = re.compile(rf"{MARK}(?:Warning|WARN|Info|INFO)\b[^\r\n]*")
_MAX_HEADLINE_CHARACTERS = 200  # a race names two kernels in full, which is too much for a message


def is_log(text: str) -> bool:
    """Return whether the text holds a report, with errors or without."""
    return MARK in text and bool(_BANNER.search(text) or _SUMMARY.search(text))


def reports_in(text: str) -> list[str]:
    """Return each report in the text, from its banner up to the next."""
    return _BEFORE_REPORT.split(text)[1:]


def errors_in(text: str) -> str | None:
    """Return one line that states the errors of the reports in the text, or None if they have none.

    Several reports, as of MPI ranks, are added up. A report that was cut off before its summary counts by its errors.
    """
    if not is_log(text):
        return None
    counts = [int(summary["errors"]) for summary in _SUMMARY.finditer(text)]
    headlines = [match["headline"].strip() for match in _HEADLINE.finditer(_WARNING.sub("", text))]
    errors = sum(counts)
    is_cut_off = len(counts) < len(_BANNER.findall(text))
    if is_cut_off and not errors:
        errors = len(headlines)
    if not errors:
        return None

    statement = f"{STATEMENT_START}{errors} {'error' if errors == 1 else 'errors'}"
    if headlines:
        statement += f": {headlines[0][:_MAX_HEADLINE_CHARACTERS]}"
    return statement
