"""Makes imported rows join: one spelling for each kernel and device, and a device for logs that name none."""

from collections import defaultdict
from collections.abc import Collection

import pandas as pd

from sweeper import passes
from sweeper.frames import holds_for, mapped
from sweeper.model import IMPORTED, STALE
from sweeper.profilers import PROFILERS, unified_memory
from sweeper.profilers.names import normalised, without_arguments
from sweeper.store.current import has_flag

_CUT_KERNEL, _CUT_DEVICE = 20, 15  # the widths of names in text traces
_LAUNCHING = passes.names(lambda kind: kind.launches)


def _completed(cut: str, names: Collection[str]) -> str | None:
    stem = normalised(cut.removesuffix("...").removesuffix("\u2026"))
    longer = [name for name in names if len(name) > len(cut) and normalised(name).startswith(stem)]
    return longer[0] if len(set(map(normalised, longer))) == 1 else None


def _spellings(rows: pd.DataFrame) -> dict[str, str]:
    seen = rows.loc[rows["kind"].isin(["kernel", "memcpy"]), ["launch_id", "name"]].drop_duplicates().astype(str)
    names = list(dict.fromkeys(seen["name"]))
    cut = [name for name in names if name.endswith(("...", "\u2026")) or len(name) == _CUT_KERNEL]
    together = {
        name: set(seen["name"][seen["launch_id"].isin(seen["launch_id"][seen["name"] == name])]) for name in cut
    }
    whole = {name: _completed(name, [n for n in names if n not in together[name]]) or name for name in cut}
    # Tools differ on the arguments (ncu may print T1 for a type), so those count only to tell overloads apart.
    stems = {name: normalised(without_arguments(whole.get(name, name))) for name in names}
    keys = seen.assign(stem=seen["name"].map(stems))
    overloaded = set(keys["stem"][keys.duplicated(["launch_id", "stem"])])
    alike = defaultdict(list)
    for name in names:
        alike[normalised(whole.get(name, name)) if stems[name] in overloaded else stems[name]].append(name)
    return {
        name: max(group, key=lambda each: (each not in cut, len(each))) for group in alike.values() for name in group
    }


def _fill_devices(rows: pd.DataFrame, keys: list[str]) -> None:
    devices = rows.groupby(keys, observed=True)["device"]
    only = devices.transform("first").where(devices.transform("nunique") == 1)
    rows["device"] = rows["device"].where(rows["device"].notna() | ~rows["pass_name"].isin(_LAUNCHING), only)


def _one_spelling(rows: pd.DataFrame) -> pd.DataFrame:
    """For live passes by two tools, of which an older one gives its names already demangled."""
    names = sorted(rows.loc[rows["kind"] == "kernel", "name"].unique(), key=lambda name: (-len(name), name))
    shortest = {normalised(name): name for name in names}
    if len(shortest) == len(names):
        return rows
    spelt = {name: shortest[normalised(name)] for name in names}
    return rows.assign(name=rows["name"].astype(object).replace(spelt).astype("category"))


def _without_faults_as_kernels(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with page faults and migrations as copies, under their shared names. A store may have kernels."""
    is_fault = holds_for(rows["name"], lambda name: unified_memory.stored_name(name) != name)
    if not is_fault.any():
        return rows
    names = mapped(rows["name"], lambda name: name and unified_memory.stored_name(name))
    return rows.assign(name=names, kind=rows["kind"].astype(object).mask(is_fault, "memcpy").astype("category"))


def harmonise(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows in one spelling. Stale rows have no say in that of the others."""
    rows = _without_faults_as_kernels(rows)
    is_stale = has_flag(rows, STALE)
    if is_stale.all() or not is_stale.any():
        return _harmonised(rows)
    apart = pd.concat([_harmonised(rows[~is_stale]), _harmonised(rows[is_stale])])
    return apart.loc[rows.index].astype({"name": "category", "device": "category"})


def _harmonised(rows: pd.DataFrame) -> pd.DataFrame:
    if not ((rows["revision"] == IMPORTED) | (rows["device"].isna() & rows["pass_name"].isin(_LAUNCHING))).any():
        return _one_spelling(rows) if rows["profiler"].nunique() > 1 else rows
    spellings = _spellings(rows)
    rows = rows.assign(
        name=rows["name"].map(lambda name: spellings.get(name, name), na_action="ignore").astype("category")
    )
    models = list(rows["device"].dropna().unique())
    longer = {cut: [m for m in models if m != cut and m.startswith(cut)] for cut in models if len(cut) == _CUT_DEVICE}
    whole = {cut: found[0] for cut, found in longer.items() if len(found) == 1}
    rows["device"] = rows["device"].astype(object).map(lambda model: whole.get(model, model)).astype(object)
    families = {name: profiler.family for name, profiler in PROFILERS.items() if profiler.family}
    rows["_family"] = rows["profiler"].astype(object).replace(families)
    for keys in (["point_id", "_family"], ["run_id", "_family"], ["point_id"]):
        if rows["device"].isna().any() and models:
            _fill_devices(rows, keys)
    return rows.drop(columns="_family").astype({"device": "category"})
