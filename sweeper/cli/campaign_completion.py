"""This module lists the campaigns, keys and values that could finish an argument of `run` or `plan`."""

import typing
from collections.abc import Iterable, Mapping
from typing import Any

from argcomplete.completers import FilesCompleter

from sweeper import bundled, passes
from sweeper.config.fields import keys_of
from sweeper.config.keys import Syntax
from sweeper.config.schema import KEYS, Campaign
from sweeper.config.sections import AUTO_REPEATS, OBSERVED, RACE
from sweeper.gpu.architectures import ARCHITECTURES
from sweeper.space.strategies import STRATEGIES

_FIELD_TYPES = typing.get_type_hints(Campaign)
_KEYS_OF_PATHS = ("root", "points", "cwd", "stdin", "inputs", "ignore", "build.copy", "search.from")


def campaign_words(prefix: str) -> list[str]:
    """Return the arguments that start with a prefix: campaigns, `key=`, `key.inner=` or `key=value`."""
    if "=" in prefix:
        candidates = _overrides_with_values(prefix)
    else:
        campaign_files = FilesCompleter([".yaml", ".yml"])(prefix)
        candidates = [*bundled.choices("campaign"), *campaign_files, *_keys(), *_inner_keys(prefix)]
    # A finished "params." is left alone, since the shell would put a space after it.
    return [word for word in candidates if word.startswith(prefix) and not (word == prefix and word.endswith("."))]


def _keys() -> list[str]:
    """Return each key with its =, and also with a dot if it has keys or names within it."""
    words = ["campaign=", *(f"{key}=" for key in KEYS)]
    for key in KEYS:
        if _section_of(key) or _has_users_names(key):
            words.append(f"{key}.")
    return words


def _inner_keys(prefix: str) -> list[str]:
    """Return the keys within the section that a prefix such as "search.bu" has named, each with its =."""
    key, dot, _ = prefix.partition(".")
    if not dot:
        return []
    if key == "executor":
        sections = list(dict.fromkeys(executor.Settings for executor in _executors().values()))
    else:
        sections = [_section_of(key)] if _section_of(key) else []

    words = []
    for section in sections:
        words += [f"{key}.{inner_key}=" for inner_key in keys_of(section)]
    return words


def _executors() -> Mapping[str, Any]:
    from sweeper.executors.registry import EXECUTORS  # it imports pandas, which most keys do not need

    return EXECUTORS


def _section_of(key: str) -> Any:
    """Return the dataclass that declares the keys within a key, as `Search` does for `search`, or else None."""
    if key not in KEYS or _has_users_names(key):
        return None
    return KEYS[key].section


def _has_users_names(key: str) -> bool:
    """Return whether a key holds many values, under names of the user's own, as `capture` does."""
    return typing.get_origin(_FIELD_TYPES.get(key)) is Mapping


def _overrides_with_values(prefix: str) -> list[str]:
    """Return the ways of finishing an override such as "profiler=n" or "passes=static,su"."""
    key, _, typed_value = prefix.partition("=")
    if key in _KEYS_OF_PATHS:
        return [f"{key}={path}" for path in FilesCompleter()(typed_value)]

    earlier_values = ""
    if key in KEYS and KEYS[key].override_syntax is Syntax.LIST and "," in typed_value:
        earlier_values = typed_value.rpartition(",")[0] + ","
    return [f"{key}={earlier_values}{value}" for value in _known_values(key)]


def _known_values(key: str) -> Iterable[str]:
    """Return the words that a key's value is chosen from. There are none if it is a number or free text."""
    if key in ("campaign", "profiler"):
        return bundled.choices(key)
    if key == "executor":
        return _executors()
    if key in ("metrics", "optional_metrics"):
        # These import pandas, as most keys need not.
        from sweeper.planning.metrics import section_requests
        from sweeper.profilers.vocabulary.metric_names import METRICS

        return [*bundled.choices("metrics"), *METRICS, *section_requests()]
    if _FIELD_TYPES.get(key) is bool:
        return ("true", "false")
    closed_sets: dict[str, Iterable[str]] = {
        "passes": passes.MEASURING_KINDS,
        "sanitize": passes.SANITIZERS,
        "arch": ARCHITECTURES,
        "observe": OBSERVED,
        "repeats": [AUTO_REPEATS, RACE],
        "search.strategy": STRATEGIES,
    }
    return closed_sets.get(key, ())
