"""This module decides whether `history --check` fails.

It fails if anything is worse, and also if any of the latest run was not judged, since what is missing has not passed.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from sweeper.analysis.comparing.todays_captures import VISIT_COLUMN
from sweeper.analysis.flags import row_flags
from sweeper.analysis.history.checks import Check
from sweeper.analysis.history.clocks import INTERPRETERS_TIME, chosen_by_bench
from sweeper.analysis.ranking.statistics import ChangeVerdict
from sweeper.analysis.table.caveats import silent_hosts
from sweeper.errors import counted
from sweeper.frames import group_numbers
from sweeper.model import IMPORTED, NO_PROFILER, WITHOUT_FAULT, Flag, RowKind, Status
from sweeper.store.status import Completion, completion_of
from sweeper.text.display import joined_by_and, printable

if TYPE_CHECKING:
    from sweeper.analysis.history.series import History


@dataclass(frozen=True)
class KernelChange:
    """A point has other kernels than in the run before, as after a renaming, so their total is judged too."""

    gone: list[int]  # the rows of the kernels that only the run before had
    new: list[int]  # the rows of those that only the latest run has
    latest_row: int  # any row of the point in the latest run
    check: Check  # of the total


def fails(history: "History") -> bool:
    """Return whether anything in the latest run is worse, no longer works, or was not judged."""
    checks = [*history.checks.values(), *(change.check for change in history.kernel_changes)]
    if history.failing or history.unjudged:
        return True
    return any(check.verdict is ChangeVerdict.WORSE for check in checks)


def failing_rows(history: "History") -> list[int]:
    """Return a row for each point that worked before, and whose last visit in the latest run has failed."""
    latest = history.chosen_rows[history.chosen_rows["is_latest"]]
    last = latest.sort_values(["turn", "visit"]).drop_duplicates(["point", "device"], keep="last")
    has_failed = ~last["status"].isin(WITHOUT_FAULT)
    has_worked = last["point"].isin(history.series_rows["point"])
    return list(last.index[has_failed & has_worked])


def earlier_failures(history: "History") -> list[int]:
    """Return a row for each visit that failed before the latest run, oldest first."""
    rows = history.chosen_rows
    has_failed = ~rows["status"].isin(WITHOUT_FAULT)
    has_no_value = ~rows["turn"].isin(rows.loc[rows["has_value"], "turn"])
    failures = rows[has_failed & has_no_value & ~rows["is_latest"]].sort_values("turn").drop_duplicates("turn")
    return list(failures.index)


def launches_to_confirm(history: "History") -> pd.DataFrame:
    """Return the launches of the latest run's suspects that have no confirmation yet, each with its visit.

    A point is suspect if it no longer works, or if any of its figures is worse than ordinary noise allows.
    """
    checks = [*history.checks.items(), *history.checks_per_call.items()]
    rows = [history.series[position][-1] for position, check in checks if check.is_suspect]
    rows += [change.latest_row for change in history.kernel_changes if change.check.is_suspect]
    suspects = set(history.chosen_rows.loc[[*rows, *history.failing], "turn"])
    unconfirmed = suspects.difference(history.visits.table["confirms"])

    stored_rows = history.visits.rows
    launches = stored_rows[stored_rows[VISIT_COLUMN].isin(unconfirmed)].drop_duplicates("launch_id")
    return launches[[VISIT_COLUMN, "launch_id", "point_id"]].assign(is_imported=launches["options"] == IMPORTED)


def kernel_changes(history: "History") -> list[KernelChange]:
    """Return a change for each point whose kernels in the latest run are not those of the run before."""
    rows = history.series_rows
    rows = rows[history.table.kernels.kind[rows.index] == RowKind.KERNEL]
    rows = rows.assign(place=group_numbers(rows, ["point", "device", "profiler"]), value=history.values[rows.index])
    rows = rows.assign(again=history.measured_again(history.values)[rows.index])
    rows = _with_runs_ago(rows)

    in_one_run_only = _in_one_of_last_two_runs(rows)
    places_with_two_runs = rows.loc[rows["runs_ago"] == 1, "place"]
    by_place = list(in_one_run_only[in_one_run_only["place"].isin(places_with_two_runs)].groupby("place"))

    if not by_place:
        return []

    totals = rows.groupby(["place", "turn"])["value"].sum()
    totals_again = rows.groupby(["place", "turn"])["again"].agg(lambda values: values.sum(skipna=False))
    places = [place for place, _ in by_place]
    checks = history.check(
        [totals[place].to_numpy() for place in places], [totals_again[place].to_numpy() for place in places]
    )
    no_total = Check(ChangeVerdict.UNDECIDED, reason=f"{history.metric} has no total to judge")
    return [
        KernelChange(
            gone=changed.index[changed["runs_ago"] == 1].tolist(),
            new=changed.index[changed["runs_ago"] == 0].tolist(),
            latest_row=rows.index[(rows["place"] == place) & (rows["runs_ago"] == 0)][0],
            check=check if history.in_total else no_total,
        )
        for (place, changed), check in zip(by_place, checks, strict=True)
    ]


def _with_runs_ago(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of each `place` that the latest run has, with `runs_ago`, which is 0 for its last visit."""
    rows = rows[rows["place"].isin(rows.loc[rows["is_latest"], "place"])]
    return rows.assign(runs_ago=rows.groupby("place")["turn"].rank("dense", ascending=False) - 1)


