"""This module decides which of a winner's values go into a `triton.Config`, and where."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sweeper.analysis.ranking.winners import Winners
from sweeper.errors import SweeperError, did_you_mean

# These are arguments of triton.Config itself (triton/runtime/autotuner.py). All else goes to the kernel.
_LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")
# Kernel authors give such names to the constants that they tune.
_TILING_NAME = re.compile(r"(?:BLOCK|TILE|GROUP|SPLIT)(?:_\w+)?")


@dataclass(frozen=True)
class ConfigKeys:
    """These are the keys of a winner's record, by the place of their values in its config."""

    options: list[str]
    kwargs: list[str]
    left_out: list[str]  # they are neither in a config nor part of the problem


def config_keys(winners: Winners, asked_kwargs: Sequence[str] | None) -> ConfigKeys:
    """Return where each value goes. `asked_kwargs` are the names of the kwargs, if the user has given them."""
    # An option goes in even if it is part of the problem, since Config would put its own default in its place.
    options = [key for key, value in winners.values.items() if value.name in _LAUNCH_OPTIONS]
    others = [key for key in winners.values if key not in options]
    candidates = [key for key in others if key not in winners.per]
    if asked_kwargs is None:
        tuned_names = [winners.values[key].name for key in candidates if winners.values[key].is_tuned]
        kwargs = [key for key in candidates if _is_like_tuned(winners.values[key].name, tuned_names)]
    else:
        kwargs = _keys_named(asked_kwargs, winners)
    return ConfigKeys(
        options=options,
        kwargs=[key for key in kwargs if key in others],
        left_out=[key for key in candidates if key not in kwargs],
    )


def _is_like_tuned(name: str, tuned_names: Sequence[str]) -> bool:
    """Return whether a value is tuned, or is named as if it were, as BK is beside BM.

    A store does not know the kernel's arguments, and Triton refuses one that the kernel lacks or is given twice. So
    a size such as n must stay out, though it has one value just as a tile's depth may.
    """
    has_tuned_sibling = len(name) > 1 and any(name[:-1] == tuned[:-1] for tuned in tuned_names)
    return name in tuned_names or has_tuned_sibling or bool(_TILING_NAME.fullmatch(name))


def _keys_named(names: Sequence[str], winners: Winners) -> list[str]:
    key_by_name = {value.name: key for key, value in winners.values.items()}
    for name in names:
        if name not in key_by_name:
            raise SweeperError(
                f"--kwargs: '{name}' is neither a parameter nor a derived value.{did_you_mean(name, key_by_name)}"
            )
    return [key for name, key in key_by_name.items() if name in names]


def argument_name(name: str) -> str:
    """Return the argument that a value goes to. As for a swept function, tile.m goes to tile_m."""
    return name.replace(".", "_")


def arguments_of(record: Mapping[str, Any], keys: Sequence[str], winners: Winners) -> dict[str, Any]:
    """Return some of a winner's values, under the names that a kernel would take them by."""
    kwargs = {}
    for key in keys:
        value = winners.values[key]
        name = argument_name(value.name)
        if name in kwargs:
            raise SweeperError(f"Two values would be the kernel's argument {name}. Rename one.")
        if record[key] is not None:
            kwargs[name] = value.as_given(record[key])
    return kwargs


def options_of(record: Mapping[str, Any], keys: ConfigKeys, winners: Winners) -> dict[str, int]:
    """Return a winner's arguments for Config itself. One that was null is left to Triton."""
    options = {}
    for key in keys.options:
        value = winners.values[key]
        number = value.as_given(record[key])
        if number in (None, ""):
            continue
        if not isinstance(number, int | float) or not float(number).is_integer():
            raise SweeperError(f"A winner has {value.name}={number!r}, but triton.Config needs a whole number there.")
        options[value.name] = int(number)
    return options
