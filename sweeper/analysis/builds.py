"""Finds builds that made the same machine code, and parameters that never change it."""

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.analysis.table import Table
from sweeper.frames import group_numbers


def machine_code(rows: pd.DataFrame, programs: pd.DataFrame | None, points: int) -> tuple[pd.Series, pd.Series]:
    """Return, by point, a hash of its machine code; and one that is shared by those that run it in the same way."""
    if programs is None or programs.empty:
        unknown = pd.Series(np.nan, range(points), dtype=object)
        return unknown, unknown
    known = rows.drop_duplicates(["measurement", "launch_id"])[["measurement", "launch_id", "pass_name"]]
    known = known.astype({"launch_id": object}).merge(programs.astype(object))
    known["launched"] = known["pass_name"].isin(passes.names(lambda kind: kind.launches))
    # With no GPU, the program that is launched is not the one that the static pass reads.
    known = known.drop_duplicates(["measurement", "launched"]).sort_values("launched")
    launched = known[known["launched"]].set_index("measurement")
    code = known.groupby("measurement")["code"].sum()
    return code.reindex(range(points)), (launched["code"] + launched["given"]).reindex(range(points))


def _code_by_row(table: Table) -> pd.Series:
    return table.by_row(table.points.code.mask(table.points.is_stale))


def has_same_code(table: Table) -> pd.Series:
    """Return which rows have the code of a point that was built with other values."""
    if table.points.code.isna().all():
        return pd.Series(False, table.frame.index)
    built_with = group_numbers(table.frame, [table.parameters[name] for name in table.goal.built_with])
    return built_with.groupby(_code_by_row(table)).transform("nunique") > 1


def warnings(table: Table) -> list[str]:
    code = _code_by_row(table).dropna()
    built = table.frame.loc[code.index]
    columns = {name: table.parameters[name] for name in table.goal.built_with}
    sentences = []
    for name, column in columns.items():
        alike = group_numbers(built, ["device", "arch", *(set(columns.values()) - {column})])
        if built[column].groupby(alike).nunique().max() > 1 and code.groupby(alike).nunique().max() == 1:
            sentences.append(
                f"The build parameter '{name}' never changes the machine code. Its macro may be misspelt, or be "
                "defined again in the source."
            )
    return sentences
