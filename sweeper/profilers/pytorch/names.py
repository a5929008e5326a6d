"""This module gives PyTorch's copies, memsets and steps the names that sweeper stores them under."""

import re

from sweeper.profilers.timeline.nvtx_ranges import UNNAMED_RANGE

STEP = "ProfilerStep"

# `prof.step()` marks the steps as ProfilerStep#1, ProfilerStep#2 and so on, and the table has them as ProfilerStep*.
_MARKED_STEP = re.compile(rf"{STEP}(?:#[0-9]+|\*)")
_DIRECTION = re.compile(r"\b[HDAP]to[HDAP]\b")  # as in "Memcpy HtoD (Pageable -> Device)"


def range_name(annotation: str) -> str:
    """Return the name of an annotation's range. All the steps are calls of one range."""
    if _MARKED_STEP.fullmatch(annotation):
        return STEP
    return annotation or UNNAMED_RANGE


def copy_name(printed: str) -> str:
    """Return the name that a copy has under the other tools, so that their rows join."""
    direction = _DIRECTION.search(printed)
    return f"[CUDA memcpy {direction[0]}]" if direction else "[CUDA memcpy]"
