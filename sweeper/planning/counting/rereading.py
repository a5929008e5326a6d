"""This module reads stored launches again, so that a change to a capture, a check or the warm-up costs no launch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd

from sweeper.frames import is_among, without_categories
from sweeper.hashing import digest
from sweeper.measure.answer_file import MISMATCH_START
from sweeper.measure.judge import combined
from sweeper.measure.observers.base import Observation
from sweeper.measure.observers.captures import observation_of_matches
from sweeper.measure.observers.sanitizer import verdict_on
from sweeper.measure.outcome import overruled
from sweeper.measure.printed_values import matches_in_kept
from sweeper.measure.profiler_samples import from_calls
from sweeper.measure.records_source import kept_source
from sweeper.model import Flag, Pass, Point, Result, RowKind, Sample, Status, Verdict
from sweeper.passes import KINDS
from sweeper.planning.points import Plan
from sweeper.profilers import compute_sanitizer
from sweeper.specs.passes import SETTINGS_OF_CALLS, ReadingSpec, as_options
from sweeper.store import details, results
from sweeper.store.details import SideTable
from sweeper.store.entries import DECIMALS, LATER_READING, RETIMED, Stored, settings_in
from sweeper.store.folder import Store
from sweeper.store.runs import Run

_LAUNCHES_PER_BATCH = 200  # their output and calls are held in memory together; the figure is a judgement
_READING_HASH_CHARACTERS = 8  # part of the store's format
_SAMPLE_COLUMNS = [field.name for field in fields(Sample) if field.name not in ("device", "problem")]
_FLAGS_WITH_MESSAGE = {Flag.INCOMPLETE, Flag.NO_ENERGY}  # their message is about the launch, and not about its reading


@dataclass(frozen=True)
class _KeptLaunch:
    """This is what the store has kept of one launch."""

    entry: Mapping[str, Any]
    output: Mapping[str, Any] | None  # its row of the side table `output`
    records: Mapping[str, Any] | None  # and of `records`
    needs_retiming: bool  # its kernels' times are to be worked out anew; only then are the next two loaded
    calls: pd.DataFrame | None
    kernels: Sequence[Sample]

    @property
    def flags(self) -> list[str]:
        return [flag for flag in (self.entry["flags"] or "").split(",") if flag]


def read_again(
    stored: Stored,
    plan: Plan,
    launches: pd.DataFrame,
    options: Sequence[str],
    decimals: Mapping[str, str] | None = None,
) -> list[Result]:
    """Return a later reading of each launch that has left enough for one.

    `options` say for each launch how it is to be read. `decimals` has the decimal mark of some captures, by name.
    """
    options_by_launch = dict(zip(launches["launch_id"], options, strict=True))
    spec_by_options = {text: ReadingSpec.from_settings(settings_in(text)) for text in set(options)}
    points = plan.where(is_among(plan.id_column, launches["point_id"]))
    values_by_point = dict(zip(points.ids, points.columns.values(), strict=True))
    needs_retiming = list(map(_read_calls_differently, launches["options"], options))

    readings = []
    for launch in _kept_launches(stored, launches.assign(needs_retiming=needs_retiming)):
        entry = launch.entry
        wanted_options = options_by_launch[entry["launch_id"]]
        # With the whole revision in place of the key, the reading is stored under the launch's own.
        point = Point(values=values_by_point[entry["point_id"]], id=entry["point_id"], key=entry["revision"])
        observed = _read(launch, spec_by_options[wanted_options], point, decimals or {})
        if observed:
            marks = {LATER_READING: True, RETIMED: launch.needs_retiming, DECIMALS: decimals}
            readings.append(_as_result(entry, point, as_options({**settings_in(wanted_options), **marks}), observed))
    return readings


def store_readings(store: Store, run: Run, readings: Sequence[Result]) -> None:
    """Write later readings to the store, as rows of a run."""
    if not readings:
        return
    for_side_tables = [
        replace(reading, launch_id=reading_id(reading.launch_id, reading.pass_.options)) for reading in readings
    ]
    details.write(store, details.as_tables(for_side_tables))
    results.write(store, run.layout, results.as_table(readings, run.run_id, run.layout))


def reading_id(launch_id: str, options: str) -> str:
    """Return the id that a later reading's rows have in the side tables, where the launch's own id is taken."""
    return f"{launch_id}-{digest(options, length=_READING_HASH_CHARACTERS)}"


def _read_calls_differently(options: str, other_options: str) -> bool:
    settings = settings_in(options)
    other_settings = settings_in(other_options)
    return any(settings.get(name) != other_settings.get(name) for name in SETTINGS_OF_CALLS)


# ---- Loading what was kept ----


def _kept_launches(stored: Stored, launches: pd.DataFrame) -> Iterator[_KeptLaunch]:
    """Yield what is kept of each launch. The frame needs the column `needs_retiming`."""
    is_to_be_retimed = stored.rows_of(launches[launches["needs_retiming"]])
    kernel_rows = stored.rows[is_to_be_retimed & (stored.rows["kind"] == RowKind.KERNEL)]
    for start in range(0, len(launches), _LAUNCHES_PER_BATCH):
        batch = launches[start : start + _LAUNCHES_PER_BATCH]
        outputs = details.row_by_launch(stored.store, SideTable.OUTPUT, batch["launch_id"])
        sources = details.row_by_launch(stored.store, SideTable.RECORDS, batch["launch_id"])
        verdicts = details.row_by_launch(stored.store, SideTable.VERDICTS, batch["launch_id"])
        retimed_ids = batch.loc[batch["needs_retiming"], "launch_id"]
        calls = _calls_by_launch(stored.store, retimed_ids)
        kernels = _samples_by_launch(kernel_rows[is_among(kernel_rows["launch_id"], retimed_ids)])
        for entry in _as_records(batch):
            launch_id = entry["launch_id"]
            yield _KeptLaunch(
                entry=_before_invalid_if(entry, verdicts.get(launch_id)),
                output=outputs.get(launch_id),
                records=sources.get(launch_id),
                needs_retiming=entry["needs_retiming"],
                calls=calls.get(launch_id),
                kernels=kernels.get(launch_id, []),
            )


def _before_invalid_if(entry: dict[str, Any], verdict: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return an entry with the verdict that `invalid_if` has overruled, if it has."""
    if not verdict:
        return entry
    return {**entry, **verdict, "is_sound": verdict["status"] in (Status.OK, Status.WRONG)}


