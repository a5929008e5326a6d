"""Groups, searches and converts long rows quickly. Their columns of text are categorical, and may hold nulls."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]

_MAX_COMBINATIONS = 1 << 62  # the codes of a row's columns are packed into one int64, which must not overflow


def as_frame(table: pa.Table) -> pd.DataFrame:
    """Return an Arrow table as a frame. Arrow's own conversion would make a Python string of every id."""
    columns = {}
    for name in table.schema.names:
        column = table[name]
        columns[name] = _as_categorical(column) if pa.types.is_dictionary(column.type) else column.to_pandas()
    return pd.DataFrame(columns, copy=False)


def _as_categorical(column: pa.ChunkedArray) -> pd.Categorical:
    encoded = column.combine_chunks()
    codes = encoded.indices.fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(codes, pd.Index(encoded.dictionary.to_pandas()), validate=False)


def group_numbers(frame: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Return a number for each row, which is the same for rows that agree in these columns.

    The numbers count from 0 in order of first appearance. Null counts as a value like any other.
    """
    packed = np.zeros(len(frame), dtype=np.int64)
    combinations = 1
    for name in columns:
        codes, code_count = _codes_of(frame[name])
        if combinations * code_count > _MAX_COMBINATIONS:  # make room, by numbering only the combinations that occur
            packed, occurring = pd.factorize(packed)
            combinations = len(occurring)
        if code_count > 1:
            packed *= code_count
            packed += codes
            combinations *= code_count
    numbers, _ = pd.factorize(packed)
    return pd.Series(numbers, frame.index)


def _codes_of(column: pd.Series) -> tuple[NDArray[Any], int]:
    """Return a whole number for each value, which is -1 for null, and how many such numbers there can be."""
    if column.dtype == "category":
        return column.cat.codes.to_numpy(), len(column.cat.categories) + 1
    codes, values = pd.factorize(column)
    return codes, len(values) + 1


def first_of_each(groups: NDArray[Any] | pd.Series) -> Positions:
    """Return the position of each group's first row, for numbers that `group_numbers` gave."""
    highest_so_far = np.maximum.accumulate(np.asarray(groups))  # it rises at each new group, and nowhere else
    return np.flatnonzero(np.diff(highest_so_far, prepend=-1) > 0)


def as_text_array(values: Collection[Any]) -> pa.Array:
    """Return some texts as one Arrow array, always of the same type so that two such arrays can be compared."""
    if not isinstance(values, pd.Index | pd.Series | list | pa.Array):
        values = list(values)
    array = pa.array(values)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    return array.cast(pa.large_string())


def positions_in(column: pd.Series, known: Collection[str]) -> Positions:
    """Return where each value of a column of text is in `known`, or -1 where it is absent or null."""
    if column.empty or len(known) == 0:
        return np.full(len(column), -1, dtype=np.intp)
    if column.dtype != "category":
        return _look_up(column, known)
    position_of_code = np.append(_look_up(column.cat.categories, known), -1)  # a null's code, -1, picks the last
    return np.asarray(position_of_code[column.cat.codes])


def _look_up(texts: Collection[str], known: Collection[str]) -> Positions:
    positions = pc.index_in(as_text_array(texts), as_text_array(known))
    return np.asarray(positions.fill_null(-1).to_numpy().astype(np.intp))


def is_among(column: pd.Series, known: Collection[str]) -> Mask:
    """Return which values of a column of text are in `known`."""
    return positions_in(column, known) >= 0


def holds_for(column: pd.Series, test: Callable[[str], object]) -> Mask:
    """Return which values of a categorical column meet a test, which is made once for each. A null meets none."""
    answers = [bool(test(value)) for value in column.cat.categories]
    answer_of_code = np.array([*answers, False])  # a null's code, -1, picks the last
    return np.asarray(answer_of_code[column.cat.codes])


def mapped(column: pd.Series, change: Callable[[Any], Any]) -> pd.Series:
    """Return a categorical column with its values changed. `change` is called once for each, and with None for null."""
    changed = [change(value) for value in (*column.cat.categories, None)]  # a null's code, -1, picks the last
    new_codes, categories = pd.factorize(np.array(changed, dtype=object))
    return pd.Series(pd.Categorical.from_codes(new_codes[column.cat.codes], categories), column.index)


def with_columns(frame: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """Return a frame with new columns at its end. Unlike `assign`, this takes any name, even `self`."""
    if not columns:
        return frame
    return pd.concat([frame, pd.DataFrame(columns, frame.index)], axis=1)


def stacked(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of two frames that have the same columns, numbered from 0.

    An empty frame is left out, since pandas 2 would warn the user if its columns had other types.
    """
    frames_with_rows = [frame for frame in (first, second) if not frame.empty]
    return pd.concat(frames_with_rows or [first], ignore_index=True)


def without_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a frame for users: numbered from 0, and with no categories, whose order and arithmetic surprise people."""
    categorical = [name for name in frame if frame[name].dtype == "category"]
    return frame.astype({name: frame[name].cat.categories.dtype for name in categorical}).reset_index(drop=True)


def plain_value(cell: Any) -> Any:
    """Return a cell of a frame as a Python number, truth value or text, or as None if it is null."""
    return None if pd.isna(cell) else np.asarray(cell).item()
