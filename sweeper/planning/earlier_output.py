"""Finds the stored launches whose output an earlier release read in a way that today's would not.

Such a release took what nsys printed for the program's, and took no notice of a sanitizer's report.
"""

import re
from collections.abc import Callable, Iterator

import pandas as pd

from sweeper.frames import holds_for, is_among
from sweeper.measure.mixed_output import could_mislead
from sweeper.model import Pass
from sweeper.profilers import PROFILERS, sanitizer
from sweeper.profilers.base import Profiler
from sweeper.specs.passes import ReadingSpec
from sweeper.store import details
from sweeper.store.entries import Stored, is_launched, settings_in

_MIXED = "an earlier release kept the profiler's words among the program's"
_SANITIZED = "an earlier release overlooked the sanitizer's errors"
_AT_ONCE = 1000  # launches, whose output is held in memory
_WRITTEN_BY_PROFILER = r"\.(?:sqlite|nsys-rep|qdrep|qdstrm)$"  # the path that was stated as a failure's cause


def objections(stored: Stored, launches: pd.DataFrame, wanted_pass: Callable[[int], Pass]) -> dict[str, str]:
    """Return why some of these launches must be made again, by launch_id. `wanted_pass` takes their column `fit`."""
    recent_runs = [run.run_id for run in stored.runs if run.keeps_output_apart]
    launches = launches[~is_among(launches["run_id"], recent_runs) & is_launched(launches)]
    if launches.empty:
        return {}

    reports = details.outputs_containing(stored.store, sanitizer.MARK)
    with_errors = [launch_id for launch_id, text in reports if sanitizer.errors_in(text)]
    overlooked = launches[launches["is_sound"] & is_among(launches["launch_id"], with_errors)]
    reasons = dict.fromkeys(overlooked["launch_id"], _SANITIZED)

    talkative = [name for name, profiler in PROFILERS.items() if profiler.console_words]
    mixed = launches[is_among(launches["profiler"], talkative)]
    blames_a_path = holds_for(mixed["message"], lambda message: bool(re.search(_WRITTEN_BY_PROFILER, str(message))))
    reasons |= dict.fromkeys(mixed.loc[blames_a_path & (mixed["status"] == "failed"), "launch_id"], _MIXED)
    for fit, alike in mixed[mixed["is_sound"]].groupby("fit"):
        wanted = wanted_pass(fit)
        spec = ReadingSpec.from_settings(settings_in(wanted.options))
        reasons |= dict.fromkeys(
            _misleading(stored, list(alike["launch_id"]), spec, PROFILERS[wanted.profiler]), _MIXED
        )
    return reasons


def _misleading(stored: Stored, launch_ids: list[str], spec: ReadingSpec, profiler: Profiler) -> Iterator[str]:
    """Yield those of the launches that a spec might read otherwise, had their output been the program's alone."""
    if not spec.capture and not spec.fail_if:
        return
    if spec.of_function:  # its stderr may be in another point's output, and nothing shows that
        yield from launch_ids
        return
    for start in range(0, len(launch_ids), _AT_ONCE):
        batch = launch_ids[start : start + _AT_ONCE]
        outputs = details.read(stored.store, "output", batch)
        yield from set(batch).difference(outputs["launch_id"])
        for output in outputs.itertuples():
            if could_mislead(spec, profiler, output.text, output.left_out):
                yield output.launch_id