def _calls_by_launch(store: Store, launch_ids: pd.Series) -> dict[str, pd.DataFrame]:
    if launch_ids.empty:
        return {}
    return dict(iter(details.read(store, "calls", launch_ids).groupby("launch_id")))


def _samples_by_launch(rows: pd.DataFrame) -> dict[str, list[Sample]]:
    samples: dict[str, list[Sample]] = {}
    for row in _as_records(rows):
        sample = Sample(**{name: row[name] for name in _SAMPLE_COLUMNS})
        samples.setdefault(row["launch_id"], []).append(sample)
    return samples


def _as_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a dictionary for each row, with None for each null."""
    frame = without_categories(frame)
    return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))


# ---- Reading one launch ----


def _read(launch: _KeptLaunch, spec: ReadingSpec, point: Point, decimals: Mapping[str, str]) -> Observation | None:
    """Return what a launch gives by a spec, or None if it has not left enough to tell."""
    if not launch.entry["is_sound"]:
        return _read_failure(launch, spec, point)
    timed = _read_calls(launch, spec) if launch.needs_retiming else Observation()
    if timed is None:
        return None
    printed = _read_output(launch, spec, point, decimals) if spec.reads_output else Observation()
    if printed is None:
        return None

    verdict = _verdict_before_reading(launch)
    for further_verdict in (timed.verdict, _lasting_verdict(launch), printed.verdict):
        verdict = combined(verdict, further_verdict)
    return overruled(Observation([*timed.samples, *printed.samples], verdict, printed.details), printed.why_invalid)


def _read_failure(launch: _KeptLaunch, spec: ReadingSpec, point: Point) -> Observation | None:
    """Return the verdict on a launch that failed, which only `invalid_if` can change."""
    failure = Observation(verdict=Verdict(Status(launch.entry["status"]), launch.entry["message"], tuple(launch.flags)))
    if not spec.invalid_if or not launch.output:  # as when its build failed
        return failure
    printed = _read_output(launch, ReadingSpec(invalid_if=spec.invalid_if), point, decimals={})
    return overruled(failure, printed.why_invalid) if printed else None


def _read_calls(launch: _KeptLaunch, spec: ReadingSpec) -> Observation | None:
    """Return the kernels' times after the spec's warm-up, or None unless all of the launch's calls were kept."""
    if launch.calls is None or Flag.CALLS_CAPPED in launch.flags:
        return None
    calls = launch.calls.assign(device=None, arch=launch.entry["arch"])
    return from_calls(launch.kernels, calls, spec.warmup_calls, anew=True)


def _read_output(
    launch: _KeptLaunch, spec: ReadingSpec, point: Point, decimals: Mapping[str, str]
) -> Observation | None:
    """Return what the launch printed, or None if too little of that was kept."""
    if not launch.output:
        return None
    matches = matches_in_kept(spec, launch.output["text"], launch.output["left_out"])
    source = kept_source(launch.records, launch.output) if spec.records else None
    if not matches or (spec.records and not source):
        return None
    return observation_of_matches(matches, spec, point.values, launch.output["program"], decimals, records=source)


def _verdict_before_reading(launch: _KeptLaunch) -> Verdict:
    """Return a launch's stored verdict, less all that came from its first reading and is now to be decided anew."""
    flags_of_reading = (
        {Flag.MISSING_CAPTURE, Flag.SLOW_FIRST_CALLS} if launch.needs_retiming else {Flag.MISSING_CAPTURE}
    )
    flags = tuple(flag for flag in launch.flags if flag not in flags_of_reading)
    keeps_message = launch.entry["status"] == Status.OK and not _FLAGS_WITH_MESSAGE.isdisjoint(flags)
    return Verdict(Status.OK, launch.entry["message"] if keeps_message else None, flags)


def _lasting_verdict(launch: _KeptLaunch) -> Verdict:
    """Judge a launch by its answer and by a sanitizer's report. What was found stands, since it saw all of them."""
    message = launch.entry["message"] or ""
    if message.startswith((MISMATCH_START, compute_sanitizer.STATEMENT_START)):
        return Verdict(Status.WRONG, message)
    return verdict_on(launch.output["text"]) if launch.output else Verdict()


def _as_result(entry: Mapping[str, Any], point: Point, options: str, observed: Observation) -> Result:
    return Result(
        point=point,
        launch_id=entry["launch_id"],
        started=entry["started"].timestamp(),
        pass_=Pass(KINDS[entry["pass_name"]], entry["profiler"], options),
        samples=tuple(observed.samples),
        repeat=entry["repeat"],
        verdict=observed.verdict,
        device=entry["device"],
        gpu_uuid=entry["gpu_uuid"],
        arch=entry["arch"],
        details=observed.details,
    )
