"""This module turns a campaign that was written as a dictionary into the plain values that a file would give."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from sweeper.config.axes import MAX_VALUES
from sweeper.errors import SweeperError, under


def plain(value: Any) -> Any:
    """Return a Python value as dictionaries, lists, numbers and text."""
    if isinstance(value, Mapping):
        return _plain_mapping(value)
    if isinstance(value, range):  # as text, which OmegaConf need not walk
        return f"range({value.start}, {value.stop}, {value.step})"
    if hasattr(value, "to_dict") and hasattr(value, "columns"):  # a DataFrame, for `points`
        return plain(value.to_dict("records"))
    if isinstance(value, np.floating):
        return float(str(value))  # a float32's 0.1 stays 0.1
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(type(value), "__array__"):  # asked of the type, since the class np.float32 has the attribute too
        return _plain_array(np.asarray(value))
    if isinstance(value, set):
        return plain(sorted(value, key=str))
    if isinstance(value, list | tuple):
        return [plain(element) for element in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise SweeperError(
        f"{value!r:.80} is not a number, text or a list of them. For an object, give a name that stands for it."
    )


def _plain_mapping(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    converted = {}
    for name, value in mapping.items():
        with under(str(name)):
            converted[str(name)] = plain(value)
    return converted


def _plain_array(array: np.ndarray) -> Any:
    if array.size > MAX_VALUES:
        raise SweeperError(f"it has {array.size:,} values, past the limit of {MAX_VALUES:,}.")
    return plain(list(array) if array.ndim else array[()])
