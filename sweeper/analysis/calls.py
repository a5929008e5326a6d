"""The stored calls of the current launches, and the rows that can be worked out from them on request."""

import logging
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.errors import SweeperError, counted
from sweeper.frames import group_numbers, mapped
from sweeper.profilers import timeline
from sweeper.profilers.calls import WITHIN
from sweeper.specs.passes import as_options
from sweeper.store import details
from sweeper.store.current import Current, without_flag
from sweeper.store.entries import settings_in
from sweeper.store.folder import Store

log = logging.getLogger("sweeper")

NO_RANGE = "(no range)"
NONE_KEPT = (
    "They come from nsys, ncu's pages of single calls, nvprof's trace and .nvvp files, and CUDA_PROFILE. Under nvprof, "
    "add trace to passes. Results from a release that kept none can be measured again with a new label."
)


def is_percentile(metric: str) -> bool:
    return bool(re.fullmatch(r"duration_(median|p[0-9_]+)", metric))


def current_calls(store: Store, rows: pd.DataFrame) -> pd.DataFrame:
    """Of these rows' launches; at each point, from the pass whose times count most."""
    launches = rows[rows["status"].isin(["ok", "wrong"])].drop_duplicates("launch_id")
    calls = details.read(store, "calls", launches["launch_id"]).astype({"launch_id": "category"})
    launches = launches[launches["launch_id"].isin(calls["launch_id"].cat.categories)]
    precedence = (
        launches["pass_name"].astype(object).map({name: kind.precedence for name, kind in passes.KINDS.items()})
    )
    best = launches[precedence == precedence.groupby(group_numbers(launches, ["point_id", "device"])).transform("max")]
    return calls if len(best) == len(launches) else calls[calls["launch_id"].isin(best["launch_id"])]


def _by_range(calls: pd.DataFrame, depth: int) -> pd.Series:
    """A depth of 0 stands for the least that tells some kernels apart."""
    ranges = calls["range"].cat.remove_unused_categories()
    if not (paths := [path.split(WITHIN) for path in ranges.cat.categories]):
        raise SweeperError(
            "--by-range: no kernel was launched within an NVTX range. nsys records them, and ncu with --nvtx."
        )
    deepest = max(map(len, paths))
    depth = depth or next((n for n in range(1, deepest) if len({tuple(path[:n]) for path in paths}) > 1), deepest)
    names = np.array([*(WITHIN.join(path[:depth]) for path in paths), NO_RANGE], dtype=object)
    return pd.Series(pd.Categorical(names).take(ranges.cat.codes), calls.index)


def rows_from_calls(
    current: Current,
    warmup: int | None,
    percentiles: Sequence[float],
    range_depth: int | None,
    *,
    by_shape: bool = False,
) -> pd.DataFrame:
    """The rows, with other first calls left out, with percentiles, or with kernels that go by their NVTX range."""
    store = current.store
    rows = current.rows
    kept_calls = current_calls(store, rows)
    if kept_calls.empty:
        raise SweeperError(f"{store.shown} has no single calls. {NONE_KEPT}")
    launches = rows[rows["launch_id"].isin(kept_calls["launch_id"].unique())].drop_duplicates("launch_id")
    if len(capped := launches[launches["flags"].astype(object).str.contains(timeline.CAPPED, na=False)]):
        log.warning(
            f"Of {counted(len(capped), 'launch', 'launches')}, these figures are only of the calls that are kept."
        )
    has_calls = rows["point_id"].isin(launches["point_id"])
    if lacking := rows.loc[
        ~has_calls & (rows["kind"] == "kernel") & (rows["metric"] == "duration"), "point_id"
    ].nunique():
        log.warning(f"No single calls are kept of {counted(lacking, 'point')}, whose rows are as they were stored.")
    left_out = current.goal.warmup_calls if warmup is None else warmup
    calls = timeline.after_warmup(kept_calls, left_out)
    kernels = calls[calls["kind"] == "kernel"]
    if kernels.empty:
        raise SweeperError(f"--warmup: no kernel has more than {counted(left_out, 'call')}.")

    made = []
    if warmup is not None or range_depth is not None:
        first_calls = timeline.warmup_calls(kept_calls, left_out, ["launch_id"])
        if range_depth is not None:
            first_calls = first_calls[first_calls["name"].isin(kernels["name"].unique())]
            range_names = _by_range(pd.concat([kernels, first_calls]), range_depth)
            calls = kernels = kernels.assign(name=range_names[kernels.index], shape=None)
            first_calls = first_calls.assign(name=range_names[first_calls.index], shape=None)
        for metric, chosen in {"duration": kernels, timeline.WARMUP_DURATION: first_calls}.items():
            times = timeline.kernel_times(chosen, ["launch_id", "rank", "name", "shape"])
            made.append(times.assign(kind="kernel", metric=metric))
        cold = ~rows["name"].isin(kernels["name"].unique()) & rows["name"].isin(_names(rows, launches))
        replaced = rows["metric"].isin(["duration", timeline.WARMUP_DURATION]) | cold | (range_depth is not None)
        rows = rows[~(has_calls & (rows["kind"] == "kernel") & replaced)]
        options = [_with_warmup(text, left_out) for text in launches["options"]]
        launches = launches.assign(options=options)
    keys = ["launch_id", "rank", "kind", "name", *(["shape"] if by_shape else [])]
    by = calls.groupby(keys, observed=True, dropna=False)["duration"]
    for each in percentiles:
        metric = "duration_median" if each == 50 else f"duration_p{each:g}".replace(".", "_")
        made.append(by.quantile(each / 100).rename("mean").reset_index().assign(metric=metric, count=1))
    new = pd.concat(made).astype({"launch_id": object}).assign(unit="s")
    shared = launches.drop(columns=[*new.columns.drop("launch_id"), "shape", "min", "max", "text"], errors="ignore")
    found = pd.concat([rows, new.merge(shared.astype({"launch_id": object}), on="launch_id")], ignore_index=True)
    if warmup:
        found["flags"] = mapped(found["flags"].astype("category"), lambda text: without_flag(text, timeline.SLOW_FIRST))
    words = [name for name in rows if rows[name].dtype == "category"]
    return found.astype(dict.fromkeys(words, object)).astype(dict.fromkeys(words, "category"))


def _with_warmup(options: str, warmup_calls: int) -> str:
    return as_options({**settings_in(options), "warmup_calls": warmup_calls})


def _names(rows: pd.DataFrame, launches: pd.DataFrame) -> pd.Series:
    return rows.loc[rows["launch_id"].isin(launches["launch_id"]), "name"]
