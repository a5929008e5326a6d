"""Collects the winning points of a store as plain records, for a build or a program to use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sweeper.analysis.flags import row_flags
from sweeper.analysis.ranking.best_points import front, provisional, unanswered, why_no_best
from sweeper.analysis.ranking.loose_ends import loose_ends
from sweeper.analysis.ranking.winner_values import WinnerValue, winner_values
from sweeper.analysis.table.caveats import caveats_of
from sweeper.analysis.table.headings import Prefix, free_heading, headings_beside
from sweeper.analysis.table.passed_checks import checks_asked
from sweeper.analysis.table.pivot import table_of
from sweeper.analysis.table.selection import select
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.errors import SweeperError, counted
from sweeper.frames import group_numbers, is_among, plain_value
from sweeper.model import CPU, TIME_PER_CALL, TOTAL_TIME, Status
from sweeper.store.counted_rows import Current
from sweeper.store.entries import is_launched, is_timed
from sweeper.store.format1 import first_stored_by
from sweeper.store.host_devices import is_cpu, model_of
from sweeper.store.status import Completion, completion_of
from sweeper.text.display import listed

_FIXED_KEYS = ("device", "arch", "run_id")  # of a record
_PASSED_KEY = "passed"  # a record has it too, if the campaign checks its answers
_MAX_NAMED_POINTS = 3  # of a Pareto front, within one sentence


@dataclass(frozen=True)
class Winners:
    """The winners are the best points of a store, with what an export needs to say of them."""

    name: str  # the campaign's name
    records: list[dict[str, Any]]  # each winner's values, objectives, device, arch, run_id and checks
    values: dict[str, WinnerValue]  # the parameters and the derived values, by their keys in a record
    per: list[str]  # those of these keys that define the problem
    unsolved: list[dict[str, Any]]  # those keys, the device and the arch of each problem that was tried in vain
    units: dict[str, str]  # the unit of each objective
    warnings: list[str]


def winners_of(current: Current, where: Sequence[str] = ()) -> Winners:
    """Return the winners among the points with a row that meets these conditions. Raise an error if there is none."""
    whole_table = table_of(current)
    table = whole_table.only(select(whole_table, where).kernels.point)
    rows = front(table)
    status = completion_of(current)
    caveats = caveats_of(current, status)
    flag_advice = row_flags.advice(table, row_flags.OF_UNTIMED_WORK)
    if rows.empty:
        reason = why_no_best(table)
        if not reason and _was_only_compiled(table):
            reason = (
                f"{current.store.shown} has only the static pass, so no point has a time. Run the campaign without "
                "passes=[static], or with an objective such as registers."
            )
        if not reason:
            among = " among those chosen" if where else ""
            reason = f"{current.store.shown} has no sound point{among}. `sweeper status` says why."
        raise SweeperError(" ".join([reason, *flag_advice, *caveats]))
    _require_one_meaning_of_time(table)

    columns_by_key = _without_unused_record_keys(_columns_by_key(table), table, rows)
    problem_columns = [table.parameters.get(name) for name in table.goal.per]
    problem_keys = {key: column for key, column in columns_by_key.items() if column in problem_columns}
    values_by_column = winner_values(whole_table, current.run)
    launches = _launches_at(current, table.frame.loc[rows, "point_id"])
    return Winners(
        name=current.run.name,
        records=[_record_of(table, row, columns_by_key, launches, current.run.run_id) for row in rows],
        values={key: values_by_column[column] for key, column in columns_by_key.items()},
        per=list(problem_keys),
        unsolved=_unsolved_problems(whole_table, problem_keys),
        units={key: table.unit_of(name) for name, key in _keys_of_objectives(table).items()},
        warnings=[
            *caveats,
            *flag_advice,
            *unanswered(table),
            *loose_ends(current, table),
            *_doubts(table, rows, status),
        ],
    )


def _was_only_compiled(table: RankedTable) -> bool:
    live = table.without_stale()
    return bool((live.frame["status"] == Status.OK).any() and not live.launched_by_row.any())


def _unsolved_problems(table: RankedTable, problem_keys: dict[str, str]) -> list[dict[str, Any]]:
    """Return the problems of a whole table in which points have failed or are invalid, and none can win."""
    points = table.frame.loc[table.without_stale().first_rows]
    columns = {**problem_keys, "device": "device", "arch": "arch"}
    winning_rows = front(table)
    has_winner = table.problem_by_row[points.index].isin(table.problem_by_row[winning_rows])
    # A point that was never launched has no device, so the winner of any device answers for it.
    values = group_numbers(table.frame, list(problem_keys.values()))
    has_winner |= points["device"].isna() & values[points.index].isin(values[winning_rows])
    has_ended_badly = points["status"].isin([status for status in Status if status != Status.OK])
    problems = points.loc[has_ended_badly & ~has_winner, list(columns.values())].drop_duplicates()
    return [{key: plain_value(problems.at[row, column]) for key, column in columns.items()} for row in problems.index]


def _require_one_meaning_of_time(table: RankedTable) -> None:
    """Raise an error that asks what `duration` means, if the winners depend on it."""
    per_call = table.per_call
    if not per_call:
        return
    winners_by_total = front(table.with_rows(per_call.frame.index))
    winners_by_call = front(per_call)
    disputed = winners_by_total.symmetric_difference(winners_by_call)
    if disputed.empty:
        return

    def in_first_disputed_problem(rows: pd.Index) -> str:
        problems = table.problem_by_row
        labels = [table.point(row) for row in rows if problems[row] == problems[disputed[0]]]
        return listed(labels, _MAX_NAMED_POINTS)

    raise SweeperError(
        "Which time counts? The points make different numbers of calls: the best by total time is "
        f"{in_first_disputed_problem(winners_by_total)}, and by time per call "
        f"{in_first_disputed_problem(winners_by_call)}. If the program loops for a fixed time, add --objective "
        f"{TIME_PER_CALL}; if it splits its work, add --objective {TOTAL_TIME}. To say it once, put it under "
        "`objective` in the campaign."
    )


def _fixed_keys(table: RankedTable) -> tuple[str, ...]:
    return (*_FIXED_KEYS, _PASSED_KEY) if checks_asked(table.goal) else _FIXED_KEYS


def _columns_by_key(table: RankedTable) -> dict[str, str]:
    """Return the column of each parameter and derived value, by its key in a record. An objective keeps its name."""
    taken = {*_fixed_keys(table), *_keys_of_objectives(table).values()}
    key_by_column = table.parameter_headings(beside=taken)
    wanted = {column: table.headings[column] for column in table.derived.values()}
    key_by_column |= headings_beside(wanted, {*taken, *key_by_column.values()}, Prefix.DERIVED)
    return {key: column for column, key in key_by_column.items()}


def _without_unused_record_keys(columns_by_key: dict[str, str], table: RankedTable, rows: pd.Index) -> dict[str, str]:
    """Leave out the keys of `records` that no winner has, as when only stale points or the losers are records."""
    columns = [table.parameters[name] for name in table.record_keys]
    unused = [column for column in columns if table.frame.loc[rows, column].isna().all()]
    return {key: column for key, column in columns_by_key.items() if column not in unused}


def _keys_of_objectives(table: RankedTable) -> dict[str, str]:
    """Return each objective's key in a record, which is its name unless every record has a key of that name."""
    keys = {}
    for name in table.ranking.objectives:
        prefix = Prefix.DERIVED if name in table.goal.derived_metrics else Prefix.CAPTURED
        keys[name] = free_heading(prefix + name, table.ranking.objectives) if name in _fixed_keys(table) else name
    return keys


