"""Finds builds that made the same machine code, and parameters that never change it."""

import numpy as np
import pandas as pd

from sweeper.analysis.table.measurements import LAUNCHING_PASSES
from sweeper.analysis.table.wide_table import Table
from sweeper.frames import group_numbers
from sweeper.store.entries import is_of_static_function


def machine_code(rows: pd.DataFrame, programs: pd.DataFrame | None, point_count: int) -> tuple[pd.Series, pd.Series]:
    """Return, by point, a hash of its machine code, and a hash of that code with what its launches were given.

    `programs` is the side table of that name. Both hashes are NaN for a point that it does not tell of.
    """
    points = range(point_count)
    if programs is None or programs.empty:
        unknown = pd.Series(np.nan, points, dtype=object)
        return unknown, unknown

    launches = rows.drop_duplicates(["measurement", "launch_id"])[["measurement", "launch_id", "pass_name"]]
    built = launches.astype({"launch_id": object}).merge(programs.astype(object))
    built["launched"] = built["pass_name"].isin(LAUNCHING_PASSES)
    # With no GPU, the program that is launched is not the one that the static pass reads, so both hashes are joined.
    built = built.drop_duplicates(["measurement", "launched"]).sort_values("launched")
    code = built.groupby("measurement")["code"].sum()
    launched = built[built["launched"]].set_index("measurement")
    code_with_input = launched["code"] + launched["given"]
    return code.reindex(points), code_with_input.reindex(points)


def compiled_from(rows: pd.DataFrame, programs: pd.DataFrame | None, point_count: int) -> pd.Series:
    """Return, by point, a hash of the arguments that its static function was given, or NaN if it had none."""
    points = range(point_count)
    if programs is None or programs.empty:
        return pd.Series(np.nan, points, dtype=object)
    compilations = rows.loc[is_of_static_function(rows), ["measurement", "launch_id"]].drop_duplicates("measurement")
    given = compilations.astype({"launch_id": object}).merge(programs.astype(object))
    return given.set_index("measurement")["given"].reindex(points)


def has_same_code(table: Table) -> pd.Series:
    """Return which rows have the code of a point that was built with other values."""
    if table.points.code.isna().all():
        return pd.Series(False, table.frame.index)
    build = table.by_row(table.points.compiled_from)
    if table.goal.built_with:
        build = group_numbers(table.frame, [table.parameters[name] for name in table.goal.built_with])
    return build.groupby(_code_by_row(table)).transform("nunique") > 1


def warnings(table: Table) -> list[str]:
    """Return a sentence on each build parameter that was varied and never changed the machine code."""
    code = _code_by_row(table).dropna()
    built = table.frame.loc[code.index]
    build_columns = {name: table.parameters[name] for name in table.goal.built_with}
    sentences = []
    for name, column in build_columns.items():
        other_columns = [other for other in build_columns.values() if other != column]
        otherwise_alike = group_numbers(built, ["device", "arch", *other_columns])
        was_varied = built[column].groupby(otherwise_alike).nunique().max() > 1
        if was_varied and code.groupby(otherwise_alike).nunique().max() == 1:
            sentences.append(
                f"The build parameter '{name}' never changes the machine code. Its macro may be misspelt, or be "
                "defined again in the source."
            )
    return sentences


def _code_by_row(table: Table) -> pd.Series:
    """Return the hash of each row's machine code. A stale point has none, since it may be of an older source."""
    return table.by_row(table.points.code.mask(table.points.is_stale))
