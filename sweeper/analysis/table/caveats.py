"""Says what every output must add to its numbers: that points are pending or stale, or that its parts differ."""

import logging
from collections import defaultdict
from pathlib import Path

from sweeper.config.secrets import Secrets
from sweeper.dependencies.dependency import DependencyKind
from sweeper.dependencies.outputs import Outputs
from sweeper.dependencies.places import Places
from sweeper.dependencies.todays_state import read_sets, steering_differences
from sweeper.errors import counted
from sweeper.store import differences
from sweeper.store.counted_rows import Current
from sweeper.store.entries import is_timed, set_ids_in
from sweeper.store.runs import Node, Run
from sweeper.store.status import Completion, completion_of
from sweeper.text.display import listed, printable

log = logging.getLogger("sweeper")

_MAX_NAMED_DIFFERENCES = 8  # a judgement of what fits in one sentence


def caveats_of(current: Current, status: Completion | None = None) -> list[str]:
    """Return the sentences that a reader of these results needs. Passing their `status` saves working it out."""
    if status is None:
        status = completion_of(current)
    sentences = []
    if status.pending:
        verb = "is" if status.pending == 1 else "are"
        all_points = counted(status.points, "point")
        sentences.append(f"{status.pending:,} of {all_points} {verb} pending, so the answer may change.")
    if status.stale:
        verb = "is" if status.stale == 1 else "are"
        sentences.append(f"{counted(status.stale, 'point')} {verb} stale, and left out of the answer.")
    return sentences + differences_in_words(current)


def warn_of_caveats(current: Current, status: Completion | None = None) -> None:
    """Log the caveats, for an output that has no place of its own for them."""
    for caveat in caveats_of(current, status):
        log.warning(caveat)


def differences_in_words(current: Current) -> list[str]:
    """Return one sentence on how the parts of these results differ, or none if they do not."""
    names = differences_of(current)
    if not names:
        return []
    shown = printable(listed(names, _MAX_NAMED_DIFFERENCES))
    return [f"These results come from parts that differ in more than their points: {shown}."]


def differences_of(current: Current) -> list[str]:
    """Return the keys, files and variables that were not the same for all the results that count."""
    runs = _runs_of_the_parts(current)
    run_ids = set(current.live_entries["run_id"].unique())
    nodes = [node for node in current.store.nodes() if node.run_id in run_ids]

    names = [name for run in (*runs, current.run) for name in run.differences]
    if len(runs) > 1 or nodes:
        records: list[Run | Node] = [*runs, *nodes]
        names += _differing_keys(runs)
        names += differences.changed_files(records)
        names += _differing_dependencies(current)
    return list(dict.fromkeys(names))


def _runs_of_the_parts(current: Current) -> list[Run]:
    """Return the run that decided on each part whose results count, the latest last."""
    entries = current.live_entries
    if current.run.format == 1 and current.run.merged:  # such a merge recorded no parts, so go by who timed the points
        run_ids = set(entries.loc[is_timed(entries) & entries["is_sound"], "run_id"])
        return [run for run in current.stored.runs if run.run_id in run_ids and run.kind.decides]
    return [current.parts[number].record.run for number in sorted(entries["part"].unique())]


def _differing_keys(runs: list[Run]) -> list[str]:
    """Return the campaign keys in which any of these runs differs from the last."""
    names: list[str] = []
    for run in runs[:-1]:
        if bool(run.config) == bool(runs[-1].config):
            names += differences.changed_keys(run, runs[-1])
        else:  # an import has no campaign
            names.append("some were imported")
    return names


def _differing_dependencies(current: Current) -> list[str]:
    """Return the user's files and the variables that some launches saw in one state and some in another."""
    set_ids: set[str] = set()
    for revision in current.live_entries["revision"].unique():
        set_ids.update(set_ids_in(revision))

    outputs = Outputs(current.store, Secrets())
    states_by_name = defaultdict(set)
    steering_states = set()
    for root, dependencies in read_sets(current.store, set_ids, Secrets()).values():
        places = Places(Path(root), current.store.path)
        for kind, name, state in dependencies:
            if kind is DependencyKind.STEERING:
                steering_states.add(state)
            elif kind is DependencyKind.VARIABLE:
                states_by_name[name].add(state)
            elif kind in (DependencyKind.FILE, DependencyKind.LARGE_FILE) and _is_users_input(name, places, outputs):
                states_by_name[places.shown(name)].add(state)

    names = {name for name, states in states_by_name.items() if len(states) > 1}
    for state in steering_states:
        names.update(steering_differences(state, min(steering_states)))
    return sorted(names)


def _is_users_input(file: str, places: Places, outputs: Outputs) -> bool:
    return not places.is_system(file) and not outputs.was_ever_written(file)
