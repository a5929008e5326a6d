"""This module sorts the rows of a history's table into series: one for each point and kernel, and at times device."""

import numpy as np
import pandas as pd

from sweeper.analysis.table.record_points import NO_RECORD
from sweeper.analysis.table.wide_table import Table
from sweeper.frames import group_numbers
from sweeper.model import RowKind
from sweeper.profilers.vocabulary.kernel_names import normalised, without_arguments

_PROCESS_KEY = -1
_FIRST_RECORD_KEY = -2  # the others go down from here
_ANY_SETUP = -1


def kernel_keys(table: Table) -> np.ndarray:
    """Return a number for each row that stays the same for its kernel from run to run.

    As in `compare`, a process goes by its point, and a kernel by its name; by its arguments too if it is overloaded.
    A record goes by its keys.
    """
    whole_name_keys, names = pd.factorize(table.frame["name"])
    short_names = np.array([normalised(without_arguments(name)) for name in names], dtype=object)
    short_name_keys, _ = pd.factorize(short_names)
    keys = np.where(table.kernels.kind == RowKind.PROCESS, _PROCESS_KEY, short_name_keys[whole_name_keys])

    is_shared_in_point = table.kernels.point.to_frame().assign(key=keys).duplicated(keep=False).to_numpy()
    is_overloaded = np.isin(keys, keys[is_shared_in_point])
    keys = np.where(is_overloaded, len(names) + whole_name_keys, keys)

    records = table.by_row(table.points.record)
    record_numbers, _ = pd.factorize(records)
    return np.asarray(np.where(records == NO_RECORD, keys, _FIRST_RECORD_KEY - record_numbers))


def into_series(rows: pd.DataFrame) -> list[np.ndarray]:
    """Return the labels of each series' rows, oldest first. `rows` has the columns of `History.series_rows`."""
    rows = rows.assign(subject=group_numbers(rows, ["point", "kernel_key", "on_host", "is_wall"]))
    rows["setup"] = _setups_that_took_turns(rows)
    ordered = rows.sort_values(["subject", "setup", "turn"])
    begins_series = (ordered["subject"].diff() != 0) | (ordered["setup"].diff() != 0)
    return list(np.split(ordered.index.to_numpy(), np.flatnonzero(begins_series)[1:]))


def _setups_that_took_turns(rows: pd.DataFrame) -> pd.Series:
    """Return a number for each row's device and profiler, where its subject needs a series for each.

    Devices that took turns each have a series. A GPU that replaced another carries its series on.
    """
    rows = rows.assign(setup=group_numbers(rows, ["subject", "device", "profiler"]))
    if rows["setup"].max() <= rows["subject"].max():  # no subject has two
        return rows["setup"]

    rows["setup"] = group_numbers(rows.sort_values("turn"), ["setup"])  # the oldest first
    spans = rows.groupby(["subject", "setup"], as_index=False)["occasion"].agg(["min", "max"]).sort_values("min")
    overlaps_previous = spans["min"] <= spans.groupby("subject")["max"].shift()
    return rows["setup"].where(rows["subject"].isin(spans.loc[overlaps_previous, "subject"]), _ANY_SETUP)
