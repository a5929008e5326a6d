"""Every edit of a store goes the same way: work out what it would do, ask, and do it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from sweeper.config.axes import scalar
from sweeper.editor.dropping import Restore, drop_points, drop_runs
from sweeper.editor.parameters import ParameterEdit
from sweeper.editor.store_lock import held
from sweeper.errors import SweeperError, under
from sweeper.model import Value
from sweeper.store.folder import Store


class Edit(Protocol):
    """An edit has been checked by the time that it is made, but changes nothing until it is applied."""

    @property
    def description(self) -> list[str]:
        """Return the lines that say what it would do."""

    def apply(self) -> list[str]:
        """Change the store, and return the lines to tell the user."""


def edit_store(
    store: Store,
    add: Mapping[str, Value | None],
    rename: Mapping[str, str],
    drop: str | None,
    drop_run: str | None,
    restore: str | None,
    confirm: Callable[[Sequence[str]], bool],
) -> list[str] | None:
    """Make one change to a store, and return what to tell the user. Return None if `confirm` declines it."""
    changes_asked = [bool(add or rename), drop is not None, drop_run is not None, restore is not None]
    if sum(changes_asked) != 1:
        raise SweeperError("Give one change at a time: --add and --rename, or --drop, or --drop-run, or --restore.")
    added = {}
    for name, value in add.items():
        with under(name):
            added[name] = None if value is None else scalar(value)

    with held(store):
        edit: Edit
        if drop is not None:
            edit = drop_points(store, drop)
        elif drop_run is not None:
            edit = drop_runs(store, drop_run)
        elif restore is not None:
            edit = Restore(store, restore)
        else:
            edit = ParameterEdit(store, added, rename)
        if not confirm(edit.description):
            return None
        return edit.apply()
