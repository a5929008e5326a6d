"""Takes off what a launcher or a log collector put before each line, and parts the ranks' lines."""

import re
from collections import defaultdict

_SAMPLE = 1 << 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Where a line of a profiler's own begins. What stands before one is the prefix.
_START = re.compile(
    r'==(?:[0-9]+|PROF|WARNING|ERROR)== |"(?:ID|Type|Device|Start|Time ?\(%\))",|Time \(%\)[ ,]|Start \(ns\)[ ,]'
    r"|(?:Type +)?Time\(%\) |\*\* (?:CUDA|NVTX)|Section: |# CUDA_|method[=,]"
)
_RANK = re.compile(
    r"^\s*([0-9]+):$|\[[0-9]+,([0-9]+)\]<std|^\[([0-9]+)\]$|(?:rank|task|\[default)[ _=-]?([0-9]+)", re.IGNORECASE
)


def _pattern(prefix: str) -> str:
    """For the same prefix with any time, number or stream."""
    pattern = re.sub(r"(?:\\ )*[0-9]+", " *[0-9]+", re.escape(prefix.strip()))
    return re.sub("std(?:out|err)", "std(?:out|err)", pattern)


def _find_prefix(text: str) -> re.Pattern[str] | None:
    sample = text if len(text) < 2 * _SAMPLE else text[:_SAMPLE] + text[-_SAMPLE:]
    patterns: dict[str, None] = {}
    for match in list(_START.finditer(sample))[:200]:
        begin = sample.rfind("\n", 0, match.start()) + 1
        prefix = sample[begin : match.start()]
        if len(prefix) > 200 or not re.fullmatch(r'[^"]*[^\s",;|]\W*|\s*>\s*', prefix) or _START.search(prefix):
            continue
        # A program's unfinished line may stand before one message, but not before its neighbours too.
        after = [line for line in sample[begin : begin + 20_000].splitlines()[1:] if line.strip()][:2]
        if after and all(re.match(rf"\s*{_pattern(prefix)}", line) for line in after):
            patterns[_pattern(prefix)] = None
    return re.compile(rf"\s*(?:{'|'.join(patterns)})[ \t]?") if patterns else None


def by_rank(text: str) -> dict[int | None, str]:
    text = _COLOUR.sub("", text) if "\x1b" in text else text
    if not (prefix := _find_prefix(text)):
        return {None: text}
    lines, found = text.splitlines(), defaultdict(list)
    for line in lines:
        match = prefix.match(line)
        rank = match and _RANK.search(match[0].strip())
        found[int(next(filter(None, rank.groups()))) if rank else None].append(line[match.end() :] if match else line)
    if len(found) > len(lines) / 2:  # they are line numbers
        return {None: "\n".join(prefix.sub("", line, count=1) if prefix.match(line) else line for line in lines) + "\n"}
    return {rank: "\n".join(own) + "\n" for rank, own in found.items()}
