"""Matches the rows of two tables by their point and kernel, and finds the points that no longer work."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweeper.analysis.flags import row_flags
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.errors import SweeperError, did_you_mean
from sweeper.frames import without_categories
from sweeper.hashing import point_id
from sweeper.model import Flag, RowKind, Status
from sweeper.profilers.vocabulary.kernel_names import normalised, without_arguments
from sweeper.records import keys


@dataclass(frozen=True)
class Side:
    """A side is one of the two tables in a comparison, with the label that the user gave for it."""

    label: str
    table: RankedTable
    fixed: Sequence[str]  # the parameters that the label chose a value of

    @property
    def free_parameters(self) -> dict[str, str]:
        """Return the parameters that points are matched by, each with its column."""
        return {name: column for name, column in self.table.parameters.items() if name not in self.fixed}

    def point_keys(self) -> pd.Series:
        """Return, by row, what its point is matched by: the id of its launches, and the free keys of its record."""
        if not self.table.record_keys:
            return self.launch_keys()
        records = self.table.by_row(self.table.points.record)
        free_keys = {record: record and keys.identity(record, without=self.fixed) for record in records.unique()}
        return self.launch_keys() + records.map(free_keys)

    def launch_keys(self) -> pd.Series:
        """Return, by row, the id that its launches' point would have with only the free parameters."""
        frame = self.table.frame
        if not self.fixed:
            return frame["point_id"].astype(object)
        free = {name: column for name, column in self.free_parameters.items() if name not in self.table.record_keys}
        values_by_row = frame[list(free.values())].to_numpy(dtype=object)
        ids = [point_id(dict(zip(free, values, strict=True))) for values in values_by_row]
        return pd.Series(ids, frame.index, dtype=object)


@dataclass(frozen=True)
class Pairing:
    """A pairing says which row of the earlier table, A, each row of the later table, B, is compared with."""

    candidates_a: pd.DataFrame  # the rows of A that have a value: row, point_id, name, kernel, device and profiler
    candidates_b: pd.DataFrame
    rows_a: pd.Series  # by pair, its row of A
    rows_b: pd.Series
    extra_columns: list[str]  # device or profiler, if a side has several and pairs must agree in it


def pair_rows(before: Side, after: Side, metric_a: str, metric_b: str, *, by_point: bool) -> Pairing:
    """Return the pairs of rows that have a metric. With `by_point`, whole points are paired whatever their kernels."""
    candidates_a = _candidates(before, metric_a, by_point=by_point)
    candidates_b = _candidates(after, metric_b, by_point=by_point)
    # If each side has one device, the two are matched even if they differ, since that is how GPUs are compared.
    extra_columns = [
        column
        for column in ("device", "profiler")
        if candidates_a[column].nunique() > 1 or candidates_b[column].nunique() > 1
    ]
    pairs = candidates_b.merge(candidates_a, on=["point_id", "kernel", *extra_columns], suffixes=("_b", "_a"))
    return Pairing(
        candidates_a=candidates_a,
        candidates_b=candidates_b,
        rows_a=pairs["row_a"],
        rows_b=pairs["row_b"],
        extra_columns=extra_columns,
    )


def _candidates(side: Side, metric: str, *, by_point: bool) -> pd.DataFrame:
    """Return the rows of one side that worked and have the metric, with the keys that they are matched by."""
    _require_metric(side, metric)
    table = side.table
    is_candidate = (table.frame["status"] == Status.OK) & table.frame[metric].notna()
    is_candidate &= ~row_flags.has_partial_value(table, metric)
    if by_point:
        is_candidate &= table.leads
    rows = table.frame.index[is_candidate]
    candidates = without_categories(table.frame.loc[rows, ["name", "device", "profiler"]])
    candidates = candidates.assign(row=rows, point_id=side.point_keys()[rows].to_numpy())

    # A process matches whatever its program is called, and a kernel whatever its arguments, unless it is overloaded.
    matches_any_name = (table.kernels.kind[rows] == RowKind.PROCESS) | by_point
    names = [normalised(without_arguments(name)) for name in candidates["name"]]
    candidates["kernel"] = np.where(matches_any_name, "", names)
    is_overloaded = candidates.duplicated(["point_id", "device", "profiler", "kernel"], keep=False)
    candidates.loc[is_overloaded, "kernel"] = candidates.loc[is_overloaded, "name"].map(normalised)
    return candidates.fillna({"device": "", "profiler": ""})


def _require_metric(side: Side, metric: str) -> None:
    table = side.table
    if not (table.frame["status"] == Status.OK).any():
        raise SweeperError(f"{side.label} has no point that worked. `sweeper status` says why.")
    if metric not in table.units:
        raise SweeperError(f"{side.label} has no metric '{metric}'.{did_you_mean(metric, table.units)}")
    if table.frame[metric].dtype.kind != "f":
        raise SweeperError(f"'{metric}' is a word, not a number. Choose another --metric.")


def newly_failing(before: Side, after: Side, pairing: Pairing) -> pd.DataFrame:
    """Return one row of B for each point that worked in A, and now fails or leaves part of its work untimed.

    Its `status` and `message` say what is wrong.
    """
    frame = after.table.frame
    point_keys = after.point_keys()
    has_failed = frame["status"] != Status.OK
    untimed_before = before.point_keys()[row_flags.has_any(before.table, row_flags.OF_UNTIMED_WORK)]
    is_newly_untimed = row_flags.has_any(after.table, [*row_flags.NOT_RANKED, Flag.INTERPRETED])
    is_newly_untimed &= ~point_keys.isin(untimed_before) & ~has_failed

    reason = "part of its work was not timed (" + frame["flags"].astype(str) + ")"
    described = frame.assign(
        status=frame["status"].mask(is_newly_untimed, Flag.INCOMPLETE.value),
        message=frame["message"].mask(is_newly_untimed, reason),
    )
    is_new_fault = _worked_before(before, after, pairing) & (has_failed | is_newly_untimed)
    return described[is_new_fault].drop_duplicates("point_id")


def _worked_before(before: Side, after: Side, pairing: Pairing) -> pd.Series:
    """Return, by row of B, whether its launches' point worked in A. Where pairs go by device, so does this."""
    working = pairing.candidates_a
    working_keys = before.launch_keys()[working["row"]]  # a failure has no keys of records
    launch_keys = after.launch_keys()
    worked = launch_keys.isin(working_keys)
    if "device" not in pairing.extra_columns:
        return worked
    devices = after.table.frame["device"].astype(object)
    working_places = pd.MultiIndex.from_arrays([working_keys, working["device"]])
    worked_on_device = pd.MultiIndex.from_arrays([launch_keys, devices]).isin(working_places)
    return worked & (devices.isna() | worked_on_device)
