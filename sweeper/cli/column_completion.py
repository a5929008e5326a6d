"""This module lists the names that could finish the value of --columns, --pivot, --sort or --metrics."""

import re
from argparse import Action, Namespace
from collections.abc import Sequence

from sweeper.analysis.sheets.named_columns import COMMON_METRICS, NamedColumns
from sweeper.analysis.table.pivot import table_of
from sweeper.analysis.table.wide_table import LEADING_COLUMNS, TRAILING_COLUMNS
from sweeper.errors import SweeperError
from sweeper.store.counted_rows import open_current
from sweeper.store.folder import Store

_EARLIER_NAMES = re.compile(r".*[,+]")
_PARAMETER_OVERRIDE = re.compile(r"\+*params\.(?P<name>[^=]+)=")


def column_words(prefix: str, option: Action, arguments: Namespace, typed_words: Sequence[str]) -> list[str]:
    """Return the ways of finishing the last name in a list such as "blocks,thr"."""
    if "directory" in arguments:
        names = _names_in_store(arguments.directory, option.dest)
    else:
        names = _names_before_a_run(typed_words, option.dest)
    earlier = _EARLIER_NAMES.match(prefix)
    start = earlier[0] if earlier else ""
    return [start + name for name in dict.fromkeys(names) if (start + name).startswith(prefix)]


def _names_in_store(directory: str | None, option: str) -> list[str]:
    if not directory:
        return []
    try:
        current = open_current(Store.open(directory))
        named = NamedColumns(current, table_of(current))
    except (SweeperError, OSError):  # the command itself will say what is wrong
        return []
    if option == "pivot":
        return [name for name in named.names if name in named.labels]
    return list(named.table.units) if option == "metrics" else named.names


def _names_before_a_run(typed_words: Sequence[str], option: str) -> list[str]:
    """Return the parameters that the line sets and, for --columns, the columns that most campaigns can have."""
    overrides = filter(None, map(_PARAMETER_OVERRIDE.match, typed_words))
    parameters = [override["name"] for override in overrides]
    if option == "pivot":
        return parameters
    return [*parameters, *LEADING_COLUMNS, *COMMON_METRICS, *TRAILING_COLUMNS]
