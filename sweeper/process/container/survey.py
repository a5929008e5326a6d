"""A survey says what an image has. survey.sh makes it, in a container of its own."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

SCRIPT = str(Path(__file__).with_name("survey.sh"))
CLOCK_READING = re.compile(r"[0-9]+[.,][0-9]+")  # bash writes the locale's decimal mark


@dataclass(frozen=True)
class Survey:
    """This is what an image has, once its entrypoint has set things up."""

    variables: Mapping[str, str] = field(default_factory=dict)  # only those that sweeper adds to, or searches
    programs: Mapping[str, str] = field(default_factory=dict)  # the path of each that was asked for and is there
    own_folders: frozenset[str] = frozenset()  # those at the top that are not empty
    has_bash: bool = False
    has_clock: bool = False  # it tells fractions of a second
    takes_tracer: bool = False
    skips_entrypoint: bool = False  # that does not run the command which it is given

    @classmethod
    def read(cls, printed: str, *, skips_entrypoint: bool) -> "Survey":
        """Return the survey that the script has printed."""
        facts: dict[str, list[str]] = {}
        for line in printed.splitlines():
            kind, _, rest = line.partition(" ")
            facts.setdefault(kind, []).append(rest)
        return cls(
            variables=_by_first_word(facts.get("variable", [])),
            programs=_by_first_word(facts.get("program", [])),
            own_folders=frozenset(facts.get("folder", [])),
            has_bash="bash" in facts,
            has_clock=any(map(CLOCK_READING.fullmatch, facts.get("clock", []))),
            takes_tracer="tracer" in facts,
            skips_entrypoint=skips_entrypoint,
        )


def _by_first_word(lines: list[str]) -> dict[str, str]:
    parts = (line.partition(" ") for line in lines)
    return {name: rest for name, _, rest in parts}
