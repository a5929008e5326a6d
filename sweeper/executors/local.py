"""The local executor measures a plan on this machine, and falls back to other profilers where `auto` allows it."""

import contextlib
import logging
from dataclasses import replace

from sweeper.build.cache import BuildCache
from sweeper.config.schema import AUTO
from sweeper.dependencies.trace_session import Watch
from sweeper.errors import SweeperError, counted, under
from sweeper.executors.base import Executed, Executor, Reassign
from sweeper.executors.overlap import may_overlap
from sweeper.executors.pool import Pool
from sweeper.executors.service_pool import ServicePool
from sweeper.measure.compiling_worker import CompilingFunctionWorker, CompilingServedWorker
from sweeper.measure.function_worker import FunctionWorker
from sweeper.measure.profiler_trial import Blocked, Trial
from sweeper.measure.programs import Programs
from sweeper.measure.served_worker import ServedWorker
from sweeper.measure.setup import Setup
from sweeper.measure.slow_launch_notice import Pace
from sweeper.measure.worker import Crew, Worker
from sweeper.model import Scope
from sweeper.passes import Role
from sweeper.planning.counting.recording import store_choices
from sweeper.planning.ledger import Ledger
from sweeper.planning.planner import Assignment
from sweeper.planning.setups import choose_setup
from sweeper.planning.stages import Stages
from sweeper.process.launcher import Launcher
from sweeper.store.writer import Writer

log = logging.getLogger("sweeper")


class Stopped(KeyboardInterrupt):
    """A signal has stopped the run. The launches that had ended by then are stored."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


class CannotProfile(SweeperError):
    """A named profiler met something that would stop it at every point."""


class Local(Executor):
    """This executor launches on this machine, with a worker for each set of GPUs that a launch needs."""

    runs_here = True
    _launches = 0  # made so far, with all the set-ups that were tried

    def execute(self, assignment: Assignment, reassign: Reassign) -> Executed:
        executed = self.measure(assignment, reassign)
        if self._launches:
            log.info(f"Made {counted(self._launches, 'launch', 'launches')}.")
        else:
            log.info("Nothing was launched." if executed.has_stored else "Nothing was left to launch.")
        return executed

    def measure(self, assignment: Assignment, reassign: Reassign) -> Executed:
        """Measure an assignment. Whenever a profiler turns out to be blocked, start again with another set-up."""
        shown_notes: set[str] = set()
        has_fallen_back = False
        while True:
            setup = self.invocation.setup
            assert setup
            for note in setup.notes:
                if note not in shown_notes:
                    log.warning(note)
            shown_notes.update(setup.notes)
            try:
                executed = self._measure_with(setup, assignment)
                return replace(executed, has_stored=executed.has_stored or has_fallen_back)
            except Blocked as blocked:
                self.invocation.setup = self._fallback_setup(blocked)
                assignment = reassign()
                has_fallen_back = True

    def _fallback_setup(self, blocked: Blocked) -> Setup:
        """Return a set-up without the metrics that turned out to be missing, or under `auto` without the profiler."""
        experience = self.invocation.experience
        is_request_at_fault = blocked.diagnosis.scope is Scope.REQUEST
        newly_missing = set(blocked.lacking) - experience.lacking - experience.inaccessible
        if newly_missing:
            missing = experience.lacking if is_request_at_fault else experience.inaccessible
            missing.update(newly_missing)
            return self._new_setup()

        if self.campaign.profiler != AUTO or is_request_at_fault:
            raise CannotProfile(str(blocked)) from None
        # A profiler that cannot read counters may still take times. One that cannot take times is of no use.
        roles = [Role.COUNTERS] if blocked.pass_.kind.reads_counters else list(Role)
        experience.ruled_out.update((blocked.pass_.profiler, role) for role in roles)
        setup = self._new_setup()
        possible = ", ".join(map(str, setup.runnable)) or "nothing"
        pending = " The metrics pass stays pending." if setup.blocked else ""
        log.warning(f"{blocked}\nCarrying on with what is possible: {possible}.{pending}")
        return setup

    def _new_setup(self) -> Setup:
        invocation = self.invocation
        try:
            with under(self.campaign.source):
                return choose_setup(invocation.specs, invocation.gpus, invocation.experience)
        except SweeperError as error:
            raise CannotProfile(str(error)) from None

    def _measure_with(self, setup: Setup, assignment: Assignment) -> Executed:
        """Measure an assignment with one set-up. A search's choices are recorded however that ends."""
        invocation = self.invocation
        run = assignment.run
        launcher = Launcher(self.store)
        builds = BuildCache(self.store, run, invocation.workshop, launcher, invocation.watcher)
        programs = Programs(setup, invocation.specs.sources, builds, invocation.watcher)
        ledger = Ledger(invocation, programs, assignment)
        stages = Stages(ledger)
        chosen_before = len(stages.search.chosen) if stages.search else 0
        if ledger.progress.total:
            self._announce(setup, ledger)

        has_chosen = False
        try:
            self._work_through(stages, ledger, launcher)
        except OSError as error:
            raise self.store.cannot_write(error) from None
        finally:
            ledger.progress.close()
            self._launches += ledger.progress.launches
            with contextlib.suppress(SweeperError):  # the error that matters is that of storing the results
                invocation.watcher.finish()
                if stages.search and len(stages.search.chosen) > chosen_before:
                    run = store_choices(invocation, run, stages.search.chosen, stages.search.ruled_out)
                    has_chosen = True
        if launcher.signal is not None:
            raise Stopped(launcher.signal)
        return Executed(run, has_stored=ledger.has_results or has_chosen)

    def _announce(self, setup: Setup, ledger: Ledger) -> None:
        has_gpus = bool(setup.workers[0])
        place = f" on {counted(len(setup.workers), 'worker')} ({setup.device})" if has_gpus else ""
        passes = ", ".join(str(pass_) for pass_ in setup.passes if pass_.kind not in ledger.skipped)
        log.info(f"{self.campaign.name}: measuring{place}; passes: {passes}.")

    def _work_through(self, stages: Stages, ledger: Ledger, launcher: Launcher) -> None:
        """Make the workers, and have them do the work of each stage in turn."""
        watcher = self.invocation.watcher
        with contextlib.ExitStack() as stack:
            stack.enter_context(launcher.watching())
            writer = stack.enter_context(Writer(self.store, ledger.assignment.run, watcher.save))
            stack.enter_context(under(self.campaign.source))
            trial = Trial(writer, ledger.stored.worked, retrying=self.campaign.retry)
            overlaps = may_overlap(self.campaign, ledger.programs.setup)
            crew = Crew(self.store, ledger.programs, launcher, trial, Pace(), overlaps=overlaps)
            workers = []
            for gpus in ledger.programs.setup.workers:
                worker = self._worker_class()(crew, gpus, stack.enter_context(Watch(watcher)))
                workers.append(stack.enter_context(contextlib.closing(worker)))
            for planner in stages:
                pool = ServicePool(planner, launcher, ledger) if self.campaign.service else Pool(planner, launcher)
                pool.run(workers)
                if launcher.stopping:
                    return
            trial.close()

    def _worker_class(self) -> type[Worker]:
        if self.campaign.static:
            return CompilingServedWorker if self.campaign.service else CompilingFunctionWorker
        if self.campaign.service:
            return ServedWorker
        return FunctionWorker if self.campaign.function else Worker
