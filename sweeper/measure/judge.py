"""This module decides from its exit and its profiler's complaints whether a launch worked, and says why in one line."""

import signal
from collections.abc import Callable

from sweeper.measure.failure_cause import cause_in
from sweeper.model import Diagnosis, Scope, Status, Verdict
from sweeper.process.launcher import Exit
from sweeper.process.output import Output
from sweeper.profilers import compute_sanitizer
from sweeper.text.display import quantity

SHELL_SIGNAL_OFFSET = 128  # a shell exits with this plus the number of the signal that ended its program
_SIGNAL_NAMES = {int(number): number.name for number in signal.Signals}
_OK = Verdict()  # made once, since nearly every launch gets it


def judge(
    timeout: float | None, ended: Exit, output: Output, diagnosis: Diagnosis | None, held_output: Callable[[], str]
) -> Verdict:
    """Judge a launch. `held_output` gives the part of its output that C held back until it exited."""
    if ended.timed_out:
        return timed_out(timeout)
    if diagnosis and diagnosis.scope is Scope.PROGRAM:
        has_crashed = _tells_of_crash(diagnosis)
        return _failure(diagnosis.cause, output, held_output(), has_crashed=has_crashed, remedy=diagnosis.remedy)
    if ended.code == 0:
        return verdict_on_complaint(diagnosis)

    # A profiler that lacks some kernels, or all, has only seen the effect of the program's own failure.
    if diagnosis and diagnosis.scope not in (Scope.WARNING, Scope.EMPTY, Scope.PARTIAL):
        return Verdict(Status.FAILED, str(diagnosis))
    how = f"the program {how_it_ended(ended.code)}"
    return _failure(how, output, held_output(), has_crashed=_is_crash(ended.code))


def cut_off(verdict: Verdict, cutoff_seconds: float | None) -> Verdict:
    """Return the verdict on a launch that had these seconds in place of its timeout, if any."""
    if not cutoff_seconds or verdict.status != Status.TIMEOUT:
        return verdict
    return Verdict(Status.CUT, f"its launch takes at least {quantity(cutoff_seconds, 's')}, so cutoff has ended it")


def timed_out(timeout: float | None) -> Verdict:
    """Return the verdict on a launch that was ended at its timeout."""
    return Verdict(Status.TIMEOUT, f"it ran past the timeout of {timeout:g} s")


def verdict_on_complaint(diagnosis: Diagnosis | None) -> Verdict:
    """Judge a launch whose program did not fail by what its profiler had to say, if anything."""
    if not diagnosis:
        return _OK
    if diagnosis.scope is Scope.WARNING:
        return Verdict(Status.OK, str(diagnosis), flags=diagnosis.flags)
    return Verdict(Status.FAILED, str(diagnosis))


def combined(first: Verdict, then: Verdict) -> Verdict:
    """Return one verdict for two. The first fault stands, and the flags of both are kept."""
    decisive = then if first.status == Status.OK and then.message else first
    return Verdict(decisive.status, decisive.message, flags=(*first.flags, *then.flags))


def how_it_ended(code: int) -> str:
    """Return the end of a sentence about a process, such as "exited with 3" or "was killed by SIGSEGV"."""
    if -code in _SIGNAL_NAMES:
        return f"was killed by {_SIGNAL_NAMES[-code]}"
    return f"exited with {code}"


def as_signal(code: int) -> int:
    """Return minus the signal's number for a code such as 139, by which a shell tells of one. Keep any other code."""
    number = code - SHELL_SIGNAL_OFFSET
    return -number if number in _SIGNAL_NAMES else code


def _is_crash(code: int) -> bool:
    """Return whether a signal took the program by surprise. An abort is deliberate, so its last words count."""
    code = as_signal(code)
    return code < 0 and code != -signal.SIGABRT


def _tells_of_crash(diagnosis: Diagnosis) -> bool:
    """Return whether a profiler says that a signal other than an abort has ended the program."""
    return "signal" in diagnosis.cause and not diagnosis.cause.endswith(f" {signal.SIGABRT:d}")


def _failure(how: str, output: Output, held: str, *, has_crashed: bool, remedy: str = "") -> Verdict:
    """Return the verdict on a program that failed, with the cause that it printed, or else with the remedy."""
    cause = compute_sanitizer.errors_in(output.text)
    if not cause:
        cause = cause_in(output, held, has_crashed=has_crashed)
    if cause:
        return Verdict(Status.FAILED, f"{how}: {cause}")
    if remedy:
        return Verdict(Status.FAILED, f"{how}. {remedy}")
    return Verdict(Status.FAILED, how)
