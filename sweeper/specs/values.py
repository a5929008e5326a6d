"""Specs are made of these values. Their `repr`s are part of keys, and so of the store's format."""

from dataclasses import dataclass
from typing import NamedTuple

Words = tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Hidden:
    """A hidden value reaches the program and nothing else. In a key, its fingerprint stands for it."""

    value: str
    fingerprint: str

    def __repr__(self) -> str:
        return f"Hidden({self.fingerprint})"


Variables = tuple[tuple[str, str | Hidden], ...]  # environment variables, as pairs of a name and a value


class HashedFile(NamedTuple):
    """A hashed file is one whose content is part of a key."""

    path: str
    content: str  # a hash

    def __repr__(self) -> str:
        return f"{self.path!a}={self.content}"


def revealed(variables: Variables) -> dict[str, str]:
    """Return the variables as a process gets them, with the true value of each hidden one."""
    return {name: value.value if isinstance(value, Hidden) else value for name, value in variables}
