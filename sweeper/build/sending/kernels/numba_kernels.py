"""This module sends Numba's functions. Their own pickles lose a kernel's signatures, or keep what has been compiled."""

import importlib
import pickle
import sys
from typing import Any

from sweeper.build.sending.homes import home_of
from sweeper.build.sending.introspection import KernelBody
from sweeper.build.sending.kernels.numba_overloads import overloads_used_by
from sweeper.build.sending.kernels.recipe import Recipe, Reduction, blank, in_two_steps, is_a

_UFUNC_DEFAULTS = {"nopython": True, "boundscheck": None}  # the options that `vectorize` sets by itself


def recipe_for(value: Any) -> Recipe | None:
    """Return the recipe for what `cuda.jit`, `jit`, `vectorize` or `guvectorize` has made."""
    if is_a(value, "JitClassType") and not _can_be_imported(value):
        raise pickle.PicklingError("a jitclass cannot be made again from its pickle")
    if is_a(value, "CUDADispatcher", "CPUDispatcher"):
        recipe = _dispatcher_recipe(value)
    elif is_a(value, "DUFunc"):
        recipe = _ufunc_recipe(value)
    elif is_a(value, "GUFunc"):
        recipe = _generalised_ufunc_recipe(value)
    elif is_a(value, "FakeCUDAKernel"):  # the simulator's
        recipe = Recipe(value.__reduce_ex__(2), description=[KernelBody(value.fn)])
    else:
        return None
    home = home_of(value)
    return Recipe(home.reduction(), recipe.description) if home else recipe


def _can_be_imported(class_: Any) -> bool:
    is_found = getattr(sys.modules.get(class_.__module__), class_.__name__, None) is class_
    return is_found and class_.__module__ != "__main__"


def _set_options(**options: Any) -> list[tuple[str, Any]]:
    """Return the options that have a value. One that has none must leave a key as it is."""
    return [(name, value) for name, value in options.items() if value]


def _dispatcher_recipe(dispatcher: Any) -> Recipe:
    is_cuda = is_a(dispatcher, "CUDADispatcher")
    signatures = _declared_signatures(dispatcher)
    local_types = {} if is_cuda else dispatcher.locals
    parts = {"function": dispatcher.py_func, "options": dispatcher.targetoptions, "signatures": signatures}
    parts["overloads"] = overloads_used_by(dispatcher.py_func)

    reduction: Reduction
    if is_cuda:
        parts["is_specialized"] = dispatcher.specialized
        reduction = in_two_steps(blank_cuda_kernel, None, fill_cuda_kernel, parts)
    else:
        parts["locals"] = local_types
        reduction = in_two_steps(blank, type(dispatcher), fill_cpu_function, parts)

    options = [_described_option(name, value) for name, value in dispatcher.targetoptions.items()]
    declared = _set_options(signatures=list(map(str, signatures)), locals=sorted(map(str, local_types.items())))
    if not home_of(dispatcher):  # otherwise, its file has them
        declared += _set_options(overloads=parts["overloads"])
    return Recipe(reduction, description=[KernelBody(dispatcher.py_func), *options, *declared])


def _described_option(name: str, value: Any) -> Any:
    """Return an option's text, or the option itself if its text would differ from one process to the next."""
    text = str((name, value))
    return (name, value) if " at 0x" in text or isinstance(value, set) else text


def _declared_signatures(dispatcher: Any) -> list[Any]:
    """Return the signatures that a function is limited to, and none that it has only been called with."""
    if dispatcher._can_compile:
        return []
    return [compiled.signature for compiled in dispatcher.overloads.values()]


def _ufunc_recipe(ufunc: Any) -> Recipe:
    state = ufunc._reduce_states()
    if not state["frozen"]:  # the loops from earlier calls would be preferred to one for the function's own types
        state["siglist"] = []
    dispatcher = state["dispatcher"]
    declared = _set_options(
        signatures=list(map(str, state["siglist"])),
        options=_options_of_ufunc(dispatcher.targetoptions),
        identity=None if state["identity"] is None else str(state["identity"]),
    )
    return Recipe((rebuild, (type(ufunc), state)), description=[KernelBody(dispatcher.py_func), *declared])


def _generalised_ufunc_recipe(ufunc: Any) -> Recipe:
    state = ufunc._reduce_states()
    state["cache"] = False
    if state["is_dynamic"]:
        state["typesigs"] = []
    declared = _set_options(
        layout=state["signature"],
        signatures=list(map(str, state["typesigs"])),
        options=_options_of_ufunc(state["targetoptions"]),
        writable=state["writable_args"],
    )
    return Recipe((rebuild, (type(ufunc), state)), description=[KernelBody(state["py_func"]), *declared])


def _options_of_ufunc(options: dict[str, Any]) -> list[Any]:
    return [_described_option(*option) for option in options.items() if option not in _UFUNC_DEFAULTS.items()]


# ---- In the function's process ----


def blank_cuda_kernel(_: None) -> Any:
    """Return a blank of the class that `cuda.jit` gives here, which may be the simulator's."""
    return blank(type(importlib.import_module("numba.cuda").jit(lambda: None)))


def fill_cuda_kernel(kernel: Any, parts: dict[str, Any]) -> None:
    """Do what `cuda.jit` does, but for `cache`: Numba's cache misses an edit to a global or a device function."""
    options = parts["options"]
    is_device_function = options.get("device", False)
    if is_a(kernel, "FakeCUDAKernel"):
        kernel.__init__(parts["function"], device=is_device_function, debug=options.get("debug"))
        return

    kernel.__init__(parts["function"], targetoptions=options)
    for overload in parts["overloads"]:
        overload.register()
    for signature in parts["signatures"]:
        if is_device_function:
            kernel.compile_device(signature.args, signature.return_type)
        else:
            kernel.compile(signature.args)
    if parts["signatures"]:
        kernel._specialized = parts["is_specialized"]
        kernel.disable_compile()


def fill_cpu_function(dispatcher: Any, parts: dict[str, Any]) -> None:
    dispatcher.__init__(parts["function"], locals=parts["locals"], targetoptions=parts["options"])
    for overload in parts["overloads"]:
        overload.register()
    for signature in parts["signatures"]:
        dispatcher.compile(signature)
    if parts["signatures"]:
        dispatcher.disable_compile()


def rebuild(class_: Any, state: dict[str, Any]) -> Any:
    return class_._rebuild(**state)
