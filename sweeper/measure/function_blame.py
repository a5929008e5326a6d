"""This module finds the faults of a function's process that are no single point's: the import's, or the profiler's."""

from collections.abc import Sequence
from dataclasses import replace

from sweeper.errors import SweeperError
from sweeper.measure.blame import raise_unless_points_fault
from sweeper.measure.function_output import Follower, Turn
from sweeper.measure.judge import how_it_ended
from sweeper.measure.profiler_files import finish_logs, read_profiler_results
from sweeper.measure.profiler_samples import ProfilerResults
from sweeper.measure.profiler_trial import Blocked
from sweeper.measure.station import EndedProcess, Station
from sweeper.model import Diagnosis, Scope

# A profiler that works makes these complaints too.
_SCOPES_OF_SOUND_PROFILER = (Scope.PROGRAM, Scope.PARTIAL, Scope.EMPTY, Scope.WARNING)


def raise_if_function_is_unusable(station: Station, process: EndedProcess, follower: Follower, name: str) -> None:
    """Raise an error if the function could not be imported or does not take its arguments."""
    has_died_in_import = follower.has_python_started and not follower.has_turn_begun
    if not follower.why_unusable and not has_died_in_import:
        return

    if process.pass_.kind.tool:
        results = read_profiler_results(station, process, name)
        finish_logs(station, results, are_calls_stored=False)
        diagnosis = results.diagnosis
        if diagnosis and diagnosis.scope not in _SCOPES_OF_SOUND_PROFILER:
            raise_unless_points_fault(station, process, diagnosis)
            if not follower.why_unusable:  # an error that Python reports says more than an unknown complaint
                raise Blocked(process.pass_, replace(diagnosis, scope=Scope.MACHINE))

    station.keep_output(process.output, process.logs)
    reason = follower.why_unusable or f"its process {how_it_ended(process.exit.code)} while it was imported"
    reason = station.setup.secrets.hide(reason).rstrip(".")
    raise SweeperError(f"function: {name} cannot be called: {reason}.")


def raise_if_profiler_is_broken(
    station: Station, process: EndedProcess, results: ProfilerResults, *, has_reached_a_point: bool
) -> None:
    """Raise Blocked if the profiler's complaint would hit every point, or if no point was reached under it."""
    diagnosis = results.diagnosis
    if not diagnosis and not has_reached_a_point:
        last_message = results.messages.strip().rpartition("\n")[2]
        cause = f"it never started Python ({process.output.last_line or last_message})"
        diagnosis = Diagnosis(cause=cause, remedy="Try `sweeper doctor`.", scope=Scope.MACHINE)
    if not diagnosis:
        return
    if diagnosis.scope not in _SCOPES_OF_SOUND_PROFILER:
        raise_unless_points_fault(station, process, diagnosis)
    if not has_reached_a_point:
        raise Blocked(process.pass_, replace(diagnosis, scope=Scope.MACHINE))


def may_have_lost_turns(follower: Follower, turns: Sequence[Turn], diagnosis: Diagnosis | None) -> bool:
    """Return whether the turns that worked need another process, since one point may have spoilt their trace."""
    if follower.has_broken_down:  # the profiler may have lost what came before the crash
        return True
    return diagnosis is not None and diagnosis.scope is Scope.PARTIAL and len(turns) > 1
