"""Reads stored launches again, so that a change to a capture, a check or the warm-up costs no launch."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd

from sweeper.errors import counted
from sweeper.frames import is_among, positions_in, without_categories
from sweeper.measure.judge import combined
from sweeper.measure.observers.base import Observation
from sweeper.measure.observers.captures import observation
from sweeper.measure.observers.sanitizer import verdict_on
from sweeper.measure.printed import MISSING, matches_in_kept
from sweeper.measure.profiled import from_calls
from sweeper.model import Pass, Point, Result, Sample, Verdict, digest
from sweeper.passes import KINDS
from sweeper.planning import outside
from sweeper.planning.invocation import Invocation
from sweeper.planning.points import Plan
from sweeper.profilers import sanitizer, timeline
from sweeper.specs.passes import SETTINGS_OF_CALLS, ReadingSpec, as_options
from sweeper.store import details, results
from sweeper.store.current import DECIMALS, Current
from sweeper.store.entries import LATER_READING, Stored, settings_in
from sweeper.store.folder import Store
from sweeper.store.readings import RETIMED
from sweeper.store.runs import Run

log = logging.getLogger("sweeper")

_AT_ONCE = 200  # launches, whose output and calls are held in memory
_SAMPLE_COLUMNS = [field.name for field in fields(Sample) if field.name not in ("device", "problem")]
_FLAGS_WITH_MESSAGE = {"incomplete", "no_energy"}


@dataclass(frozen=True)
class _Left:
    """What a launch left, to be read."""

    entry: Mapping[str, Any]
    output: Mapping[str, Any] | None
    calls: pd.DataFrame | None
    kernels: Sequence[Sample]


def read_again(
    stored: Stored,
    plan: Plan,
    launches: pd.DataFrame,
    options: Sequence[str],
    decimals: Mapping[str, str] | None = None,
) -> list[Result]:
    """Return a later reading of each launch that has left enough. `options` say for each how it is to be read."""
    wanted = dict(zip(launches["launch_id"], options, strict=True))
    specs = {text: ReadingSpec.from_settings(settings_in(text)) for text in set(options)}
    points = plan.where(is_among(plan.id_column, launches["point_id"]))
    values = dict(zip(points.ids, points.columns.values(), strict=True))
    is_retimed = [_calls_differ(own, asked) for own, asked in zip(launches["options"], options, strict=True)]

    readings = []
    for left in _what_is_left(stored, launches.assign(is_retimed=is_retimed)):
        asked = wanted[left.entry["launch_id"]]
        point = Point(values[left.entry["point_id"]], left.entry["point_id"], left.entry["revision"])
        read = _read(left, specs[asked], point, decimals or {})
        if read:
            marks = {LATER_READING: True, RETIMED: left.entry["is_retimed"], DECIMALS: decimals}
            readings.append(_as_result(left.entry, point, as_options({**settings_in(asked), **marks}), read))
    return readings


def _calls_differ(options: str, other: str) -> bool:
    return any(settings_in(options).get(name) != settings_in(other).get(name) for name in SETTINGS_OF_CALLS)


def _as_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    frame = without_categories(frame)
    return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def _what_is_left(stored: Stored, launches: pd.DataFrame) -> Iterator[_Left]:
    retimed = launches[launches["is_retimed"]]
    kernel_rows = stored.rows[stored.rows_of(retimed) & (stored.rows["kind"] == "kernel")]
    for start in range(0, len(launches), _AT_ONCE):
        batch = launches[start : start + _AT_ONCE]
        outputs = details.read(stored.store, "output", batch["launch_id"]).set_index("launch_id").to_dict("index")
        with_calls = batch.loc[batch["is_retimed"], "launch_id"]
        calls = (
            dict(iter(details.read(stored.store, "calls", with_calls).groupby("launch_id"))) if len(with_calls) else {}
        )
        kernels: dict[str, list[Sample]] = {}
        for row in _as_records(kernel_rows[is_among(kernel_rows["launch_id"], with_calls)]):
            kernels.setdefault(row["launch_id"], []).append(Sample(**{name: row[name] for name in _SAMPLE_COLUMNS}))
        for entry in _as_records(batch):
            launch_id = entry["launch_id"]
            yield _Left(entry, outputs.get(launch_id), calls.get(launch_id), kernels.get(launch_id, []))


def _read(left: _Left, spec: ReadingSpec, point: Point, decimals: Mapping[str, str]) -> Observation | None:
    """Return what a launch gives by a spec, or None if it has not left enough to tell."""
    entry = left.entry
    flags = tuple(flag for flag in (entry["flags"] or "").split(",") if flag not in ("", MISSING))
    timed = Observation()
    if entry["is_retimed"]:
        if left.calls is None or timeline.CAPPED in flags:
            return None
        timed = from_calls(
            left.kernels, left.calls.assign(device=None, arch=entry["arch"]), spec.warmup_calls, anew=True
        )
        flags = tuple(flag for flag in flags if flag != timeline.SLOW_FIRST)

    printed = Observation()
    if spec.reads_output:
        matches = matches_in_kept(spec, left.output["text"], left.output["left_out"]) if left.output else None
        if not left.output or not matches:
            return None
        printed = observation(matches, spec, point.values, left.output["program"], decimals)

    has_own_message = entry["status"] == "ok" and _FLAGS_WITH_MESSAGE.intersection(flags)
    of_launch = Verdict("ok", entry["message"] if has_own_message else None, flags)
    verdict = of_launch
    for later in (timed.verdict, _sanitizers_verdict(left), printed.verdict):
        verdict = combined(verdict, later)
    return Observation([*timed.samples, *printed.samples], verdict, printed.details)


def _sanitizers_verdict(left: _Left) -> Verdict:
    """Judge a launch by a sanitizer's report. The first reading counts first, since it saw all of the output."""
    message = left.entry["message"] or ""
    if message.startswith(sanitizer.FOUND):
        return Verdict("wrong", message)
    return verdict_on(left.output["text"]) if left.output else Verdict()


