"""This module finds the stored launches whose output an earlier release read in a way that today's would not.

Such a release took what nsys printed for the program's own output, and took no notice of a sanitizer's report.
"""

import re
from collections.abc import Callable, Iterator

import pandas as pd

from sweeper.frames import holds_for, is_among
from sweeper.measure.mixed_output import could_mislead
from sweeper.model import Pass, Status
from sweeper.profilers import compute_sanitizer, readers
from sweeper.profilers.reading import LogReader
from sweeper.specs.passes import ReadingSpec
from sweeper.store import details
from sweeper.store.entries import Stored, is_launched, settings_in

_OUTPUT_WAS_MIXED = "an earlier release kept the profiler's words among the program's"
_ERRORS_WERE_OVERLOOKED = "an earlier release overlooked the sanitizer's errors"
_LAUNCHES_PER_BATCH = 1000  # their output is held in memory together; the figure is a judgement
# nsys prints the paths of its files last, so one of them was given as the cause of a failure.
_ENDS_WITH_PROFILERS_FILE = re.compile(r"\.(?:sqlite|nsys-rep|qdrep|qdstrm)$")


def objections(stored: Stored, launches: pd.DataFrame, wanted_pass: Callable[[int], Pass]) -> dict[str, str]:
    """Return why some of these launches must be made again, by launch_id. `wanted_pass` takes their column `fit`."""
    unaffected_runs = [run.run_id for run in stored.runs if run.keeps_output_apart]
    launches = launches[~is_among(launches["run_id"], unaffected_runs) & is_launched(launches)]
    if launches.empty:
        return {}
    with_errors = dict.fromkeys(_with_sanitizer_errors(stored, launches), _ERRORS_WERE_OVERLOOKED)
    with_mixed_output = dict.fromkeys(_misled_by_profiler(stored, launches, wanted_pass), _OUTPUT_WAS_MIXED)
    return with_errors | with_mixed_output


def _with_sanitizer_errors(stored: Stored, launches: pd.DataFrame) -> pd.Series:
    """Return the ids of the launches that were taken for sound although a sanitizer reported errors."""
    reports = details.outputs_containing(stored.store, compute_sanitizer.MARK)
    with_errors = [launch_id for launch_id, text in reports if compute_sanitizer.errors_in(text)]
    return launches.loc[launches["is_sound"] & is_among(launches["launch_id"], with_errors), "launch_id"]


def _misled_by_profiler(stored: Stored, launches: pd.DataFrame, wanted_pass: Callable[[int], Pass]) -> Iterator[str]:
    """Yield the ids of the launches whose message, numbers or verdict may have come from a profiler's words."""
    profilers_that_print = [name for name, reader in readers().items() if reader.console_words]
    mixed = launches[is_among(launches["profiler"], profilers_that_print)]

    blames_a_file = holds_for(mixed["message"], _ENDS_WITH_PROFILERS_FILE.search)
    yield from mixed.loc[blames_a_file & (mixed["status"] == Status.FAILED), "launch_id"]

    for fit_number, alike in mixed[mixed["is_sound"]].groupby("fit"):
        wanted = wanted_pass(fit_number)
        spec = ReadingSpec.from_settings(settings_in(wanted.options))
        yield from _might_read_otherwise(stored, list(alike["launch_id"]), spec, readers()[wanted.profiler])


def _might_read_otherwise(stored: Stored, launch_ids: list[str], spec: ReadingSpec, reader: LogReader) -> Iterator[str]:
    """Yield those of the launches that a spec might read otherwise, had their output been the program's alone."""
    if not spec.capture and not spec.fail_if:
        return
    if spec.of_function:  # its stderr may be in another point's output, and nothing shows that
        yield from launch_ids
        return
    for start in range(0, len(launch_ids), _LAUNCHES_PER_BATCH):
        batch = launch_ids[start : start + _LAUNCHES_PER_BATCH]
        outputs = details.read(stored.store, "output", batch)
        yield from set(batch).difference(outputs["launch_id"])  # with no output kept, there is no telling
        for output in outputs.itertuples():
            if could_mislead(spec, reader, output.text, output.left_out):
                yield output.launch_id
