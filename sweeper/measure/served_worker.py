"""This module launches points beside their services, and makes each service a part of what was measured."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sweeper.build.linked_files import SpoiltLaunch
from sweeper.build.steps import Built
from sweeper.dependencies.trace_session import Watch
from sweeper.errors import SweeperError
from sweeper.gpu.devices import Gpu
from sweeper.measure import service_log
from sweeper.measure.blame import raise_unless_points_fault
from sweeper.measure.command import with_port_argument
from sweeper.measure.command_launch import CommandLaunch
from sweeper.measure.function_process import FunctionProcess
from sweeper.measure.function_worker import SEARCH_PATH
from sweeper.measure.observers.base import Observation
from sweeper.measure.outcome import Outcome, overruled
from sweeper.measure.profiler_trial import Blocked
from sweeper.measure.service import Service
from sweeper.measure.station import EndedProcess
from sweeper.measure.worker import Crew, Work, Worker
from sweeper.model import Pass, Status, Verdict
from sweeper.process.launcher import Exit
from sweeper.specs.launch import PlannedPoint, ServiceSpec
from sweeper.store.details import SideTable
from sweeper.store.folder import unique_name
from sweeper.text.display import printable

log = logging.getLogger("sweeper")

_SHOWN_LINES = 10  # of the end of a failed service's log; by judgement


class ServedWorker(Worker):
    """This worker keeps one service running, for as long as the points that it is given share that."""

    def __init__(self, crew: Crew, gpus: Sequence[Gpu], watch: Watch) -> None:
        super().__init__(crew, gpus, watch)
        self._service: Service | None = None
        self._never_ready: dict[ServiceSpec, tuple[Service, Verdict]] = {}  # these are not tried again in this run

    def close(self) -> None:
        if self._service:
            self._service.end()
            self._service = None

    def _launch(self, work: Work, pass_: Pass, repeat: int, built: Built, *, is_last: bool) -> None:
        linked_files = self._station.programs.builds.linked_files
        links_before = linked_files.mend(built.copy)
        service, verdict = self._ready_service(work, pass_, built)
        if linked_files.mend(built.copy) != links_before:
            self.close()
            self._never_ready.pop(service.spec, None)
            raise SpoiltLaunch
        if verdict.status == Status.OK:
            outcome = self._outcome_beside(service, work, pass_, built)
        else:
            outcome = Outcome(launch_id=unique_name(), observation=Observation(verdict=verdict))

        loaded = service.loaded()
        outcome.add_dependencies(loaded.set_ids)
        if loaded.changed_file:
            outcome.loaded = replace(outcome.loaded, changed_file=loaded.changed_file)
        outcome.add_build(built, work.point)
        self._keep_log(service, outcome)
        # A service may have hung, or still be at the requests of a launch that was ended, which would slow the next.
        if service.has_ended or outcome.observation.verdict.status in (Status.TIMEOUT, Status.CUT):
            self.close()
        self._store(work, pass_, repeat, outcome)

    def _ready_service(self, work: Work, pass_: Pass, built: Built) -> tuple[Service, Verdict]:
        """Return a point's service, which is started unless it is running, and the verdict on its start."""
        spec = work.point.spec.service
        assert spec
        if spec in self._never_ready:
            return self._never_ready[spec]
        if self._service and self._service.spec == spec and not self._service.has_ended:
            return self._service, Verdict()

        self.close()
        service = Service(self._station, work.point, built)
        self._service = service
        began = time.monotonic()
        try:
            verdict = service.start()
        except Exception:
            self.close()
            raise
        work.service_seconds = time.monotonic() - began
        if verdict.status != Status.OK:
            self._blame_service(service, verdict, work.point, pass_)
            self._never_ready[spec] = (service, verdict)
        return service, verdict

    def _outcome_beside(self, service: Service, work: Work, pass_: Pass, built: Built) -> Outcome:
        """Make one launch, and return its outcome. That is a failure if the service has not come through it."""
        is_warm = work.is_warm and work.point.id in service.served_ids  # a new start is cold again
        service.served_ids.add(work.point.id)
        try:
            if work.point.spec.function:
                outcome = self._call_function(work, pass_, service.port)
            else:
                outcome = self._run_command(work, pass_, built, is_warm=is_warm)
        except SpoiltLaunch:
            self.close()  # the service may have the shared file too
            raise
        except (Blocked, SweeperError):
            if not service.has_ended:  # otherwise, the process only seemed broken, since it was killed half-way
                raise
            outcome = Outcome(launch_id=unique_name(), observation=Observation())

        verdict = service.verdict_after_launch(has_launch_failed=outcome.observation.verdict.status != Status.OK)
        if verdict.status == Status.OK:
            return outcome
        self._blame_service(service, verdict, work.point, pass_)
        return replace(outcome, observation=_failed(outcome.observation, verdict), passes_bare=False, kept_answer=None)

    def _run_command(self, work: Work, pass_: Pass, built: Built, *, is_warm: bool) -> Outcome:
        launch = CommandLaunch(self._station, work.point, pass_, built, work.terms)
        with launch.answer.reserved():
            launch.run(is_warm=is_warm, may_overlap=False)
            work.is_warm = True
            return launch.outcome()

    def _call_function(self, work: Work, pass_: Pass, port: str) -> Outcome:
        """Call a function in a process of its own, so that the service's end can only be this point's doing."""
        outcomes: list[Outcome] = []
        process = FunctionProcess(
            self._station,
            [replace(work.point, spec=with_port_argument(work.point.spec, port))],
            pass_,
            lambda _position, outcome: outcomes.append(outcome),
            terms=[work.terms],
            tolerance=self._station.setup.specs[pass_.kind].tolerance if work.point.spec.verification else None,
            only_regions=work.has_region,
            keeps_caches=work.keeps_caches,
            tools=[SEARCH_PATH],
        )
        process.run()
        if process.wrongly_flushed:
            work.keeps_caches = True
            return self._call_function(work, pass_, port)
        (outcome,) = outcomes
        work.has_region = outcome.has_region
        work.keeps_caches = outcome.keeps_caches
        return outcome

    def _blame_service(self, service: Service, verdict: Verdict, point: PlannedPoint, pass_: Pass) -> None:
        """Show the end of a failed service's log. Raise instead if the scheduler or a lost GPU has ended it."""
        ended = Exit(code=service.own_exit_code or 0, seconds=0.0, timed_out=verdict.status == Status.TIMEOUT)
        process = EndedProcess(point=point, pass_=pass_, exit=ended, output=service.output, logs="")
        raise_unless_points_fault(self._station, process, diagnosis=None)

        lines = [printable(line) for line in service.output.text.splitlines() if line.strip()][-_SHOWN_LINES:]
        ending = "ends with:" if lines else "is empty."
        log.warning("\n  ".join([f"{service.title} has failed. Its log, {service.shown_log}, {ending}", *lines]))

    def _keep_log(self, service: Service, outcome: Outcome) -> None:
        """Make the service's log one of a launch's. A launch with a folder of its own gets a copy if it has failed."""
        station = self._station
        folder = Path(station.logs_for(outcome.launch_id))
        if not folder.exists():
            station.store.share_logs(service.id, outcome.launch_id)
        elif outcome.observation.verdict.status != Status.OK:
            (folder / service_log.FILE_NAME).write_text(service.output.text, encoding="utf-8")


def _failed(observation: Observation, verdict: Verdict) -> Observation:
    """Return what is kept of a launch whose service has failed: its output and its time, but nothing to rank."""
    kept_tables = (SideTable.OUTPUT, SideTable.LAUNCHES)
    details = {name: rows for name, rows in observation.details.items() if name in kept_tables}
    is_invalid = observation.verdict.status == Status.INVALID
    return overruled(Observation(verdict=verdict, details=details), observation.verdict.message if is_invalid else None)
