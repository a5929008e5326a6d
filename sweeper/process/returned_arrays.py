"""This module saves the arrays and tensors that a function returns, so that they can be verified."""

import numbers
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sweeper.process.returned_values import named_leaves


def save_arrays(returned: Any, path: Path) -> None:
    """Write a value's arrays as a .npz file, or nothing if it has none. A lone number counts as an array.

    Numbers that come with names or beside arrays are metrics, such as times, and are left out.
    """
    is_lone_number = isinstance(returned, numbers.Number) or getattr(returned, "shape", None) == ()
    arrays: dict[str, np.ndarray] = {}
    for name, value in named_leaves(returned):
        arrays.update(_arrays_in(value, name, takes_numbers=is_lone_number))
    if arrays:
        _write_npz(arrays, path)


def _arrays_in(value: Any, name: str, *, takes_numbers: bool) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the arrays of numbers in a value, however deep they lie within lists, each with a name."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if isinstance(value, list) and not all(isinstance(part, numbers.Number) for part in value):
        for position, part in enumerate(value):
            for inner_name, inner in named_leaves(part, f"{name}_{position}"):
                yield from _arrays_in(inner, inner_name, takes_numbers=True)
    elif isinstance(value, list) or bool(getattr(value, "shape", ())) or takes_numbers:
        array = _on_host(value)
        if array.dtype.kind in "biufc":
            yield name, array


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
