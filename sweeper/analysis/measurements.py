"""Which rows belong side by side. A measurement is one point on one device, timed by one profiler."""

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.frames import first_of_each, group_numbers
from sweeper.model import NO_PROFILER

_STATIC, _WALL, _COUNTERS, _KERNEL_TIMES = range(4)


def join(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each measurement; and the rows, with their `measurement` and whether its `own` profiler made them.

    Counters and wall times join each profiler that timed kernels on their device. Static rows join by architecture.
    """
    static = rows["pass_name"].isin(passes.names(lambda kind: not kind.launches))
    profiled = rows["profiler"] != NO_PROFILER
    timed = profiled & rows["pass_name"].isin(passes.names(lambda kind: kind.tool is passes.Role.TIMES))
    level = np.select([timed, profiled, static], [_KERNEL_TIMES, _COUNTERS, _STATIC], _WALL)
    keys = rows[["point_id", "device", "profiler"]].assign(static=static, arch=rows["arch"].where(static))
    rows = rows.assign(source=group_numbers(keys, list(keys)))
    sources = rows.iloc[first_of_each(rows["source"])].set_index("source", drop=False).rename_axis(None)
    sources["level"] = pd.Series(level, rows.index).groupby(rows["source"]).max()
    sources["arch"] = rows["arch"].groupby(rows["source"]).first()
    sources["place"] = group_numbers(sources, ["point_id", "device"])
    sources["point"] = sources["point_id"].cat.codes

    launched, compiled = sources[sources["level"] != _STATIC], sources[sources["level"] == _STATIC]
    leads = launched["level"] == launched.groupby("place")["level"].transform("max")
    measurements = pd.concat([launched[leads], compiled[~compiled["point"].isin(launched["point"])]], ignore_index=True)
    measurements = measurements.assign(measurement=measurements.index, launched=measurements["level"] != _STATIC)
    hosts = measurements.loc[measurements["launched"], ["measurement", "place", "point", "arch"]]
    others = launched.loc[~leads, ["source", "place"]].merge(hosts, on="place")
    predicted = compiled[["source", "point", "arch", "started"]].merge(hosts, on="point", suffixes=("", "_run"))
    predicted = predicted.assign(same=predicted["arch"] == predicted["arch_run"]).sort_values(["same", "started"])
    predicted = predicted.drop_duplicates("measurement", keep="last")
    measurements["arch"] = measurements["arch"].fillna(predicted.set_index("measurement")["arch"])

    pairs = pd.concat(
        [measurements.assign(own=True), others.assign(own=False), predicted.assign(own=False)], join="inner"
    )
    pairs = pairs[["source", "measurement", "own"]].set_index("source")
    if len(pairs) == len(sources) and pairs.index.is_unique:  # each row has one place, so none need be copied
        by_row = pairs.sort_index().iloc[rows["source"]]
        return measurements, rows.assign(**{name: by_row[name].to_numpy() for name in pairs}).reset_index(drop=True)
    return measurements, rows.join(pairs, on="source", how="inner").reset_index(drop=True)