def _in_one_of_last_two_runs(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the kernels or records that have come or gone between a place's last two visits."""
    return rows[rows["runs_ago"] <= 1].drop_duplicates(["place", "kernel_key"], keep=False)


def what_is_not_judged(history: "History") -> list[str]:
    """Return a clause for each reason why the verdicts do not cover the whole latest run."""
    status = completion_of(history.latest)
    clauses = [
        wrong_label(history),
        _pending_points(status.pending, status.points),
        _missing_hosts(history, status),
        *_lost_values(history),
        _lost_records(history),
        _points_ruled_out(history, status.problems),
        _slower_only_per_call(history),
        _other_clock(history),
        _untimed_work(history),
    ]
    reasons = [printable(clause) for clause in clauses if clause]
    if not reasons and not history.checks and not history.failing:
        return ["the latest run has no result to judge"]
    return reasons


def wrong_label(history: "History") -> str | None:
    """Return a clause if the run that was to be judged is not the latest in the store."""
    refused = history.latest.store.refused_label
    if refused:
        return f"the run labelled {refused} could not start, and stored nothing"
    if history.required_label is not None and history.latest.run.label != history.required_label:
        return f"the latest run is not labelled {history.required_label}"
    return None


def _pending_points(pending: int, points: int) -> str | None:
    if not pending:
        return None
    return f"{pending:,} of {counted(points, 'point')} {'is' if pending == 1 else 'are'} pending"


def _missing_hosts(history: "History", status: Completion) -> str | None:
    """Return a clause if a host has not answered, whatever it has under the same label, or if it lacks points."""
    hosts = list(dict.fromkeys([*silent_hosts(history.latest), *status.pending_hosts]))
    return f"results have yet to come from {joined_by_and(hosts)}" if hosts else None


def _earlier_rows_with_values(history: "History") -> pd.DataFrame:
    rows = history.chosen_rows
    return rows[~rows["is_latest"] & rows["has_value"]]


def _lost_values(history: "History") -> list[str]:
    """Return a clause for each way in which points worked, but did not measure what they used to."""
    rows = history.chosen_rows
    latest = rows[rows["is_latest"] & (rows["status"] == Status.OK)]
    earlier = _earlier_rows_with_values(history)

    had_value = latest["point"].isin(earlier["point"])
    had_gpu = latest["point"].isin(earlier.loc[~earlier["on_host"], "point"])
    is_interpreted = pd.Series(history.clock == INTERPRETERS_TIME)
    has_used_gpu = latest["point"].isin(earlier.loc[~earlier["on_host"] & ~is_interpreted[earlier.index], "point"])
    timed_kernels = (earlier["profiler"] != NO_PROFILER) & ~earlier["is_wall"]  # a suite may only give wall times
    had_profiler = latest["point"].isin(earlier.loc[timed_kernels, "point"])
    has_value = latest["has_value"].groupby(latest["visit"]).transform("any")
    losses = {
        "ran on the host, with no GPU": latest["on_host"] & had_gpu,
        f"ran on the CPU ({Flag.INTERPRETED})": is_interpreted[latest.index] & has_used_gpu,
        f"had a trace that lacks calls ({Flag.PARTIAL_TRACE})": latest["is_partial"],
        f"gave no {history.metric}": ~has_value & had_value & ~latest["is_partial"],
    }
    wants_profiler = (history.latest.run.config or {}).get("profiler") != NO_PROFILER
    if wants_profiler:
        losses["had no profiler to time the kernels"] = latest["is_wall"] & ~latest["on_host"] & had_profiler

    clauses = []
    for loss, is_affected in losses.items():
        affected = latest[is_affected]
        if len(affected):
            example = history.table.point(affected.index[0]) or "the only one"
            clauses.append(f"{counted(affected['point'].nunique(), 'point')}, such as {example}, {loss}")
    return clauses


def _lost_records(history: "History") -> str | None:
    """Return a clause if a point that still has values lacks one for a record that its visit before had."""
    rows = history.series_rows
    if not rows["is_record"].any():
        return None
    rows = _with_runs_ago(rows.assign(place=group_numbers(rows, ["point", "device"])))
    in_one_run_only = _in_one_of_last_two_runs(rows)
    lost = in_one_run_only[(in_one_run_only["runs_ago"] == 1) & in_one_run_only["is_record"]]
    if lost.empty:
        return None
    example = history.table.point(lost.index[0])
    return f"{counted(len(lost), 'record')} of the run before, such as {example}, gave no {history.metric}"


def _points_ruled_out(history: "History", problems: pd.DataFrame) -> str | None:
    """Return a clause if points that worked before are now invalid or cut off, and so were not measured."""
    unmeasured = problems[problems["status"].isin([Status.INVALID, Status.CUT])]
    earlier = _earlier_rows_with_values(history)
    columns = ["point_id", "host"] if (history.visits.table["host"] != "").any() else ["point_id"]
    has_worked = pd.MultiIndex.from_frame(unmeasured[columns]).isin(pd.MultiIndex.from_frame(earlier[columns]))
    ruled_out = unmeasured[has_worked]
    if ruled_out.empty:
        return None
    first = ruled_out.iloc[0]
    outcome = "can no longer launch" if first["status"] == Status.INVALID else "can no longer finish"
    return f"{counted(len(ruled_out), 'point')} that worked before {outcome}: {first['message']}"


def _slower_only_per_call(history: "History") -> str | None:
    """Return a clause if a kernel's calls have become slower and fewer, as in a loop of fixed length."""
    for position, check in history.checks_per_call.items():
        if check.verdict is ChangeVerdict.WORSE:
            point = history.table.point_in_sentence(history.series[position][-1])
            return f"at {point} a call takes {check.ratio:.3g}x as long, but there are fewer. Say which time counts"
    return None


def _other_clock(history: "History") -> str | None:
    """Return a clause if `bench` has timed a point of the latest run by another clock than in the run before."""
    for rows in history.series:
        clocks = chosen_by_bench(rows[-2:], history.clock)
        if history.is_latest[rows[-1]] and len(clocks) > 1:
            point = history.table.point_in_sentence(rows[-1])
            return f"at {point} the clock changed from {clocks[0]} to {clocks[1]}"
    return None


def _untimed_work(history: "History") -> str | None:
    """Return a clause if a point of the latest run seems faster only because a kernel or its time has gone."""
    flags_by_row = _rows_whose_time_has_gone(history) | _rows_whose_kernel_has_gone(history)
    if not flags_by_row:
        return None
    row, flags = next(iter(flags_by_row.items()))
    return f"at {history.table.point_in_sentence(row)} part of the work was not timed ({flags})"


def _rows_whose_time_has_gone(history: "History") -> dict[int, str]:
    """Return a flag for each row of the latest run that took no time, in a series that began with some."""
    if history.unit != "s":
        return {}
    flags_by_row: dict[int, str] = {}
    for rows in history.series:
        first = rows[0]
        last = rows[-1]
        if history.is_latest[last] and history.values[first] > 0 and history.values[last] <= 0:
            flags_by_row[last] = Flag.ZERO_TIME
    return flags_by_row


def _rows_whose_kernel_has_gone(history: "History") -> dict[int, str]:
    """Return the flags of the latest run's rows at points that have lost a kernel and are flagged for untimed work."""
    gone_rows = [change.gone[0] for change in history.kernel_changes if change.gone]
    if not gone_rows:
        return {}

    # Beside its own earlier runs, any point that has lost a kernel would be flagged.
    latest_alone = history.table_of_latest()
    flagged = latest_alone.frame[row_flags.has_any(latest_alone, row_flags.OF_UNTIMED_WORK)]
    flags_by_point = flagged.set_index("point_id")["flags"].to_dict()

    rows = history.series_rows
    is_suspect = rows["is_latest"] & rows["point"].isin(rows.loc[gone_rows, "point"])
    point_by_row = history.table.frame.loc[rows.index[is_suspect], "point_id"]
    return {row: flags_by_point[point] for row, point in point_by_row.items() if point in flags_by_point}
