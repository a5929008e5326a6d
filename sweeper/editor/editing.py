"""One edit of a store: work out what it would do, ask, and do it."""

from collections.abc import Callable, Mapping, Sequence

from sweeper.config.axes import scalar
from sweeper.editor.dropping import Drop, Restore
from sweeper.editor.holding import held
from sweeper.editor.parameters import ParameterEdit
from sweeper.errors import SweeperError, under
from sweeper.model import Value
from sweeper.store.folder import Store


def edit_store(
    store: Store,
    add: Mapping[str, Value | None],
    rename: Mapping[str, str],
    drop: str | None,
    drop_run: str | None,
    restore: str | None,
    confirm: Callable[[Sequence[str]], bool],
) -> list[str] | None:
    """Returns what to tell the user, or None if `confirm` declined."""
    if sum([bool(add or rename), *(each is not None for each in (drop, drop_run, restore))]) != 1:
        raise SweeperError("Give one change at a time: --add and --rename, or --drop, or --drop-run, or --restore.")
    added = {}
    for name, value in add.items():
        with under(name):
            added[name] = None if value is None else scalar(value)
    with held(store):
        edit: ParameterEdit | Drop | Restore
        if add or rename:
            edit = ParameterEdit(store, added, rename)
        else:
            edit = Drop(store, drop, drop_run) if restore is None else Restore(store, restore)
        return edit.apply() if confirm(edit.description) else None
