"""A store that has hosts notes each change to its parameters, so that the hosts' stores can be changed alike.

A host's store has the start of the same journal, which says how far it has come. Drops need no entries, since
dropped/ has them. They only make the file, which says that there has been an edit.
"""

import json
from collections.abc import Mapping, Sequence

from sweeper.errors import SweeperError
from sweeper.model import AsTyped, Value, value_of
from sweeper.store.folder import Store
from sweeper.store.host_marks import hosts_folder
from sweeper.store.runs import Json, RunKind


def read(store: Store) -> list[Json]:
    """Return the changes that a store's parameters have had, oldest first."""
    try:
        return list(json.loads(store.edits_file.read_bytes()))
    except FileNotFoundError:
        return []
    except (ValueError, TypeError):
        raise SweeperError(f"{store.edits_file} is damaged. Put back a copy of it, or use another --out.") from None


def write(store: Store, changes: Sequence[Json]) -> None:
    store.write_text(store.edits_file, json.dumps(changes, indent=1))


def note_edit(store: Store, staged: Store, changes: Sequence[Json] = ()) -> None:
    """Note an edit among the files that it has staged, if the store has hosts or is a host's."""
    has_hosts = hosts_folder(store).exists() or any(run.kind is RunKind.GATHERING for run in store.runs)
    if has_hosts or store.edits_file.exists():
        write(staged, [*read(store), *changes])


def as_change(add: Mapping[str, Value | None], rename: Mapping[str, str]) -> Json:
    """Return the entry for some parameters that are added and renamed."""
    spellings = {key: str(value) for key, value in add.items() if isinstance(value, AsTyped)}
    return {"add": {key: value_of(value) for key, value in add.items()}, "spellings": spellings, "rename": dict(rename)}


def added_by(change: Json) -> dict[str, Value | None]:
    """Return the values that an entry adds, as they were typed."""
    as_typed = {key: AsTyped(text, change["add"][key]) for key, text in change["spellings"].items()}
    return {**change["add"], **as_typed}
