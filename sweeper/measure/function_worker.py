"""Takes many points of a Python function through each pass in one process, and so with one start of the profiler."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from sweeper.build.sources import FileChanged
from sweeper.build.steps import Built
from sweeper.dependencies.watched import Loaded
from sweeper.errors import SweeperError
from sweeper.measure.command import Launch, launch_for, request_for
from sweeper.measure.hosted import Follower, Hosted
from sweeper.measure.judge import combined, how_it_ended, on_complaint
from sweeper.measure.observers.base import Observation, Observer
from sweeper.measure.point_setup import setup_for
from sweeper.measure.profiled import Collected, collect_parts
from sweeper.measure.programs import Upcoming
from sweeper.measure.trial import Blocked
from sweeper.measure.worker import Outcome, Work, Worker
from sweeper.model import Diagnosis, Pass, Sample, Scope, Verdict
from sweeper.process.launcher import Exit
from sweeper.process.output import Output
from sweeper.store.folder import unique

Finished = Callable[[Work], None]
_NOT_OF_PROFILER = (Scope.PROGRAM, Scope.EMPTY, Scope.WARNING)  # the complaints that a sound profiler makes too
SEARCH_PATH = "sys.path"  # the name under which the folders that a function's process imports from are a dependency


def search_path_in_words() -> str:
    """Return the folders that the caller has added to sys.path. The first differs with how sweeper was started."""
    prefixes = (sys.prefix, sys.base_prefix)
    added = [entry for entry in sys.path[1:] if not entry.startswith(prefixes)]
    first = sys.path[0] if sys.path else ""
    is_from_start = first in ("", str(Path.cwd()), str(Path(sys.argv[0]).resolve().parent)) or first.startswith(
        prefixes
    )
    return ascii(added if is_from_start else [first, *added])


class FunctionWorker(Worker):
    """A worker whose points are calls of a Python function."""

    shares_process = True

    def do_all(self, works: Sequence[Work], upcoming: Upcoming, finished: Finished) -> None:
        def done(work: Work, pass_: Pass) -> None:
            if not work.goes_on or pass_.kind is work.passes[-1][0].kind:
                finished(work)

        for kind in (pass_.kind for pass_ in self._setup.passes):
            alike: dict[object, tuple[Pass, list[Work]]] = {}
            due = [(work, pass_) for work in works for pass_, _ in work.passes if pass_.kind is kind and work.goes_on]
            for work, pass_ in due:
                if not kind.launches:
                    self._analyse(work, pass_, upcoming)
                elif self._has_nothing_to_count(pass_):
                    self._store_outcome(work, pass_, 0, Outcome(unique(), Observation()))
                else:
                    process = work.point.spec._replace(function=None, files=())
                    alike.setdefault((pass_, process), (pass_, []))[1].append(work)
                    continue
                done(work, pass_)
            for pass_, sharing in alike.values():
                self._in_processes(sharing, pass_, done)

    def _launch_of(self, work: Work, pass_: Pass, logs: str, scratch: str, *, only_regions: bool = False) -> Launch:
        return launch_for(work.point.spec, self._setup, pass_, "", logs, scratch, only_regions=only_regions)

    def _in_processes(self, works: list[Work], pass_: Pass, done: Callable[[Work, Pass], None]) -> None:
        """After a crash, a new process takes up the points that are left."""
        queue = [works]
        while queue:
            left = queue.pop(0)
            try:
                reached = self._one_process(left, pass_, done)
            except FileChanged as change:
                for work in self._unstored(left, pass_):
                    work.changed = change.path
                    done(work, pass_)
                continue
            # A profiler may lose what came before a crash. Those points go again, in a process of their own.
            queue += filter(None, [self._unstored(left[:reached], pass_), left[reached:]])

    @staticmethod
    def _unstored(works: Sequence[Work], pass_: Pass) -> list[Work]:
        return [work for work in works if not any(result.pass_ == pass_ for result in work.results)]

    def _run_job(
        self,
        works: Sequence[Work],
        pass_: Pass,
        launch: Launch,
        output: Output,
        watch: Callable[[], None],
        *,
        is_bare: bool = False,
    ) -> Exit:
        """Start one process that calls the function at each of these points."""
        calls = [work.point.spec.function for work in works if work.point.spec.function]
        job = {
            "points": [json.loads(call.arguments) for call in calls],
            "optional": calls[0].optional,
            "path": sys.path,
            "warmup": self._setup.specs[pass_.kind].warmup,
            "timeout": self._setup.timeout,
            "profiled": bool(pass_.kind.tool) and not is_bare,
        }
        path = self._store.temporary / f".{unique()}.tmp"
        path.write_text(json.dumps(job), encoding="utf-8")
        launch = replace(launch, started=[*launch.started[:-1], str(path)], bare=[*launch.bare[:-1], str(path)])
        try:
            return self._start(works[0].point, pass_, launch, output, None, watch, is_bare=is_bare)
        finally:
            path.unlink()

    def _one_process(self, works: Sequence[Work], pass_: Pass, done: Callable[[Work, Pass], None]) -> int:
        """Returns how many of the points it reached."""
        process_id, kind, calls, changed = unique(), pass_.kind, list[Hosted](), list[FileChanged]()
        logs = self._logs + process_id
        scratch = self._scratch_for(works[0].point, process_id)
        launch = self._launch_of(works[0], pass_, logs, scratch, only_regions=all(work.has_region for work in works))
        files = list({path for work in works for path in self._programs.files_of(work.point.spec)})

        def observers(at: int) -> list[Observer]:
            return self._observers_of(works[at].point, pass_, launch.name)

        def ended(call: Hosted) -> None:
            calls.append(call)
            self._pace.ended(kind, call.seconds)
            try:
                self._programs.require_unchanged(files)
            except FileChanged as change:
                changed.append(change)
            if not changed and not kind.tool:
                timed = Observation([Sample.single("process", launch.name, "duration", "s", call.seconds)])
                self._store_call(works[call.at], pass_, call, timed, process_id, scratch, self._watch.loaded())
                done(works[call.at], pass_)

        def watch() -> None:
            if call := follower.current:
                self._pace.running(works[call.at].point, pass_, call.started)
                for observer in call.observers:
                    observer.running()

        follower = Follower(observers, ended)
        output = Output([follower.printed])
        if kind.tool:
            self._launcher.begin_logs(logs, launch.temporary)
        if scratch:
            Path(scratch).mkdir(parents=True)
        in_every_key = [path for path in files if all(path in self._programs.files_of(w.point.spec) for w in works)]
        self._begin_watching(works[0].point, launch, Built(""), in_every_key, [SEARCH_PATH])
        self._programs.require_unchanged(files)
        exit_ = self._run_job(works, pass_, launch, output, watch)
        if follower.current:
            self._raise_unless_points_fault(works[0].point, pass_, exit_, None, output, logs)
            follower.cut_short(how_it_ended(exit_.code), self._setup.timeout)
        for change in changed:
            raise change
        if follower.unusable or (follower.has_started and not follower.has_begun):
            if kind.tool:
                self._raise_if_profilers_fault(works[0], pass_, launch, exit_, output, logs, follower)
            self._keep_output(output, logs)
            why = follower.unusable or f"its process {how_it_ended(exit_.code)} while it was imported"
            raise SweeperError(
                f"function: {launch.name} cannot be called: {self._setup.secrets.hide(why).rstrip('.')}."
            )
        if not calls and not kind.tool:
            raise SweeperError(f"function: Python {how_it_ended(exit_.code)} before it began: {output.last_line}")
        if kind.tool:
            wanted = [call for call in calls if call.verdict.status != "ok" or not follower.broke_down]
            loaded = self._watch.loaded()
            profiled = self._profiled(works[0], wanted, pass_, launch, exit_, output, logs)
            has_measured = any(timed.samples for timed, _ in profiled)
            for call, (timed, diagnosis) in zip(wanted, profiled, strict=True):
                work = works[call.at]
                passes_bare = not has_measured and self._passes_bare(work, pass_, launch, call, diagnosis)
                self._store_call(work, pass_, call, timed, process_id, scratch, loaded, passes_bare=passes_bare)
                done(works[call.at], pass_)
        if scratch and all(call.verdict.status == "ok" for call in calls):
            shutil.rmtree(scratch, ignore_errors=True)
        return len(calls)

    def _collect(
        self, first: Work, calls: Sequence[Hosted], pass_: Pass, launch: Launch, ended: Exit, output: Output, logs: str
    ) -> tuple[dict[int | None, Collected], str]:
        """Return what the profiler has of each call, as `collect_parts` does, and the last line that it printed."""
        setup = setup_for(self._setup, first.point.spec)
        spec = setup.specs[pass_.kind]
        request = request_for(setup, pass_, logs, has_parts=True)
        parts = {call.at: call.has_region for call in calls}
        with self._ending(ended, output, logs) as ending:
            collected = collect_parts(spec, pass_, request, ending, launch.name, parts, has_gpu=bool(self._gpus))
        return collected, (ending.messages or "").strip().rpartition("\n")[2]

    def _raise_if_profilers_fault(
        self, first: Work, pass_: Pass, launch: Launch, ended: Exit, output: Output, logs: str, follower: Follower
    ) -> None:
        """Raise Blocked if the profiler complains of a process that ended while it imported the function.

        An error that Python has reported comes before a complaint that sweeper does not know.
        """
        collected, _ = self._collect(first, [], pass_, launch, ended, output, logs)
        _, diagnosis = collected[None]
        if diagnosis and diagnosis.scope not in _NOT_OF_PROFILER:
            self._raise_unless_points_fault(first.point, pass_, ended, diagnosis, output, logs)
            if not follower.unusable:
                raise Blocked(pass_, replace(diagnosis, scope=Scope.MACHINE))

    def _profiled(
        self, first: Work, calls: Sequence[Hosted], pass_: Pass, launch: Launch, ended: Exit, output: Output, logs: str
    ) -> list[Collected]:
        collected, last_message = self._collect(first, calls, pass_, launch, ended, output, logs)
        _, diagnosis = collected[None]
        if not calls and not diagnosis:
            cause = f"it never started Python ({output.last_line or last_message})"
            diagnosis = Diagnosis(cause, "Try `sweeper doctor`.", Scope.MACHINE)
        if diagnosis and diagnosis.scope not in _NOT_OF_PROFILER:
            self._raise_unless_points_fault(first.point, pass_, ended, diagnosis, output, logs)
        if not calls:
            assert diagnosis
            raise Blocked(pass_, replace(diagnosis, scope=Scope.MACHINE))
        return [
            (replace(timed, verdict=combined(on_complaint(complaint), timed.verdict)), complaint)
            for timed, complaint in (collected[call.at] for call in calls)
        ]

    def _passes_bare(self, work: Work, pass_: Pass, launch: Launch, call: Hosted, diagnosis: Diagnosis | None) -> bool:
        """Return whether a call of which the profiler measured nothing may be its fault, and works without it."""
        has_worked = call.verdict.status == "ok"
        ended = Exit(code=0 if has_worked else 1, seconds=call.seconds, timed_out=call.verdict.status == "timeout")
        if (has_worked and not diagnosis) or not self._may_be_profilers_fault(pass_, ended, diagnosis):
            return False
        if has_worked:
            return True
        bare_calls: list[Hosted] = []
        follower = Follower(lambda _: [], bare_calls.append)
        self._run_job([work], pass_, launch, Output([follower.printed]), lambda: None, is_bare=True)
        self._watch.loaded()  # so that what it has written is known to be no input
        return any(bare.verdict.status == "ok" for bare in bare_calls)

    def _store_call(
        self,
        work: Work,
        pass_: Pass,
        call: Hosted,
        timed: Observation,
        process_id: str,
        scratch: str,
        loaded: Loaded,
        *,
        passes_bare: bool = False,
    ) -> None:
        """`loaded` is all that the process has read so far, since a point may use what an earlier one read."""
        launch_id = unique()
        verdict = combined(call.verdict, timed.verdict) if call.verdict.status == "ok" else call.verdict
        observation = self._together(verdict, replace(timed, verdict=Verdict()), call.observations)
        if observation.verdict.status != "ok":
            self._keep_output(call.output, self._logs + launch_id)
        else:
            self._store.share_logs(process_id, launch_id)
        work.has_region = call.has_region
        if pass_.kind.is_timed:
            work.seconds += call.seconds
        seconds = time.time() - call.started if call.whole_seconds is None else call.whole_seconds
        observation = replace(observation, details={**observation.details, "launches": {"seconds": [seconds]}})
        launch = self._launch_of(work, pass_, self._logs + process_id, scratch)
        outcome = Outcome(launch_id, observation, launch, call.started, loaded, passes_bare)
        self._store_outcome(work, pass_, dict(work.passes)[pass_], outcome)
