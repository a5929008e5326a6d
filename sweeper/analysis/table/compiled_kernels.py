"""Chooses which kernels a point shows if only the static pass has seen any, since a program may have hundreds.

That is so where the point has failed, is invalid or pending, or has run with no profiler.
"""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from sweeper.analysis.table.evaluation import formulas_of
from sweeper.analysis.table.measurements import LAUNCHING_PASSES
from sweeper.analysis.table.wide_table import Table
from sweeper.frames import first_of_each, group_numbers
from sweeper.gpu import static_figures
from sweeper.model import Flag, Goal, RowKind
from sweeper.profilers.vocabulary.kernel_names import bare_name
from sweeper.space.expression import names_behind
from sweeper.store.counted_rows import has_flag
from sweeper.store.entries import settings_in

_KERNEL_OF_POINT = ["measurement", "name"]


def without_idle_kernels(rows: pd.DataFrame, goal: Goal, asked_for: re.Pattern[str] | None = None) -> pd.DataFrame:
    """Return the long rows without those of the compiled kernels that neither ran nor were asked for.

    A point that a profiler has measured is left alone, since it shows its launched kernels in any case. `asked_for`
    is the pattern of --kernel.
    """
    is_kernel = rows["kind"] == RowKind.KERNEL
    is_launched = rows["pass_name"].isin(LAUNCHING_PASSES)
    is_compiled = is_kernel & ~is_launched
    if not is_compiled.any() or _ranks_by_compilers_figures(goal):
        return rows
    has_run = is_kernel & is_launched
    is_candidate = is_compiled & ~rows["measurement"].isin(rows.loc[has_run, "measurement"])
    if not is_candidate.any():
        return rows

    candidates = rows[is_candidate]
    kernel_of_row = group_numbers(candidates, _KERNEL_OF_POINT)
    kernels = candidates.iloc[first_of_each(kernel_of_row)].reset_index(drop=True)
    is_shown = _are_shown(
        kernels,
        asked_for=asked_for,
        names_that_ran=set(rows.loc[has_run & ~has_flag(rows, Flag.STALE), "name"].unique()),
        launched_points=rows.loc[is_launched, "measurement"],
    )
    is_kept = ~is_candidate.to_numpy()
    is_kept[is_candidate.to_numpy()] = is_shown.to_numpy()[kernel_of_row]
    return rows[is_kept]


def idle_kernels_in_words(table: Table, rows: pd.DataFrame) -> str | None:
    """Return how to see a point's kernels, if the long rows have only compiled ones and the table shows none."""
    kernel_rows = rows[rows["kind"] == RowKind.KERNEL]
    with_kernels = set(table.frame["point_id"]) & set(kernel_rows["point_id"].unique())
    profiled = set(kernel_rows.loc[kernel_rows["pass_name"].isin(LAUNCHING_PASSES), "point_id"].unique())
    shown = set(table.frame.loc[table.kernels.kind == RowKind.KERNEL, "point_id"])
    if not with_kernels - profiled - shown:
        return None
    return (
        "No profiler has told which of the program's kernels ran. To see what the static pass has found, use "
        "show's --kernel REGEX, or --kind kernel for all of them."
    )


def _ranks_by_compilers_figures(goal: Goal) -> bool:
    """Return whether an objective is made of figures that every compiled kernel has, so that all of them count."""
    derive = formulas_of(goal)
    return not names_behind(goal.objectives, derive).isdisjoint(static_figures.COMPILED)


def _are_shown(
    kernels: pd.DataFrame, *, asked_for: re.Pattern[str] | None, names_that_ran: set[str], launched_points: pd.Series
) -> pd.Series:
    """Return which of the points' kernels are shown. `kernels` has one long row for each."""
    point = kernels["measurement"]
    names = kernels["name"].astype(object)
    bare_names = names.map({name: bare_name(name) for name in names.unique()})
    settings_by_options = {options: settings_in(options) for options in kernels["options"].unique()}
    settings = [settings_by_options[options] for options in kernels["options"]]

    # Each sign of interest narrows a point's kernels further, unless none of those that are left has it.
    signs = [
        names.map(lambda name: bool(asked_for and asked_for.search(name))),
        pd.Series(map(_has_geometry, bare_names, settings), kernels.index),
        bare_names.isin(set(map(bare_name, names_that_ran))),  # its template may have other arguments at each point
        names.isin(names_that_ran),
    ]
    is_shown = pd.Series(True, kernels.index)
    is_wanted = pd.Series(["kernels" in of_kernel for of_kernel in settings], kernels.index)
    for has_sign in signs:
        point_has_sign = (is_shown & has_sign).groupby(point).transform("any")
        is_shown &= has_sign | ~point_has_sign
        is_wanted |= point_has_sign

    # With nothing to go by, a launched point that has many kernels shows its process in their place.
    has_many = point.groupby(point).transform("size") > static_figures.MOST_UNCHOSEN_KERNELS
    return is_shown & (is_wanted | ~has_many | ~point.isin(launched_points))


def _has_geometry(name: str, settings: Mapping[str, Any]) -> bool:
    """Return whether the static pass had a geometry under this bare name, or one for whichever kernel there is."""
    geometry = settings.get("geometry", {})
    is_unnamed = "block" in geometry and not isinstance(geometry["block"], dict)
    return is_unnamed or name in geometry
