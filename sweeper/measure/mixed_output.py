"""This module judges kept output that has a profiler's words among the program's, as earlier releases stored it."""

import re
from collections.abc import Sequence

from sweeper.config.sections import Capture
from sweeper.profilers.reading import LogReader
from sweeper.specs.passes import ReadingSpec

_TAKES_BY_ORDER = ("first", "last", "text")


def could_mislead(spec: ReadingSpec, profiler: LogReader, text: str, left_out: int) -> bool:
    """Return whether the program's own output, in its own order, might be read otherwise than this text."""
    patterns = [capture.pattern for capture in spec.capture.values()]
    if spec.fail_if:
        patterns.append(spec.fail_if)
    if not patterns or not profiler.console_words:
        return False

    text = text.replace("\r\n", "\n")
    profilers_words = list(re.finditer(profiler.console_words, text, re.MULTILINE))
    is_mixed = bool(profilers_words) and profilers_words[-1].end() == len(text)  # a profiler has the last word
    if not is_mixed:
        return False
    if left_out:
        return True
    if any(_matches_within(pattern, text, profilers_words) for pattern in patterns):
        return True
    # Such a profiler also relays stdout and stderr apart, and the text does not show which of them a line was on.
    return any(_depends_on_order(capture, text) for capture in spec.capture.values())


def _matches_within(pattern: re.Pattern[str], text: str, parts: Sequence[re.Match[str]]) -> bool:
    """Return whether one of a pattern's matches overlaps one of these parts of the text."""
    for match in pattern.finditer(text):
        if any(match.start() < part.end() and part.start() < match.end() for part in parts):
            return True
    return False


def _depends_on_order(capture: Capture, text: str) -> bool:
    """Return whether a capture chooses by their order among different matches for one line."""
    if capture.take not in _TAKES_BY_ORDER:
        return False
    distinct_matches = {match[0]: match for match in capture.pattern.finditer(text)}.values()
    lines = [match[capture.name_group] if capture.name_group else None for match in distinct_matches]
    return len(set(lines)) < len(lines)
