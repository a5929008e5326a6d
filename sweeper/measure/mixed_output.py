"""Judges kept output that has a profiler's words among the program's, as earlier releases stored it."""

import re

from sweeper.config.sections import Capture
from sweeper.profilers.base import Profiler
from sweeper.specs.passes import ReadingSpec

_TAKES_BY_ORDER = ("first", "last", "text")


def could_mislead(spec: ReadingSpec, profiler: Profiler, text: str, left_out: int) -> bool:
    """Return whether the program's own output, in its own order, might be read otherwise than this text."""
    patterns = [capture.pattern for capture in spec.capture.values()]
    if spec.fail_if:
        patterns.append(spec.fail_if)
    if not patterns or not profiler.console_words:
        return False
    text = text.replace("\r\n", "\n")
    spans = [words.span() for words in re.finditer(profiler.console_words, text, re.MULTILINE)]
    if not spans or spans[-1][1] < len(text):  # the profiler's words would have come last
        return False
    if left_out:
        return True
    for pattern in patterns:
        for match in pattern.finditer(text):
            if any(match.start() < end and start < match.end() for start, end in spans):
                return True
    # Such a profiler also relays stdout and stderr apart, and the text does not show which of them a line was on.
    return any(_depends_on_order(capture, text) for capture in spec.capture.values())


def _depends_on_order(capture: Capture, text: str) -> bool:
    if capture.take not in _TAKES_BY_ORDER:
        return False
    matches = {match[0]: match for match in capture.pattern.finditer(text)}.values()
    lines = [match[capture.name_group] if capture.name_group else None for match in matches]
    return len(set(lines)) < len(lines)
