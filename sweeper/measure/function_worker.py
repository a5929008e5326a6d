"""Takes many points of a Python function through each pass in one process, and so with one start of the profiler."""

import json
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from sweeper.build.sources import FileChanged
from sweeper.errors import SweeperError
from sweeper.measure.command import Launch, launch_for, request_for
from sweeper.measure.hosted import Follower, Hosted
from sweeper.measure.judge import combined, how_it_ended, on_complaint
from sweeper.measure.observers.base import Observation, Observer
from sweeper.measure.profiled import collect_parts
from sweeper.measure.programs import Upcoming
from sweeper.measure.trial import Blocked
from sweeper.measure.worker import Work, Worker, keep_output
from sweeper.model import Diagnosis, Pass, Sample, Scope, Verdict
from sweeper.process.launcher import Exit
from sweeper.process.output import Output
from sweeper.store.folder import unique

Finished = Callable[[Work], None]


class FunctionWorker(Worker):
    shares_process = True

    def do_all(self, works: Sequence[Work], upcoming: Upcoming, finished: Finished) -> None:
        def done(work: Work, pass_: Pass) -> None:
            if not self._goes_on(work) or pass_.kind is work.passes[-1][0].kind:
                finished(work)

        for kind in (each.kind for each in self._setup.passes):
            alike: dict[object, tuple[Pass, list[Work]]] = {}
            for work, pass_ in [
                (w, each) for w in works for each, _ in w.passes if each.kind is kind and self._goes_on(w)
            ]:
                if not kind.launches:
                    self._analyse(work, pass_, upcoming)
                elif self._has_nothing_to_count(pass_):
                    self._store_result(work, pass_, 0, unique(), None, Observation())
                else:
                    launch = self._launch_of(work, pass_, "", "")
                    key = (
                        pass_,
                        repr((launch.bare[:-1], launch.env, launch.cwd, launch.stdin)),
                        len(self._gpus_at(work.point)),
                    )
                    alike.setdefault(key, (pass_, []))[1].append(work)
                    continue
                done(work, pass_)
            for pass_, own in alike.values():
                self._in_processes(own, pass_, done)

    @staticmethod
    def _goes_on(work: Work) -> bool:
        return not work.changed and not (work.results and work.results[-1].ends_point)

    def _launch_of(self, work: Work, pass_: Pass, logs: str, scratch: str, *, only_regions: bool = False) -> Launch:
        return launch_for(
            self._revisions, self._setup, pass_, work.point.values, "", logs, scratch, only_regions=only_regions
        )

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

    def _write_job(self, works: Sequence[Work], pass_: Pass, path: Path) -> None:
        campaign = self._campaign
        job = {"points": [campaign.arguments(work.point.values) for work in works], "path": sys.path}
        settings = {"warmup": campaign.warmup, "timeout": campaign.timeout, "profiled": bool(pass_.kind.tool)}
        path.write_text(json.dumps({**job, **settings, "optional": campaign.optional_arguments}), encoding="utf-8")

    def _one_process(self, works: Sequence[Work], pass_: Pass, done: Callable[[Work, Pass], None]) -> int:
        """Returns how many of the points it reached."""
        process_id, kind, calls, changed = unique(), pass_.kind, list[Hosted](), list[FileChanged]()
        logs, scratch = self._logs + process_id, str(self._scratch / process_id) if self._scratch else ""
        launch = self._launch_of(works[0], pass_, logs, scratch, only_regions=all(work.has_region for work in works))
        files = list({path for work in works for path in self._revisions.files(work.point.values)})

        def observers(at: int) -> list[Observer]:
            return self._observers_of(works[at].point, pass_, launch.name)

        def ended(call: Hosted) -> None:
            calls.append(call)
            self._pace.ended(kind, call.seconds)
            try:
                self._sources.require_unchanged(files)
            except FileChanged as change:
                changed.append(change)
            if not changed and not kind.tool:
                timed = Observation([Sample.single("process", launch.name, "duration", "s", call.seconds)])
                self._store_call(works[call.at], pass_, call, timed, process_id, scratch)
                done(works[call.at], pass_)

        def watch(marker: str) -> None:
            if call := follower.current:
                self._pace.running(works[call.at].point, pass_, call.started)
                for observer in call.observers:
                    observer.running(marker)

        follower = Follower(observers, ended)
        output, job = Output([follower.printed]), self._store.temporary / f".{process_id}.tmp"
        for folder in filter(None, [logs if kind.tool else "", scratch]):
            Path(folder).mkdir(parents=True)
        self._write_job(works, pass_, job)
        try:
            self._sources.require_unchanged(files)
            exit_ = self._start(works[0].point, launch, [*launch.argv[:-1], str(job)], output, None, watch)
        finally:
            job.unlink()
        if follower.current:
            self._raise_unless_points_fault(pass_, exit_, None, output, logs)
            follower.cut_short(how_it_ended(exit_.code), self._campaign.timeout)
        for change in changed:
            raise change
        if follower.unusable or (follower.has_started and not follower.has_begun):
            keep_output(output, logs)
            why = follower.unusable or f"its process {how_it_ended(exit_.code)} while it was imported"
            raise SweeperError(f"function: {launch.name} cannot be called: {why.rstrip('.')}.")
        if not calls and not kind.tool:
            raise SweeperError(f"function: Python {how_it_ended(exit_.code)} before it began: {output.last_line}")
        if kind.tool:
            wanted = [call for call in calls if call.verdict.status != "ok" or not follower.broke_down]
            for call, timed in zip(wanted, self._profiled(wanted, pass_, launch, exit_, output, logs), strict=True):
                self._store_call(works[call.at], pass_, call, timed, process_id, scratch)
                done(works[call.at], pass_)
        if scratch and all(call.verdict.status == "ok" for call in calls):
            shutil.rmtree(scratch, ignore_errors=True)
        return len(calls)

    def _profiled(
        self, calls: Sequence[Hosted], pass_: Pass, launch: Launch, ended: Exit, output: Output, logs: str
    ) -> list[Observation]:
        request = request_for(self._campaign, self._setup, pass_, logs)
        parts, has_gpu = {call.at: call.has_region for call in calls}, bool(self._gpus)
        found = collect_parts(
            self._campaign, pass_, request, ended.code, output.text, launch.name, parts, has_gpu=has_gpu
        )
        diagnosis = found[None][1]
        if not calls and not diagnosis:
            diagnosis = Diagnosis(
                f"it never started Python ({output.last_line})", "Try `sweeper doctor`.", Scope.MACHINE
            )
        if diagnosis and diagnosis.scope not in (Scope.PROGRAM, Scope.EMPTY, Scope.WARNING):
            self._raise_unless_points_fault(pass_, ended, diagnosis, output, logs)
        if not calls:
            assert diagnosis
            raise Blocked(pass_, replace(diagnosis, scope=Scope.MACHINE))
        return [
            replace(timed, verdict=combined(on_complaint(own), timed.verdict))
            for timed, own in (found[call.at] for call in calls)
        ]

    def _store_call(
        self, work: Work, pass_: Pass, call: Hosted, timed: Observation, process_id: str, scratch: str
    ) -> None:
        launch_id, verdict = (
            unique(),
            combined(call.verdict, timed.verdict) if call.verdict.status == "ok" else call.verdict,
        )
        found = self._together(verdict, replace(timed, verdict=Verdict()), call.observations)
        if found.verdict.status != "ok":
            keep_output(call.output, self._logs + launch_id)
        else:
            self._store.share_logs(process_id, launch_id)
        work.has_region, work.seconds = call.has_region, work.seconds + (call.seconds if pass_.kind.is_timed else 0)
        found = replace(
            found, details={**found.details, **({"launches": {"seconds": [call.seconds]}} if pass_.kind.tool else {})}
        )
        launch, repeat = self._launch_of(work, pass_, self._logs + process_id, scratch), dict(work.passes)[pass_]
        self._store_result(work, pass_, repeat, launch_id, launch, found, started=call.started)
