"""Holds a store while its replacement is made."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sweeper.executors import require_no_tasks
from sweeper.store import replacing
from sweeper.store.claims import claim
from sweeper.store.folder import Store


@contextmanager
def held(store: Store) -> Iterator[None]:
    with claim(store, None, "an edit or a merge"):
        store.refresh()
        require_no_tasks(store)
        yield


@contextmanager
def replacement(store: Store, removed: Sequence[Path] = ()) -> Iterator[Store]:
    try:
        with replacing.staging(store.path, removed) as folder:
            staged = Store(folder)
            staged.shown = store.shown
            yield staged
    except OSError as error:
        raise store.cannot_write(error) from None
    store.refresh()
