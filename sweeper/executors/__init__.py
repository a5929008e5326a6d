"""The registry of executors."""

from pathlib import Path

from sweeper.config.fields import keys_of, one_of, read_section
from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError, counted, under
from sweeper.executors.base import Executor
from sweeper.executors.local import Local
from sweeper.executors.slurm import Slurm
from sweeper.planning.invocation import Invocation
from sweeper.store.folder import Store

EXECUTORS: dict[str, type[Executor]] = {"local": Local, "slurm": Slurm}


def executor_for(campaign: Campaign, out: str | Path | None, *, strict: bool = True) -> Executor:
    written = dict(campaign.executor)
    with under(campaign.source), under("executor"):
        named = written.pop("name", None)
        chosen = EXECUTORS[one_of(EXECUTORS, "an executor")(named or "local")]
        # Another executor's keys may stay, so that `executor=local` can try out a cluster's campaign.
        for name, other in EXECUTORS.items():
            for key in written.keys() & keys_of(other.Settings).keys() - keys_of(chosen.Settings).keys():
                if not named:
                    raise SweeperError(f"'{key}' is a setting for {name}. Add executor={name}.")
                del written[key]
        settings: object = read_section(chosen.Settings, written)
    if campaign.shard and not chosen.runs_here:
        raise SweeperError(f"shard cannot be combined with executor={named}, which chooses its own points. Remove one.")
    return chosen(Invocation(campaign, out, here=chosen.runs_here, strict=strict), settings)


def require_no_tasks(store: Store) -> None:
    if queued := sum(each.queue(store).tasks for each in EXECUTORS.values()):
        raise SweeperError(
            f"{store.shown} has {counted(queued, 'task')} in a scheduler's queue. Wait for them, end them with "
            "`sweeper cancel`, or use another --out."
        )
