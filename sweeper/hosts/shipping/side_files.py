"""A side file, such as a page of notes or a log, is sent although results seldom depend on it.

So an edit of one leaves the results of an absent host as they are, unless that host's launches have read the file.
"""

import os
from dataclasses import dataclass, field

from sweeper.dependencies.dependency import DependencyKind
from sweeper.dependencies.files import ABSENT, FOLDER, SPECIAL, is_state_of_content
from sweeper.dependencies.folder import is_for_people
from sweeper.store import details
from sweeper.store.counted_rows import open_current
from sweeper.store.entries import ENTRY_COLUMNS, set_ids_in
from sweeper.store.folder import Store

_KINDS_OF_FILES = [DependencyKind.FILE.value, DependencyKind.LARGE_FILE.value]


@dataclass(frozen=True)
class SideFiles:
    """These are the side files of one shipment, by their paths from the campaign's folder."""

    hashes: dict[str, str] = field(default_factory=dict)
    # These have the names of side files, but count like any other, since the campaign names them or their folders.
    exceptions: list[str] = field(default_factory=list)

    def differ_from_what_was_read(self, mirror: Store) -> bool:
        """Return whether a launch that counts on a host has found one of these files in another state."""
        rows = details.read(mirror, details.SideTable.DEPENDENCIES)
        outdated_set_ids = set()
        for row in rows[rows["kind"].isin(_KINDS_OF_FILES)].itertuples():
            path = os.fsdecode(row.name).removeprefix(f"{os.fsdecode(row.root)}/")
            if self._has_changed(path, row.state):
                outdated_set_ids.add(row.launch_id)
        return bool(outdated_set_ids) and not outdated_set_ids.isdisjoint(set_ids_that_count(mirror))

    def _has_changed(self, path: str, state: str) -> bool:
        if path in self.hashes:  # a large file's state has no hash, and so is never known to be the same
            return not is_state_of_content(state, self.hashes[path])
        was_side_file = not path.startswith("/") and is_for_people(path.rpartition("/")[2])
        return was_side_file and path not in self.exceptions and state not in (ABSENT, FOLDER, SPECIAL)


def set_ids_that_count(store: Store) -> set[str]:
    """Return the ids of the sets of dependencies that the launches which count have had."""
    revisions = open_current(store, ENTRY_COLUMNS).live_entries["revision"].unique()
    return {set_id for revision in revisions for set_id in set_ids_in(revision)}
