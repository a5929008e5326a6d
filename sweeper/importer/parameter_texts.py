"""An imported point's parameters are texts at first. These functions give all points the same names, and then types."""

from collections.abc import Mapping, Sequence

from sweeper.model import Value
from sweeper.text.numbers import number_or_text

Texts = dict[str, str | None]  # one point's parameters, with None for those that it lacks


def is_number(text: str) -> bool:
    return not isinstance(number_or_text(text), str)


def with_all_names(points: Sequence[Mapping[str, str | None]], stored_names: Sequence[str] = ()) -> list[Texts]:
    """Return the points with every name that any of them has, since a suite's benchmarks each have their own axes.

    Names that differ only in letter case are one, and are spelt as they first were.
    """
    spellings: dict[str, str] = {}
    for names in (stored_names, *points):
        for name in names:
            spellings.setdefault(name.lower(), name)

    completed = []
    for point in points:
        texts: Texts = dict.fromkeys(spellings.values())
        texts.update({spellings[name.lower()]: text for name, text in point.items()})
        completed.append(texts)
    return completed


def with_types(points: Sequence[Texts], text_parameters: Sequence[str] = ()) -> list[dict[str, Value | None]]:
    """Return the points with numbers in place of texts, except in parameters that have a word or are known as text."""
    stay_text = set(text_parameters)
    for point in points:
        stay_text.update(name for name, text in point.items() if text is not None and not is_number(text))

    def value_of(name: str, text: str | None) -> Value | None:
        return text if text is None or name in stay_text else number_or_text(text)

    return [{name: value_of(name, text) for name, text in point.items()} for point in points]
