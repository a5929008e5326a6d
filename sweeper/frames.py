"""What long rows need from pandas, since their text is categorical and may be null."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]

_MOST_COMBINATIONS = 1 << 62  # that fit in one whole number


def as_frame(table: pa.Table) -> pd.DataFrame:
    """Return a table in pandas. Arrow's own conversion would make a Python string of every id on the way."""
    columns = {}
    for name in table.schema.names:
        if pa.types.is_dictionary(table[name].type):
            words = table[name].combine_chunks()
            categories = pd.Index(words.dictionary.to_pandas())
            columns[name] = pd.Categorical.from_codes(
                words.indices.fill_null(-1).to_numpy(), categories, validate=False
            )
        else:
            columns[name] = table[name].to_pandas()
    return pd.DataFrame(columns, copy=False)


def group_numbers(frame: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Number the rows from 0 in order of appearance, alike if they agree in these columns. Null is a value too."""
    combined = np.zeros(len(frame), dtype=np.int64)
    combinations = 1
    for name in columns:
        column = frame[name]
        if column.dtype == "category":
            codes = column.cat.codes.to_numpy()
            count = len(column.cat.categories) + 1
        else:
            codes, values = pd.factorize(column)
            count = len(values) + 1
        if combinations * count > _MOST_COMBINATIONS:
            combined, distinct = pd.factorize(combined)
            combinations = len(distinct)
        if count > 1:
            combined *= count
            combined += codes
            combinations *= count
    return pd.Series(pd.factorize(combined)[0], frame.index)


def first_of_each(groups: NDArray[Any] | pd.Series) -> Positions:
    """Return where each group begins, for numbers that `group_numbers` gave."""
    numbers = np.asarray(groups)
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1) > 0)


def as_text_array(values: Collection[Any]) -> pa.Array:
    array = pa.array(values if isinstance(values, pd.Index | pd.Series | list | pa.Array) else list(values))
    return (array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array).cast(pa.large_string())


def positions_in(column: pd.Series, known: Collection[str]) -> Positions:
    """Return where each value of a column of text is in `known`, or -1 where it is absent or null."""
    if column.empty or not len(known):
        return np.full(len(column), -1, dtype=np.intp)
    is_categorical = column.dtype == "category"
    values = as_text_array(column.cat.categories if is_categorical else column)
    positions = pc.index_in(values, as_text_array(known)).fill_null(-1).to_numpy().astype(np.intp)
    return np.asarray(np.append(positions, -1)[column.cat.codes] if is_categorical else positions)


def is_among(column: pd.Series, known: Collection[str]) -> Mask:
    return positions_in(column, known) >= 0


def holds_for(column: pd.Series, test: Callable[[str], object]) -> Mask:
    """Return which values of a categorical column meet a test, which is made once for each. A null meets none."""
    meets = np.array([*(bool(test(value)) for value in column.cat.categories), False])
    return np.asarray(meets[column.cat.codes])


def mapped(column: pd.Series, change: Callable[[Any], Any]) -> pd.Series:
    """Return a categorical column with each of its values, null included, changed once."""
    codes, categories = pd.factorize(np.array([*map(change, column.cat.categories), change(None)], dtype=object))
    return pd.Series(pd.Categorical.from_codes(codes[column.cat.codes], categories), column.index)


def without_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Their order and arithmetic surprise people."""
    categorical = [name for name in frame if frame[name].dtype == "category"]
    return frame.astype({name: frame[name].cat.categories.dtype for name in categorical}).reset_index(drop=True)
