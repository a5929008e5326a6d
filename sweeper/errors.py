"""This module has the one error that users see, and the wording that its messages share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_MAX_CHOICES_LISTED = 12  # a judgement of how many fit in a line or two


class SweeperError(Exception):
    """The request or the set-up was wrong. The message names the cause and, where there is one, the fix."""


@contextmanager
def under(key: str) -> Iterator[None]:
    """Put a key, or a file's name, in front of any error."""
    try:
        yield
    except SweeperError as error:
        raise SweeperError(f"{key}: {error}" if key else str(error)) from None


def as_sentence(error: OSError) -> str:
    """Return the system's words for an error, after the file that it concerns."""
    file = f"{error.filename}: " if error.filename else ""
    return f"{file}{error.strerror or error}."


def did_you_mean(word: str, known: Iterable[str], shape: str = "{}") -> str:
    """Return a sentence to add to an error. It gives the closest known word, or else the choices if they are few."""
    by_folded = {name.casefold(): name for name in known}
    closest = get_close_matches(word.casefold(), by_folded, n=1)
    if closest:
        return f" Did you mean {shape.format(by_folded[closest[0]])}?"
    if 0 < len(by_folded) <= _MAX_CHOICES_LISTED:
        return f" The choices are {', '.join(shape.format(name) for name in by_folded.values())}."
    return ""


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a text such as "1 point" or "1,200 points". Give `plural` if it is not the noun with an s."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"
