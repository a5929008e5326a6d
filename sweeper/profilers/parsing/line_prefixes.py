"""This module takes off what a launcher or a log collector put before each line, and separates the ranks' lines."""

import itertools
import re
from collections import defaultdict

# These bound the search for a prefix in a long log. The sizes are a judgement.
_CHARACTERS_SEARCHED_AT_AN_END = 1 << 20
_MAX_PROFILER_LINES_TRIED = 200
_MAX_PREFIX_CHARACTERS = 200
_CHARACTERS_OF_NEIGHBOURS = 20_000  # in which the lines after a profiler's are looked for
_NEIGHBOURS = 2  # lines that must have the same prefix

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# This is how a profiler's own messages and headers begin. Whatever stands before one may be a prefix.
_PROFILER_LINE = re.compile(
    r'==(?:[0-9]+|PROF|WARNING|ERROR)== |"(?:ID|Type|Device|Start|Time ?\(%\))",|Time \(%\)[ ,]|Start \(ns\)[ ,]'
    r"|(?:Type +)?Time\(%\) |\*\* (?:CUDA|NVTX)|Section: |# CUDA_|method[=,]|Name +Self CPU %"
)
# A prefix is more than the padding, quotes and delimiters of a table. The > of a quoted mail is one too.
_PLAUSIBLE_PREFIX = re.compile(r'[^"]*[^\s",;|]\W*|\s*>\s*')
_RANK = re.compile(
    r"^\s*([0-9]+):$"  # 3:
    r"|\[[0-9]+,([0-9]+)\]<std"  # [1,3]<stdout>:
    r"|^\[([0-9]+)\]$"  # [3]
    r"|(?:rank|task|\[default)[ _=-]?([0-9]+)",  # [rank3]:
    re.IGNORECASE,
)


def text_by_rank(text: str) -> dict[int | None, str]:
    """Return each rank's lines, without their prefixes and colours. Lines that name no rank are under None."""
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    prefix_pattern = _find_prefixes(text)
    if not prefix_pattern:
        return {None: text}

    all_lines = []
    lines_by_rank = defaultdict(list)
    for line in text.splitlines():
        match = prefix_pattern.match(line)
        prefix = match[0] if match else ""
        bare_line = line[len(prefix) :]
        all_lines.append(bare_line)
        lines_by_rank[_rank_in(prefix)].append(bare_line)

    if len(lines_by_rank) > len(all_lines) / 2:  # so many "ranks" are line numbers
        return {None: "\n".join(all_lines) + "\n"}
    return {rank: "\n".join(lines) + "\n" for rank, lines in lines_by_rank.items()}


def _rank_in(prefix: str) -> int | None:
    match = _RANK.search(prefix.strip())
    if not match:
        return None
    return int(next(digits for digits in match.groups() if digits))


def _find_prefixes(text: str) -> re.Pattern[str] | None:
    """Return a pattern for the prefixes that stand before a profiler's lines, or None if they have none."""
    if len(text) >= 2 * _CHARACTERS_SEARCHED_AT_AN_END:
        text = text[:_CHARACTERS_SEARCHED_AT_AN_END] + text[-_CHARACTERS_SEARCHED_AT_AN_END:]

    patterns = []
    for match in itertools.islice(_PROFILER_LINE.finditer(text), _MAX_PROFILER_LINES_TRIED):
        line_start = text.rfind("\n", 0, match.start()) + 1
        prefix = text[line_start : match.start()]
        if not _may_be_prefix(prefix):
            continue
        pattern = _pattern_of(prefix)
        if _next_lines_start_with(pattern, text[line_start : line_start + _CHARACTERS_OF_NEIGHBOURS]):
            patterns.append(pattern)

    if not patterns:
        return None
    alternatives = "|".join(dict.fromkeys(patterns))
    return re.compile(rf"\s*(?:{alternatives})[ \t]?")


def _may_be_prefix(text: str) -> bool:
    if len(text) > _MAX_PREFIX_CHARACTERS:
        return False
    return bool(_PLAUSIBLE_PREFIX.fullmatch(text)) and not _PROFILER_LINE.search(text)


def _pattern_of(prefix: str) -> str:
    """Return a pattern for the same prefix with any time or number in it, and for either stdout or stderr."""
    pattern = re.sub(r"(?:\\ )*[0-9]+", " *[0-9]+", re.escape(prefix.strip()))
    return re.sub("std(?:out|err)", "std(?:out|err)", pattern)


def _next_lines_start_with(pattern: str, text: str) -> bool:
    """Return whether the lines after the text's first have a prefix too.

    A line that the program left unfinished may stand before one message, but not before its neighbours as well.
    """
    neighbours = [line for line in text.splitlines()[1:] if line.strip()][:_NEIGHBOURS]
    return bool(neighbours) and all(re.match(rf"\s*{pattern}", line) for line in neighbours)
