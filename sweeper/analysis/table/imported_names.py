"""Makes rows from different tools join: one spelling for each kernel and device, and a device for logs with none."""

from collections import defaultdict
from collections.abc import Collection

import pandas as pd

from sweeper.analysis.table.measurements import LAUNCHING_PASSES
from sweeper.frames import holds_for, mapped
from sweeper.model import IMPORTED, Flag, RowKind
from sweeper.profilers import readers
from sweeper.profilers.vocabulary import unified_memory
from sweeper.profilers.vocabulary.kernel_names import normalised, without_arguments
from sweeper.store.counted_rows import has_flag

# Text traces cut names to the width of their columns, so a name of just this length may be the start of a longer one.
_KERNEL_COLUMN_CHARACTERS = 20
_DEVICE_COLUMN_CHARACTERS = 15


def with_one_spelling(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with one spelling of each kernel and device. Stale rows have no say in that of the others."""
    rows = _with_faults_as_copies(rows)
    is_stale = has_flag(rows, Flag.STALE)
    if is_stale.all() or not is_stale.any():
        return _respelt(rows)
    as_objects = {"name": object, "device": object}  # the two sets of rows may now have different categories
    respelt = pd.concat([_respelt(rows[~is_stale]).astype(as_objects), _respelt(rows[is_stale]).astype(as_objects)])
    return respelt.loc[rows.index].astype({"name": "category", "device": "category"})


def _with_faults_as_copies(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with page faults and migrations as copies, which an older store may have as kernels."""
    is_fault = holds_for(rows["name"], lambda name: unified_memory.stored_name(name) != name)
    if not is_fault.any():
        return rows
    names = mapped(rows["name"], lambda name: unified_memory.stored_name(name) if name else name)
    kinds = rows["kind"].astype(object).mask(is_fault, RowKind.MEMCPY.value)
    return rows.assign(name=names, kind=kinds.astype("category"))


def _respelt(rows: pd.DataFrame) -> pd.DataFrame:
    lacks_device = rows["device"].isna() & rows["pass_name"].isin(LAUNCHING_PASSES)
    if (rows["revision"] == IMPORTED).any() or lacks_device.any():
        spellings = _fullest_spellings(rows)
        names = rows["name"].map(lambda name: spellings.get(name, name), na_action="ignore")
        return _with_whole_devices(rows.assign(name=names.astype("category")))
    if rows["profiler"].nunique() > 1:
        return _with_shortest_spellings(rows)
    return rows


def _with_shortest_spellings(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a campaign with one name for each kernel. An older tool demangles names in its own way."""
    kernels = rows.loc[rows["kind"] == RowKind.KERNEL, "name"].unique()
    longest_first = sorted(kernels, key=lambda name: (-len(name), name))
    shortest = {normalised(name): name for name in longest_first}
    if len(shortest) == len(longest_first):
        return rows
    spellings = {name: shortest[normalised(name)] for name in longest_first}
    return rows.assign(name=rows["name"].astype(object).replace(spellings).astype("category"))


def _fullest_spellings(rows: pd.DataFrame) -> dict[str, str]:
    """Return, for each name of a kernel or a copy, the fullest name that any log has for the same thing."""
    is_kernel_or_copy = rows["kind"].isin([RowKind.KERNEL, RowKind.MEMCPY])
    sightings = rows.loc[is_kernel_or_copy, ["launch_id", "name"]].drop_duplicates().astype(str)
    names = list(dict.fromkeys(sightings["name"]))
    whole_names = {name: _completed(name, names, sightings) if _may_be_cut(name) else name for name in names}

    # Tools differ on the arguments (ncu may print T1 for a type), so those count only to tell overloads apart.
    stems = {name: normalised(without_arguments(whole_names[name])) for name in names}
    sightings = sightings.assign(stem=sightings["name"].map(stems))
    overloaded_stems = set(sightings["stem"][sightings.duplicated(["launch_id", "stem"])])
    names_by_kernel = defaultdict(list)
    for name in names:
        kernel = normalised(whole_names[name]) if stems[name] in overloaded_stems else stems[name]
        names_by_kernel[kernel].append(name)

    spellings = {}
    for synonyms in names_by_kernel.values():
        fullest = max(synonyms, key=lambda name: (not _may_be_cut(name), len(name)))
        spellings.update(dict.fromkeys(synonyms, fullest))
    return spellings


def _may_be_cut(name: str) -> bool:
    return name.endswith(("...", "\u2026")) or len(name) == _KERNEL_COLUMN_CHARACTERS


def _completed(cut_name: str, names: Collection[str], sightings: pd.DataFrame) -> str:
    """Return the name of the one kernel that starts as a cut name does, or else the cut name.

    A name that appears in the same launch is that of another kernel, since a log spells each kernel in one way.
    """
    launches = sightings["launch_id"][sightings["name"] == cut_name]
    other_kernels = set(sightings["name"][sightings["launch_id"].isin(launches)])
    start = normalised(cut_name.removesuffix("...").removesuffix("\u2026"))
    candidates = [
        name
        for name in names
        if name not in other_kernels and len(name) > len(cut_name) and normalised(name).startswith(start)
    ]
    is_one_kernel = len(set(map(normalised, candidates))) == 1
    return candidates[0] if is_one_kernel else cut_name


def _with_whole_devices(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with cut device names completed, and with a device wherever related rows agree on one."""
    devices = list(rows["device"].dropna().unique())
    whole_names = _completed_devices(devices)
    families = {name: profiler.family for name, profiler in readers().items() if profiler.family}
    rows = rows.assign(
        device=rows["device"].astype(object).map(lambda device: whole_names.get(device, device)).astype(object),
        _family=rows["profiler"].astype(object).replace(families),
    )
    for relation in (["point_id", "_family"], ["run_id", "_family"], ["point_id"]):  # the closest comes first
        if devices and rows["device"].isna().any():
            rows["device"] = _devices_filled_from(rows, relation)
    return rows.drop(columns="_family").astype({"device": "category"})


def _completed_devices(devices: list[str]) -> dict[str, str]:
    """Return the whole name of each device whose name was cut, where only one name fits."""
    whole_names = {}
    for device in devices:
        longer = [other for other in devices if other != device and other.startswith(device)]
        if len(device) == _DEVICE_COLUMN_CHARACTERS and len(longer) == 1:
            whole_names[device] = longer[0]
    return whole_names


def _devices_filled_from(rows: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Return the rows' devices. A launch with none gets that of the rows like it in these columns, if they agree."""
    devices = rows.groupby(columns, observed=True)["device"]
    only_device = devices.transform("first").where(devices.transform("nunique") == 1)
    lacks_device = rows["device"].isna() & rows["pass_name"].isin(LAUNCHING_PASSES)
    return rows["device"].where(~lacks_device, only_device)
