"""The answer of each reference for `verify` is kept under references/, in a file that is named after its launch."""

from collections.abc import Collection

from sweeper.store.folder import Store


def launch_ids(store: Store) -> list[str]:
    """Return the launches whose answers are kept."""
    return [path.name for path in store.references.glob("[!.]*")]


def remove_all_but(store: Store, counted_ids: Collection[str]) -> None:
    """Remove the answers of the launches that no longer count. They may be large, and a launch makes one again."""
    for launch_id in set(launch_ids(store)).difference(counted_ids):
        (store.references / launch_id).unlink(missing_ok=True)
