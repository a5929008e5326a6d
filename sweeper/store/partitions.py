"""These rules say which parameters may name the folders under results/.

A folder's name loses a value's type, and each reader guesses it anew. So a parameter qualifies only if pandas, DuckDB
and Polars all read its values back as they were.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import quote

from sweeper.errors import SweeperError
from sweeper.model import Value

# Each file adds to the time of every read, as docs/reference/store.md says under "Partitions".
_MOST_PARTITIONS = 64
# A file system allows 255 bytes in a name, and the column's name needs some of them.
_LONGEST_QUOTED_CHARACTERS = 200
_INTEGER_LIMIT = 2**31  # readers take a folder's number for a 32-bit integer

_PLAIN_NAME = re.compile(r"[A-Za-z][\w.]*", re.ASCII)
_PLAIN_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,39}")
_NOT_IN_NUMBER_OR_DATE = re.compile(r"[^-+0-9.e: ]")
_READ_AS_OTHER_TYPE = {"true", "false", "null", "nan", "inf", "infinity", "epoch"}
_READ_AS_NULL = {"null", "__hive_default_partition__"}


def choose_keys(values: Mapping[str, Collection[Value | None]]) -> tuple[str, ...]:
    """Return the leading parameters that qualify, as far as they do not give too many folders together."""
    keys = []
    folder_count = 1
    for name, column in values.items():
        distinct = set(column)
        if _PLAIN_NAME.fullmatch(name) and (_are_small_integers(distinct) or _are_plain_words(distinct)):
            folder_count *= len(distinct)
            if folder_count > _MOST_PARTITIONS:
                break
            keys.append(name)
    return tuple(keys)


def checked_keys(names: Sequence[str], values: Mapping[str, Collection[Value | None]]) -> tuple[str, ...]:
    """Return the parameters that the user has chosen, each once, or refuse them. They may hold any clear text."""
    for name in names:
        distinct = set(values[name])
        if not (_PLAIN_NAME.fullmatch(name) and (_are_small_integers(distinct) or _are_read_as_text(distinct))):
            raise SweeperError(
                f"partition_by: the values of '{name}' would not come back from folder names as they are. "
                "Choose parameters whose values are 32-bit integers or words."
            )
    return tuple(dict.fromkeys(names))


def can_name_folder(value: Value | None) -> bool:
    """Return whether one value can be in a folder's name at all."""
    if isinstance(value, str):
        return 0 < len(quote(value, safe="")) <= _LONGEST_QUOTED_CHARACTERS and value.lower() not in _READ_AS_NULL
    return type(value) is int and abs(value) < _INTEGER_LIMIT


def _are_small_integers(values: Collection[Value | None]) -> bool:
    return bool(values) and all(type(value) is int and can_name_folder(value) for value in values)


def _are_plain_words(values: Collection[Value | None]) -> bool:
    """Return whether values need no encoding, and differ even on a file system that ignores letter case."""
    if not all(isinstance(value, str) and _PLAIN_WORD.fullmatch(value) for value in values):
        return False
    lower_case = {str(value).lower() for value in values}
    return len(lower_case) == len(values) and lower_case.isdisjoint(_READ_AS_OTHER_TYPE)


def _are_read_as_text(values: Collection[Value | None]) -> bool:
    """Return whether values are text, and one shows a reader that their column is. Percent-encoding does the rest."""
    if not all(type(value) is str and can_name_folder(value) for value in values):
        return False
    texts = map(str, values)
    return any(_NOT_IN_NUMBER_OR_DATE.search(text) and text.lower() not in _READ_AS_OTHER_TYPE for text in texts)
