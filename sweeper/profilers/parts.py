"""Tells apart the points that shared one process, by the NVTX ranges round them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper.model import POINT_RANGE, REGION_RANGE, Profile, Sample
from sweeper.profilers.calls import RESOURCES, WITHIN, ranges_at

_NUMBERED = re.compile(rf"{POINT_RANGE}-([0-9]+)")


def part_of(ranges: Sequence[str]) -> tuple[int, bool] | None:
    """Which point these open ranges are of, and whether its region is among them."""
    numbers = [int(found[1]) for found in map(_NUMBERED.fullmatch, ranges) if found]
    return (numbers[0], REGION_RANGE in ranges) if numbers else None


def users_ranges(ranges: Sequence[str]) -> list[str]:
    return [name for name in ranges if name not in (POINT_RANGE, REGION_RANGE) and not _NUMBERED.fullmatch(name)]


def _samples(calls: pd.DataFrame) -> tuple[Sample, ...]:
    """A kernel's name may stand for other code at each point, so even its registers are taken from its own calls."""
    found, keys = [], ["kind", "name", "shape", "device", "arch"]
    columns = {name: calls[name].to_numpy() for name in ("duration", *RESOURCES) if name in calls}
    for key, at in calls.groupby(keys, observed=True, dropna=False, sort=False).indices.items():
        kind, name, shape, device, arch = (None if pd.isna(each) else each for each in key)
        for metric, column in columns.items():
            if not np.isnan(values := column[at]).any():
                unit = {"duration": "s", "registers": ""}.get(metric, "B")
                figures = len(values), float(values.mean()), float(values.min()), float(values.max())
                found.append(Sample(str(kind), str(name), metric, None, unit, *figures, None, shape, device, arch))
    return tuple(found)


def split(profile: Profile) -> list[Profile]:
    """For each point, all of it and then just its region. The time of those ranges is that of the process."""
    if (calls := profile.calls) is None:
        return [profile]
    is_range = calls["kind"] == "nvtx"
    is_ours = is_range & ~calls["name"].isin(users_ranges(calls["name"].cat.categories))
    begins = (calls["start"] * 1e9).round().astype("int64")
    ends = begins + (calls["duration"] * 1e9).round().astype("int64").clip(1)
    ours = list(zip(begins[is_ours], ends[is_ours], calls["name"][is_ours], strict=True))
    paths = calls["range"].astype(object)
    paths[is_range] = ranges_at(begins[is_range], ours)
    codes, distinct = pd.factorize(paths)
    parts = [*(part_of(path.split(WITHIN)) or (-1, False) for path in distinct), (-1, False)]
    number, in_region = np.array(parts, dtype=np.int64)[codes].T
    within = np.array(
        [*(WITHIN.join(users_ranges(path.split(WITHIN))) or None for path in distinct), None], dtype=object
    )
    calls = calls.assign(
        range=pd.Categorical(np.where(is_range, None, within[codes])), _ours=is_ours, _region=in_region > 0
    )
    found = [replace(profile, samples=(), calls=None)]
    for part, own in calls[number >= 0].groupby(number[number >= 0]):
        for is_region, name in ((False, f"{POINT_RANGE}-{part}"), (True, REGION_RANGE)):
            if (own["name"] == name).any():
                seconds = float(own["duration"][own["name"] == name].sum())
                chosen = own[~own["_ours"] & (own["_region"] | (not is_region))]
                chosen = chosen.assign(call=chosen.groupby(["kind", "name"], observed=True).cumcount())
                samples = (*_samples(chosen), Sample.single("process", "", "duration", "s", seconds))
                found.append(replace(profile, samples=samples, calls=chosen, part=int(part), in_region=is_region))
    return found
