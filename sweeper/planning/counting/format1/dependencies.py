"""Format 1 did not observe what a launch read. This module makes the best guess at that from what is known."""

import logging
import os
import re
from collections.abc import Collection

import pandas as pd

from sweeper.dependencies import folder
from sweeper.dependencies.files import status_of
from sweeper.dependencies.places import paths_named_in
from sweeper.dependencies.variables import can_matter, steers
from sweeper.planning.invocation import Invocation
from sweeper.planning.points import Plan
from sweeper.planning.provenance import ENVIRONMENT
from sweeper.store.runs import Run
from sweeper.text.display import listed

log = logging.getLogger("sweeper")

_LIBRARY = re.compile(r".*\.(so(\.[0-9.]+)?|dll|cubin|fatbin|sif)")
_MAX_FILES_IN_WARNING = 5  # a judgement of what fits in a message


def changed_variables(run: Run | None, invocation: Invocation) -> list[str]:
    """Return those of the few variables that format 1 recorded which may bear on a launch, and which differ today."""
    if not run or "environment" not in run.machine or not invocation.setup:
        return []
    changed = []
    for name in ENVIRONMENT:
        bears_on_launch = steers(name) and can_matter(name) and name != "CUDA_HOME"
        is_inherited = name not in invocation.campaign.env
        if bears_on_launch and is_inherited and run.machine["environment"].get(name) != os.environ.get(name):
            changed.append(name)
    return changed


def stand_in_dependencies(invocation: Invocation, plan: Plan, launches: pd.DataFrame, latest: Run) -> tuple[str, ...]:
    """Return the ids of the sets that count for format 1's launches: the campaign's folder, and the command's files.

    Of the files that were edited after the launches, a library or one on the command line is taken to have been read,
    so the launches do not count. If only others were edited, the user is warned. `latest` is format 1's last run.
    """
    campaign = invocation.campaign
    places = invocation.watcher.present.places
    on_command_line = _paths_on_command_lines(invocation, plan)
    in_revision = {str(campaign.root / path) for path in invocation.specs.sources.hashes_for_record}
    in_folder = folder.files_under(str(campaign.root), places, campaign.file)
    files = {*in_folder, *filter(places.counts, on_command_line)} - in_revision

    last_launch_time = launches["started"].max().timestamp()
    edited = []
    if _file_times_are_original(invocation, latest, in_revision, last_launch_time):
        last_write_time = max(path.stat().st_mtime for path in invocation.store.results.rglob("*.parquet"))
        edited = sorted(path for path in files if _modified_time(path) > max(last_launch_time, last_write_time))

    surely_read = [path for path in edited if path in on_command_line or _LIBRARY.fullmatch(path)]
    if edited and not surely_read:
        names = listed(list(map(places.shown, edited)), _MAX_FILES_IN_WARNING)
        log.warning(
            "An earlier release made some of these results, and did not note which files they depend on. These have "
            f"changed since: {names}. If the program reads one, run again with --fresh."
        )
    objections = [f"{places.shown(path)} has changed" for path in surely_read]
    return invocation.watcher.set_of_files(files, objections).set_ids


def _paths_on_command_lines(invocation: Invocation, plan: Plan) -> set[str]:
    filled = invocation.specs.folders.filled
    paths: set[str] = set()
    for spec in invocation.specs.of(plan.columns):
        paths |= paths_named_in(map(filled, (*spec.prefix, *spec.argv)), filled(spec.cwd))
    return paths


def _file_times_are_original(
    invocation: Invocation, latest: Run, in_revision: Collection[str], last_launch_time: float
) -> bool:
    """Return whether a file's time tells when it was edited. It does not if the folder has been copied.

    A copy shows in a new place, or in a new time on one of the files whose content the revision vouches for.
    """
    root_then = (latest.config or {}).get("root")
    if root_then != str(invocation.campaign.root):
        return False
    return all(_modified_time(path) <= last_launch_time for path in in_revision)


def _modified_time(path: str) -> float:
    status = status_of(path)
    return status.st_mtime if status else 0.0
