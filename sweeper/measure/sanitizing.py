"""This module judges a launch that ran under compute-sanitizer. Only a whole report with no errors is a pass."""

from sweeper.errors import SweeperError, counted
from sweeper.measure.observers.base import Observation
from sweeper.measure.observers.kept_output import STORED_BYTES, output_details
from sweeper.measure.outcome import with_wall_time
from sweeper.measure.station import EndedProcess, Station
from sweeper.model import Status, Verdict
from sweeper.process.output import Output
from sweeper.profilers import compute_sanitizer


def sanitized(station: Station, process: EndedProcess, of_program: Verdict) -> Observation:
    """Return what came of a launch, given how its program ended. Its time is the sanitizer's, and so no sample.

    Raise an error if the sanitizer could not check the program.
    """
    kept_output = Output(kept_bytes=STORED_BYTES)
    kept_output.feed(process.output.text.encode())
    observation = Observation(
        verdict=_verdict_on(station, process, of_program),
        details=output_details(compute_sanitizer.PROGRAM, kept_output),
    )
    return with_wall_time(observation, process.exit.seconds)


def _verdict_on(station: Station, process: EndedProcess, of_program: Verdict) -> Verdict:
    tool = process.pass_.name
    text = process.output.text
    why_unchecked = compute_sanitizer.why_unchecked(text)
    errors = compute_sanitizer.errors_in(text)
    if of_program.status == Status.TIMEOUT and not errors:
        return Verdict(Status.TIMEOUT, f"under {tool}, {of_program.message}")
    if why_unchecked:
        station.keep_output(process.output, process.logs)
        raise SweeperError(
            f"sanitize: {compute_sanitizer.PROGRAM} could not run {tool} here: "
            f"{station.setup.secrets.hide(why_unchecked)}. It needs a GPU that it supports, and a program that uses "
            f"CUDA. Its output is in {process.logs}. The times are stored, and no point counts as having passed."
        )

    if errors:
        return Verdict(Status.WRONG, f"{tool}: {errors}")
    if of_program.status != Status.OK:  # its other pace can bring out a race that the tool itself does not look for
        return Verdict(Status.WRONG, f"under {tool}, {of_program.message}")
    warnings = compute_sanitizer.warnings_in(text)
    return Verdict(Status.OK, f"{tool} gave {counted(warnings, 'warning')}" if warnings else None)
