"""Measures a plan on this machine, falling back to other profilers where `auto` allows it."""

import logging
from dataclasses import dataclass, replace

import pandas as pd

from sweeper.build.cache import BuildCache
from sweeper.errors import SweeperError, counted, under
from sweeper.executors.base import Executed, Executor
from sweeper.executors.pool import Pool
from sweeper.measure import provenance
from sweeper.measure.function_worker import FunctionWorker
from sweeper.measure.pace import Pace
from sweeper.measure.programs import Programs
from sweeper.measure.setup import Setup, choose_setup
from sweeper.measure.tools import AUTO
from sweeper.measure.trial import Blocked, Trial
from sweeper.measure.worker import Worker
from sweeper.model import Scope
from sweeper.passes import Role
from sweeper.planning.invocation import Plan
from sweeper.planning.search import Search, searched_before
from sweeper.planning.sweep import Sweep
from sweeper.process.launcher import Launcher
from sweeper.store.records import PassSet, Run
from sweeper.store.stored import current_for
from sweeper.store.writer import Writer

log = logging.getLogger("sweeper")


class Stopped(KeyboardInterrupt):
    def __init__(self, signal: int) -> None:
        self.signal = signal


class CannotProfile(SweeperError):
    """A named profiler met something that would stop it at every point."""


class Local(Executor):
    runs_here = True
    _launches = 0

    @dataclass(frozen=True)
    class Settings:
        """It has none."""

    def execute(self, run: Run, plan: Plan) -> Executed:
        setup, rows = self.measure(run, plan)
        if setup is not self.invocation.setup:
            machine = provenance.describe_machine(self.invocation.specs, setup)
            run = replace(run, pass_sets=[PassSet(setup.device, setup.passes)], machine=machine)
        if setup is not self.invocation.setup or self.campaign.search:  # a search meets its programs as it goes
            run = replace(run, blocked=sorted(kind.name for kind in setup.blocked))
            self.store.record_run(run)
        if self._launches:
            log.info(f"Made {counted(self._launches, 'launch', 'launches')}.")
        else:
            log.info("Nothing was launched." if rows is None else "Nothing was left to launch.")
        return Executed(run, rows)

    def measure(self, run: Run, plan: Plan) -> tuple[Setup, pd.DataFrame | None]:
        """The set-up that it ended with; and the current rows, if there was nothing to add to them."""
        setup, said = self.invocation.setup, set[str]()
        assert setup
        while True:
            for note in (note for note in setup.notes if note not in said):
                log.warning(note)
            said.update(setup.notes)
            try:
                return setup, self._attempt(setup, run, plan)
            except Blocked as blocked:
                setup = self._work_round(blocked)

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

    def _attempt(self, setup: Setup, run: Run, plan: Plan) -> pd.DataFrame | None:
        invocation, campaign, store, launcher = self.invocation, self.campaign, self.store, Launcher()
        plan = searched_before(invocation) if campaign.search else plan
        rows = current_for(store, run, plan.revision_by_id)
        programs = Programs(invocation.revisions, BuildCache(store, invocation.specs, launcher), setup)
        planner = (Search if campaign.search else Sweep)(invocation, programs, run, plan, rows)
        if planner.progress.total:
            where = f" on {counted(len(setup.workers), 'worker')} ({setup.device})" if setup.workers[0] else ""
            passes = ", ".join(str(each) for each in setup.passes if each.kind not in planner.skipped)
            log.info(f"{campaign.name}: measuring{where}; passes: {passes}.")
        try:
            with launcher.watching(), Writer(store, run) as writer, under(campaign.source):
                trial, pace = Trial(writer, planner.stored.worked, retrying=campaign.retry), Pace()
                kind = FunctionWorker if campaign.function else Worker
                workers = [kind(store, programs, launcher, trial, pace, gpus) for gpus in setup.workers]
                Pool(planner, launcher).run(workers)
                if not launcher.stopping:
                    trial.close()
        except OSError as error:
            raise store.cannot_write(error) from None
        finally:
            planner.progress.close()
            self._launches += planner.progress.launches
        if launcher.signal is not None:
            raise Stopped(launcher.signal)
        return None if planner.progress.done else rows
