"""This module sends CuPy's kernels. A `RawModule` needs nothing, since its own pickle is its text and options."""

import copy
import gc
from typing import Any

from sweeper.build.sending.homes import home_of
from sweeper.build.sending.introspection import KernelBody
from sweeper.build.sending.kernels.recipe import FirstForm, Recipe, blank, in_two_steps, is_a
from sweeper.build.sending.source_text import required_source, without_layout

# For each class that wraps a Python function, this has the attribute with the function, and what a call fills.
_WRAPPERS: dict[str, tuple[str, dict[str, Any]]] = {
    "Fusion": ("func", {"_memo": {}, "new_fusion": None}),
    "_JitRawKernel": ("_func", {"_cache": {}, "_cached_codes": {}}),
    "vectorize": ("pyfunc", {"_kernel_cache": {}}),
}
_SETTINGS = ("_mode", "_device", "otypes")  # of those that compile their function's text
# Until it is told otherwise, the driver lets a kernel have this much shared memory, static and dynamic together.
_DEFAULT_SHARED_BYTES = 48 << 10
_DEFAULT_CARVEOUT = -1  # CU_SHAREDMEM_CARVEOUT_DEFAULT


def recipe_for(value: Any) -> Recipe | None:
    """Return the recipe for a kernel that keeps what it has compiled, or that needs its function's text."""
    if is_a(value, "RawKernel"):
        return _raw_kernel_recipe(value)
    if is_a(value, "ElementwiseKernel", "ReductionKernel"):
        return _templated_kernel_recipe(value)
    if type(value).__name__ not in _WRAPPERS:
        return None
    recipe = _wrapper_recipe(value)
    home = home_of(value)
    return Recipe(home.reduction(), recipe.description, recipe.first_form) if home else recipe


def _raw_kernel_recipe(kernel: Any) -> Recipe | None:
    """Return a recipe with the two attributes that can be set, if one has been. The driver keeps them, not CuPy."""
    if not _is_loaded(kernel):  # setting one would have loaded it, and so would asking
        return None
    attributes = {}
    if kernel.shared_size_bytes + kernel.max_dynamic_shared_size_bytes > _DEFAULT_SHARED_BYTES:
        attributes["max_dynamic_shared_size_bytes"] = kernel.max_dynamic_shared_size_bytes
    if kernel.preferred_shared_memory_carveout != _DEFAULT_CARVEOUT:
        attributes["preferred_shared_memory_carveout"] = kernel.preferred_shared_memory_carveout
    if not attributes:
        return None
    return Recipe(in_two_steps(blank, type(kernel), fill_raw_kernel, {"state": kernel.__getstate__(), **attributes}))


def _is_loaded(kernel: Any) -> bool:
    """Return whether a raw kernel is on a device. Its only list has an entry for each, and is no Python attribute."""
    return any(any(field) for field in gc.get_referents(kernel) if isinstance(field, list))


def _templated_kernel_recipe(kernel: Any) -> Recipe:
    """Return the kernel's own pickle as it was before any call. All its dictionaries but `kwargs` are caches."""
    make, arguments, fields = kernel.__reduce__()
    options = getattr(kernel, "kwargs", None)
    unused: tuple[Any, ...] = tuple(
        {} if isinstance(field, dict) and field is not options else field for field in fields
    )
    return Recipe((make, arguments, unused))


def _wrapper_recipe(wrapper: Any) -> Recipe:
    function_attribute, empty_caches = _WRAPPERS[type(wrapper).__name__]
    function = getattr(wrapper, function_attribute)
    attributes = {name: value for name, value in vars(wrapper).items() if name not in empty_caches}
    parts: dict[str, Any] = {"attributes": attributes}
    description: list[Any] = [KernelBody(function)]

    is_fusion = is_a(wrapper, "Fusion")  # it calls its function, where the others read theirs
    if is_fusion and wrapper.name != function.__name__:
        description.append(wrapper.name)
    if not is_fusion:
        description += [getattr(wrapper, name, None) for name in _SETTINGS]
    if not is_fusion and not home_of(function):
        source = required_source(function.__code__)
        parts["source"] = source
        description.append(without_layout(source.text))
    first_form = FirstForm.BY_RECIPE if is_fusion else FirstForm.NEVER
    return Recipe(in_two_steps(blank, type(wrapper), fill_wrapper, parts), description, first_form)


# ---- In the function's process ----


def fill_raw_kernel(kernel: Any, parts: dict[str, Any]) -> None:
    kernel.__setstate__(parts.pop("state"))
    for attribute, value in parts.items():
        setattr(kernel, attribute, value)


def fill_wrapper(wrapper: Any, parts: dict[str, Any]) -> None:
    function_attribute, empty_caches = _WRAPPERS[type(wrapper).__name__]
    vars(wrapper).update(copy.deepcopy(empty_caches), **parts["attributes"])
    if "source" in parts:
        function = getattr(wrapper, function_attribute)
        function.__code__ = parts["source"].attach_to(function.__code__)
