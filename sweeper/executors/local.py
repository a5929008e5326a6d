"""Measures a plan on this machine, falling back to other profilers where `auto` allows it."""

import contextlib
import logging
from dataclasses import dataclass

from sweeper.build.cache import BuildCache
from sweeper.dependencies.watch import Watch
from sweeper.errors import SweeperError, counted, under
from sweeper.executors.base import Executed, Executor, Reassign
from sweeper.executors.pool import Pool
from sweeper.measure.function_worker import FunctionWorker
from sweeper.measure.pace import Pace
from sweeper.measure.programs import Programs
from sweeper.measure.setup import Setup
from sweeper.measure.trial import Blocked, Trial
from sweeper.measure.worker import Crew, Worker
from sweeper.model import Scope
from sweeper.passes import Role
from sweeper.planning.planner import Assignment, Ledger
from sweeper.planning.recording import store_choices
from sweeper.planning.setups import choose_setup
from sweeper.planning.stages import Stages
from sweeper.planning.tools import AUTO
from sweeper.process.launcher import Launcher
from sweeper.store.writer import Writer

log = logging.getLogger("sweeper")


class Stopped(KeyboardInterrupt):
    def __init__(self, signal: int) -> None:
        self.signal = signal


class CannotProfile(SweeperError):
    """A named profiler met something that would stop it at every point."""


class Local(Executor):
    """The executor that launches on this machine."""

    runs_here = True
    _launches = 0

    @dataclass(frozen=True)
    class Settings:
        """It has none."""

    def execute(self, assignment: Assignment, reassign: Reassign) -> Executed:
        executed = self.measure(assignment, reassign)
        if self._launches:
            log.info(f"Made {counted(self._launches, 'launch', 'launches')}.")
        else:
            log.info("Nothing was launched." if executed.has_stored else "Nothing was left to launch.")
        return executed

    def measure(self, assignment: Assignment, reassign: Reassign) -> Executed:
        told: set[str] = set()
        has_fallen_back = False
        while True:
            setup = self.invocation.setup
            assert setup
            for note in setup.notes:
                if note not in told:
                    log.warning(note)
            told.update(setup.notes)
            try:
                executed = self._attempt(setup, assignment)
                return Executed(executed.run, has_stored=executed.has_stored or has_fallen_back)
            except Blocked as blocked:
                self.invocation.setup = self._work_round(blocked)
                assignment = reassign()
                has_fallen_back = True

    def _work_round(self, blocked: Blocked) -> Setup:
        """Without the metrics that the GPU turned out to lack, or under `auto` without the profiler."""
        invocation, past, scope = self.invocation, self.invocation.past, blocked.diagnosis.scope
        news = set(blocked.lacking) - past.lacking - past.inaccessible
        if news:
            (past.lacking if scope is Scope.REQUEST else past.inaccessible).update(news)
        elif self.campaign.profiler != AUTO or scope is Scope.REQUEST:
            raise CannotProfile(str(blocked)) from None
        else:
            roles = [Role.COUNTERS] if blocked.pass_.kind.reads_counters else list(Role)
            past.ruled_out.update((blocked.pass_.profiler, role) for role in roles)
        try:
            with under(self.campaign.source):
                setup = choose_setup(invocation.specs, invocation.gpus, past)
        except SweeperError as error:
            raise CannotProfile(str(error)) from None
        if not news:
            possible = ", ".join(map(str, setup.runnable)) or "nothing"
            left = " The metrics pass stays pending." if setup.blocked else ""
            log.warning(f"{blocked}\nCarrying on with what is possible: {possible}.{left}")
        return setup

    def _attempt(self, setup: Setup, assignment: Assignment) -> Executed:
        invocation = self.invocation
        run = assignment.run
        launcher = Launcher(self.store)
        builds = BuildCache(self.store, run, invocation.workshop, launcher, invocation.watcher)
        ledger = Ledger(invocation, Programs(setup, invocation.specs.sources, builds, invocation.watcher), assignment)
        stages = Stages(ledger)
        chosen_before = len(stages.search.chosen) if stages.search else 0
        if ledger.progress.total:
            where = f" on {counted(len(setup.workers), 'worker')} ({setup.device})" if setup.workers[0] else ""
            passes = ", ".join(str(pass_) for pass_ in setup.passes if pass_.kind not in ledger.skipped)
            log.info(f"{self.campaign.name}: measuring{where}; passes: {passes}.")

        has_chosen = False
        try:
            self._go_through(stages, ledger, launcher)
        except OSError as error:
            raise self.store.cannot_write(error) from None
        finally:
            ledger.progress.close()
            self._launches += ledger.progress.launches
            with contextlib.suppress(SweeperError):  # the error that matters is that of storing the results
                invocation.watcher.finish()
                if stages.search and len(stages.search.chosen) > chosen_before:
                    run = store_choices(invocation, run, stages.search.chosen)
                    has_chosen = True
        if launcher.signal is not None:
            raise Stopped(launcher.signal)
        return Executed(run, has_stored=ledger.has_results or has_chosen)

    def _go_through(self, stages: Stages, ledger: Ledger, launcher: Launcher) -> None:
        watcher = self.invocation.watcher
        with contextlib.ExitStack() as stack:
            stack.enter_context(launcher.watching())
            writer = stack.enter_context(Writer(self.store, ledger.assignment.run, watcher.save))
            stack.enter_context(under(self.campaign.source))
            trial = Trial(writer, ledger.stored.worked, retrying=self.campaign.retry)
            crew = Crew(self.store, ledger.programs, launcher, trial, Pace())
            worker_class = FunctionWorker if self.campaign.function else Worker
            workers = [
                worker_class(crew, gpus, stack.enter_context(Watch(watcher))) for gpus in ledger.programs.setup.workers
            ]
            for planner in stages:
                Pool(planner, launcher).run(workers)
                if launcher.stopping:
                    return
            trial.close()
