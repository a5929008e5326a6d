"""Adds a parameter to a store, or renames one. Every point then has another point_id."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeper.config.editing import renamed, with_parameters, written_values
from sweeper.config.nested import names_within
from sweeper.config.yaml_file import dump_yaml, read_yaml
from sweeper.editor.holding import replacement
from sweeper.errors import SweeperError, counted, did_you_mean
from sweeper.model import Goal, Value, as_text, point_id, value_of
from sweeper.store import dropped, results
from sweeper.store.folder import Store
from sweeper.store.layout import TYPES, UNKNOWN_VALUE, Layout, column_of
from sweeper.store.record import PARAMETER, read_table, write_table
from sweeper.store.runs import Json, Part, Run
from sweeper.text.numbers import as_typed


def _typed(key: str, value: Value | None) -> tuple[str, str]:
    name, _, kind = key.partition(":")
    if value == UNKNOWN_VALUE:
        raise SweeperError(f"In place of {UNKNOWN_VALUE}, write the {name} that the stored results were made with.")
    kind = kind or Layout.choose({name: [None if value == "" else value]}).parameters[name]
    if kind not in TYPES:
        raise SweeperError(f"'{kind}' is not a type of parameter.{did_you_mean(kind, TYPES)}")
    if Layout({name: kind}, ()).refusal({name: [value]}):
        raise SweeperError(f"{name} cannot be {kind} and have the value {value!r}.")
    return name, kind


class ParameterEdit:
    def __init__(self, store: Store, add: Mapping[str, Value | None], rename: Mapping[str, str]) -> None:
        """A key of `add` is NAME, or NAME:TYPE for a column that is to hold other values too."""
        self._store, self._rename, self._before = store, rename, store.layout
        self._add = {key.partition(":")[0]: value for key, value in add.items()}
        self._check([key.partition(":")[0] for key in add])
        # In a campaign, null is empty text. Only an import lacks a value.
        absent = "" if store.latest_run else None
        self._values = {name: absent if value is None else value_of(value) for name, value in self._add.items()}
        types = {rename.get(name, name): kind for name, kind in self._before.parameters.items()}
        types |= dict(_typed(key, value) for key, value in zip(add, self._values.values(), strict=True))
        Layout.choose(dict.fromkeys(types, ()))  # refuses two that would share a column
        keys = (rename.get(name, name) for name in self._before.partition_by)
        self._layout = Layout(types, tuple(key for key in keys if key.isascii() and key[0] != "_"))
        self._new_ids: dict[str, str] = {}
        self._new_tables: dict[str | None, str | None] = {None: None}  # the names of those under plans/

    def _check(self, added: Sequence[str]) -> None:
        stored, config = self._before.parameters, (self._store.latest_run and self._store.latest_run.config) or {}
        for name in self._rename.keys() - stored.keys():
            raise SweeperError(f"{self._store.shown} has no parameter '{name}'.{did_you_mean(name, stored)}")
        for owner, value in written_values(config):
            held = names_within(value).intersection(self._rename) - {owner}
            if held:
                raise SweeperError(
                    f"'{min(held)}' cannot be renamed, since the stored value '{value}' of {owner} has its "
                    "placeholder. Keep the name, or use another --out."
                )
        taken = [*(stored.keys() - self._rename.keys()), *(config.get("derive") or ()), *(config.get("capture") or ())]
        for name in (*added, *self._rename.values()):
            if not name.isidentifier():
                raise SweeperError(f"'{name}' cannot name a parameter. Use letters, digits and _.")
            if name.casefold() in map(str.casefold, taken):
                raise SweeperError(f"{self._store.shown} has something called '{name}' already.")
            taken.append(name)
        if not len(results.read_table(self._store, [])):
            raise SweeperError(f"{self._store.shown} has no results to edit.")

    @property
    def description(self) -> list[str]:
        points = counted(len(results.read_table(self._store, ["point_id"])["point_id"].unique()), "point")
        return [
            *(
                f"Rename '{old}' to '{new}' at {points}, and in the stored campaign."
                for old, new in self._rename.items()
            ),
            *(
                f"Give {points} the parameter {name}{', with no value' if value is None else '=' + as_text(value)}."
                for name, value in self._add.items()
            ),
        ]

    def apply(self) -> list[str]:
        store = self._store
        with replacement(store) as staged:
            results.write(staged, self._layout, self._rows(results.read_table(store)))
            taken_out = [replace(each, rows=self._rows(each.rows)) for each in dropped.read(store)]
            for each in taken_out:
                dropped.write(staged, replace(each, runs=[self._run(run, staged) for run in each.runs]))
            for run in store.runs:
                staged.record_run(self._run(run, staged))
            store.copy_commands(staged, self._command)
            if store.campaign_file.exists():
                config = with_parameters(renamed(read_yaml(store.campaign_file), self._rename), self._add)
                staged.write_text(staged.campaign_file, dump_yaml(config))
        return ["Done. Make the same change in your campaign."]

    def _options(self, options: str) -> str:
        is_json = options.startswith("{")
        return json.dumps(renamed(json.loads(options), self._rename), sort_keys=True) if is_json else options

    def _id_of(self, row: Mapping[str, Value | None]) -> str:
        """A column of numbers and words holds both as text, and a point_id is of the value that was typed."""
        values = {name: row[column_of(name)] for name in self._before.parameters}
        mixed = [name for name, kind in self._before.parameters.items() if kind == "mixed" and values[name]]
        typed = values | {name: value_of(as_typed(str(values[name]))) for name in mixed}
        values = typed if point_id(typed) == row["point_id"] else values
        return point_id({self._rename.get(name, name): value for name, value in values.items()} | self._values)

    def _rows(self, rows: pa.Table) -> pa.Table:
        def mapped(column: str, new: Mapping[str, str]) -> pa.Array:
            return pa.array(new.values(), pa.string()).take(pc.index_in(rows[column], pa.array(new, pa.string())))

        points = rows.group_by(["point_id", *map(column_of, self._before.parameters)]).aggregate([]).to_pylist()
        self._new_ids |= {row["point_id"]: self._id_of(row) for row in points}
        options = {each: self._options(each) for each in rows["options"].unique().to_pylist()}
        names = {column_of(old): column_of(new) for old, new in self._rename.items()}
        columns = {names.get(name, name): rows[name] for name in rows.schema.names}
        columns |= {"point_id": mapped("point_id", self._new_ids), "options": mapped("options", options)}
        for name, value in self._values.items():
            stored = pa.scalar(self._layout.stored(name, value), TYPES[self._layout.parameters[name]])
            columns[column_of(name)] = pa.repeat(stored, len(rows))
        return pa.table(columns).select(self._layout.schema.names)

    def _command(self, command: Json) -> Json:
        return {**command, "point_id": self._new_ids.get(command["point_id"], command["point_id"])}

    def _table(self, name: str | None, staged: Store) -> str | None:
        """Write one of a record's tables as it is after the edit, and return its new name."""
        if name not in self._new_tables:
            table = read_table(self._store, name)
            if table is None:
                self._new_tables[name] = name
            elif "point_id" in table:
                self._new_tables[name] = write_table(staged, self._points(table))
            else:
                readings = table["reading"].astype(object).map(self._options, na_action="ignore")
                self._new_tables[name] = write_table(staged, table.assign(reading=readings))
        return self._new_tables[name]

    def _points(self, points: pd.DataFrame) -> pd.DataFrame:
        """Return a record's points. In format 1, one that was never launched keeps its old id, and so stays pending."""
        new_ids = [self._new_ids.get(old_id, old_id) for old_id in points["point_id"]]
        if "role" not in points or not all(PARAMETER + name in points for name in self._before.parameters):
            return points.assign(point_id=new_ids)
        for position, point in enumerate(points.to_dict("records")):
            if point["point_id"] not in self._new_ids:
                new_ids[position] = self._id_of({**self._stored_values(point), "point_id": point["point_id"]})
        points = points.rename(columns={PARAMETER + old: PARAMETER + new for old, new in self._rename.items()})
        added = {PARAMETER + name: "" if value is None else as_text(value) for name, value in self._add.items()}
        return points.assign(point_id=new_ids, **added)

    def _stored_values(self, point: Mapping[str, str]) -> dict[str, Value | None]:
        """Return a recorded point's parameters as its rows would have them."""
        values = {}
        for name, kind in self._before.parameters.items():
            text = point[PARAMETER + name]
            is_text = kind in ("str", "mixed") or not isinstance(text, str)
            values[column_of(name)] = text if is_text else value_of(as_typed(text))
        return values

    def _former_names(self, run: Run) -> dict[str, str] | None:
        if not run.imported:
            return None
        former_names = (
            {name: name for name in self._before.parameters} if run.former_names is None else run.former_names
        )
        return {self._rename.get(name, name): former for name, former in former_names.items()}

    def _run(self, run: Run, staged: Store) -> Run:
        pass_sets = [
            replace(each, passes=[replace(pass_, options=self._options(pass_.options)) for pass_ in each.passes])
            for each in run.pass_sets
        ]
        return replace(
            run,
            layout=self._layout,
            plan=self._table(run.plan, staged),
            launches=self._table(run.launches, staged),
            parts=[
                Part(part.run_id, self._table(part.plan, staged), self._table(part.launches, staged))
                for part in run.parts
            ],
            former_names=self._former_names(run),
            config=run.config and with_parameters(renamed(run.config, self._rename), self._add),
            goal=run.goal and Goal(**renamed(vars(run.goal), self._rename)),
            options={name: self._options(options) for name, options in run.options.items()},
            pass_sets=pass_sets,
            origins={self._new_ids.get(point, point): origin for point, origin in run.origins.items()},
            per=[self._rename.get(name, name) for name in run.per],
        )
