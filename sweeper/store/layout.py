"""The columns of a store, the types of its parameters, and which of them name its folders."""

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
from sweeper.model import Value, as_text, fits_a_float

FORMAT = 2
MAX_PARTITIONS = 64
UNKNOWN_VALUE = "VALUE"  # in a suggested command, for the user to replace

_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()
COLUMNS = {
    **dict.fromkeys(("point_id", "revision", "run_id", "launch_id"), _TEXT),
    "started": pa.timestamp("us", "UTC"),
    **dict.fromkeys(("device", "gpu_uuid", "arch", "profiler", "pass_name", "options"), _TEXT),
    **dict.fromkeys(("repeat", "rank"), _WHOLE),
    **dict.fromkeys(("status", "message", "flags", "kind", "name", "shape", "metric", "native_metric", "unit"), _TEXT),
    "count": _WHOLE,
    **dict.fromkeys(("mean", "min", "max"), _REAL),
    "text": _TEXT,
}
TYPES = {"int": _WHOLE, "float": _REAL, "bool": pa.bool_(), "str": _TEXT, "mixed": _TEXT}
_NOT_WORDS = {"true", "false", "null", "nan", "inf", "infinity", "epoch"}  # a reader gives these another type

Values = Mapping[str, Collection[Value | None]]


def column_of(parameter: str) -> str:
    return f"param_{parameter}" if parameter.lower() in COLUMNS else parameter


def how_to_add(store: str, types: Mapping[str, str]) -> str:
    """Return the edit that gives a store new parameters. Only the user knows what its points were measured with."""
    edit = ["sweeper", "edit", store]
    for name, kind in types.items():
        # One value cannot show that its column is to hold fractions, or both numbers and words.
        key = f"{name}:{kind}" if kind in ("float", "mixed") else name
        edit += ["--add", f"{key}={UNKNOWN_VALUE}"]
    return (
        f"In place of {UNKNOWN_VALUE}, write the value that the stored results were made with, such as the "
        f"program's default or a number in the earlier command:\n  {shlex.join(edit)}"
    )


def _type_of(values: Collection[Value | None]) -> str:
    types = {kind.__name__ for kind in set(map(type, values))} - {"NoneType"}
    if types == {"int", "float"} and all(map(fits_a_float, values)):
        return "float"
    return "mixed" if len(types) != 1 else types.pop()


def _is_word(value: Value | None) -> bool:
    return (
        isinstance(value, str)
        and bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", value))
        and value.lower() not in _NOT_WORDS
    )


def _fits_folder(value: Value | None) -> bool:
    if isinstance(value, str):
        return 0 < len(quote(value, safe="")) <= 200 and value.lower() not in ("null", "__hive_default_partition__")
    return type(value) is int and abs(value) < 2**31


def _survives(values: Collection[Value | None], *, chosen: bool) -> bool:
    """Whether pandas, DuckDB and Polars all read these values back from folder names."""
    if _type_of(values) == "int" or not all(map(_fits_folder, values)):
        return all(map(_fits_folder, values))
    if chosen:  # percent-encoding carries any text, so long as one value shows that the column is text
        return _type_of(values) == "str" and any(
            re.search(r"[^-+0-9.e: ]", str(v)) and str(v).lower() not in _NOT_WORDS for v in values
        )
    return all(map(_is_word, values)) and len({str(value).lower() for value in values}) == len(values)


