"""Keeps the file that `run --output` writes apart from the files that the campaign's results depend on."""

import glob
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from sweeper.config.schema import Campaign
from sweeper.config.template import Template
from sweeper.dependencies.dependency import Kind
from sweeper.dependencies.files import size_and_time
from sweeper.dependencies.outputs import ANY_KEY
from sweeper.errors import SweeperError
from sweeper.planning.setups import secrets_of
from sweeper.store import details
from sweeper.store.folder import Store, unique


def require_no_input(campaign: Campaign, store: Store, path: Path) -> None:
    """Refuse to write over a file that the campaign names, or to add one to its `inputs` or to the stored rows."""
    file = path.resolve()
    if file.is_relative_to(store.results.resolve()):
        raise SweeperError(f"--output '{path}' would lie among the store's own rows. Name a file outside results/.")
    key = next(_keys_that_name(campaign, file), None)
    if key:
        raise SweeperError(f"--output '{path}' is a file that the campaign uses, under {key}. Name another file.")


def _keys_that_name(campaign: Campaign, file: Path) -> Iterator[str]:
    if campaign.points_file and Path(campaign.points_file).resolve() == file:
        yield "points"
    for key, words in (("stdin", [campaign.stdin]), ("command", campaign.command.words)):
        if any(word and not word.names and (campaign.root / word.text).resolve() == file for word in words):
            yield key
    if any(_may_match(pattern, campaign.root, file) for pattern in campaign.inputs):
        yield "inputs"


def _may_match(pattern: Template, root: Path, file: Path) -> bool:
    """Return whether a pattern of `inputs` would take in a file, or a folder above it, once that exists."""
    if pattern.names:  # it picks each point's own files
        return False
    parts = Path(os.path.normpath(Path(glob.escape(str(root)), pattern.text))).parts
    if "**" in parts:
        first = parts.index("**")
        is_below = all(map(fnmatchcase, file.parts, parts[:first])) and len(file.parts) > first
        return is_below and any(fnmatchcase(name, parts[-1]) for name in file.parts[first:])
    return len(parts) <= len(file.parts) and all(map(fnmatchcase, file.parts, parts))


def note_as_outputs(campaign: Campaign, store: Store, paths: Sequence[Path]) -> None:
    """Record that the run itself wrote a file and made its folders, so that the next run takes them for no change."""
    marked = secrets_of(campaign).marked
    stored_paths = {os.fsencode(marked(str(path.resolve()))): path for path in paths}
    seen = _seen_to_be_read(store)
    batch = unique()
    rows = [
        (batch, ANY_KEY, stored_path, size_and_time(path.stat()))
        for stored_path, path in stored_paths.items()
        if stored_path not in seen
    ]
    if rows:
        details.write(store, {"written": details.from_rows("written", rows)})


def _seen_to_be_read(store: Store) -> set[bytes]:
    """Return the files that launches have asked for. Those of a whole folder only stand in for what was not seen."""
    dependencies = details.read(store, "dependencies")
    whole_folders = dependencies.loc[dependencies["kind"] == Kind.FOLDER.value, "launch_id"]
    is_file = dependencies["kind"].isin([Kind.FILE.value, Kind.LARGE_FILE.value])
    return set(dependencies.loc[is_file & ~dependencies["launch_id"].isin(whole_folders), "name"])
