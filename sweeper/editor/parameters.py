"""This edit adds parameters to a store, or renames them. Every point then has another point_id."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeper.config.editing import renamed, with_parameters, written_values
from sweeper.config.nested_placeholders import names_within
from sweeper.config.records_section import records
from sweeper.config.yaml_file import dump_yaml, read_yaml
from sweeper.editor.store_lock import replacing
from sweeper.errors import SweeperError, counted, did_you_mean
from sweeper.hashing import point_id
from sweeper.model import Goal, Value, as_text, value_of
from sweeper.space.names import SPELLING_ADVICE, is_parameter_name
from sweeper.store import copying, dropped_rows, edit_journal, results
from sweeper.store.folder import Store
from sweeper.store.frame_columns import parameter_column
from sweeper.store.layout import (
    ARROW_TYPES,
    UNKNOWN_VALUE,
    Layout,
    ParameterType,
    can_hold,
    column_of,
    refuse_shared_columns,
    type_of,
)
from sweeper.store.record import read_table, write_table
from sweeper.store.runs import Json, Part, PassSet, Run
from sweeper.text.numbers import as_typed


class ParameterEdit:
    """This edit gives all stored points new parameters with one value each, and gives parameters new names.

    A key of `add` is NAME, or NAME:TYPE for a column that is to hold other values too.
    """

    def __init__(self, store: Store, add: Mapping[str, Value | None], rename: Mapping[str, str]) -> None:
        self._store = store
        self._rename = rename
        self._change = edit_journal.as_change(add, rename)
        self._old_layout = store.layout
        _check(store, [key.partition(":")[0] for key in add], rename)

        self._added_as_typed: dict[str, Value | None] = {}
        self._added_values: dict[str, Value | None] = {}
        types = {self._new_name(name): old_type for name, old_type in self._old_layout.parameters.items()}
        no_value = "" if store.latest_run else None  # in a campaign, null is empty text, and only an import lacks one
        for key, typed in add.items():
            name, _, asked_type = key.partition(":")
            self._added_as_typed[name] = typed
            self._added_values[name] = no_value if typed is None else value_of(typed)
            types[name] = _type_of_added(name, self._added_values[name], asked_type)
        refuse_shared_columns(types)
        keys = map(self._new_name, self._old_layout.partition_by)
        self._layout = Layout(types, tuple(filter(_may_start_folder_name, keys)))

        # Both are filled as the edit is applied, and go from the old to the new.
        self._new_point_ids: dict[str, str] = {}
        self._new_table_names: dict[str | None, str | None] = {}

    @property
    def description(self) -> list[str]:
        """Return the lines that say what the edit would do."""
        points = counted(len(results.read_table(self._store, ["point_id"])["point_id"].unique()), "point")
        lines = []
        for old, new in self._rename.items():
            lines.append(f"Rename '{old}' to '{new}' at {points}, and in the stored campaign.")
        for name, value in self._added_as_typed.items():
            setting = f"{name}, with no value" if value is None else f"{name}={as_text(value)}"
            lines.append(f"Give {points} the parameter {setting}.")
        return lines

    def apply(self) -> list[str]:
        """Change the store, and return the lines to tell the user."""
        store = self._store
        with replacing(store) as staged:
            # All the rows come first, since they give the new point_ids that everything else needs.
            results.write(staged, self._layout, self._edited_rows(results.read_table(store)))
            drops = [replace(drop, rows=self._edited_rows(drop.rows)) for drop in dropped_rows.read(store)]

            for drop in drops:
                dropped_rows.write(staged, replace(drop, runs=[self._edited_run(run, staged) for run in drop.runs]))
            for run in store.runs:
                staged.record_run(self._edited_run(run, staged))
            copying.rewrite_commands(store, staged, self._edited_command)
            edit_journal.note_edit(store, staged, [self._change])
            if store.campaign_file.exists():
                campaign = self._edited_campaign(read_yaml(store.campaign_file))
                staged.write_text(staged.campaign_file, dump_yaml(campaign))
        return ["Done. Make the same change in your campaign."]

    def _new_name(self, name: str) -> str:
        return self._rename.get(name, name)

    def _new_id(self, old_id: str) -> str:
        """Return the new id of a point that has rows. Any other keeps its old one."""
        return self._new_point_ids.get(old_id, old_id)

    def _work_out_id(self, row: Mapping[str, Value | None]) -> str:
        """Return a point's new id, from its old one and its parameters' columns.

        A column of numbers and words holds both as text, but a point_id is of the value that was typed. The old id
        shows which of the two the text stands for.
        """
        old_types = self._old_layout.parameters
        values = {name: row[column_of(name)] for name in old_types}
        mixed_names = [name for name in old_types if old_types[name] == ParameterType.MIXED and values[name]]
        typed_values = values | {name: value_of(as_typed(str(values[name]))) for name in mixed_names}
        if point_id(typed_values) == row["point_id"]:
            values = typed_values
        return point_id({self._new_name(name): value for name, value in values.items()} | self._added_values)

    # ---- The results ----

    def _edited_rows(self, rows: pa.Table) -> pa.Table:
        """Return rows as they are after the edit, and remember their points' new ids."""
        point_columns = ["point_id", *map(column_of, self._old_layout.parameters)]
        for point in rows.group_by(point_columns).aggregate([]).to_pylist():
            self._new_point_ids[point["point_id"]] = self._work_out_id(point)
        new_options = {options: self._edited_options(options) for options in rows["options"].unique().to_pylist()}

        new_columns = {column_of(old): column_of(new) for old, new in self._rename.items()}
        columns = {new_columns.get(column, column): rows[column] for column in rows.schema.names}
        columns["point_id"] = _looked_up(rows["point_id"], self._new_point_ids)
        columns["options"] = _looked_up(rows["options"], new_options)
        for name, value in self._added_values.items():
            stored = pa.scalar(self._layout.stored(name, value), ARROW_TYPES[self._layout.parameters[name]])
            columns[column_of(name)] = pa.repeat(stored, len(rows))
        return pa.table(columns).select(self._layout.schema.names)

    def _edited_options(self, options: str) -> str:
        """Return a pass's options with the new names in their checks and patterns. An import's are no JSON."""
        if not options.startswith("{"):
            return options
        return json.dumps(renamed(json.loads(options), self._rename), sort_keys=True)

    def _edited_command(self, command: Json) -> Json:
        return {**command, "point_id": self._new_id(command["point_id"])}

    def _edited_campaign(self, config: Mapping[str, Any]) -> dict[str, Any]:
        return with_parameters(renamed(config, self._rename), self._added_as_typed)

    # ---- The runs ----

    def _edited_run(self, run: Run, staged: Store) -> Run:
        """Return a run as it is after the edit, and write its tables."""
        return replace(
            run,
            layout=self._layout,
            plan=self._write_edited_table(run.plan, staged),
            launches=self._write_edited_table(run.launches, staged),
            parts=[self._edited_part(part, staged) for part in run.parts],
            former_names=self._former_names(run),
            config=self._edited_campaign(run.config) if run.config else None,
            goal=Goal(**renamed(vars(run.goal), self._rename)) if run.goal else None,
            options={pass_name: self._edited_options(options) for pass_name, options in run.options.items()},
            pass_sets=[self._edited_pass_set(pass_set) for pass_set in run.pass_sets],
            origins={self._new_id(old_id): origin for old_id, origin in run.origins.items()},
            per=[self._new_name(name) for name in run.per],
        )

    def _edited_part(self, part: Part, staged: Store) -> Part:
        return replace(
            part,
            plan=self._write_edited_table(part.plan, staged),
            launches=self._write_edited_table(part.launches, staged),
        )

    def _edited_pass_set(self, pass_set: PassSet) -> PassSet:
        passes = [replace(pass_, options=self._edited_options(pass_.options)) for pass_ in pass_set.passes]
        return replace(pass_set, passes=passes)

    def _former_names(self, run: Run) -> dict[str, str] | None:
        """Return what each parameter was called when a run imported its files, so that they are known again."""
        if not run.imported:
            return None
        former_names = run.former_names
        if former_names is None:
            former_names = {name: name for name in self._old_layout.parameters}
        return {self._new_name(name): former_name for name, former_name in former_names.items()}

    # ---- The tables of the runs' records ----

    def _write_edited_table(self, name: str | None, staged: Store) -> str | None:
        """Write one of a record's tables as it is after the edit, and return its new name. Many runs may share it."""
        if name in self._new_table_names:
            return self._new_table_names[name]
        table = read_table(self._store, name)
        if table is None:
            new_name = name
        elif "point_id" in table:
            new_name = write_table(staged, self._edited_points(table))
        else:
            readings = table["reading"].astype(object).map(self._edited_options, na_action="ignore")
            new_name = write_table(staged, table.assign(reading=readings))
        self._new_table_names[name] = new_name
        return new_name

    def _edited_points(self, points: pd.DataFrame) -> pd.DataFrame:
        """Return a record's points. In format 1, one that was never launched keeps its old id, and so stays pending."""
        new_ids = [self._new_id(old_id) for old_id in points["point_id"]]
        old_columns = [parameter_column(name) for name in self._old_layout.parameters]
        has_parameters = "role" in points and all(column in points for column in old_columns)
        if not has_parameters:
            return points.assign(point_id=new_ids)

        for position, point in enumerate(points.to_dict("records")):
            if point["point_id"] not in self._new_point_ids:
                new_ids[position] = self._work_out_id(self._as_row(point))
        new_columns = {parameter_column(old): parameter_column(new) for old, new in self._rename.items()}
        points = points.rename(columns=new_columns)
        added_columns = {}
        for name, value in self._added_as_typed.items():
            added_columns[parameter_column(name)] = "" if value is None else as_text(value)
        return points.assign(point_id=new_ids, **added_columns)

    def _as_row(self, point: Mapping[str, str]) -> dict[str, Value | None]:
        """Return a recorded point's id and parameters as its rows would have them, if it had any."""
        row: dict[str, Value | None] = {"point_id": point["point_id"]}
        for name, old_type in self._old_layout.parameters.items():
            text = point[parameter_column(name)]
            is_stored_as_it_is = old_type in (ParameterType.STR, ParameterType.MIXED) or not isinstance(text, str)
            row[column_of(name)] = text if is_stored_as_it_is else value_of(as_typed(text))
        return row


