"""Finds builds that made the same machine code, and parameters that never change it."""

import pandas as pd

from sweeper import passes
from sweeper.analysis.table import Table
from sweeper.frames import group_numbers


def add(table: Table, rows: pd.DataFrame, programs: pd.DataFrame | None) -> pd.Series:
    """Gives each row its point's `_code`, and `_twin`, shared by those that run the same code in the same way.

    Returns which rows have the code of a point that was built with other values.
    """
    frame, built_with = table.frame, [table.parameters[name] for name in table.goal.built_with]
    if programs is None or programs.empty or not built_with:
        return pd.Series(False, frame.index)
    known = rows.drop_duplicates(["measurement", "launch_id"])[["measurement", "launch_id", "pass_name"]]
    known = known.astype({"launch_id": object}).merge(programs.astype(object))
    known["launched"] = known["pass_name"].isin(passes.names(lambda kind: kind.launches))
    # With no GPU, the program that is launched is not the one that the static pass reads.
    known = known.drop_duplicates(["measurement", "launched"]).sort_values("launched")
    frame["_code"] = frame["_measurement"].map(known.groupby("measurement")["code"].sum())
    launched = known[known["launched"]].set_index("measurement")
    frame["_twin"] = frame["_measurement"].map(launched["code"] + launched["given"])
    return group_numbers(frame, built_with).groupby(frame["_code"]).transform("nunique") > 1


def warnings(table: Table) -> list[str]:
    if "_code" not in table.frame:
        return []
    built = table.frame[table.frame["_code"].notna()]
    columns, found = {name: table.parameters[name] for name in table.goal.built_with}, []
    for name, column in columns.items():
        alike = built.groupby(group_numbers(built, ["device", "arch", *(set(columns.values()) - {column})]))
        if alike[column].nunique().max() > 1 and alike["_code"].nunique().max() == 1:
            found.append(
                f"The build parameter '{name}' never changes the machine code. Its macro may be misspelt, or be "
                "defined again in the source."
            )
    return found
