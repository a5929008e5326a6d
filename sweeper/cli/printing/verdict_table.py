"""This module prints the tables of `compare` and `history` for people, in a terminal or in a pull request."""

from collections.abc import Mapping, Sequence

import pandas as pd

from sweeper.analysis.ranking.statistics import ChangeVerdict
from sweeper.cli.output_format import Format
from sweeper.cli.printing.frames import print_frame, with_short_names

MAX_ROWS_IN_A_COMMENT = 50  # by judgement, this many stay within the 65,536 characters of a comment on GitHub


def print_verdict_table(
    frame: pd.DataFrame,
    output_format: Format,
    units: Mapping[str, str],
    alike: Sequence[str] = (),
    changes: str = "verdict",
) -> list[str]:
    """Print a table without its empty columns, and cut to the size of a comment in Markdown. Return notes on it.

    `changes` is the column that tells which rows have changed: "verdict" or "steps".
    """
    notes = []
    if output_format is Format.MARKDOWN and len(frame) > MAX_ROWS_IN_A_COMMENT:
        notes.append(f"These are {MAX_ROWS_IN_A_COMMENT} of {len(frame):,} rows: those that changed come first.")
        frame = _changed_first(frame, changes)[:MAX_ROWS_IN_A_COMMENT]
    if "name" in frame:
        frame = with_short_names(frame)
    frame = frame.dropna(axis=1, how="all")
    print_frame(frame, output_format, units, [name for name in alike if name in frame])
    return notes


def _changed_first(frame: pd.DataFrame, changes: str) -> pd.DataFrame:
    """Return the worse, better and undecided rows, and then the rest. Without verdicts, the most changed come first."""
    if changes == "verdict":
        lateness = frame["verdict"].map({ChangeVerdict.WORSE: 0, ChangeVerdict.BETTER: 1, ChangeVerdict.UNDECIDED: 2})
    else:
        lateness = -(frame["steps"] + frame.get("drifts", 0))
    return frame.loc[lateness.sort_values(kind="stable").index]