def _looked_up(column: pa.ChunkedArray, new_values: Mapping[str, str]) -> pa.Array:
    """Return a column of text with each value replaced by its new one."""
    positions = pc.index_in(column, pa.array(new_values.keys(), pa.string()))
    return pa.array(new_values.values(), pa.string()).take(positions)


def _may_start_folder_name(name: str) -> bool:
    """Return whether a parameter can stay a partition key under a name. Readers skip folders that start with _."""
    return name.isascii() and not name.startswith("_")


# ---- Checking what is asked ----


def _check(store: Store, added_names: Sequence[str], rename: Mapping[str, str]) -> None:
    """Refuse an edit that cannot be made."""
    stored_names = store.layout.parameters
    for name in rename:
        if name not in stored_names:
            raise SweeperError(f"{store.shown} has no parameter '{name}'.{did_you_mean(name, stored_names)}")

    config: Mapping[str, Any] = {}
    if store.latest_run and store.latest_run.config:
        config = store.latest_run.config
    _refuse_renaming_within_values(config, rename)

    kept_names = [name for name in stored_names if name not in rename]
    record_keys = records(config["records"]).keys if config.get("records") else ()
    taken_names = [*kept_names, *record_keys, *(config.get("derive") or ()), *(config.get("capture") or ())]
    for name in (*added_names, *rename.values()):
        if not is_parameter_name(name):
            raise SweeperError(f"'{name}' cannot name a parameter. {SPELLING_ADVICE}")
        if name.casefold() in map(str.casefold, taken_names):
            raise SweeperError(f"{store.shown} has something called '{name}' already.")
        taken_names.append(name)

    if not len(results.read_table(store, columns=[])):
        raise SweeperError(f"{store.shown} has no results to edit.")


