"""This is the registry of executors. Each scheduler in `executors/schedulers/` is one."""

from pathlib import Path

from sweeper.config.fields import keys_of, one_of, read_section
from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError, counted, under
from sweeper.executors.base import Executor, Queue
from sweeper.executors.batch.executor import Batch
from sweeper.executors.local import Local
from sweeper.executors.schedulers import SCHEDULERS
from sweeper.planning.invocation import Invocation
from sweeper.store.folder import Store
from sweeper.text.display import joined_by_and

EXECUTORS: dict[str, type[Executor]] = {
    "local": Local,
    **{name: Batch.for_scheduler(scheduler) for name, scheduler in SCHEDULERS.items()},
}


def executor_for(campaign: Campaign, out: str | Path | None, *, strict: bool = True) -> Executor:
    """Return the executor that a campaign names, with its settings read from the keys under `executor`."""
    written = dict(campaign.executor)
    name = written.pop("name", None)
    with under(campaign.source), under("executor"):
        chosen = EXECUTORS[one_of(EXECUTORS, "an executor")(name or "local")]
        # Another executor's keys may stay, so that `executor=local` can try out a cluster's campaign.
        for key, owners in _keys_of_others(chosen).items():
            if key in written and not name:
                choice = f"executor={owners[0]}" + (", or name another of them" if len(owners) > 1 else "")
                raise SweeperError(f"'{key}' is a setting for {joined_by_and(owners)}. Add {choice}.")
            written.pop(key, None)
        settings: object = read_section(chosen.Settings, written)
    if campaign.shard and not chosen.runs_here:
        raise SweeperError(f"shard cannot be combined with executor={name}, which chooses its own points. Remove one.")
    is_measured_here = chosen.runs_here and not campaign.hosts
    return chosen(Invocation(campaign, out, here=is_measured_here, strict=strict), settings)


def _keys_of_others(chosen: type[Executor]) -> dict[str, list[str]]:
    """Return the keys that an executor lacks and others have, each with the names of those that have it."""
    owners: dict[str, list[str]] = {}
    for name, executor in EXECUTORS.items():
        for key in keys_of(executor.Settings):
            if key not in keys_of(chosen.Settings):
                owners.setdefault(key, []).append(name)
    return owners


def queues_of(store: Store) -> list[Queue]:
    """Ask each scheduler which tasks it has for a store."""
    return [executor.queue(store) for executor in EXECUTORS.values()]


def cancel_tasks(store: Store) -> int:
    """End the tasks that any scheduler has for a store, and return how many there were."""
    return sum(executor.cancel(store) for executor in EXECUTORS.values())


def require_no_tasks(store: Store) -> None:
    """Refuse to go on while any scheduler has tasks that would write to a store."""
    tasks = sum(queue.tasks for queue in queues_of(store))
    if tasks:
        raise SweeperError(
            f"{store.shown} has {counted(tasks, 'task')} in a scheduler's queue. Wait for them, end them with "
            "`sweeper cancel`, or use another --out."
        )
