"""Reads stored launches again, so that a change to `capture`, `check`, `fail_if` or `calls.warmup` costs no launch."""

import json
import logging
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

import pandas as pd

from sweeper.config.schema import Campaign
from sweeper.errors import counted
from sweeper.frames import without_categories
from sweeper.measure.judge import combined
from sweeper.measure.observers.base import Observation, Observed
from sweeper.measure.observers.captures import observation
from sweeper.measure.options import OF_CALLS, launch_alike, speaks_for_process
from sweeper.measure.printed import MISSING, Matches
from sweeper.measure.profiled import from_calls
from sweeper.model import LINE, Point, Result, Sample, Verdict
from sweeper.planning.invocation import Invocation, Plan
from sweeper.process.output import GAP
from sweeper.profilers import timeline
from sweeper.profilers.vocabulary import OF_TIMELINE
from sweeper.store import details
from sweeper.store.folder import unique
from sweeper.store.records import Run
from sweeper.store.stored import current_for
from sweeper.store.writer import Writer

log = logging.getLogger("sweeper")

_AT_ONCE = 200  # launches, whose output and calls are held in memory
_SAMPLE = [field.name for field in fields(Sample) if field.name not in ("device", "problem")]


def after_changed_keys(invocation: Invocation, run: Run, plan: Plan) -> None:
    earlier = {pair for each in invocation.store.runs for pair in each.options.items()} - set(run.options.items())
    alike = [(name, options) for name, options in earlier if launch_alike(options, run.options[name])]
    if not alike:
        return
    rows = current_for(invocation.store, run, plan.revision_by_id)
    rows = rows[pd.MultiIndex.from_frame(rows[["pass_name", "options"]]).isin(alike)]
    if count := _read_again(invocation, run, plan, rows, {}):
        log.info(
            f"Read the kept output and calls of {counted(count, 'launch', 'launches')} again, for the changed keys."
        )


def settle_decimal_marks(invocation: Invocation, run: Run, plan: Plan, rows: pd.DataFrame) -> int:
    """1,234 is read as thousands, until another launch prints 0,987. Returns how many launches were corrected."""
    noted = details.read(invocation.store, "decimals", rows["launch_id"].unique())
    shown = noted.groupby("capture")["shown"].agg(lambda marks: "".join(sorted(set(marks.dropna()))))
    guesses = noted[noted["guessed"].notna()].assign(mark=lambda each: each["capture"].map(shown))
    wrong = rows[rows["launch_id"].isin(guesses.loc[guesses["mark"] == ",", "launch_id"])]
    wrong = wrong[wrong["options"].isin(run.options.values())]
    commas = dict.fromkeys(shown.index[shown == ","], ",")
    if len(wrong) and (count := _read_again(invocation, run, plan, wrong, commas)):
        log.info(
            f"The program prints decimal commas, so the output of {counted(count, 'launch', 'launches')} was read "
            "again."
        )
        return count
    unsettled = [each for each in guesses.itertuples() if "," in each.mark or ("," in each.guessed and not each.mark)]
    for name, printed in {each.capture: each.guessed for each in unsettled}.items():
        log.warning(
            f"{name} was printed as {printed}, which is read as {printed.replace(',', '')}. To settle it, add "
            f"capture.{name}.decimal=comma or capture.{name}.decimal=point."
        )
    return 0


def _read_again(invocation: Invocation, run: Run, plan: Plan, rows: pd.DataFrame, decimals: dict[str, str]) -> int:
    """Each launch is stored anew, as a later attempt."""
    points = {
        point.id: point
        for point in invocation.points(plan.take(pd.Index(plan.ids).isin(rows["point_id"]).nonzero()[0]))
    }
    rows, count = without_categories(rows[rows["point_id"].isin(points)]), 0
    with Writer(invocation.store, run) as writer:
        for own, kept in _launches(invocation, rows):
            if result := _anew(invocation.campaign, run, points[own[0]["point_id"]], own, kept, decimals):
                writer.add(result)
                invocation.store.share_logs(own[0]["launch_id"], result.launch_id)
                count += 1
    return count


