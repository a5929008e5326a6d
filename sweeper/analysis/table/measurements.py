"""Decides which long rows belong side by side in the table.

A measurement is one point on one device, timed by one profiler. Its number is what the table calls the number of the
point. A source is all the rows that one profiler gave for a point on a device, or that the static pass gave for a point
and an architecture. The most telling source of a point and device leads a measurement, and the others join it.
"""

from enum import IntEnum

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.frames import first_of_each, group_numbers
from sweeper.model import NO_PROFILER

LAUNCHING_PASSES = passes.names_of_passes(lambda kind: kind.launches)
_STATIC_PASSES = passes.names_of_passes(lambda kind: not kind.launches)
_KERNEL_TIMING_PASSES = passes.names_of_passes(lambda kind: kind.tool is passes.Role.TIMES)


class _Level(IntEnum):
    """A source's level says how much it tells of a point's time."""

    STATIC = 0
    WALL_TIME = 1
    COUNTERS = 2
    KERNEL_TIMES = 3


def group_into_measurements(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a frame with a row for each measurement, and the long rows with `measurement` and `by_lead_profiler`.

    Counters and wall times join each profiler that timed kernels on their device, so a long row may appear twice.
    Static rows join by architecture, and are a measurement of their own only at a point that was never launched.
    Where a store has several hosts, they have their host's device, and go by that.
    """
    rows, sources = _split_into_sources(rows)
    launched = sources[sources["level"] != _Level.STATIC]
    static = sources[sources["level"] == _Level.STATIC]
    leads = launched["level"] == launched.groupby("place")["level"].transform("max")
    is_of_host = static["device"].notna()
    was_launched = np.where(
        is_of_host, static["place"].isin(launched["place"]), static["point"].isin(launched["point"])
    )
    never_launched = static[~was_launched]

    measurements = pd.concat([launched[leads], never_launched], ignore_index=True)
    measurements = measurements.assign(measurement=measurements.index, launched=measurements["level"] != _Level.STATIC)
    joinable = measurements.loc[measurements["launched"], ["measurement", "place", "point", "arch"]]
    joining_launched = launched.loc[~leads, ["source", "place"]].merge(joinable, on="place")
    joining_static = _static_source_of_each(joinable, static)
    measurements["arch"] = measurements["arch"].fillna(joining_static.set_index("measurement")["arch"])

    memberships = pd.concat(
        [
            measurements.assign(by_lead_profiler=True),
            joining_launched.assign(by_lead_profiler=False),
            joining_static.assign(by_lead_profiler=False),
        ],
        join="inner",
    )
    memberships = memberships[["source", "measurement", "by_lead_profiler"]].set_index("source")
    return measurements, _with_memberships(rows, memberships, len(sources))


def _split_into_sources(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows with the number of their `source`, and a frame with a row for each source.

    That frame numbers each source's `point`, and its `place`, which is its point and device together.
    """
    is_static = rows["pass_name"].isin(_STATIC_PASSES)
    is_profiled = rows["profiler"] != NO_PROFILER
    times_kernels = is_profiled & rows["pass_name"].isin(_KERNEL_TIMING_PASSES)
    level = np.select(
        [times_kernels, is_profiled, is_static],
        [_Level.KERNEL_TIMES, _Level.COUNTERS, _Level.STATIC],
        _Level.WALL_TIME,
    )
    keys = rows[["point_id", "device", "profiler"]].assign(static=is_static, arch=rows["arch"].where(is_static))
    rows = rows.assign(source=group_numbers(keys, list(keys)))

    sources = rows.iloc[first_of_each(rows["source"])].set_index("source", drop=False).rename_axis(None)
    sources["level"] = pd.Series(level, rows.index).groupby(rows["source"]).max()
    sources["arch"] = rows["arch"].groupby(rows["source"]).first()
    sources["place"] = group_numbers(sources, ["point_id", "device"])
    sources["point"] = sources["point_id"].cat.codes
    return rows, sources


def _static_source_of_each(measurements: pd.DataFrame, static: pd.DataFrame) -> pd.DataFrame:
    """Return each measurement's static source: the latest for its architecture, or else the latest of its point."""
    sources = static[["source", "point", "place", "device", "arch", "started"]]
    candidates = sources.merge(measurements, on="point", suffixes=("", "_gpu"))
    candidates = candidates[candidates["device"].isna() | (candidates["place"] == candidates["place_gpu"])]
    candidates = candidates.assign(has_same_arch=candidates["arch"] == candidates["arch_gpu"])
    return candidates.sort_values(["has_same_arch", "started"]).drop_duplicates("measurement", keep="last")


def _with_memberships(rows: pd.DataFrame, memberships: pd.DataFrame, source_count: int) -> pd.DataFrame:
    """Return each row once for every measurement that its source belongs to."""
    is_one_to_one = len(memberships) == source_count and memberships.index.is_unique
    if not is_one_to_one:
        return rows.join(memberships, on="source", how="inner").reset_index(drop=True)
    by_row = memberships.sort_index().iloc[rows["source"]]  # this is quicker than a join, which copies every column
    return rows.assign(**{column: by_row[column].to_numpy() for column in memberships}).reset_index(drop=True)
