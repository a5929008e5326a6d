"""Many of a store's files are changed as one here, so that a kill at any moment leaves the old store or the new one.

The new files are written under .staged/, with a journal of what is to be done. Renaming that folder to .decided/ makes
them count. They are then moved into place, and if that is cut short, whoever next opens the store finishes it.
"""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.store.locks import exclusive

LOCK = ".merge.lock"  # held by whoever removes files of results

_STAGED = ".staged"
_DECIDED = ".decided"
_JOURNAL = ".steps.json"
_OLD_RESULTS = ".old"
_RESULTS = "results"


@contextmanager
def staging(store: Path, removed: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a folder to fill like a store, and then make its files the store's.

    Its results/ replaces the store's, its other files join the store's, and the paths in `removed` are deleted.
    """
    staged = store / _STAGED
    with exclusive(store / LOCK):
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        try:
            files_before = _result_files(store)
            yield staged
            if _result_files(store) != files_before:
                raise SweeperError(f"Results were added to {store} meanwhile, so nothing was changed. Try again.")
            _write_journal(staged, removed=[path.relative_to(store) for path in removed])
            staged.rename(store / _DECIDED)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        _put_in_place(store)


def finish(store: Path) -> None:
    """Complete a replacement that was decided and then cut short, if there is one."""
    if (store / _DECIDED).exists():
        with exclusive(store / LOCK):
            _put_in_place(store)


def _result_files(store: Path) -> set[Path]:
    return set((store / _RESULTS).rglob("*.parquet"))


def _write_journal(staged: Path, removed: Sequence[Path]) -> None:
    """Write down what another process needs in order to finish the replacement.

    `sign` is any one of the new files of results. Its name is unique, so it shows whether they are in place yet.
    """
    journal = {
        "sign": str(min(_result_files(staged)).relative_to(staged)),
        "removed": [str(path) for path in removed],
    }
    with (staged / _JOURNAL).open("w", encoding="utf-8") as file:
        json.dump(journal, file)
        file.flush()
        os.fsync(file.fileno())


def _put_in_place(store: Path) -> None:
    """Carry out the journal, any part of which may have been carried out already."""
    decided = store / _DECIDED
    if (decided / _JOURNAL).exists():
        journal = json.loads((decided / _JOURNAL).read_bytes())
        # Only the sign can tell. Some releases swap the two folders, which leaves the old results in .decided/results.
        if not (store / journal["sign"]).exists():
            _replace_results(store, decided)
        for path in list(decided.glob("[!.]*")):
            if path.name != _RESULTS:
                _move(path, store / path.name)
        for name in journal["removed"]:
            _remove(store / name)
        (decided / _JOURNAL).unlink()
    shutil.rmtree(decided, ignore_errors=True)


def _replace_results(store: Path, decided: Path) -> None:
    """Put the new results where the old ones are. A folder with files in it cannot be renamed over."""
    if (store / _RESULTS).exists():
        (store / _RESULTS).rename(decided / _OLD_RESULTS)
    (decided / _RESULTS).rename(store / _RESULTS)


def _move(source: Path, target: Path) -> None:
    """Move a file or a folder. A folder that is there already keeps the other files that it has."""
    if source.is_dir() and not source.is_symlink() and target.is_dir():
        for path in list(source.iterdir()):
            _move(path, target / path.name)
    else:
        source.replace(target)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
