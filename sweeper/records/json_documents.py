"""This module finds the documents of JSON in a text that has other output too, and tells which are damaged."""

import json
import re
from collections.abc import Sequence
from typing import Any

from sweeper.records.headings import folded
from sweeper.records.tables import Unreadable

# This is an object, or a list of them. A line such as "[0] NCCL INFO" is neither.
_START_OF_OBJECT = r'\{\s*(?:"|\Z)'
_START_OF_DOCUMENT = re.compile(rf"(?:\[\s*)*{_START_OF_OBJECT}|^\[$(?=\n[^\s{{\[\"0-9-])", re.MULTILINE)
_MEMBER_OR_END_OF_LIST = re.compile(rf"{_START_OF_OBJECT}|^ *\] *$", re.MULTILINE)

_DECODER = json.JSONDecoder()


def documents_in(text: str, names: Sequence[str] = ()) -> tuple[list[Any], Unreadable | None]:
    """Return each document in a text, and what is wrong with the first damaged one that may have held some names."""
    documents = []
    damage = None
    start = _START_OF_DOCUMENT.search(text)
    while start:
        try:
            document, end = _document_at(text, start.start())
            documents.append(document)
        except json.JSONDecodeError as error:
            if not damage and not _is_line_of_log(text, start.start(), error, names):
                damage = Unreadable(f"has JSON that is cut off or damaged in line {error.lineno} ({error.msg})")
            end = start.end()
        start = _START_OF_DOCUMENT.search(text, end) if end < len(text) else None
    return documents, damage


def _document_at(text: str, start: int) -> tuple[Any, int]:
    """Return a document and where it ends, or raise JSONDecodeError."""
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError:
        members_and_end = _list_with_log_between_members(text, start) if text.startswith("[\n", start) else None
        if not members_and_end:
            raise
        return members_and_end


def _list_with_log_between_members(text: str, start: int) -> tuple[list[Any], int] | None:
    """Return a list that a program has printed member by member, and where it ends. Return None if it never does."""
    members: list[Any] = []
    match = _MEMBER_OR_END_OF_LIST.search(text, start)
    while match:
        if "]" in match[0]:
            return members, match.end()
        member, end = _DECODER.raw_decode(text, match.start())
        members.append(member)
        match = _MEMBER_OR_END_OF_LIST.search(text, end)
    return None


def _is_line_of_log(text: str, start: int, error: json.JSONDecodeError, names: Sequence[str]) -> bool:
    """Return whether something like {"fast": True} follows other words, closes on its line, and has not the names."""
    before = text[text.rfind("\n", 0, start) + 1 : start]
    end = text.find("\n", start)
    rest = text[start:end]
    if end < error.pos or not names or not before.strip() or rest.count("{") != rest.count("}"):
        return False
    return not all(folded(name) in folded(rest) for name in names)
