"""For import: from any profiler's file to profiles. The form is known by the content, never by the name."""

import functools
import re
from dataclasses import replace
from pathlib import Path

from sweeper.errors import SweeperError, under
from sweeper.model import Profile
from sweeper.profilers import PROFILERS
from sweeper.profilers.database import SQLITE
from sweeper.profilers.prefixes import by_rank
from sweeper.text.files import read_text
from sweeper.text.numbers import with_numbers

_WHOLE_SEARCH = 1 << 23  # in a larger file, only its start and its end say what it is
_DECIMAL_FIX = "Import it with --decimal point or --decimal comma."


def read_profiles(path: Path, decimal: str | None = None) -> list[Profile]:
    """Every run in the file, failed ones too; none if it is not a profiler's."""
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise SweeperError(f"{path}: {error.strerror}.") from None
    with under(str(path)):
        for profiler in PROFILERS.values():
            if (found := profiler.read_binary(path, start)) is not None:
                return found
        texts = {} if start.startswith(SQLITE) else by_rank(read_text(path))
        return [replace(each, rank=rank) for rank, text in texts.items() for each in _parse(text, decimal)]


def _parse(text: str, decimal: str | None) -> list[Profile]:
    """One log may hold several tools' output."""
    sample = (text if len(text) <= _WHOLE_SEARCH else text[: 1 << 20] + text[-(1 << 20) :]).lower()
    found = []
    for profiler in PROFILERS.values():
        if profiler.text_clue and re.search(profiler.text_clue, sample):
            found += profiler.profiles(with_numbers(functools.partial(profiler.parse, text), decimal, _DECIMAL_FIX))
    # A tool's complaint may look like another's, whose parser then reports a run that never was.
    measuring = {profile.profiler for profile in found if profile.samples or profile.pid}
    return [profile for profile in found if profile.profiler in (measuring or {found[0].profiler})]
