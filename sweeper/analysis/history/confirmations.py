"""This module adds to a history's visits what `--confirm` has measured again.

A confirmation is no run of the history. It is a second opinion on one visit, and has that visit's place in time. Only
the first that was completed counts, so that asking again and again cannot make a slow run pass.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sweeper.analysis.comparing.todays_captures import VISIT_COLUMN
from sweeper.analysis.history.visits import Visits, readings_of, spec_key_of
from sweeper.frames import Mask, is_among
from sweeper.model import WITHOUT_FAULT, Status
from sweeper.store.counted_rows import SAW_CHANGE, has_flag
from sweeper.store.entries import Stored, is_launched, requested_settings
from sweeper.store.readings import rows_as_read
from sweeper.store.runs import Run
from sweeper.store.status import states_of

NO_VISIT = -1

_LAUNCH_COLUMNS = [VISIT_COLUMN, "launch_id", "point_id", "revision", "device", "profiler", "pass_name", "options"]


def with_confirmations(visits: Visits, stored: Stored) -> Visits:
    """Return the visits with one more for each confirmation. The column `confirms` has the visit that it repeats."""
    table = visits.table.assign(confirms=NO_VISIT)
    confirming_runs = sorted((run for run in stored.runs if run.confirms), key=lambda run: run.run_id)
    if not confirming_runs:
        return replace(visits, table=table)

    doubted_ids = {launch_id for run in confirming_runs for launch_id in run.confirms}
    doubted = visits.rows.loc[is_among(visits.rows["launch_id"], doubted_ids), _LAUNCH_COLUMNS]
    doubted = doubted.drop_duplicates([VISIT_COLUMN, "launch_id"])
    entries = stored.entries
    originals = entries[is_among(entries["launch_id"], doubted_ids) & ~entries["is_later"]]
    launches = entries[entries["is_confirmation"] & ~entries["is_later"] & ~has_flag(entries, SAW_CHANGE)]
    all_rows = rows_as_read(stored, readings_of(stored, launches, counted=launches[:0]))

    rows_by_visit: dict[int, pd.DataFrame] = {}
    for run in confirming_runs:
        listed = originals[is_among(originals["launch_id"], run.confirms)]
        rows = all_rows[all_rows["run_id"] == run.run_id]
        for visit, rows_of_point in _completed_by(run, rows, listed, doubted).items():
            rows_by_visit.setdefault(visit, rows_of_point)

    confirmed = list(rows_by_visit)
    new_rows = [rows.assign(**{VISIT_COLUMN: number}) for number, rows in enumerate(rows_by_visit.values(), len(table))]
    return Visits(
        table=pd.concat([table, table.loc[confirmed].assign(confirms=confirmed)], ignore_index=True).astype(
            {"confirms": int}
        ),
        rows=pd.concat([visits.rows, *new_rows], ignore_index=True),
    )


def _completed_by(run: Run, rows: pd.DataFrame, listed: pd.DataFrame, doubted: pd.DataFrame) -> dict[int, pd.DataFrame]:
    """Return, by visit, the rows with which one run has measured it again in full.

    `listed` are the launches that the run set out to repeat, and `doubted` has the visits that those are in today.
    """
    launch_counts = listed["point_id"].astype(object).value_counts()
    is_pending = states_of(rows, launch_counts.index.tolist(), run).pending
    complete_ids = set(launch_counts.index[~is_pending])

    rows_by_visit = {}
    for visit, launches in doubted[is_among(doubted["launch_id"], run.confirms)].groupby(VISIT_COLUMN):
        point_id = launches["point_id"].iloc[0]
        has_same_launches = len(launches) == launch_counts[point_id]  # `retry` may have replaced one since
        if point_id not in complete_ids or not has_same_launches:
            continue
        rows_of_point = rows[rows["point_id"] == point_id]
        rows_of_point = rows_of_point[is_launched(rows_of_point) | (rows_of_point["status"] != Status.OK)]
        if len(rows_of_point) and _were_made_alike(launches, rows_of_point):
            rows_by_visit[int(visit)] = rows_of_point
    return rows_by_visit


def _were_made_alike(first: pd.DataFrame, again: pd.DataFrame) -> bool:
    """Return whether two sets of launches had the same spec, device and settings in the passes that both had."""
    first_ways = _ways_by_pass(first)
    return all(first_ways.get(pass_name, way) == way for pass_name, way in _ways_by_pass(again).items())


def _ways_by_pass(rows: pd.DataFrame) -> dict[str, tuple[object, ...]]:
    ways: dict[str, tuple[object, ...]] = {}
    for launch in rows[is_launched(rows)].drop_duplicates("pass_name").itertuples():
        settings = requested_settings(launch.options)
        settings.pop("capture", None)  # a history reads all output by today's captures
        ways[launch.pass_name] = (spec_key_of(launch.revision), launch.device, launch.profiler, settings)
    return ways


# ---- In the table ----


@dataclass(frozen=True)
class Roles:
    """This says what the rows of a history's table are to it, given that some are of confirmations."""

    is_counted: Mask  # the row is a value or a failure of the history itself
    confirming_rows: np.ndarray  # for each row, that of the same kernel in its visit's confirmation, or -1
    recovered: list[int]  # a row for each point that failed in the latest run, and worked in its confirmation


def roles_of_rows(facts: pd.DataFrame) -> Roles:
    """Return the roles of all the table's rows, given their facts in order.

    A confirmation stands beside its visit. But one that works takes the place of a visit that failed, and one that
    fails counts as a failure.
    """
    is_confirmation = facts["is_confirmation"]
    has_failed = ~facts["status"].isin(WITHOUT_FAULT)
    visit_has_failed = facts["visit"].isin(facts.loc[has_failed, "visit"])
    repeats_a_failure = facts["confirms"].isin(facts.loc[has_failed, "visit"])
    is_replaced = visit_has_failed & facts["visit"].isin(facts["confirms"])
    is_counted = (~is_confirmation & ~is_replaced) | repeats_a_failure | (is_confirmation & has_failed)

    confirming_rows = np.full(len(facts), -1)
    beside = facts[is_confirmation & ~is_counted & facts["has_value"]].drop_duplicates(["confirms", "kernel_key"])
    if len(beside):
        confirmed = pd.MultiIndex.from_frame(beside[["confirms", "kernel_key"]])
        positions = confirmed.get_indexer(pd.MultiIndex.from_frame(facts[["visit", "kernel_key"]]))
        confirming_rows = np.where(positions >= 0, beside.index.to_numpy()[positions], -1)

    has_recovered = facts["visit"].isin(facts.loc[repeats_a_failure & ~visit_has_failed, "confirms"])
    recovered = facts[has_recovered & has_failed & facts["is_latest"]].drop_duplicates("visit")
    return Roles(is_counted=is_counted.to_numpy(), confirming_rows=confirming_rows, recovered=recovered.index.tolist())
