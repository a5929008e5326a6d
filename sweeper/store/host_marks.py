"""While a host may be measuring for a store, a mark says so. Nothing else may change the store meanwhile."""

from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.store.folder import Store

AT_WORK = "at-work"  # the mark, which holds the host's name


def hosts_folder(store: Store) -> Path:
    return store.hosts


def hosts_at_work(store: Store) -> list[str]:
    """Return the hosts that had not finished when home last heard of them."""
    return [mark.read_text(encoding="utf-8") for mark in _marks(store)]


def _marks(store: Store) -> list[Path]:
    return sorted(hosts_folder(store).glob(f"*/{AT_WORK}"))


def require_no_host_at_work(store: Store) -> None:
    mark = min(_marks(store), default=None)
    if mark:
        raise SweeperError(
            f"{mark.read_text(encoding='utf-8')} may still be measuring for {store.shown}. `sweeper status` finds out "
            f"and fetches its results, and `sweeper cancel` ends its run. If that host is gone for good, delete {mark}."
        )
