"""What every output must say besides its numbers: that points are pending or left out, or that its parts differ."""

import logging
from collections import defaultdict
from pathlib import Path

from sweeper.config.secrets import Secrets
from sweeper.dependencies.dependency import Kind
from sweeper.dependencies.outputs import Outputs
from sweeper.dependencies.places import Places
from sweeper.dependencies.present import read_sets, steering_differences
from sweeper.errors import counted
from sweeper.store import differences
from sweeper.store.current import Current
from sweeper.store.entries import KEY_LENGTH, is_timed
from sweeper.store.runs import Node, Run
from sweeper.store.status import Status, status_of
from sweeper.text.display import listed, printable

log = logging.getLogger("sweeper")

_NAMED = 8  # differences


def caveats_of(current: Current, status: Status | None = None) -> list[str]:
    """Return sentences for a reader of the results. `status` is theirs, if it is at hand."""
    status = status or status_of(current)
    sentences = []
    if status.pending:
        verb = "is" if status.pending == 1 else "are"
        sentences.append(
            f"{status.pending:,} of {counted(status.points, 'point')} {verb} pending, so the answer may change."
        )
    if status.stale:
        verb = "is" if status.stale == 1 else "are"
        sentences.append(f"{counted(status.stale, 'point')} {verb} stale, and left out of the answer.")
    return sentences + differences_in_words(current)


def warn_of_caveats(current: Current, status: Status | None = None) -> None:
    """Log the caveats, for an output that has no place of its own for them."""
    for caveat in caveats_of(current, status):
        log.warning(caveat)


def differences_in_words(current: Current) -> list[str]:
    names = differences_of(current)
    if not names:
        return []
    return [f"These results come from parts that differ in more than their points: {printable(listed(names, _NAMED))}."]


def differences_of(current: Current) -> list[str]:
    """Return the keys, files and variables that were not the same for all the results that count."""
    live = current.live_entries
    runs = [current.parts[number].record.run for number in sorted(live["part"].unique())]
    if current.run.format == 1 and current.run.merged:
        timed_by = set(live.loc[is_timed(live) & live["is_sound"], "run_id"])
        runs = [run for run in current.stored.runs if run.run_id in timed_by and run.kind.decides]
    run_ids = set(live["run_id"].unique())
    nodes = [node for node in current.store.nodes() if node.run_id in run_ids]
    names = [name for run in (*runs, current.run) for name in run.differences]
    if len(runs) > 1 or nodes:
        for run in runs[:-1]:
            if bool(run.config) == bool(runs[-1].config):
                names += differences.changed_keys(run, runs[-1])
            else:
                names.append("some were imported")
        records: list[Run | Node] = [*runs, *nodes]
        names += [*differences.changed_files(records), *_observed_differences(current)]
    return list(dict.fromkeys(names))


def _observed_differences(current: Current) -> list[str]:
    """Return the user's files, and the steering variables, that some launches saw in one state and some in another."""
    revisions = current.live_entries["revision"].unique()
    set_ids = {set_id for revision in revisions for set_id in revision[KEY_LENGTH:].split(".")[1:]}
    outputs = Outputs(current.store, Secrets())
    states = defaultdict(set)
    steering = set()
    for root, dependencies in read_sets(current.store, set_ids, Secrets()).values():
        places = Places(Path(root), current.store.path)
        for kind, name, state in dependencies:
            if kind is Kind.STEERING:
                steering.add(state)
            elif kind is Kind.VARIABLE:
                states[name].add(state)
            elif (
                kind in (Kind.FILE, Kind.LARGE_FILE)
                and not places.is_system(name)
                and not outputs.was_ever_written(name)
            ):
                states[places.shown(name)].add(state)
    variables = [name for state in steering for name in steering_differences(state, min(steering))]
    return sorted({*(name for name, seen in states.items() if len(seen) > 1), *variables})
