"""A merge measures nothing, so its label and its campaign are those of its parts. An edit may drop some of those."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sweeper.store import old_secrets
from sweeper.store.runs import Part, Run, RunKind


def with_campaign_of(merge: Run, runs: Sequence[Run]) -> Run:
    """Return a merge with the campaign by which its parts' runs, oldest first, are read. That is the latest one."""
    runs = _made_at_home(runs)
    latest = next((run for run in reversed(runs) if run.goal), runs[-1])
    return replace(
        merge,
        name=latest.name,
        config=old_secrets.config_to_show(latest) if latest.config else None,
        hidden=latest.hidden,
        goal=latest.goal,
        per=latest.per,
    )


def as_it_stands(run: Run, run_by_id: Mapping[str, Run]) -> Run:
    """Return a merge with the label and the campaign of the parts that the store still has, and any other run as is."""
    runs = _runs_of_parts(run, run_by_id)
    if not runs:
        return run
    return replace(with_campaign_of(run, runs), label=_made_at_home(runs)[-1].label)


def is_emptied_merge(run: Run, run_by_id: Mapping[str, Run]) -> bool:
    """Return whether a run is a merge whose parts have all been dropped, so that it has no results."""
    return run.kind is RunKind.MERGE and not _runs_of_parts(run, run_by_id)


def run_of_part(part: Part, run_by_id: Mapping[str, Run]) -> Run:
    """Return a part's run, with what a gathering had changed in it."""
    run = run_by_id[part.run_id]
    if part.host or run.kind is RunKind.GATHERING:
        return replace(run, host=part.host, budget=part.budget)
    return run


def _made_at_home(runs: Sequence[Run]) -> Sequence[Run]:
    """Return the runs without those of hosts, for which their gathering speaks, unless it has been dropped."""
    return [run for run in runs if not run.host] or runs


def _runs_of_parts(merge: Run, run_by_id: Mapping[str, Run]) -> list[Run]:
    return [run_by_id[part.run_id] for part in merge.parts if part.run_id in run_by_id]