def _as_result(entry: Mapping[str, Any], point: Point, options: str, read: Observation) -> Result:
    return Result(
        point,
        entry["launch_id"],
        entry["started"].timestamp(),
        Pass(KINDS[entry["pass_name"]], entry["profiler"], options),
        tuple(read.samples),
        entry["repeat"],
        read.verdict,
        device=entry["device"],
        gpu_uuid=entry["gpu_uuid"],
        arch=entry["arch"],
        details=read.details,
    )


def _reading_id(launch_id: str, options: str) -> str:
    """Return what a later reading's rows go by in the side tables."""
    return f"{launch_id}-{digest(options, length=8)}"


def store_readings(store: Store, run: Run, readings: Sequence[Result]) -> None:
    if readings:
        with_own_ids = [replace(read, launch_id=_reading_id(read.launch_id, read.pass_.options)) for read in readings]
        details.write(store, details.as_tables(with_own_ids))
        results.write(store, run.layout, results.as_table(readings, run.run_id, run.layout))


def settle_decimal_marks(invocation: Invocation, current: Current, plan: Plan) -> bool:
    """Read 1,234 again, as it was taken for thousands before another launch printed 0,987. Return whether any was."""
    if not (current.store.details / "decimals").exists():
        return False
    run = replace(current.run, layout=current.store.layout)
    entries = current.live_entries
    if run.budget:  # the plan lacks the points that the search has chosen since
        plan, _ = outside.stored_points(invocation, current, entries["point_id"].unique().tolist())
    entries = entries[is_among(entries["point_id"], plan.ids) & (entries["part"] == len(current.parts) - 1)]
    reading_ids = entries["launch_id"].astype(object)
    later = entries[entries["is_later"]]
    reading_ids.loc[later.index] = list(map(_reading_id, later["launch_id"], later["options"]))
    noted = details.read(current.store, "decimals", reading_ids)
    if noted.empty:
        return False

    shown = noted.groupby("capture")["shown"].agg(lambda marks: "".join(sorted(set(marks.dropna()))))
    guesses = noted[noted["guessed"].notna()].assign(mark=lambda table: table["capture"].map(shown))
    misread = entries[reading_ids.isin(guesses.loc[guesses["mark"] == ",", "launch_id"])]
    commas = dict.fromkeys(shown.index[shown == ","], ",")
    asked = {pass_.name: pass_.options for way in reversed(run.pass_sets) for pass_ in way.passes}
    misread = misread[is_among(misread["pass_name"], asked)]
    everything = current.stored.entries[~current.stored.entries["is_later"]]
    launches = everything.iloc[positions_in(misread["launch_id"], everything["launch_id"])]
    readings = read_again(current.stored, plan, launches, [asked[name] for name in misread["pass_name"]], commas)
    known = (
        set(zip(current.stored.entries["launch_id"], current.stored.entries["options"], strict=True))
        if readings
        else set()
    )
    readings = [read for read in readings if (read.launch_id, read.pass_.options) not in known]
    if readings:
        store_readings(current.store, run, readings)
        count = counted(len(readings), "launch", "launches")
        log.info(f"The program prints decimal commas, so the output of {count} was read again.")
        return True

    unsettled = [
        guess for guess in guesses.itertuples() if "," in guess.mark or ("," in guess.guessed and not guess.mark)
    ]
    for name, printed in {guess.capture: guess.guessed for guess in unsettled}.items():
        log.warning(
            f"{name} was printed as {printed}, which is read as {printed.replace(',', '')}. To settle it, add "
            f"capture.{name}.decimal=comma or capture.{name}.decimal=point."
        )
    return False
