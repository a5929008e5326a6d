"""These functions make the hashes that name points, launches and builds. They are part of the store's format."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence

from sweeper.model import Value, as_text

_HEX_DIGITS = 16


def digest(*parts: str, length: int = _HEX_DIGITS) -> str:
    """Return the first hex digits of the SHA-256 of some texts, which are joined by NUL."""
    return hashlib.sha256("\0".join(parts).encode("utf-8", "surrogateescape")).hexdigest()[:length]


def digests(texts: Iterable[str]) -> list[str]:
    """Return the `digest` of each of many texts, without a call of it for each."""
    sha256 = hashlib.sha256
    return [sha256(text.encode("utf-8", "surrogateescape")).hexdigest()[:_HEX_DIGITS] for text in texts]


def point_id(values: Mapping[str, Value | None]) -> str:
    """Return a point's id. It does not depend on the order of the parameters, and is the same for 2 and 2.0."""
    return digest(*[identity(name, values[name]) for name in sorted(values)])


def point_ids(columns: Mapping[str, Sequence[Value]], size: int) -> list[str]:
    """Return the `point_id` of each of `size` points, which are given as a column for each parameter."""
    if not columns:
        return [digest()] * size
    identities = [_identities(name, columns[name]) for name in sorted(columns)]
    return digests(map("\0".join, zip(*identities, strict=True)))


def identity(name: str, value: Value | None) -> str:
    """Return the text that one parameter adds to a `point_id`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return name if value is None else f"{name}={as_text(value)}"


def _identities(name: str, values: Sequence[Value]) -> list[str]:
    """Return the `identity` of each value of a column. Whole numbers and texts take a quicker way to the same."""
    if set(map(type, values)) <= {int, str}:
        return [f"{name}={value}" for value in values]
    return [identity(name, value) for value in values]
