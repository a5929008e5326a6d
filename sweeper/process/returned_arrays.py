"""This module saves the arrays and tensors that a function returns, so that they can be verified."""

import dataclasses
import numbers
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sweeper.process.returned_values import named_leaves

# These are NumPy's codes for the kinds of type.
_NUMERIC_KINDS = "biufc"
_TEXT_KIND = "U"


def save_arrays(returned: Any, path: Path) -> None:
    """Write a value's arrays as a .npz file, or nothing if it has none. A lone number counts as an array.

    Numbers that come with names or beside arrays are metrics, such as times, and are left out. So is text.
    """
    is_lone_number = isinstance(returned, numbers.Number) or getattr(returned, "shape", None) == ()
    arrays: dict[str, np.ndarray] = {}
    for name, array in _arrays_within(returned, "", takes_numbers=is_lone_number):
        while name in arrays:  # as for {"a": {"b": ...}, "a_b": ...}
            name += "'"
        arrays[name] = array
    if arrays:
        _write_npz(arrays, path)


def _arrays_within(value: Any, name: str, *, takes_numbers: bool) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the arrays of numbers in a value, however deep they lie, each with a name."""
    for leaf_name, leaf in named_leaves(value, name):
        fields = _fields_of(leaf)
        if fields is None:
            yield from _arrays_of_leaf(leaf, leaf_name, takes_numbers=takes_numbers)
        else:
            yield from _arrays_within(fields, leaf_name, takes_numbers=takes_numbers)


def _fields_of(value: Any) -> dict[Any, Any] | None:
    """Return the parts of a dataclass, a structured array or a data frame by their names, or None for other values."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, np.ndarray) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if hasattr(value, "columns"):
        return {name: np.asarray(value[name]) for name in value.columns}
    return None


def _arrays_of_leaf(value: Any, name: str, *, takes_numbers: bool) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the arrays in a list, or a lone array. Raise for a value that may hold numbers which cannot be reached."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = np.atleast_1d(value).tolist()
    if isinstance(value, list) and not all(isinstance(part, numbers.Number) for part in value):
        for position, part in enumerate(value):
            yield from _arrays_within(part, f"{name}_{position}", takes_numbers=True)
        return

    is_single_number = isinstance(value, numbers.Number) or getattr(value, "shape", None) == ()
    if value is None or (is_single_number and not takes_numbers):
        return
    array = _on_host(value)
    if array.dtype.kind in _NUMERIC_KINDS:
        yield name, array
    elif array.dtype.kind != _TEXT_KIND:
        raise TypeError(
            f"verify cannot compare {name}, which is of the type {type(value).__name__}. "
            "Return its numbers as an array, or leave it out."
        )


def _write_npz(arrays: dict[str, np.ndarray], path: Path) -> None:
    """Do as numpy.savez does, but for any names. That takes them as keywords, beside its own."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def _on_host(value: Any) -> np.ndarray:
    """Return an array of any library as NumPy's, in the order of C. Types that NumPy lacks become float32."""
    if hasattr(value, "detach"):  # PyTorch
        is_narrow = value.is_floating_point() and value.element_size() < np.dtype(np.float32).itemsize
        value = (value.float() if is_narrow else value).numpy(force=True)  # which copies it from its device
    elif hasattr(value, "copy_to_host"):  # Numba
        value = value.copy_to_host()
    elif hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):  # CuPy and PyCUDA
        value = value.get()
    array = np.asarray(value, order="C")
    is_small_float = "float" in array.dtype.name and array.dtype.kind == "V"  # as JAX's bfloat16 is
    return array.astype(np.float32) if is_small_float else array
