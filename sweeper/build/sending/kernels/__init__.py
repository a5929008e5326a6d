"""This package knows how to make each GPU library's kernels again in another process, and what an edit to one is.

None of the libraries is imported until one of its objects is met. Stores hold pickles that name the functions which
make kernels again, so those functions' modules, names and arguments are part of their format.
"""

from typing import Any

from sweeper.build.sending.kernels import cupy_kernels, numba_kernels, torch_tensors, triton_kernels
from sweeper.build.sending.kernels.recipe import Recipe

_RECIPES_BY_PACKAGE = {
    "triton": triton_kernels.recipe_for,
    "numba": numba_kernels.recipe_for,
    "cupy": cupy_kernels.recipe_for,
    "cupyx": cupy_kernels.recipe_for,
    "torch": torch_tensors.recipe_for,
}


def recipe_for(value: Any) -> Recipe | None:
    """Return how to send a JIT library's object, or None for a value whose own pickle will do."""
    for class_ in type(value).__mro__:
        package = str(class_.__module__).partition(".")[0]
        if package in _RECIPES_BY_PACKAGE:
            return _RECIPES_BY_PACKAGE[package](value)
    return None
