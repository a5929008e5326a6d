"""Two things that long rows need from pandas, since their text is categorical and may be null."""

from collections.abc import Sequence

import pandas as pd


def group_numbers(frame: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """The same number for rows that agree in these columns. Null is a value like any other."""
    return frame.groupby(list(columns), observed=True, dropna=False, sort=False).ngroup()


def without_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Their order and arithmetic surprise people."""
    categorical = [name for name in frame if frame[name].dtype == "category"]
    return frame.astype({name: frame[name].cat.categories.dtype for name in categorical}).reset_index(drop=True)
