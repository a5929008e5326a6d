"""Decides from its exit and its profiler's complaints whether a launch worked, and says why in one line."""

import signal
from collections.abc import Callable

from sweeper.measure.cause import cause_in
from sweeper.model import Diagnosis, Scope, Verdict
from sweeper.process.launcher import Exit
from sweeper.process.output import Output
from sweeper.profilers import sanitizer

_OK = Verdict()
_SHELLS_OFFSET = 128
_SIGNALS = frozenset(signal.Signals)


def how_it_ended(code: int) -> str:
    signals = {-int(number): f"was killed by {number.name}" for number in signal.Signals}
    return signals.get(code, f"exited with {code}")


def judge(
    timeout: float | None, ended: Exit, output: Output, diagnosis: Diagnosis | None, held_output: Callable[[], str]
) -> Verdict:
    """Judge a launch. `held_output` gives the part of its output that C held back until it exited."""
    if ended.timed_out:
        return Verdict("timeout", f"it ran past the timeout of {timeout:g} s")
    if diagnosis and diagnosis.scope is Scope.PROGRAM:
        has_crashed = "signal" in diagnosis.cause and not diagnosis.cause.endswith(f" {signal.SIGABRT:d}")
        return _failure(diagnosis.cause, output, held_output(), has_crashed=has_crashed, otherwise=diagnosis.remedy)
    # A profiler that has seen no kernel has only seen the effect of the program's own failure.
    if diagnosis and diagnosis.scope is not Scope.WARNING and not (ended.code and diagnosis.scope is Scope.EMPTY):
        return Verdict("failed", str(diagnosis))
    if ended.code:
        has_crashed = as_signal(ended.code) < 0 and as_signal(ended.code) != -signal.SIGABRT  # abort is deliberate
        return _failure(f"the program {how_it_ended(ended.code)}", output, held_output(), has_crashed=has_crashed)
    return on_complaint(diagnosis)


def as_signal(code: int) -> int:
    """Return minus the signal's number for a code such as 139, by which a shell tells of one. Keep any other."""
    number = code - _SHELLS_OFFSET
    return -number if number in _SIGNALS else code


def _failure(how: str, output: Output, held: str, *, has_crashed: bool, otherwise: str = "") -> Verdict:
    cause = sanitizer.errors_in(output.text) or cause_in(output, held, has_crashed=has_crashed)
    if cause:
        return Verdict("failed", f"{how}: {cause}")
    return Verdict("failed", f"{how}. {otherwise}" if otherwise else how)


def on_complaint(diagnosis: Diagnosis | None) -> Verdict:
    """For a program that did not fail."""
    if not diagnosis:
        return _OK
    return (
        Verdict("ok", str(diagnosis), ("incomplete",))
        if diagnosis.scope is Scope.WARNING
        else Verdict("failed", str(diagnosis))
    )


def combined(first: Verdict, then: Verdict) -> Verdict:
    """The first fault stands, and every flag."""
    decisive = then if first.status == "ok" and then.message else first
    return Verdict(decisive.status, decisive.message, (*first.flags, *then.flags))