def _refuse_renaming_within_values(config: Mapping[str, Any], rename: Mapping[str, str]) -> None:
    """Refuse to rename a parameter whose placeholder is in another's value, since that value is stored as it is."""
    for owner, value in written_values(config):
        used_names = names_within(value).intersection(rename) - {owner}
        if used_names:
            raise SweeperError(
                f"'{min(used_names)}' cannot be renamed, since the stored value '{value}' of {owner} has its "
                "placeholder. Keep the name, or use another --out."
            )


def _type_of_added(name: str, value: Value | None, asked_type: str) -> str:
    """Return the type of a new parameter: the one that was asked for, if any, or else its value's."""
    if value == UNKNOWN_VALUE:
        raise SweeperError(f"In place of {UNKNOWN_VALUE}, write the {name} that the stored results were made with.")
    new_type = asked_type
    if not new_type:  # an empty value says nothing of those that will follow
        new_type = ParameterType.MIXED if value == "" else type_of([value])
    if new_type not in ARROW_TYPES:
        raise SweeperError(f"'{new_type}' is not a type of parameter.{did_you_mean(new_type, ARROW_TYPES)}")
    if not can_hold(new_type, value):
        raise SweeperError(f"{name} cannot be {new_type} and have the value {value!r}.")
    return new_type
