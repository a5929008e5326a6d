"""An edit at home reaches each host's store before its next job, so that the host reuses what a local run would."""

from collections.abc import Sequence

from sweeper.hosts.link import Link
from sweeper.hosts.workspace import Workspace
from sweeper.store import dropped_rows, edit_journal
from sweeper.store.folder import Store
from sweeper.store.parquet import entry_ids
from sweeper.store.runs import Json


def catch_up(link: Link, store: Store, workspace_name: str) -> None:
    """Make the edits of home's store that a host's store lacks. If home has had none, the host is not asked."""
    if not store.edits_file.exists():
        return
    changes = edit_journal.read(store)
    drop_names = dropped_rows.names(store)
    change_count, drop_names_there = link.call(edits_on_host, workspace_name)
    if change_count == len(changes) and drop_names_there == drop_names:
        return
    lacking = [_as_message(drop) for drop in dropped_rows.read(store) if drop.name not in drop_names_there]
    link.call(edit_on_host, workspace_name, changes, drop_names, lacking)


def _as_message(drop: dropped_rows.Dropped) -> Json:
    return {
        "name": drop.name,
        "entry_ids": entry_ids(drop.rows).unique().to_pylist(),
        "run_ids": [run.run_id for run in drop.runs],
    }


def edits_on_host(workspace_name: str) -> tuple[int, list[str]]:
    """Return how many changes the parameters of a workspace's store have had, and the names of its drops."""
    store = Store(Workspace(workspace_name).store)
    return len(edit_journal.read(store)), dropped_rows.names(store)


def edit_on_host(
    workspace_name: str, changes: Sequence[Json], drop_names: Sequence[str], lacking: Sequence[Json]
) -> None:
    """Edit a workspace's store. The parameters come first, since home's drops go by today's names."""
    # These bring pandas, which a host that lacks nothing need not load.
    from sweeper.editor.following import follow_drops, follow_parameters
    from sweeper.editor.store_lock import held

    workspace = Workspace(workspace_name)
    workspace.make()
    store = Store(workspace.store)
    with held(store):
        follow_parameters(store, changes)
        follow_drops(store, drop_names, lacking)
