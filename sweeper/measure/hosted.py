"""Follows the output of a process that calls a function at many points, and gives each point its own part."""

import json
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sweeper.measure.observers.base import Observation, Observer
from sweeper.model import Verdict
from sweeper.process.host import EVENT
from sweeper.process.output import Output

_EVENT = EVENT.encode()
_TIMED_OUT = re.compile(r"Timeout \([0-9:. a-z,]+\)!\nThread ")  # as faulthandler says


@dataclass
class Hosted:
    """One call of the function."""

    at: int
    observers: Sequence[Observer]
    output: Output
    started: float = field(default_factory=time.time)
    seconds: float = 0.0  # of its regions, if it marks any
    whole_seconds: float | None = None
    has_region: bool = False
    verdict: Verdict = field(default_factory=Verdict)
    observations: Sequence[Observation] = ()


class Follower:
    def __init__(self, observers: Callable[[int], Sequence[Observer]], ended: Callable[[Hosted], None]) -> None:
        self._observers, self._ended, self._unread = observers, ended, b""
        self.current: Hosted | None = None
        self.has_started = self.has_begun = self.broke_down = False
        self.unusable: str | None = None  # why the function cannot be called

    def printed(self, data: bytes) -> None:
        text = self._unread + data
        while (start := text.find(_EVENT)) >= 0 and (end := text.find(b"\n", start)) >= 0:
            self._feed(text[:start])
            self._event(json.loads(text[start + len(_EVENT) : end]))
            text = text[end + 1 :]
        if start < 0:  # its end may be the start of an event
            start = at if (at := text.find(_EVENT[:1], -len(_EVENT))) >= 0 else len(text)
        self._feed(text[:start])
        self._unread = text[start:]

    def _feed(self, data: bytes) -> None:
        if data and self.current:
            self.current.output.feed(data)

    def _event(self, facts: dict[str, Any]) -> None:
        event, current = facts["event"], self.current
        if event == "start":
            self.has_started = True
        elif event == "unusable":
            self.unusable = facts["error"]
        elif event == "begin":  # again after each warm-up
            observers, self.has_begun = self._observers(facts["at"]), True
            self.current = Hosted(facts["at"], observers, Output([each.printed for each in observers]))
        elif event == "region" and current:
            current.has_region = True
            for observer in current.observers:
                observer.region(opens=facts["opens"])
        elif current:
            current.seconds, self.broke_down = facts.get("seconds", 0.0), facts.get("is_last", False)
            current.whole_seconds = facts.get("whole")
            self._end(
                current, Verdict("failed", f"the function raised {facts['error']}") if "error" in facts else Verdict()
            )

    def _end(self, call: Hosted, verdict: Verdict) -> None:
        self.current, call.verdict = None, verdict
        call.observations = [each.ended() for each in call.observers]
        self._ended(call)

    def cut_short(self, how: str, timeout: float | None) -> None:
        """The process has ended within a call."""
        assert self.current
        self._feed(self._unread)
        self.broke_down, text = True, self.current.output.text
        if timeout and _TIMED_OUT.search(text):
            self._end(self.current, Verdict("timeout", f"it ran past the timeout of {timeout:g} s"))
        else:
            fatal = re.search(r"Fatal Python error: (.*)", text)
            self._end(
                self.current, Verdict("failed", f"the function's process {how}{': ' + fatal[1] if fatal else ''}")
            )
