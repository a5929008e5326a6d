"""A program may read a file that no key names, and that stayed at home. This module tells the user after a run."""

import logging
import os
import posixpath
from pathlib import Path, PurePosixPath

from sweeper.config.schema import Campaign
from sweeper.dependencies.dependency import DependencyKind
from sweeper.dependencies.files import ABSENT
from sweeper.dependencies.places import Places
from sweeper.hosts.shipping.selection import Reason, Selection, is_under_ignore
from sweeper.hosts.shipping.side_files import set_ids_that_count
from sweeper.store import details
from sweeper.store.folder import Store
from sweeper.text.display import listed, printable

log = logging.getLogger("sweeper")

_MOST_LISTED = 4  # so that the message stays short
# Tools look for the others, such as .git, as a matter of course.
_REASONS_TO_TELL = (Reason.GIT, Reason.OUTPUTS, Reason.OWN_OUTPUT, Reason.CREDENTIAL, Reason.CREDENTIAL_BY_NAME)


def warn_of_missed_files(campaign: Campaign, store: Store, selection: Selection) -> None:
    """Warn of the files that are here, and that a launch or a build which counts has looked for on a host in vain."""
    rows = details.read(store, details.SideTable.DEPENDENCIES)
    absent = rows[(rows["kind"] == DependencyKind.FILE.value) & (rows["state"] == ABSENT)]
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
        return

    causes = {cause for set_id in set_ids_that_count(store) for cause in causes_by_set.get(set_id, ())}
    if causes:
        log.warning(
            "A host has looked for what was not sent, so its results may differ from this machine's: "
            f"{printable(listed(sorted(causes), _MOST_LISTED))}. List an ignored file under inputs to send it, and "
            "widen root for one outside. List one that does not matter under ignore."
        )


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
