"""This module finds what else changed where a series stepped: in the machine, the campaign and the program's files."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from sweeper.analysis.history.series import History
from sweeper.analysis.history.shared_steps import Step
from sweeper.analysis.history.visits import spec_key_of
from sweeper.config.secrets import Secrets
from sweeper.dependencies.dependency import LISTING_KINDS, PATH_KINDS, DependencyKind
from sweeper.dependencies.outputs import Outputs
from sweeper.dependencies.places import Places
from sweeper.dependencies.todays_state import DependencySet, read_sets, steering_differences
from sweeper.store import differences
from sweeper.store.entries import set_ids_in
from sweeper.store.runs import Run

FILE_FACT = "files "  # starts the name of a fact that is a file's hash
VARIABLE_FACT = "environment "  # and that of one which is a variable's value

# The facts of a history's runs have these already, under names of their own.
_TOLD_OTHERWISE = ("git ", "compilers ", "host", "driver", "device")
_FURTHER_MACHINE_FACTS = ("python", "system")


class Differences(NamedTuple):
    """This is all that is recorded to differ across a step."""

    facts: dict[str, list[Any]]  # each with its old value and its new one
    inputs: list[str]  # the names of campaign keys, and of files and variables that the launches were seen to read


class Circumstances:
    """This compares what is recorded on the two sides of some steps."""

    def __init__(self, history: History, steps: Iterable[Step]) -> None:
        self._history = history
        self._rows = [row for step in steps for row in (step.row_before, step.row_after)]
        self._run_by_id: dict[str, Run] = {run.run_id: run for store in history.stores for run in store.runs}
        self._facts_by_run: dict[int, dict[str, Any]] = {}  # by its position
        self._keys_by_runs: dict[tuple[int, int], list[str]] = {}
        self._names_by_sets: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = {}

    def across(self, step: Step) -> Differences:
        """Return what differs across one of the steps. What is known on only one side is not said to differ."""
        old = self._facts_at(step.row_before)
        new = self._facts_at(step.row_after)
        facts = {name: [old[name], new[name]] for name in old if name in new and old[name] != new[name]}

        keys = self._changed_keys(step)
        told_keys = {name.partition(".")[0] for name in facts}  # calls.warmup is told with its values
        inputs = [f"the campaign's {key}" for key in keys if key not in told_keys]
        inputs += [
            name
            for name in self._changed_dependencies(step)
            if not {FILE_FACT + name, VARIABLE_FACT + name} & facts.keys()
        ]
        has_other_spec = spec_key_of(self._revision(step.row_before)) != spec_key_of(self._revision(step.row_after))
        if has_other_spec and not inputs and not any(name.startswith(FILE_FACT) for name in facts):
            inputs.append("the program or what it is given")
        return Differences(facts=facts, inputs=inputs)

    # ---- The runs ----

    def _facts_at(self, row: int) -> dict[str, Any]:
        """Return what is known of the program and the machine that gave a row its value."""
        history = self._history
        facts = dict(self._facts_of_run(history.run_positions[row]))
        facts["device"] = history.table.frame.at[row, "device"]
        facts["profiler"] = history.table.frame.at[row, "profiler"]
        facts["clock"] = history.clock[row] or history.table.clock[row]  # the table names one for any metric
        if pd.notna(history.registers[row]):
            facts["registers"] = int(history.registers[row])
        facts |= history.warm_ups[history.series_rows.at[row, "visit"]]
        return {name: value for name, value in facts.items() if pd.notna(value)}

    def _facts_of_run(self, position: int) -> dict[str, Any]:
        if position not in self._facts_by_run:
            known = self._history.runs.iloc[position]
            facts = known.drop("label").to_dict()
            facts["dirty"] = bool(known["dirty"]) if known["commit"] else None
            machine = self._machines.get(known.name, {})
            for name, value in differences.compared_facts(machine).items():
                if not name.startswith(_TOLD_OTHERWISE):
                    facts[name] = value
            self._facts_by_run[position] = facts | {name: machine.get(name) for name in _FURTHER_MACHINE_FACTS}
        return self._facts_by_run[position]

    @cached_property
    def _machines(self) -> dict[str, dict[str, Any]]:
        """Return each run's provenance by its run_id. What a cluster's node saw goes before what the submitter saw."""
        machines = {run_id: dict(run.machine) for run_id, run in self._run_by_id.items()}
        for store in self._history.stores:
            for node in store.nodes():
                machines.setdefault(node.run_id, {}).update(node.machine)
        return machines

    def _changed_keys(self, step: Step) -> list[str]:
        history = self._history
        positions = (history.run_positions[step.row_before], history.run_positions[step.row_after])
        if positions not in self._keys_by_runs:
            before, after = (self._run_by_id.get(history.runs.index[position]) for position in positions)
            keys = []
            if before and after and before.config and after.config:
                keys = differences.changed_keys(before, after, besides=(*differences.KEYS_OF_POINTS, "label"))
            self._keys_by_runs[positions] = keys
        return self._keys_by_runs[positions]

    # ---- What the launches read ----

    def _revision(self, row: int) -> str:
        revision = self._history.revisions[self._history.series_rows.at[row, "visit"]]
        return revision if isinstance(revision, str) else ""

    def _set_ids(self, row: int) -> tuple[str, ...]:
        return set_ids_in(self._revision(row))

    @cached_property
    def _sets(self) -> dict[str, DependencySet]:
        set_ids = {set_id for row in self._rows for set_id in self._set_ids(row)}
        sets: dict[str, DependencySet] = {}
        for store in self._history.stores:
            sets |= read_sets(store, set_ids, Secrets())
        return sets

    @cached_property
    def _outputs(self) -> list[Outputs]:
        return [Outputs(store, Secrets()) for store in self._history.stores]

    def _changed_dependencies(self, step: Step) -> list[str]:
        """Return the names of what the launches on the two sides read in different states, the user's own first."""
        sides = (self._set_ids(step.row_before), self._set_ids(step.row_after))
        if sides[0] == sides[1] or not all(sides):
            return []
        if sides not in self._names_by_sets:
            self._names_by_sets[sides] = _differing_names(self._states(sides[0]), self._states(sides[1]))
        return self._names_by_sets[sides]

    def _states(self, set_ids: Collection[str]) -> dict[tuple[DependencyKind, str], set[str]]:
        """Return the states that some sets hold, by kind and name. A campaign's own outputs are left out."""
        states = defaultdict(set)
        for root, dependencies in (self._sets[set_id] for set_id in set_ids if set_id in self._sets):
            places = Places(Path(root), self._history.stores[-1].path)
            for kind, name, state in dependencies:
                is_output = kind is DependencyKind.FILE and any(
                    outputs.was_ever_written(name) for outputs in self._outputs
                )
                if not is_output:
                    states[kind, places.shown(name) if kind in PATH_KINDS else name].add(state)
        return dict(states)


def _differing_names(
    before: dict[tuple[DependencyKind, str], set[str]], after: dict[tuple[DependencyKind, str], set[str]]
) -> list[str]:
    names: list[str] = []
    for kind, name in before.keys() & after.keys():
        if before[kind, name] == after[kind, name]:
            continue
        if kind is DependencyKind.STEERING:
            names += steering_differences(min(before[kind, name]), min(after[kind, name]))
        else:
            names.append(f"the list of files in {name}" if kind in LISTING_KINDS else name)
    if not names and before.keys() != after.keys():
        return ["the set of files and variables that the program reads"]
    return _own_first(names)


def _own_first(names: Sequence[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (Path(name).is_absolute(), name))
