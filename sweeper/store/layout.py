"""A layout gives the columns of a store, the types of its parameters, and which of them name its folders."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.parquet as pq

from sweeper.errors import SweeperError
from sweeper.model import TextEnum, Value, as_text, fits_a_float
from sweeper.store import partitions

FORMAT = 2  # the version of the layout that this release writes
UNKNOWN_VALUE = "VALUE"  # in a suggested command, for the user to replace

Values = Mapping[str, Collection[Value | None]]  # for each parameter, the values that it takes

TEXT = pa.string()
WHOLE = pa.int64()
REAL = pa.float64()
CATEGORY = pa.dictionary(pa.int32(), TEXT)  # text that repeats, which pandas reads as categorical

# The results have these columns after those of the parameters. docs/reference/store.md says what they mean.
COLUMNS = {
    "point_id": TEXT,
    "revision": TEXT,
    "run_id": TEXT,
    "launch_id": TEXT,
    "started": pa.timestamp("us", "UTC"),
    "device": TEXT,
    "gpu_uuid": TEXT,
    "arch": TEXT,
    "profiler": TEXT,
    "pass_name": TEXT,
    "options": TEXT,
    "repeat": WHOLE,
    "rank": WHOLE,
    "status": TEXT,
    "message": TEXT,
    "flags": TEXT,
    "kind": TEXT,
    "name": TEXT,
    "shape": TEXT,
    "metric": TEXT,
    "native_metric": TEXT,
    "unit": TEXT,
    "count": WHOLE,
    "mean": REAL,
    "min": REAL,
    "max": REAL,
    "text": TEXT,
}
_CLASH_PREFIX = "param_"  # starts the column of a parameter that has one of those names


class ParameterType(TextEnum):
    """A parameter's type says what its column holds. The text is stored, and all but the last are Python's names."""

    INT = "int"
    FLOAT = "float"
    BOOL = "bool"
    STR = "str"
    MIXED = "mixed"  # values of several types, which are all kept as text


ARROW_TYPES: dict[str, pa.DataType] = {
    ParameterType.INT: WHOLE,
    ParameterType.FLOAT: REAL,
    ParameterType.BOOL: pa.bool_(),
    ParameterType.STR: TEXT,
    ParameterType.MIXED: TEXT,
}
# A column of text may have been either type, and MIXED takes the values of both.
_TYPE_OF_COLUMN = {
    WHOLE: ParameterType.INT,
    REAL: ParameterType.FLOAT,
    pa.bool_(): ParameterType.BOOL,
    TEXT: ParameterType.MIXED,
}
_NUMBERS = {ParameterType.INT, ParameterType.FLOAT}


def column_of(parameter: str) -> str:
    """Return the name of a parameter's column, which differs from the store's own columns in any letter case."""
    return _CLASH_PREFIX + parameter if parameter.lower() in COLUMNS else parameter


def _parameter_of(column: str) -> str:
    """Return the name that `column_of` was given."""
    name = column.removeprefix(_CLASH_PREFIX)
    return name if name.lower() in COLUMNS else column


def how_to_add(store: str, types: Mapping[str, str]) -> str:
    """Return the edit that gives a store new parameters. Only the user knows what its points were measured with."""
    edit = ["sweeper", "edit", store]
    for name, parameter_type in types.items():
        # One value cannot show that its column is to hold fractions, or both numbers and words.
        needs_type = parameter_type in (ParameterType.FLOAT, ParameterType.MIXED)
        key = f"{name}:{parameter_type}" if needs_type else name
        edit += ["--add", f"{key}={UNKNOWN_VALUE}"]
    return (
        f"In place of {UNKNOWN_VALUE}, write the value that the stored results were made with, such as the "
        f"program's default or a number in the earlier command:\n  {shlex.join(edit)}"
    )


def type_of(values: Collection[Value | None]) -> str:
    """Return the narrowest type of parameter that holds all of some values exactly."""
    types = {python_type.__name__ for python_type in set(map(type, values))} - {"NoneType"}
    if len(types) == 1:
        return types.pop()
    if types == _NUMBERS and all(map(fits_a_float, values)):
        return ParameterType.FLOAT
    return ParameterType.MIXED


def can_hold(parameter_type: str, value: Value | None) -> bool:
    """Return whether a value can be stored exactly in a parameter of some type."""
    value_type = type(value).__name__
    if value is None or parameter_type in (value_type, ParameterType.MIXED):
        return True
    return parameter_type == ParameterType.FLOAT and value_type == ParameterType.INT and fits_a_float(value)


def _common_type(first: str, second: str) -> str | None:
    """Return the type that takes the values of two others, or None if they should not be joined."""
    if first == second:
        return first
    if ParameterType.MIXED in (first, second):
        return ParameterType.MIXED
    if {first, second} == _NUMBERS:
        return ParameterType.FLOAT
    return None


def refuse_shared_columns(names: Collection[str]) -> None:
    """Refuse parameters whose columns differ only in letter case, which not every reader tells apart."""
    if len({column_of(name).lower() for name in names}) < len(names):
        raise SweeperError(f"two of the parameters {', '.join(names)} would share a column. Rename one.")


@dataclass(frozen=True)
class Layout:
    """A layout says which parameters a store has, and how its results are divided among folders."""

    parameters: Mapping[str, str]  # each one's ParameterType, or its text
    partition_by: tuple[str, ...]  # the parameters that name the folders, from the outermost

    @classmethod
    def choose(cls, values: Values, partition_by: Sequence[str] | None = None) -> "Layout":
        """Return the layout for a new store. Unless the user has chosen its partitions, they are chosen here."""
        refuse_shared_columns(values)
        types = {name: type_of(column) for name, column in values.items()}
        if partition_by is None:
            return cls(types, partitions.choose_keys(values))
        return cls(types, partitions.checked_keys(partition_by, values))

    @classmethod
    def of_file(cls, path: Path, results: Path) -> "Layout":
        """Return a store's layout as far as one file under its `results` shows it."""
        key = _texts_in(path.parent.relative_to(results))
        types: dict[str, str] = {}
        for column, text in key.items():
            types[column] = ParameterType.INT if re.fullmatch("-?[0-9]+", text) else ParameterType.STR
        try:
            for field in pq.read_schema(pa.BufferReader(path.read_bytes())):
                if field.name not in COLUMNS:
                    types[field.name] = _TYPE_OF_COLUMN[field.type]
        except (pa.ArrowException, KeyError):
            raise SweeperError(f"{path} is damaged, or is not sweeper's. Move it out of the folder.") from None
        return cls(
            parameters={_parameter_of(column): parameter_type for column, parameter_type in types.items()},
            partition_by=tuple(map(_parameter_of, key)),
        )

    @classmethod
    def joined(cls, layouts: Mapping[str, "Layout"]) -> "Layout":
        """Return a layout for the rows of several stores, which are given by name. It has the first's partitions."""
        first_store, *other_stores = layouts
        first = layouts[first_store]
        types = dict(first.parameters)
        for store in other_stores:
            _refuse_other_parameters(layouts, first_store, store)
            for name, other_type in layouts[store].parameters.items():
                common_type = _common_type(types[name], other_type)
                if common_type is None:
                    raise SweeperError(f"'{name}' is {types[name]} in {first_store}, and {other_type} in {store}.")
                types[name] = common_type
        return cls(types, tuple(name for name in first.partition_by if types[name] == first.parameters[name]))

    def refusal(self, values: Values) -> str | None:
        """Return why points with these values cannot be stored, in words that follow the store's name, or None."""
        unknown = [name for name in values if name not in self.parameters]
        if unknown:
            return f"has no parameter '{unknown[0]}'"
        missing = [name for name in self.parameters if name not in values]
        if missing:
            return f"has the parameter '{missing[0]}', which is missing now"
        for name, parameter_type in self.parameters.items():
            for value in set(values[name]):
                if not can_hold(parameter_type, value):
                    return f"holds '{name}' as {parameter_type}, and {value!r} is {type(value).__name__}"
                if name in self.partition_by and not partitions.can_name_folder(value):
                    return f"names its folders after '{name}', which {value!r} cannot do"
        return None

    @cached_property
    def schema(self) -> pa.Schema:
        """Return all the columns of the results, those that are in the folders' names too."""
        parameters = {column_of(name): ARROW_TYPES[type_name] for name, type_name in self.parameters.items()}
        return pa.schema(parameters | COLUMNS)

    @property
    def key_columns(self) -> list[str]:
        """Return the columns whose values are in the folders' names, and not in the files."""
        return [column_of(name) for name in self.partition_by]

    def stored(self, name: str, value: Value | None) -> Value | None:
        """Return a parameter's value as its column holds it."""
        parameter_type = self.parameters[name]
        if value is None:
            return None
        if parameter_type == ParameterType.MIXED:
            return as_text(value)
        if parameter_type == ParameterType.FLOAT:
            return float(value)
        return value

    def folder(self, key: Sequence[Value | None]) -> Path:
        """Return the path under results/ for the rows with some values of the key columns."""
        pairs = zip(self.key_columns, key, strict=True)
        return Path(*(f"{column}={quote(str(value), safe='')}" for column, value in pairs))

    def key_of(self, folder: Path) -> dict[str, Value]:
        """Return the values that a path under results/ holds, even one copied in from a store with other keys."""
        key: dict[str, Value] = {}
        for column, quoted in _texts_in(folder).items():
            if column in self.schema.names:
                text = unquote(quoted)
                key[column] = text if self.schema.field(column).type == TEXT else int(text)
        return key


def _texts_in(folder: Path) -> dict[str, str]:
    """Return the text of each column in a path such as n=1/way=fast."""
    texts = {}
    for name in folder.parts:
        column, _, text = name.partition("=")
        texts[column] = text
    return texts


def _refuse_other_parameters(layouts: Mapping[str, Layout], first_store: str, second_store: str) -> None:
    """Refuse two stores if one has a parameter that the other lacks."""
    unshared = layouts[first_store].parameters.keys() ^ layouts[second_store].parameters.keys()
    if not unshared:
        return
    name = min(unshared)
    is_in_first = name in layouts[first_store].parameters
    store_with = first_store if is_in_first else second_store
    store_without = second_store if is_in_first else first_store
    raise SweeperError(
        f"{store_with} has the parameter '{name}', and {store_without} does not. Rename one, or add it. "
        + how_to_add(store_without, {name: layouts[store_with].parameters[name]})
    )
