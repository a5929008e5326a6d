"""merge and edit."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from sweeper.editor.editing import edit_store
from sweeper.editor.merging import merge_stores
from sweeper.errors import SweeperError
from sweeper.store.folder import Store
from sweeper.text.numbers import as_typed


def merge(arguments: Namespace) -> int:
    print("\n".join(merge_stores(arguments.directories, arguments.out)))
    return 0


def _pairs(option: str, words: Sequence[str], form: str) -> dict[str, str]:
    for word in (word for word in words if "=" not in word):
        raise SweeperError(f"{option} '{word}' is not {form}.")
    return dict(word.split("=", 1) for word in words)


def edit(arguments: Namespace) -> int:
    def confirm(description: Sequence[str]) -> bool:
        print("\n".join(description), flush=True)
        if arguments.yes:
            return True
        print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
        if not (answer := sys.stdin.readline()):
            raise SweeperError("No answer came, so nothing was changed. Add --yes.")
        return answer.strip().lower() in ("y", "yes")

    if len(arguments.drop + arguments.drop_run) > 1:
        raise SweeperError("Give one --drop or --drop-run at a time. Conditions can be joined by `and` and `or`.")
    said = edit_store(
        Store.open(arguments.directory),
        {k: None if v == "null" else as_typed(v) for k, v in _pairs("--add", arguments.add, "NAME=VALUE").items()},
        _pairs("--rename", arguments.rename, "OLD=NEW"),
        next(iter(arguments.drop), None),
        next(iter(arguments.drop_run), None),
        arguments.restore,
        confirm,
    )
    print("\n".join(said or ["Nothing was changed."]))
    return 0 if said else 1
