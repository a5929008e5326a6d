"""Decides from its exit and its profiler's complaints whether a launch worked, and says why in one line."""

import signal

from sweeper.model import Diagnosis, Scope, Verdict
from sweeper.process.launcher import Exit
from sweeper.process.output import Output

_OK = Verdict()


def how_it_ended(code: int) -> str:
    signals = {-int(number): f"was killed by {number.name}" for number in signal.Signals}
    return signals.get(code, f"exited with {code}")


def judge(timeout: float | None, ended: Exit, output: Output, diagnosis: Diagnosis | None) -> Verdict:
    if ended.timed_out:
        return Verdict("timeout", f"it ran past the timeout of {timeout:g} s")
    if diagnosis and diagnosis.scope is Scope.PROGRAM:
        said = [line.strip() for line in output.text[-4096:].splitlines() if line.strip() and line[:2] != "=="]
        return Verdict("failed", f"{diagnosis.cause}: {said[-1][:300]}" if said else str(diagnosis))
    if diagnosis and diagnosis.scope is not Scope.WARNING and not (ended.code and diagnosis.scope is Scope.EMPTY):
        return Verdict("failed", str(diagnosis))
    if ended.code:
        how = how_it_ended(ended.code)
        return Verdict("failed", f"the program {how}: {output.last_line}" if output.last_line else f"the program {how}")
    return on_complaint(diagnosis)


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
