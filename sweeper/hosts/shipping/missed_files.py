"""A program may read a file that no key names, and that stayed at home. This module finds such files after a run."""

import os
import posixpath
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sweeper.config.schema import Campaign
from sweeper.dependencies.dependency import DependencyKind
from sweeper.dependencies.files import ABSENT
from sweeper.dependencies.places import Places
from sweeper.hosts.shipping.selection import Reason, Selection, is_under_ignore
from sweeper.hosts.shipping.side_files import set_ids_that_count
from sweeper.store import details
from sweeper.store.counted_rows import open_current
from sweeper.store.entries import ENTRY_COLUMNS
from sweeper.store.folder import Store
from sweeper.store.runs import RunKind

# Tools look for the others, such as .git, as a matter of course.
_REASONS_TO_TELL = (Reason.GIT, Reason.OUTPUTS, Reason.OWN_OUTPUT, Reason.CREDENTIAL, Reason.CREDENTIAL_BY_NAME)


def note_missed_files(campaign: Campaign, store: Store, selection: Selection) -> None:
    """Record the missed files with the run that has just ended, so that every output of its results names them."""
    missed = missed_files(campaign, store, selection)
    if not missed:
        return
    gathering = open_current(store, ENTRY_COLUMNS).run
    if gathering.kind is RunKind.GATHERING:  # if no host has answered, an earlier run still decides
        store.record_run(replace(gathering, missed_files=missed))


def missed_files(campaign: Campaign, store: Store, selection: Selection) -> list[str]:
    """Return the files that are here, and that a launch or a build which counts has looked for on a host in vain."""
    rows = details.read(store, details.SideTable.DEPENDENCIES)
    absent = rows[(rows["kind"] == DependencyKind.FILE.value) & (rows["state"] == ABSENT)]
    made_there = details.read(store, details.SideTable.WRITTEN)["path"]  # a program may look before it writes
    absent = absent[~absent["name"].isin(made_there)]
    places = Places(campaign.root, store.path, campaign.ignore)
    causes_by_set: dict[str, set[str]] = {}
    for row in absent.itertuples():
        path = _from_root(os.fsdecode(row.name), os.fsdecode(row.root))
        if not path or is_under_ignore(places, path):
            continue
        cause = _why_missed(path, campaign.root, selection)
        if cause:
            causes_by_set.setdefault(row.launch_id, set()).add(cause)
    if not causes_by_set:
        return []
    return sorted({cause for set_id in set_ids_that_count(store) for cause in causes_by_set.get(set_id, ())})


def _from_root(path: str, root: str) -> str | None:
    """Return a host's path from its copy of the folder, or None if it is too far off to have been meant so."""
    near = PurePosixPath(root).parent.parent  # only sweeper makes anything in there
    return posixpath.relpath(path, root) if path.startswith(f"{near}/") else None


def _why_missed(path: str, root: Path, selection: Selection) -> str | None:
    """Return a clause such as "data/a.bin, since data is ignored by git", or None if the host has missed nothing."""
    if path.startswith("../"):
        is_missed = not posixpath.basename(path).startswith(".") and os.path.isfile(root / path)  # noqa: PTH113
        return f"{path}, since it is outside the campaign's folder" if is_missed else None
    obstacle = selection.obstacle_to(path)
    if not obstacle or selection.left_out[obstacle] not in _REASONS_TO_TELL or not os.path.lexists(root / path):
        return None
    return f"{path}, since {'it' if obstacle == path else obstacle} {selection.left_out[obstacle]}"