def _record_of(
    table: RankedTable, row: int, columns_by_key: dict[str, str], launches: pd.DataFrame, latest_run_id: str
) -> dict[str, Any]:
    """Return one winner's record. Its run is the last that timed it, or the latest if it was never launched."""
    frame = table.frame
    record = {key: plain_value(frame.at[row, column]) for key, column in columns_by_key.items()}
    for name, key in _keys_of_objectives(table).items():
        record[key] = plain_value(table.at_row(table.ranking.objectives[name], row))
    device = plain_value(frame.at[row, "device"])
    record["device"] = device
    record["arch"] = None if device and model_of(device) == CPU else plain_value(frame.at[row, "arch"])

    launches = launches[launches["point_id"] == frame.at[row, "point_id"]]
    is_on_device = launches["device"] == device
    if is_on_device.any():  # an imported log may name no device, or spell it otherwise
        launches = launches[is_on_device]
    record["run_id"] = latest_run_id if launches.empty else launches["run_id"].iloc[-1]
    if checks_asked(table.goal):
        record[_PASSED_KEY] = table.at_row(table.points.passed, row)
    return record


def _launches_at(current: Current, point_ids: pd.Series) -> pd.DataFrame:
    """Return the launches that count at these points, each with the run that made it. The timed ones come last."""
    entries = current.stored.entries
    entries = entries[is_among(entries["point_id"], point_ids) & ~entries["is_later"] & is_launched(entries)]
    entries = entries.assign(run_id=first_stored_by(entries), timed=is_timed(entries))
    is_counted = is_among(entries["launch_id"], current.live_entries["launch_id"])
    return entries[is_counted].sort_values(["timed", "run_id"])


def _doubts(table: RankedTable, rows: pd.Index, status: Completion) -> list[str]:
    """Return the reasons not to rely on the winners in these rows."""
    sentences = []
    if status.failed:
        sentences.append(f"{counted(status.failed, 'point')} failed, and cannot win. `sweeper status` says why.")
    if status.cut:
        sentences.append(f"{counted(status.cut, 'point')} ran past the cutoff, and cannot win.")
    is_on_cpu = is_cpu(table.frame.loc[rows, "device"])
    if is_on_cpu.any():
        subject = "These" if is_on_cpu.all() else "Those on cpu"
        sentences.append(f"{subject} were timed on the host, with no GPU, so they say nothing about a GPU.")
    if (table.kernels.repeats[rows].fillna(1) < 2).any():
        sentences.append(provisional(table.goal))
    return sentences
