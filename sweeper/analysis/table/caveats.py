"""Says what every output must add to its numbers: that points are pending or stale, or that its parts differ."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from sweeper.analysis.table import host_differences
from sweeper.config.secrets import Secrets
from sweeper.dependencies.dependency import DependencyKind
from sweeper.dependencies.outputs import Outputs
from sweeper.dependencies.places import Places
from sweeper.dependencies.todays_state import read_sets, steering_differences
from sweeper.errors import counted
from sweeper.store import differences
from sweeper.store.counted_rows import Current
from sweeper.store.entries import is_timed, set_ids_in
from sweeper.store.folder import Store
from sweeper.store.gathered_parts import is_awaited
from sweeper.store.host_devices import hosts_of
from sweeper.store.host_marks import hosts_at_work
from sweeper.store.runs import Node, Run
from sweeper.store.status import Completion, completion_of
from sweeper.text.display import joined_by_and, listed, printable

log = logging.getLogger("sweeper")

_MAX_NAMED_DIFFERENCES = 8  # a judgement of what fits in one sentence
_MAX_NAMED_FILES = 4  # so is this, since each comes with its cause


def caveats_of(current: Current, status: Completion | None = None) -> list[str]:
    """Return the sentences that a reader of these results needs. Passing their `status` saves working it out."""
    if status is None:
        status = completion_of(current)
    sentences = []
    if status.pending:
        verb = "is" if status.pending == 1 else "are"
        all_points = counted(status.points, "point")
        sentences.append(f"{status.pending:,} of {all_points} {verb} pending, so the answer may change.")
    sentences += _pending_hosts_in_words(current, status)
    at_work = hosts_at_work(current.store)
    if at_work:
        sentences.append(f"Newer results may come from {joined_by_and(at_work)}. `sweeper status` fetches them.")
    if status.stale:
        verb = "is" if status.stale == 1 else "are"
        sentences.append(f"{counted(status.stale, 'point')} {verb} stale, and left out of the answer.")
        sentences += _stale_hosts_in_words(current)
    return sentences + _missed_files_in_words(current) + differences_in_words(current)


def silent_hosts(current: Current) -> list[str]:
    """Return the hosts that were asked, and whose answer has not come."""
    return list(dict.fromkeys(part.record.run.host for part in current.parts if is_awaited(part)))


def _pending_hosts_in_words(current: Current, status: Completion) -> list[str]:
    silent = [host for host in silent_hosts(current) if host in status.pending_hosts]
    unfinished = [host for host in status.pending_hosts if host not in silent]
    sentences = []
    if silent:
        sentences.append(f"No answer has come from {joined_by_and(silent)}, so every point is pending there.")
    if unfinished:
        sentences.append(f"Points are pending on {joined_by_and(unfinished)}.")
    return sentences


def _stale_hosts_in_words(current: Current) -> list[str]:
    """Return sentences on the machines that have only stale results, and that were not asked for new ones."""
    if not any(run.host for run in current.stored.runs):
        return []
    is_all_stale = current.entries["stale"].groupby(hosts_of(current.entries, current.stored.runs)).all()
    stale_hosts = list(is_all_stale.index[is_all_stale])
    hosts = [host for host in stale_hosts if host and host not in current.run.asked_hosts]
    sentences = []
    if hosts:
        sentences.append(
            f"The results from {joined_by_and(hosts)} are stale until a run with `hosts` measures there again."
        )
    if "" in stale_hosts and current.run.asked_hosts:
        sentences.append("The results from this machine are stale until a run without `hosts`.")
    return sentences


def _missed_files_in_words(current: Current) -> list[str]:
    missed = sorted({file for part in current.parts for file in part.record.run.missed_files})
    if not missed:
        return []
    return [
        "A host has looked for what was not sent, so its results may be wrong: "
        f"{printable(listed(missed, _MAX_NAMED_FILES))}. List such a file under inputs to send it, and widen root "
        "for one outside. List one that does not matter under ignore."
    ]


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
        names += _differing_inputs(current, records)
        if len({(record.machine.get("container") or {}).get("digest") for record in records} - {None}) > 1:
            names.append("the container's image")
    return list(dict.fromkeys(names))


def _differing_inputs(current: Current, records: Sequence[Run | Node]) -> list[str]:
    """Return the files and variables that differ within a host, and those that differ between hosts with no need."""
    entries = current.live_entries
    host_by_run = {run.run_id: run.host for run in current.stored.runs}
    hosts = dict.fromkeys(host_by_run.get(record.run_id, "") for record in records)
    if len(hosts) < 2:
        return [*differences.changed_files(records), *_differing_dependencies(current.store, entries)]

    names = []
    host_of_entry = hosts_of(entries, current.stored.runs)
    for host in hosts:
        of_host = [record for record in records if host_by_run.get(record.run_id, "") == host]
        if len(of_host) > 1:
            names += differences.changed_files(of_host)
            names += _differing_dependencies(current.store, entries[host_of_entry == host])
    between_hosts = differences.changed_files(records)
    between_hosts += _differing_dependencies(current.store, entries, between_hosts=True)
    return names + [name for name in between_hosts if not host_differences.is_machines_own(name)]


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


def _differing_dependencies(store: Store, entries: pd.DataFrame, *, between_hosts: bool = False) -> list[str]:
    """Return the user's files and the variables that some launches saw in one state and some in another."""
    set_ids: set[str] = set()
    for revision in entries["revision"].unique():
        set_ids.update(set_ids_in(revision))

    outputs = Outputs(store, Secrets())
    states_by_name = defaultdict(set)
    steering_states = set()
    for root, dependencies in read_sets(store, set_ids, Secrets()).values():
        places = Places(Path(root), store.path)
        for kind, name, state in dependencies:
            if kind is DependencyKind.STEERING:
                steering_states.add(state)
            elif kind is DependencyKind.VARIABLE:
                states_by_name[name].add(state)
            elif kind in (DependencyKind.FILE, DependencyKind.LARGE_FILE) and _is_users_input(name, places, outputs):
                compared = host_differences.comparable_state(kind, state) if between_hosts else state
                states_by_name[places.shown(name)].add(compared)

    names = {name for name, states in states_by_name.items() if len(states) > 1}
    for state in steering_states:
        names.update(steering_differences(state, min(steering_states)))
    return sorted(names)


def _is_users_input(file: str, places: Places, outputs: Outputs) -> bool:
    return not places.is_system(file) and not outputs.was_ever_written(file)
