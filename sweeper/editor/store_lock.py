"""A merge or an edit holds the store, and writes its replacement, through these context managers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sweeper.executors.registry import require_no_tasks
from sweeper.store import replacement
from sweeper.store.claims import claim
from sweeper.store.folder import Store
from sweeper.store.host_marks import require_no_host_at_work


@contextmanager
def held(store: Store) -> Iterator[None]:
    """Keep runs out of a store. Refuse if one has it already, or if a cluster or a host is at work for it."""
    with claim(store, shard=None, what="an edit or a merge"):
        store.refresh()
        require_no_tasks(store)
        require_no_host_at_work(store)
        yield


@contextmanager
def replacing(store: Store, removed: Sequence[Path] = ()) -> Iterator[Store]:
    """Yield an empty store to write, whose results then replace this store's and whose other files join it."""
    try:
        with replacement.staging(store.path, removed) as folder:
            staged = Store(folder)
            staged.shown = store.shown
            yield staged
    except OSError as error:
        raise store.cannot_write(error) from None
    store.refresh()
