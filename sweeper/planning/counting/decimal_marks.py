"""Reads launches again whose printed numbers were ambiguous, once another launch has shown the decimal mark."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from sweeper.errors import counted
from sweeper.frames import is_among, positions_in
from sweeper.model import Result
from sweeper.planning.counting import outside_points
from sweeper.planning.counting.rereading import read_again, reading_id, store_readings
from sweeper.planning.invocation import Invocation
from sweeper.planning.points import Plan
from sweeper.store import details
from sweeper.store.counted_rows import Current
from sweeper.store.entries import Stored
from sweeper.store.runs import Run

log = logging.getLogger("sweeper")


def settle_decimal_marks(
    invocation: Invocation, current: Current, plan: Plan, witnesses: pd.DataFrame | None = None
) -> bool:
    """Read again the launches whose decimal comma was taken for a mark of thousands. Return whether there were any.

    On its own, 1,234 is read as 1234. Once another launch has printed 0,987 for the same capture, it must be 1.234.
    `witnesses` are the entries of another run that may show the mark too, and that are not read again.
    """
    if not (current.store.details / "decimals").exists():
        return False
    run = replace(current.run, layout=current.store.layout)
    entries = current.live_entries
    if run.budget:  # the plan lacks the points that the search has chosen since
        plan, _ = outside_points.stored_points(invocation, current, entries["point_id"].unique().tolist())
    is_of_this_part = entries["part"] == len(current.parts) - 1
    entries = entries[is_among(entries["point_id"], plan.ids) & is_of_this_part]

    reading_ids = _ids_in_side_tables(entries)
    witness_ids = [] if witnesses is None else _ids_in_side_tables(witnesses).tolist()
    notes = details.read(current.store, "decimals", [*reading_ids, *witness_ids])
    if notes.empty:
        return False
    # For each capture, this has the decimal marks that some launch showed beyond doubt: "", ",", "." or ",.".
    shown_marks = notes.groupby("capture")["shown"].agg(lambda marks: "".join(sorted(set(marks.dropna()))))
    guesses = notes[notes["guessed"].notna() & ~notes["launch_id"].isin(witness_ids)]
    guesses = guesses.assign(shown_marks=guesses["capture"].map(shown_marks))

    misread = entries[reading_ids.isin(guesses.loc[guesses["shown_marks"] == ",", "launch_id"])]
    commas = dict.fromkeys(shown_marks.index[shown_marks == ","], ",")
    readings = _new_readings_with(commas, current.stored, run, plan, misread)
    if not readings:
        _warn_of_unsettled(guesses)
        return False
    store_readings(current.store, run, readings)
    launches = counted(len(readings), "launch", "launches")
    log.info(f"The program prints decimal commas, so the output of {launches} was read again.")
    return True


def _ids_in_side_tables(entries: pd.DataFrame) -> pd.Series:
    ids = entries["launch_id"].astype(object)
    later = entries[entries["is_later"]]
    ids.loc[later.index] = list(map(reading_id, later["launch_id"], later["options"]))
    return ids


def _new_readings_with(
    decimals: Mapping[str, str], stored: Stored, run: Run, plan: Plan, misread: pd.DataFrame
) -> list[Result]:
    """Read the launches of some entries with these decimal marks, and return the readings that are not yet stored."""
    options_by_pass: dict[str, str] = {}
    for pass_set in run.pass_sets:
        for pass_ in pass_set.passes:
            options_by_pass.setdefault(pass_.name, pass_.options)
    misread = misread[is_among(misread["pass_name"], options_by_pass)]
    options = [options_by_pass[name] for name in misread["pass_name"]]

    all_launches = stored.entries[~stored.entries["is_later"]]
    launches = all_launches.iloc[positions_in(misread["launch_id"], all_launches["launch_id"])]
    readings = read_again(stored, plan, launches, options, decimals)
    if not readings:
        return []
    already_stored = set(zip(stored.entries["launch_id"], stored.entries["options"], strict=True))
    return [reading for reading in readings if (reading.launch_id, reading.pass_.options) not in already_stored]


def _warn_of_unsettled(guesses: pd.DataFrame) -> None:
    """Warn, once for each capture, of a number that may have been misread and that no other launch has settled."""
    example_by_capture = {}
    for guess in guesses.itertuples():
        comma_was_shown = "," in guess.shown_marks
        nothing_settles_comma = "," in guess.guessed and not guess.shown_marks
        if comma_was_shown or nothing_settles_comma:
            example_by_capture[guess.capture] = guess.guessed
    for name, printed in example_by_capture.items():
        log.warning(
            f"{name} was printed as {printed}, which is read as {printed.replace(',', '')}. To settle it, add "
            f"capture.{name}.decimal=comma or capture.{name}.decimal=point."
        )
