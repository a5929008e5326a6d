"""This module follows the output of a process that calls a function at many points, and gives each its own part."""

import json
import re
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sweeper.measure.judge import how_it_ended, timed_out
from sweeper.measure.observers.base import Observation, Observer
from sweeper.model import Status, Verdict
from sweeper.process.host_protocol import EVENT_MARK, Bench, Event
from sweeper.process.out_of_resources import does_not_fit
from sweeper.process.output import Output

_EVENT_MARK = EVENT_MARK.encode()
# Python's faulthandler prints these as the process ends.
_TIMED_OUT = re.compile(r"Timeout \([0-9:. a-z,]+\)!\nThread ")
_FATAL_ERROR = re.compile(r"Fatal Python error: (.*)")


@dataclass
class Turn:
    """A turn is one point's share of a function's process. It is stored as that point's launch."""

    position: int  # of the point, in the process's job
    observers: Sequence[Observer]
    output: Output
    earlier_calls: int = 0  # at its point in this process, which were warm-ups
    part: int | None = None  # the number of its NVTX range, once it has returned
    started: float = field(default_factory=time.time)
    seconds: float = 0.0  # what is measured: its regions and a call of each bench, or with neither all of it
    whole_seconds: float = 0.0  # until the function returned or failed, without the warm-up and the repeats of a bench
    region_seconds: float | None = None
    has_region: bool = False  # or a bench, each of whose timed calls is within one
    benches: Sequence[Bench] = ()
    is_interpreted: bool = False  # a library ran its kernels on the CPU
    warm_up_began: float | None = None  # it is set while the function is within a call that has no cutoff
    warm_up_seconds: float = 0.0
    verdict: Verdict = field(default_factory=Verdict)
    observations: Sequence[Observation] = ()

    @property
    def has_worked(self) -> bool:
        return self.verdict.status == Status.OK

    @property
    def keeps_caches(self) -> bool:
        """Return whether the function has asked for a call to be measured with warm caches."""
        return any(not bench.flush for bench in self.benches)

    def note_warm_up(self, *, opens: bool) -> None:
        if self.warm_up_began is not None:
            self.warm_up_seconds += time.time() - self.warm_up_began
        self.warm_up_began = time.time() if opens else None

    def note_return(self, facts: dict[str, Any]) -> None:
        self.part = facts["part"]
        self.whole_seconds = facts["whole_seconds"]
        self.region_seconds = facts["region_seconds"]
        self.benches = [Bench(**bench) for bench in facts["benches"]]
        self.is_interpreted = facts["is_interpreted"]
        self.has_region = self.has_region or bool(self.benches)
        self.seconds = self.whole_seconds
        if self.benches or self.region_seconds is not None:
            bench_seconds = sum(statistics.median_low(bench.seconds) for bench in self.benches)
            self.seconds = bench_seconds + (self.region_seconds or 0.0)


class Follower:
    """A follower reads a process's events out of its output, and so knows whose turn it is."""

    def __init__(self, observers_at: Callable[[int], Sequence[Observer]], on_end: Callable[[Turn], None]) -> None:
        """`observers_at` makes the observers for a position in the job, and `on_end` is given each finished turn."""
        self._observers_at = observers_at
        self._on_end = on_end
        self._unread = b""  # what may be the start of an event's line
        self.current: Turn | None = None
        self.has_python_started = False
        self.has_turn_begun = False
        self.has_broken_down = False  # the process could not go on after one of its turns
        self.why_unusable: str | None = None  # why the function cannot be called at all

    def printed(self, data: bytes) -> None:
        """Take the next part of the process's output."""
        text = self._unread + data
        while True:
            before, mark, after = text.partition(_EVENT_MARK)
            event_line, newline, rest = after.partition(b"\n")
            if not mark or not newline:
                break
            self._give_to_turn(before)
            self._handle_event(json.loads(event_line))
            text = rest

        unread_from = _start_of_unfinished_event(text)
        self._give_to_turn(text[:unread_from])
        self._unread = text[unread_from:]

    def cut_short(self, exit_code: int, timeout: float | None, ended_at: float) -> None:
        """End the current turn, since the process has ended within it. `ended_at` is by `time.time`."""
        turn = self.current
        assert turn
        turn.whole_seconds = ended_at - turn.started - turn.warm_up_seconds
        self._give_to_turn(self._unread)
        self.has_broken_down = True
        text = turn.output.text
        if timeout and _TIMED_OUT.search(text):
            self._end_turn(turn, timed_out(timeout))
            return
        message = f"the function's process {how_it_ended(exit_code)}"
        fatal_error = _FATAL_ERROR.search(text)
        if fatal_error:
            message += f": {fatal_error[1]}"
        self._end_turn(turn, Verdict(Status.FAILED, message))

    def _give_to_turn(self, data: bytes) -> None:
        if data and self.current:
            self.current.output.feed(data)

    def _handle_event(self, facts: dict[str, Any]) -> None:
        turn = self.current
        match facts["event"]:
            case Event.START:
                self.has_python_started = True
            case Event.UNUSABLE:
                self.why_unusable = facts["error"]
            case Event.BEGIN:  # it comes again after each warm-up, whose turn is then dropped
                self._begin_turn(facts["position"])
            case Event.REGION if turn:
                turn.has_region = True
                for observer in turn.observers:
                    observer.region(opens=facts["opens"], calls=facts.get("calls", 1))
            case Event.WARM_UP if turn:
                turn.note_warm_up(opens=facts["opens"])
            case Event.RETURN if turn:
                turn.note_return(facts)
                self._end_turn(turn, Verdict())
            case Event.RAISE if turn:
                turn.whole_seconds = time.time() - turn.started
                self.has_broken_down = facts["is_fatal"]
                self._end_turn(turn, _verdict_on_error(facts))

    def _begin_turn(self, position: int) -> None:
        observers = self._observers_at(position)
        output = Output(listeners=[observer.printed for observer in observers])
        self.has_turn_begun = True
        earlier_calls = self.current.earlier_calls + 1 if self.current else 0
        self.current = Turn(position=position, observers=observers, output=output, earlier_calls=earlier_calls)

    def _end_turn(self, turn: Turn, verdict: Verdict) -> None:
        self.current = None
        turn.verdict = verdict
        turn.observations = [observer.ended() for observer in turn.observers]
        self._on_end(turn)


def _verdict_on_error(facts: dict[str, Any]) -> Verdict:
    """Return the verdict on a function that has raised an error, given the facts of that event."""
    if facts.get("why_invalid"):
        return Verdict(Status.INVALID, does_not_fit(facts["why_invalid"]))
    return Verdict(Status.FAILED, f"the function raised {facts['error']}")


def _start_of_unfinished_event(text: bytes) -> int:
    """Return where an event may start whose line, or even whose mark, is not whole yet; or else the text's length."""
    start = text.find(_EVENT_MARK)
    if start < 0:
        start = text.find(_EVENT_MARK[:1], -len(_EVENT_MARK))
    return start if start >= 0 else len(text)
