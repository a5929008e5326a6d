"""Says what the last stage of a run has yet to do for some winners, as after an interruption or with `--where`."""

import pandas as pd

from sweeper.analysis.ranking import cut_points
from sweeper.analysis.ranking.best_points import front
from sweeper.analysis.ranking.objective import scores_in_race
from sweeper.analysis.table.passed_checks import checks_asked
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.errors import counted
from sweeper.model import Goal, Status
from sweeper.store.counted_rows import Current
from sweeper.text.display import joined_by_and, listed

_MAX_NAMED_POINTS = 3  # within one sentence


def asks_more_of_winners(goal: Goal) -> bool:
    """Return whether a winner may still lack something once every point is done."""
    return bool(checks_asked(goal) or goal.race_repeats or goal.cutoff)


def loose_ends(current: Current, table: RankedTable) -> list[str]:
    """Return a sentence on each way in which a table's winners are less sure than their campaign asks."""
    goal = table.goal
    if not asks_more_of_winners(goal):
        return []
    winners = front(table)
    sentences = _unchecked(table, winners)

    if goal.race_repeats:
        is_untimed = table.by_row(scores_in_race(table).isna())[winners]
        if is_untimed.any():
            sentences.append(f"The race has not been run to its end for {_named(table, winners[is_untimed])}.")

    cut_early = _cut_too_early(current, table, winners) if goal.cutoff else []
    if len(cut_early):
        sentences.append(
            f"{counted(len(cut_early), 'point')} may be better, but cutoff went by a point that is not the best here: "
            f"{_named(table, pd.Index(cut_early))}."
        )
    return sentences


def _named(table: RankedTable, rows: pd.Index) -> str:
    labels = [table.point_in_sentence(row) for row in rows[:_MAX_NAMED_POINTS]]
    return listed(labels, _MAX_NAMED_POINTS, count=len(rows))


def _unchecked(table: RankedTable, winners: pd.Index) -> list[str]:
    passed = table.by_row(table.points.passed)[winners]
    sentences = []
    for names, of_winners in passed.groupby(passed):
        lacking = [check for check in checks_asked(table.goal) if check not in names.split(",")]
        if lacking:
            sentences.append(f"Not passed yet by {_named(table, of_winners.index)}: {joined_by_and(lacking)}.")
    return sentences


def _cut_too_early(current: Current, table: RankedTable, winners: pd.Index) -> list[int]:
    """Return a row for each point that the winner of its problem would not have cut off so soon."""
    assert table.goal.cutoff
    points = table.frame.loc[table.without_stale().first_rows]
    cut = points[points["status"] == Status.CUT]
    if cut.empty:
        return []
    launches = cut_points.timed_launches(current.store, current.live_rows)
    is_cut = launches["status"] == Status.CUT

    # The device comes from the launches. Where only a profiler can tell it, one that was cut off has none.
    per = [table.parameters[name] for name in table.of_launches(table.goal.per)]
    of_winners = table.frame.loc[winners, ["point_id", *per]].astype(object).merge(launches[~is_cut])
    of_cut = cut[["point_id", *per]].astype(object).assign(row=cut.index).merge(launches[is_cut])
    alike = [*per, "pass_name", *(["device"] if of_cut["device"].notna().all() else [])]
    best_seconds = of_winners.groupby(alike, as_index=False)["seconds"].median().rename(columns={"seconds": "best"})
    of_cut = of_cut.merge(best_seconds.astype(dict.fromkeys(alike, object)), on=alike, how="left")

    baseline = {name: table.goal.baseline[name] for name in table.of_launches(table.goal.baseline)}
    baseline_rows = table.frame.index[table.has_values(baseline)] if baseline else ()
    rows = []
    for row, seconds, best in of_cut[["row", "seconds", "best"]].itertuples(index=False):
        best_seconds_or_none = best if pd.notna(best) else None
        if row in baseline_rows or cut_points.was_cut_too_early(seconds, best_seconds_or_none, table.goal.cutoff):
            rows.append(row)
    return list(dict.fromkeys(rows))
