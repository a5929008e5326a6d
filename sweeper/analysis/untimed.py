"""The flags of the points whose time leaves out part of their work."""

import numpy as np
import pandas as pd

from sweeper.analysis import api_calls, objective
from sweeper.analysis.lacking import Lacking, with_fewer_parts, with_lost_launches
from sweeper.analysis.table import Table
from sweeper.model import LINE
from sweeper.profilers.names import bare_name
from sweeper.profilers.timeline import WARMUP_DURATION

MISSING_KERNEL = "missing_kernel"
MISSING_LINE = "missing_line"
HIDDEN_GRAPHS = "hidden_graphs"
ONLY_WARMUP = "only_warmup"
INCOMPARABLE = (MISSING_KERNEL, MISSING_LINE, HIDDEN_GRAPHS, ONLY_WARMUP)  # a point with one of these is not ranked
FEWER_KERNELS = "fewer_kernels"


def flags_of_points(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each point, and a column for each of these flags. `rows` are those of the table's launches."""
    points = table.points.problem.index
    has_worked = points.isin(table.kernels.point[table.frame["status"] == "ok"]) & ~table.points.is_stale
    hides_graphs = api_calls.hides_graphs(table, rows)
    only_warmup = points.isin(_with_main_kernel_in_warmup(table, rows, has_worked))
    is_sound = has_worked & ~hides_graphs & ~only_warmup
    kernels = _lacking_kernels(table, is_sound, api_calls.launches_without_kernel(table, rows))
    flags = {
        MISSING_KERNEL: points.isin(kernels.unranked),
        MISSING_LINE: points.isin(_lacking_lines(table, is_sound).unranked),
        HIDDEN_GRAPHS: hides_graphs,
        ONLY_WARMUP: only_warmup,
        FEWER_KERNELS: points.isin({*kernels.doubtful, *objective.points_with_short_repeats(table)} - kernels.unranked),
    }
    return pd.DataFrame(flags, points)


def _parts(table: Table, chosen: pd.Series, sizes: pd.Series) -> pd.DataFrame:
    columns = {
        "point": table.kernels.point,
        "problem": table.problem_by_row,
        "name": table.frame["name"],
        "size": sizes,
    }
    return pd.DataFrame(columns)[chosen].astype({"name": object})


def _lacking_kernels(table: Table, is_sound: pd.Series, lost_launches: pd.Series) -> Lacking:
    kernels = table.kernels
    has_run = (kernels.kind == "kernel") & ~kernels.is_wall & (kernels.total > 0) & table.by_row(is_sound)
    if not has_run.any():
        return Lacking()
    instances = _parts(table, has_run, kernels.total)
    problem = instances.groupby("point")["problem"].first()
    lacking = with_lost_launches(lost_launches[problem.index], problem)

    # A template's arguments may follow the parameters. They may also be all that tells two of a point's kernels apart.
    templates = instances.assign(name=instances["name"].map(bare_name))
    lacking |= with_fewer_parts(templates, lost_launches)
    if templates.duplicated(["point", "name"]).any():
        lacking |= with_fewer_parts(instances, lost_launches)
    return lacking


def _lacking_lines(table: Table, is_sound: pd.Series) -> Lacking:
    if not objective.is_by_line(table) or table.objective not in table.frame:
        return Lacking()
    sizes = pd.to_numeric(table.frame[table.objective], errors="coerce").abs()
    lines = _parts(table, (table.kernels.kind == LINE) & table.by_row(is_sound), sizes)
    return with_fewer_parts(lines, pd.Series(np.nan, is_sound.index))


def _with_main_kernel_in_warmup(table: Table, rows: pd.DataFrame, has_worked: pd.Series) -> pd.Series:
    """Return the points where the warm-up has taken all the calls of a kernel that outweighs the others.

    Where it has at all the points of a problem, that kernel is their set-up.
    """
    is_warmup = rows["metric"] == WARMUP_DURATION
    if not is_warmup.any():
        return table.kernels.point[:0]
    timed = table.activities[table.activities["kind"] == "kernel"]
    keys = ["measurement", "name"]
    first_calls = rows.loc[is_warmup, [*keys, "count", "mean"]]
    is_timed = pd.MultiIndex.from_frame(first_calls[keys]).isin(pd.MultiIndex.from_frame(timed[keys]))
    dropped = first_calls[~is_timed & has_worked[first_calls["measurement"]].to_numpy()]

    point = dropped["measurement"]
    problem = point.map(table.points.problem)
    dropping_points = point.groupby([problem, dropped["name"].astype(object).map(bare_name)]).transform("nunique")
    rivals = problem.map(table.points.problem[has_worked & table.points.was_launched].value_counts())
    outweighs = dropped["count"] * dropped["mean"] > point.map(timed["total"].groupby(timed["measurement"]).sum())
    return point[outweighs & (dropping_points < rivals)]