@dataclass(frozen=True)
class Layout:
    parameters: Mapping[str, str]  # the name of each one's type
    partition_by: tuple[str, ...]

    @classmethod
    def choose(cls, values: Values, partition_by: Sequence[str] | None = None) -> "Layout":
        if len({column_of(name).lower() for name in values}) < len(values):
            raise SweeperError(f"two of the parameters {', '.join(values)} would share a column. Rename one.")
        distinct = {name: set(column) for name, column in values.items()}
        keys, partitions = [], 1
        for name in distinct if partition_by is None else dict.fromkeys(partition_by):
            if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and _survives(distinct[name], chosen=bool(partition_by)):
                partitions *= len(distinct[name])
                if partition_by is None and partitions > MAX_PARTITIONS:
                    break
                keys.append(name)
            elif partition_by:
                raise SweeperError(
                    f"partition_by: the values of '{name}' would not come back from folder names as they are. "
                    "Choose parameters whose values are 32-bit integers or words."
                )
        return cls({name: _type_of(column) for name, column in values.items()}, tuple(keys))

    @classmethod
    def of_file(cls, path: Path, results: Path) -> "Layout":
        """As far as one file of results shows it."""
        keys = dict(part.partition("=")[::2] for part in path.parent.relative_to(results).parts)
        types = {name: "int" if re.fullmatch("-?[0-9]+", text) else "str" for name, text in keys.items()}
        names = {kind: name for name, kind in TYPES.items()}  # text may be words or mixed, and mixed takes both
        try:
            schema = pq.read_schema(pa.BufferReader(path.read_bytes()))
            types |= {field.name: names[field.type] for field in schema if field.name not in COLUMNS}
        except (pa.ArrowException, KeyError):
            raise SweeperError(f"{path} is damaged, or is not sweeper's. Move it out of the folder.") from None
        plain = {c: c[6:] if c.startswith("param_") and c[6:].lower() in COLUMNS else c for c in types}
        return cls({plain[column]: kind for column, kind in types.items()}, tuple(plain[column] for column in keys))

    @classmethod
    def joined(cls, layouts: Mapping[str, "Layout"]) -> "Layout":
        """For the rows of several stores, which are given by name. It has the first one's partitions."""
        (first, layout), *others = layouts.items()
        types = dict(layout.parameters)
        for name, other in others:
            for parameter in sorted(types.keys() ^ other.parameters.keys()):
                has, lacks = (first, name) if parameter in types else (name, first)
                kind = layouts[has].parameters[parameter]
                raise SweeperError(
                    f"{has} has the parameter '{parameter}', and {lacks} does not. Rename one, or add it. "
                    + how_to_add(lacks, {parameter: kind})
                )
            for parameter, kind in other.parameters.items():
                both = {kind, types[parameter]}
                if len(both) > 1 and both != {"int", "float"} and "mixed" not in both:
                    raise SweeperError(f"'{parameter}' is {types[parameter]} in {first}, and {kind} in {name}.")
                types[parameter] = kind if len(both) == 1 else "mixed" if "mixed" in both else "float"
        return cls(types, tuple(key for key in layout.partition_by if types[key] == layout.parameters[key]))

    def refusal(self, values: Values) -> str | None:
        """Why points with these values cannot be stored here."""
        for name in values.keys() - self.parameters.keys():
            return f"has no parameter '{name}'"
        for name in self.parameters.keys() - values.keys():
            return f"has the parameter '{name}', which is missing now"
        for name, stored in self.parameters.items():
            for value in set(values[name]):
                kind = type(value).__name__
                if (
                    value is not None
                    and stored not in (kind, "mixed")
                    and not (stored == "float" and kind == "int" and fits_a_float(value))
                ):
                    return f"holds '{name}' as {stored}, and {value!r} is {kind}"
                if name in self.partition_by and not _fits_folder(value):
                    return f"names its folders after '{name}', which {value!r} cannot do"
        return None

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema({column_of(name): TYPES[kind] for name, kind in self.parameters.items()} | COLUMNS)

    @property
    def key_columns(self) -> list[str]:
        return [column_of(name) for name in self.partition_by]

    def stored(self, name: str, value: Value | None) -> Value | None:
        kind = self.parameters[name]
        return (
            None if value is None else as_text(value) if kind == "mixed" else float(value) if kind == "float" else value
        )

    def folder(self, key: Sequence[Value | None]) -> Path:
        return Path(
            *(f"{name}={quote(str(value), safe='')}" for name, value in zip(self.key_columns, key, strict=True))
        )

    def key_of(self, folder: Path) -> dict[str, Value]:
        """The values that a folder's path holds, even one copied in from a store with other keys."""
        pairs = [part.partition("=")[::2] for part in folder.parts]
        known = [(name, unquote(text)) for name, text in pairs if name in self.schema.names]
        return {name: text if self.schema.field(name).type == _TEXT else int(text) for name, text in known}
