"""This module tells and words how a row is damaged. Such a row is always named, and never dropped."""

from sweeper.errors import SweeperError

CUT_SHORT = "the log ends within the row"  # how the message about a trace's lost calls starts
_CHARACTERS_SHOWN_AT_AN_END = 100  # of a long row; the size is a judgement


def mismatch_error(line: str) -> SweeperError:
    """Return the error for a row that has more or fewer cells than its header."""
    return SweeperError(
        f"it is damaged: the row '{shown(line)}' does not match its header. Its quotes or some of its cells may "
        "have been lost; import the file as the tool wrote it."
    )


def lost_cell_error(line: str, heading: str) -> SweeperError:
    """Return the error for a row that has lost a cell without which it cannot be counted."""
    return SweeperError(
        f"it is damaged: the row '{shown(line)}' has no readable {heading}. Import the file as the tool wrote it."
    )


def cut_short_error(line: str) -> SweeperError:
    """Return the error for a summary that ends within a row."""
    return SweeperError(f"it is damaged: it ends within the row '{shown(line)}'. Import the whole file.")


def ends_within_name(line: str) -> bool:
    """Return whether a row has opened a quote or a bracket that it does not close, other than in a shortened name."""
    if line.count('"') % 2:
        return True
    is_shortened = line.rstrip('" ').endswith(("...", "\u2026"))
    return not is_shortened and (line.count("(") > line.count(")") or line.count("[") > line.count("]"))


def last_call_lost(line: str) -> str:
    """Return the message for a table of calls that ends within a row. The calls before that row are sound."""
    return f"{CUT_SHORT} '{shown(line)}', so that call and any later ones are missing"


def shown(line: str) -> str:
    """Return a row without its padding. A long one keeps both ends, since its name may be at either."""
    row = " ".join(line.split())
    if len(row) <= 2 * _CHARACTERS_SHOWN_AT_AN_END:
        return row
    return f"{row[:_CHARACTERS_SHOWN_AT_AN_END]} ... {row[-_CHARACTERS_SHOWN_AT_AN_END:]}"
