"""What one task of a Slurm array runs: its chunk of points, set up for the node that it finds itself on."""

import logging
import os
import signal
import sys
from dataclasses import replace

import numpy as np

from sweeper.config.validate import load_campaign
from sweeper.errors import SweeperError
from sweeper.executors.local import Local, Stopped
from sweeper.executors.slurm import chunks_of, commands
from sweeper.measure import provenance
from sweeper.planning.invocation import Invocation
from sweeper.planning.status import states_of
from sweeper.store import results
from sweeper.store.folder import Store, unique
from sweeper.store.plans import read_plan
from sweeper.store.records import Node
from sweeper.store.stored import STATUS_COLUMNS, current_for, without_failures

log = logging.getLogger("sweeper")


class _Notes(logging.Handler):
    """Warnings travel through the store to the process that follows the jobs."""

    def __init__(self, notes: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._notes = notes

    def emit(self, record: logging.LogRecord) -> None:
        self._notes.append(record.getMessage())


def _out_of_time(number: int, _: object) -> None:
    raise Stopped(number)


def main(folder: str, run_id: str) -> int:
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    store, index, name = Store.open(folder), int(os.environ["SLURM_ARRAY_TASK_ID"]), unique()
    run = next(run for run in store.runs if run.run_id == run_id)
    file, notes = store.jobs / run_id / "campaign.yaml", list[str]()
    node = Node(run_id, index, notes=notes)
    try:
        if sys.platform != "win32":
            signal.signal(signal.SIGUSR2, _out_of_time)
        campaign = load_campaign(file)
        log.addHandler(_Notes(notes))
        own = np.array(list(chunks_of(store, run_id)[index].values()), dtype=np.int64)
        if not campaign.search:
            first = {name: column[0] for name, column in campaign.space.columns(own[:1]).items()}
            campaign = replace(campaign, task_gpus=campaign.gpus_at(first))
        invocation = Invocation(campaign, folder)
        plan = invocation.plan(own)
        if {each.partition("-")[0] for each in plan.revisions} - set(read_plan(store, run)):
            log.warning("The program has changed since it was submitted. Run again, so that all points have this one.")
        # A requeued task may find itself on another model of GPU, and what it did on the first still counts.
        rows = current_for(store, run, plan.revision_by_id, STATUS_COLUMNS)
        pending = states_of(without_failures(rows, run) if campaign.retry else rows, plan.ids, run)[0]
        node = replace(node, machine=provenance.describe_machine(invocation.specs, invocation.setup))
        store.record_node(node, name)
        here = replace(run, layout=invocation.layout, arch=invocation.specs.arch)
        Local(invocation, None).measure(here, plan.take(np.flatnonzero(pending)))
        store.record_node(replace(node, finished=True), name)
        results.merge(store, patience=0)
    except Stopped as stopped:
        out_of_time = stopped.signal == getattr(signal, "SIGUSR2", None)
        if out_of_time and int(os.environ.get("SLURM_RESTART_COUNT", 0)) < (run.requeues or 0):
            log.info("The time limit is near, so this task requeues itself.")
            commands.requeue_self()
        else:
            log.info("Stopped. The launch in flight counts as not yet run.")
        return 130
    except SweeperError as error:
        log.error(str(error))
        store.record_node(replace(node, error=str(error).removeprefix(f"{file}: ")), name)
        return 2
    return 0


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
