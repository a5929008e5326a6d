"""This module recognises a report of compute-sanitizer, or of cuda-memcheck before it, and says what it found."""

import re

from sweeper.profilers.vocabulary.kernel_names import bare_name

PROGRAM = "compute-sanitizer"
INSTALL_HINT = "Install the CUDA toolkit, or sweeper's extra [sanitizer]."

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
_MAX_HEADLINE_CHARACTERS = 200  # by judgement, more is too much for a message
_END_OF_ERROR = re.compile(rf"{MARK.strip()}[ \t\r]*$|Saved host backtrace", re.MULTILINE)
# A place in device code has a source line only if that was built with -lineinfo. CUDA 12.3 changed the order.
_NEWER_PLACE = r"(?P<function>[^\r\n]+?)[+:]0x[0-9a-f]+(?: in (?P<line>[^\r\n]+?:[0-9]+))?"
_OLDER_PLACE = r"0x[0-9a-f]+ in (?:(?P<older_line>[^\r\n(<]+?:[0-9]+):)?(?P<older_function>[^\r\n]+)"
_PLACE = re.compile(rf"\bat\s+(?:{MARK}\s*)?(?:{_OLDER_PLACE}|(?!0x){_NEWER_PLACE})")
_CALLER = re.compile(rf"Device Frame: ?{_NEWER_PLACE}")  # the last of them is the kernel
_PLACE_IN_HEADLINE = re.compile(r"(?<=access) at\b.*")

# The sanitizer says these when it has not checked the program, or not all of it.
_NO_CHECK = re.compile(
    rf"{MARK}\s*(?:Error: )?(?P<cause>[^\r\n]*(?:before first instrumented API call|No attachable process"
    r"|Could not connect to target|Error launching target|is not a valid executable|Device not supported"
    r"|Failed to initialize|Internal Sanitizer Error|Unable to find injection library|not supported by the selected"
    r"|cudaErrorNoDevice|cudaErrorInsufficientDriver|CUDA_ERROR_NO_DEVICE|might go undetected"
    r"|Results might be incorrect)[^\r\n]*)"
)
_RACECHECK_WARNINGS = re.compile(rf"{MARK}RACECHECK SUMMARY: .* (?P<count>[0-9]+) warnings?\)")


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
    headlines = _headlines_in(text)
    errors = sum(counts)
    is_cut_off = len(counts) < len(_BANNER.findall(text))
    if is_cut_off and not errors:
        errors = len(headlines)
    if not errors:
        return None

    statement = f"{STATEMENT_START}{errors} {'error' if errors == 1 else 'errors'}"
    if headlines:
        headline = headlines[0]["headline"].strip()
        place = _place_of(headlines[0])
        if place:
            headline = _PLACE_IN_HEADLINE.sub("", headline)
        statement += f": {headline[:_MAX_HEADLINE_CHARACTERS]}{place}"
    return statement


def why_unchecked(text: str) -> str | None:
    """Return why a report says nothing of its program, or None if it has found an error in a kernel or is whole."""
    if any(map(_place_of, _headlines_in(text))):
        return None
    complaint = _NO_CHECK.search(text)
    if complaint:
        return complaint["cause"].strip().rstrip(".")
    if len(_SUMMARY.findall(text)) < max(1, len(_BANNER.findall(text))):
        return "it printed no summary"
    return None


def warnings_in(text: str) -> int:
    """Return how many hazards racecheck has reported as warnings, and not as errors."""
    return sum(map(int, _RACECHECK_WARNINGS.findall(text)))


def _headlines_in(text: str) -> list[re.Match[str]]:
    return list(_HEADLINE.finditer(_WARNING.sub("", text)))


def _place_of(headline: re.Match[str]) -> str:
    """Return words such as ", in add at add.cu:7" for an error in device code, or empty text for any other."""
    text = headline.string
    next_error = _HEADLINE.search(text, headline.end())
    end = _END_OF_ERROR.search(text, headline.end())
    error = text[headline.start() : min(match.start() if match else len(text) for match in (next_error, end))]
    place = _PLACE.search(error)
    if not place:
        return ""
    callers = [caller["function"] for caller in _CALLER.finditer(error)]
    kernel = callers[-1] if callers else place["function"] or place["older_function"]
    line = place["line"] or place["older_line"]
    return f", in {bare_name(kernel)} " + (f"at {line}" if line else "(build with -lineinfo for the line)")
