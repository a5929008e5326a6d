"""This module saves the arrays and tensors that a function returns, so that they can be verified."""

import contextlib
import numbers
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from sweeper.process.returned_values import named_leaves


def save_arrays(returned: Any, path: Path) -> None:
    """Write a value's arrays as a .npz file, or nothing if it has none. A lone number counts as an array.

    Numbers that come with names or beside arrays are metrics, such as times, and are left out.
    """
    leaves = dict(named_leaves(returned))
    is_lone = next(iter(leaves.values()), None) is returned
    arrays: dict[str, np.ndarray] = {}
    for name, value in leaves.items():
        if isinstance(value, list) and any(map(_has_dimensions, value)):
            arrays |= {f"{name}_{position}": _on_host(part) for position, part in enumerate(value)}
        elif isinstance(value, list):
            with contextlib.suppress(ValueError):  # its rows differ in length
                arrays[name] = np.asarray(value)
        elif _has_dimensions(value) or (is_lone and _is_number(value)):
            arrays[name] = _on_host(value)
    arrays = {name: array for name, array in arrays.items() if array.dtype.kind in "biufc"}
    if arrays:
        _write_npz(arrays, path)


def _write_npz(arrays: dict[str, np.ndarray], path: Path) -> None:
    """Do as numpy.savez does, but for any names. That takes them as keywords, beside its own."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def _has_dimensions(value: Any) -> bool:
    return bool(getattr(value, "shape", ()))


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Number) or hasattr(value, "shape")


def _on_host(value: Any) -> np.ndarray:
    """Return an array of any library as NumPy's, in the order of C. Types that NumPy lacks become float32."""
    if hasattr(value, "detach"):  # PyTorch
        tensor = value.detach().cpu()
        value = (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()
    elif hasattr(value, "copy_to_host"):  # Numba
        value = value.copy_to_host()
    elif hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):  # CuPy and PyCUDA
        value = value.get()
    array = np.asarray(value, order="C")
    is_small_float = "float" in array.dtype.name and array.dtype.kind == "V"  # as JAX's bfloat16 is
    return array.astype(np.float32) if is_small_float else array
