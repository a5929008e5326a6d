"""Changes many of a store's files as one. The new ones are staged, and one rename decides that they count.

Whoever next opens the store finishes moving them, so a kill at any moment leaves the old store or the new one.
"""

import ctypes
import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.store.locks import exclusive

LOCK = ".merge.lock"  # held by whoever removes files of results
_STAGED, _DECIDED, _STEPS = ".staged", ".decided", ".steps.json"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def staging(store: Path, removed: Sequence[Path] = ()) -> Iterator[Path]:
    """Yields a folder to fill like a store. Its results/ replaces the store's; its other files join the store's."""

    def listing() -> set[Path]:
        return set((store / "results").rglob("*.parquet"))

    staged = store / _STAGED
    with exclusive(store / LOCK):
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        try:
            before = listing()
            yield staged
            if listing() != before:
                raise SweeperError(f"Results were added to {store} meanwhile, so nothing was changed. Try again.")
            steps = {
                "sign": str(next((staged / "results").rglob("*.parquet")).relative_to(staged)),
                "removed": [str(path.relative_to(store)) for path in removed],
            }
            with (staged / _STEPS).open("w", encoding="utf-8") as file:
                json.dump(steps, file)
                file.flush()
                os.fsync(file.fileno())
            staged.rename(store / _DECIDED)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        _put_in_place(store)


def finish(store: Path) -> None:
    if (store / _DECIDED).exists():
        with exclusive(store / LOCK):
            _put_in_place(store)


def _put_in_place(store: Path) -> None:
    """Any part of this may have been done already."""
    decided = store / _DECIDED
    if (decided / _STEPS).exists():
        steps = json.loads((decided / _STEPS).read_bytes())
        if not (store / steps["sign"]).exists():
            _exchange(decided / "results", store / "results", decided / ".old")
        for entry in list(decided.glob("[!.]*")):
            if entry.name != "results":
                _move(entry, store / entry.name)
        for path in (store / name for name in steps["removed"]):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        (decided / _STEPS).unlink()
    shutil.rmtree(decided, ignore_errors=True)


def _exchange(new: Path, old: Path, aside: Path) -> None:
    """Linux's local file systems do it in one step, so that even a plain reader always finds the folder."""
    if sys.platform == "linux" and (swap := getattr(ctypes.CDLL(None), "renameat2", None)):
        if swap(_AT_FDCWD, bytes(new), _AT_FDCWD, bytes(old), _RENAME_EXCHANGE) == 0:
            return
    if old.exists():
        old.rename(aside)
    new.rename(old)


def _move(source: Path, target: Path) -> None:
    if source.is_dir() and not source.is_symlink() and target.is_dir():
        for entry in list(source.iterdir()):
            _move(entry, target / entry.name)
    else:
        source.replace(target)
