"""`sweeper edit` changes a store, after saying what it is about to do."""

import functools
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.errors import SweeperError

SUMMARY = "Add or rename a parameter of a store, or drop points or a run."
EXAMPLES = (
    "sweeper edit outputs/pi --add unroll=1",
    "sweeper edit outputs/pi --drop 'threads < 64' --yes",
)


def add_options(parser: ArgumentParser) -> None:
    options.add_store(parser)
    parser.add_argument(
        "--add",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="add a parameter, with the value that the stored points had",
    )
    parser.add_argument("--rename", action="append", default=[], metavar="OLD=NEW", help="rename a parameter")
    parser.add_argument(
        "--drop", action="append", default=[], metavar="CONDITION", help="drop the points where this holds"
    )
    parser.add_argument(
        "--drop-run",
        action="append",
        default=[],
        metavar="RUN_ID",
        help="drop the run with this label, or whose run_id starts with this",
    )
    parser.add_argument(
        "--restore", nargs="?", const="last", metavar="NAME", help="put back what was dropped (default: the last drop)"
    )
    parser.add_argument("--yes", "-y", action="store_true", help="go ahead without asking")


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.editor.editing import edit_store
    from sweeper.store.folder import Store
    from sweeper.text.numbers import as_typed

    if len(arguments.drop) + len(arguments.drop_run) > 1:
        raise SweeperError("Give one --drop or --drop-run at a time. Conditions can be joined by `and` and `or`.")
    store = Store.open(arguments.directory)
    added_texts = _pairs(arguments.add, option="--add", shape="NAME=VALUE")
    lines = edit_store(
        store,
        add={name: None if text == "null" else as_typed(text) for name, text in added_texts.items()},
        rename=_pairs(arguments.rename, option="--rename", shape="OLD=NEW"),
        drop=arguments.drop[0] if arguments.drop else None,
        drop_run=arguments.drop_run[0] if arguments.drop_run else None,
        restore=arguments.restore,
        confirm=functools.partial(_confirm, without_asking=arguments.yes),
    )
    if not lines:
        print("Nothing was changed.")
        return ExitStatus.NOT_ALL_WELL
    print("\n".join(lines))
    return ExitStatus.OK


def _pairs(words: Sequence[str], *, option: str, shape: str) -> dict[str, str]:
    """Return what follows the = in each word, by what comes before it."""
    pairs = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            raise SweeperError(f"{option} '{word}' is not {shape}.")
        pairs[name] = value
    return pairs


def _confirm(description: Sequence[str], *, without_asking: bool) -> bool:
    """Print what is about to change, and return whether the user agrees."""
    print("\n".join(description), flush=True)
    if without_asking:
        return True
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        raise SweeperError("No answer came, so nothing was changed. Add --yes.")
    return answer.strip().lower() in ("y", "yes")
