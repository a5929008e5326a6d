"""This module reads a trace that is not valid JSON, one event at a time.

Kineto pastes names and values into its output without escaping them. So a whole trace may have quotes and backslashes
within a name, a bare N/A or inf, or a key with no value. Those lose no event. Any other damage is refused.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from sweeper.errors import SweeperError
from sweeper.profilers.pytorch.events import USED_ARGUMENTS, damaged_event_error

_EVENT_START = r'\{\s*"(?:ph|name)"\s*:'
_FIRST_EVENT = re.compile(rf'(?:\A\s*|"traceEvents"\s*:\s*)\[\s*(?={_EVENT_START})')
_BETWEEN_EVENTS = re.compile(rf"\}}\s*,\s*(?={_EVENT_START})")
_AFTER_LAST_EVENT = re.compile(r"\}\s*,?\s*\]")
_PHASE = re.compile(r'"ph"\s*:')
_NAME = re.compile(r'"name"\s*:\s*"(?P<name>.*?)",\s*"(?:pid|ph)"\s*:', re.DOTALL)
_OTHER_FIELDS = ("ph", "cat", "pid", "tid", "ts", "dur")
_MAX_VALUE_CHARACTERS = 1 << 24  # a header may list every rank of a large job; the size is a judgement

_DECODER = json.JSONDecoder(strict=False)


def events_in(text: str) -> Iterator[dict[str, Any]]:
    """Yield each event of a trace. One that is not valid JSON has only the fields that sweeper uses."""
    for event_text in _texts_of_events(text):
        try:
            event = _DECODER.decode(event_text)
        except (ValueError, RecursionError):
            event = _fields_of(event_text)
        yield event


def values_in(text: str, keys: Iterable[str]) -> dict[str, Any]:
    """Return the first value of each of these keys in some text, leaving out those that are absent or not JSON."""
    values = {}
    for key in keys:
        match = re.search(rf'"{re.escape(key)}"\s*:\s*', text)
        if match:
            with suppress(ValueError, RecursionError):
                values[key], _end = _DECODER.raw_decode(text[match.end() : match.end() + _MAX_VALUE_CHARACTERS])
    return values


def _texts_of_events(text: str) -> Iterator[str]:
    """Yield the text of each event, and refuse a file that ends before the list of them does."""
    first_event = _FIRST_EVENT.search(text)
    if not first_event:
        raise SweeperError("its JSON is damaged or cut short, and has no list of events. Import the whole file.")
    position = first_event.end()
    for between in _BETWEEN_EVENTS.finditer(text, position):
        yield text[position : between.start() + 1]
        position = between.end()

    after_last = _AFTER_LAST_EVENT.search(text, position)
    closing_bracket = "]" if first_event.start() == 0 else "}"  # the list of events may be the whole trace
    if not after_last or not text.rstrip().endswith(closing_bracket):
        raise SweeperError("it is cut short: its JSON ends before the trace does. Import the whole file.")
    if _PHASE.search(text, after_last.end()):
        raise damaged_event_error(text[position:], "is followed by more events outside the list")
    yield text[position : after_last.start() + 1]


def _fields_of(event_text: str) -> dict[str, Any]:
    """Return what can be read of an event that is not valid JSON."""
    name = _NAME.search(event_text)
    without_name = event_text.replace(name["name"], "", 1) if name and '"' in name["name"] else event_text
    event = values_in(without_name, _OTHER_FIELDS)
    is_one_event = len(_PHASE.findall(without_name)) == 1 and "\0" not in without_name
    if not is_one_event or "ph" not in event or (event["ph"] == "X" and not {"cat", "ts", "dur"} <= event.keys()):
        raise damaged_event_error(event_text, "is not JSON")
    return {**event, "name": name["name"] if name else None, "args": values_in(without_name, USED_ARGUMENTS)}
