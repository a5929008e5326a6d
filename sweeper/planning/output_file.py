"""This module keeps the file that `run --output` writes apart from the files that the results depend on."""

import glob
import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from sweeper.config.schema import Campaign
from sweeper.config.template import Template
from sweeper.dependencies.dependency import DependencyKind
from sweeper.dependencies.files import size_and_time
from sweeper.dependencies.outputs import ANY_KEY
from sweeper.errors import SweeperError
from sweeper.planning.hidden_values import secrets_of
from sweeper.store import details
from sweeper.store.folder import Store, unique_name


def refuse_if_an_input(campaign: Campaign, path: Path) -> None:
    """Refuse to write over a file that the campaign names, or to add one to its `inputs`."""
    file = path.resolve()
    key = _key_that_names(campaign, file)
    if key:
        raise SweeperError(f"--output '{path}' is a file that the campaign uses, under {key}. Name another file.")


def _key_that_names(campaign: Campaign, file: Path) -> str | None:
    """Return a key of the campaign that names a file, or None if none does."""
    if campaign.points_file and Path(campaign.points_file).resolve() == file:
        return "points"
    if campaign.stdin and _any_names(file, [campaign.stdin], campaign.root):
        return "stdin"
    if _any_names(file, campaign.command.words, campaign.root):
        return "command"
    if campaign.service and _any_names(file, campaign.service.command.words, campaign.root):
        return "service"
    if any(_would_match(pattern, campaign.root, file) for pattern in campaign.inputs):
        return "inputs"
    return None


def _any_names(file: Path, words: Iterable[Template], root: Path) -> bool:
    """Return whether one of the words that have no placeholder is a path of the file."""
    return any((root / word.text).resolve() == file for word in words if not word.names)


def _would_match(pattern: Template, root: Path, file: Path) -> bool:
    """Return whether a pattern of `inputs` would take in a file, or a folder above it, once that exists."""
    if pattern.names:  # it picks each point's own files
        return False
    pattern_parts = Path(os.path.normpath(Path(glob.escape(str(root)), pattern.text))).parts
    if "**" not in pattern_parts:
        return len(pattern_parts) <= len(file.parts) and all(map(fnmatchcase, file.parts, pattern_parts))

    depth = pattern_parts.index("**")
    starts_alike = all(map(fnmatchcase, file.parts, pattern_parts[:depth]))
    return starts_alike and any(fnmatchcase(name, pattern_parts[-1]) for name in file.parts[depth:])


def note_as_outputs(campaign: Campaign, store: Store, paths: Sequence[Path]) -> None:
    """Record that the run itself wrote a file and made its folders, so that the next run takes them for no change."""
    secrets = secrets_of(campaign)
    path_by_stored_name = {os.fsencode(secrets.marked(str(path.resolve()))): path for path in paths}
    read_by_launches = _files_seen_to_be_read(store)
    batch_id = unique_name()
    rows = [
        (batch_id, ANY_KEY, stored_name, size_and_time(path.stat()))
        for stored_name, path in path_by_stored_name.items()
        if stored_name not in read_by_launches
    ]
    if rows:
        details.write(store, {"written": details.from_rows("written", rows)})


def _files_seen_to_be_read(store: Store) -> set[bytes]:
    """Return the files that launches have asked for. Those of a whole folder only stand in for what was not seen."""
    dependencies = details.read(store, "dependencies")
    sets_of_whole_folders = dependencies.loc[dependencies["kind"] == DependencyKind.FOLDER.value, "launch_id"]
    was_seen = ~dependencies["launch_id"].isin(sets_of_whole_folders)
    is_file = dependencies["kind"].isin([DependencyKind.FILE.value, DependencyKind.LARGE_FILE.value])
    return set(dependencies.loc[is_file & was_seen, "name"])
