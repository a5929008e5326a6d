"""This module removes from an export of nsys's what may hold secrets, before the export is kept among the logs."""

import contextlib
import sqlite3
from pathlib import Path

_STATEMENTS = (
    "delete from META_DATA_CAPTURE where name like '%environ%'",
    "delete from TARGET_INFO_SYSTEM_ENV where name like '%environ%'",
    "update StringIds set value = '' where instr(cast(value as blob), x'00')",
    "update StringIds set value = '' where id in (select contentId from ProcessStreams)",
    "vacuum",  # or the deleted text would stay in the file
)


def remove_environment_and_output(export: Path) -> None:
    """Erase the program's environment and its output from an export.

    nsys records the whole environment, both by name and as one text with NUL between the variables. It also records
    what the program printed, which sweeper keeps itself, without any hidden values.
    """
    with contextlib.closing(sqlite3.connect(export, isolation_level=None)) as database:
        for statement in _STATEMENTS:
            with contextlib.suppress(sqlite3.Error):  # not every export has each table
                database.execute(statement)