def _launches(invocation: Invocation, rows: pd.DataFrame) -> Iterator[tuple[list[dict[str, Any]], dict[str, Any]]]:
    """The rows and the details of those whose output is kept."""
    ids = rows["launch_id"].unique()
    programs = details.read(invocation.store, "programs", ids)
    for start in range(0, len(ids), _AT_ONCE):
        output, times = (
            details.read(invocation.store, k, ids[start : start + _AT_ONCE]) for k in ("output", "launches")
        )
        some, by_launch = rows[rows["launch_id"].isin(output["launch_id"])], dict[str, list[dict[str, Any]]]()
        for row in some.astype(object).where(some.notna(), None).to_dict("records"):
            by_launch.setdefault(row["launch_id"], []).append(row)
        calls = details.read(invocation.store, "calls", output["launch_id"])
        places = calls.groupby("launch_id").indices
        for kept in output.merge(times, how="left").merge(programs, how="left").to_dict("records"):
            own = calls.iloc[places[kept["launch_id"]]] if kept["launch_id"] in places else None
            yield by_launch[kept["launch_id"]], kept | {"calls": own}


def _matches(campaign: Campaign, text: str, left_out: int) -> Matches | None:
    """None if what was left out of a long output might change the answer."""
    text, matches = text.replace("\r\n", "\n"), Matches(campaign)
    if not left_out:
        matches.search(text)
        return matches
    head, tail = GAP.split(text, 1)
    head, tail = head.rpartition("\n")[0], tail.partition("\n")[2]
    ends = {"first": head, "last": tail, "text": tail}
    captures = campaign.capture.values()
    if campaign.fail_if or any(c.name_group or not c.pattern.search(ends.get(c.take, "")) for c in captures):
        return None
    matches.search(head)
    matches.search(tail)
    return matches


def _anew(
    campaign: Campaign,
    run: Run,
    point: Point,
    rows: list[dict[str, Any]],
    kept: dict[str, Any],
    decimals: dict[str, str],
) -> Result | None:
    first = next((row for row in rows if row["status"] == "ok"), rows[0])
    wanted = [
        (pass_, each.passes)
        for each in run.pass_sets
        for pass_ in each.passes
        if (pass_.name, pass_.profiler) == (first["pass_name"], first["profiler"])
    ]
    if not wanted or not (matches := _matches(campaign, kept["text"], kept["left_out"])):
        return None
    pass_, passes = wanted[0]
    observed = Observed(campaign, (), point, pass_, kept["program"], pass_.kind is speaks_for_process(passes))
    found = observation(matches, observed, decimals)
    flags = tuple(flag for flag in (first["flags"] or "").split(",") if flag not in ("", MISSING))
    samples = [
        Sample(**{name: row[name] for name in _SAMPLE}, problem=row["message"] if row["status"] == "failed" else None)
        for row in rows
        if not _is_captured(row) or row["metric"] in campaign.observed_metrics
    ]
    timed = Observation(samples, details={} if kept["calls"] is None else {"calls": kept["calls"]})
    if any(json.loads(first["options"]).get(key) != json.loads(pass_.options).get(key) for key in OF_CALLS):
        if kept["calls"] is None or timeline.CAPPED in flags or first["status"] not in ("ok", "wrong"):
            return None
        timed = from_calls(
            samples, kept["calls"].assign(device=None, arch=first["arch"]), campaign.calls.warmup, anew=True
        )
        samples, flags = list(timed.samples), tuple(flag for flag in flags if flag != timeline.SLOW_FIRST)
    if first["status"] in ("ok", "wrong"):
        before = combined(
            Verdict("ok", first["message"] if {"incomplete", "no_energy"} & {*flags} else None, flags), timed.verdict
        )
        verdict, samples = combined(before, found.verdict), [*samples, *found.samples]
    else:
        verdict = Verdict(first["status"], first["message"], flags)
    side_tables = {
        "output": {name: [kept[name]] for name in ("program", "text", "left_out")},
        **found.details,
        **timed.details,
    }
    for kind, columns in {"launches": ["seconds"], "programs": ["code", "given"]}.items():
        if pd.notna(kept[columns[0]]):
            side_tables[kind] = {name: [kept[name]] for name in columns}
    result = Result(point, unique(), first["started"].timestamp(), pass_, tuple(samples), first["repeat"], verdict)
    later = 2e-6 if first["run_id"] == run.run_id else 0  # within a run, the later start is the later attempt
    where = {name: first[name] for name in ("device", "gpu_uuid", "arch")}
    return replace(result, started=result.started + later, details=side_tables, **where)


def _is_captured(row: dict[str, Any]) -> bool:
    has_value = row["mean"] is not None or row["text"] is not None
    return bool(
        row["kind"] == LINE
        or (row["kind"] == "process" and row["metric"] not in ("duration", *OF_TIMELINE) and has_value)
    )
