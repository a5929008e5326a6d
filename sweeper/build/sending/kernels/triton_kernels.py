"""This module sends Triton's kernels. Triton compiles a function's text, and never runs its bytecode."""

import importlib
import sys
from types import FunctionType
from typing import Any

from sweeper.build.sending.edited_files import content_as_imported
from sweeper.build.sending.homes import Home, home_of
from sweeper.build.sending.introspection import file_of_module, hash_of_module, is_users_module
from sweeper.build.sending.kernels.recipe import FirstForm, Recipe, blank, in_two_steps, is_a
from sweeper.build.sending.source_text import (
    SourceText,
    file_name_of,
    globals_named_in,
    required_source,
    without_layout,
)

# For each argument of `triton.jit`, this has the attribute that keeps it.
_JIT_OPTIONS = {
    "version": "version",
    "do_not_specialize": "do_not_specialize",
    "do_not_specialize_on_alignment": "do_not_specialize_on_alignment",
    "debug": "debug",
    "noinline": "noinline",
    "repr": "_repr",
    "launch_metadata": "launch_metadata",
}
# These are the same for `triton.autotune`. Its hooks, its timer and its pruning take more than one attribute each.
_AUTOTUNE_OPTIONS = {
    "arg_names": "arg_names",
    "configs": "configs",
    "key": "keys",
    "reset_to_zero": "reset_to_zero",
    "restore_value": "restore_value",
    "warmup": "num_warmups",
    "rep": "num_reps",
    "use_cuda_graph": "use_cuda_graph",
}
_PLAIN_KERNELS = ("JITFunction", "InterpretedFunction")  # `triton.jit` makes the second under TRITON_INTERPRET=1


def recipe_for(value: Any) -> Recipe | None:
    """Return the recipe for a kernel, a device function, a constant or a type of Triton's."""
    if is_a(value, "dtype"):
        return _dtype_recipe(value)
    if type(value).__name__ in ("constexpr", "Config"):
        # Running a cell again makes an equal copy, and its own pickle would tell that from the one that a kernel has.
        fields = [(name, field) for name, field in vars(value).items() if name != "type"]
        return Recipe(value.__reduce_ex__(2), [type(value), *_copied(fields)], FirstForm.BY_OWN_PICKLE)
    if is_a(value, *_PLAIN_KERNELS, "ConstexprFunction"):
        home = home_of(value)
        return _imported_recipe(home) if home else _kernel_recipe(value)
    if is_a(value, "Autotuner", "Heuristics"):
        # The notebook may have changed an imported kernel's configs. After an edit, though, the file's are the newer.
        home = home_of(value)
        if home and (not home.has(value) or _file_was_edited(value)):
            return _imported_recipe(home)
        return _wrapper_recipe(value)
    return None


def _copied(fields: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    return [(name, dict(field) if isinstance(field, dict) else field) for name, field in fields]


def _dtype_recipe(dtype: Any) -> Recipe | None:
    """Return a recipe that gives the very `tl.float16`, and no copy, since code may compare it by `is`."""
    for name, member in vars(sys.modules["triton.language"]).items():
        if member is dtype:
            reduction = Home(module="triton.language", path=(name,)).reduction()
            return Recipe(reduction, description=["dtype", name], first_form=FirstForm.BY_OWN_PICKLE)
    return None


def _imported_recipe(home: Home) -> Recipe:
    return Recipe(
        home.reduction(), description=[home.module, *home.path, hash_of_module(home.module)], first_form=FirstForm.NEVER
    )


def _file_was_edited(wrapper: Any) -> bool:
    """Return whether the user's file that a kernel is from is known to have changed since it was imported."""
    kernel = wrapper
    while not is_a(kernel, *_PLAIN_KERNELS):
        kernel = kernel.fn
    module = kernel.fn.__module__
    file = file_of_module(module)
    if not file or not is_users_module(module):
        return False
    if content_as_imported(module, file) != file.read_bytes():
        return True
    # The kernel's own text, with its decorators, is a sign even where Python writes no bytecode.
    kernel_text = "".join(getattr(kernel, "raw_src", ()))
    return kernel_text.rstrip() not in file.read_text(encoding="utf-8-sig", errors="replace")


def _kernel_recipe(kernel: Any) -> Recipe:
    function = kernel.fn
    kind = "jit" if type(kernel).__name__ in _PLAIN_KERNELS else type(kernel)
    parts = {"function": function, "options": _jit_options(kernel), "hooks": getattr(kernel, "pre_run_hooks", [])}
    description = [kind, function, sorted(parts["options"].items()), parts["hooks"]]

    if not home_of(function):  # otherwise, the process has the function and its text from their file
        source = _source_of(kernel)
        text = getattr(kernel, "src", source.text)  # templates patch this, by `_unsafe_update_src`
        parts["source"] = source
        parts["patched_text"] = text if without_layout(text) != without_layout(source.text) else None
        # Bytecode lacks the names in annotations and defaults, which Triton looks up when it compiles.
        parts["globals"] = globals_named_in(text, function)
        description += [without_layout(text), sorted(parts["globals"].items())]
    return Recipe(in_two_steps(blank_kernel, kind, fill_kernel, parts), description, first_form=FirstForm.NEVER)


def _jit_options(kernel: Any) -> dict[str, Any]:
    """Return the arguments of `triton.jit` that were given for a kernel."""
    if is_a(kernel, "InterpretedFunction"):
        options = kernel.kwargs
    else:
        options = {argument: getattr(kernel, attribute, None) for argument, attribute in _JIT_OPTIONS.items()}
    return {argument: value for argument, value in options.items() if value is not None and value != []}


def _source_of(kernel: Any) -> SourceText:
    """Return the text that Triton read when the kernel was made. Its file may have been edited since."""
    if not hasattr(kernel, "raw_src"):
        return required_source(kernel.fn.__code__)
    return SourceText(
        file=file_name_of(kernel.fn.__code__), first_line=kernel.starting_line_number, text="".join(kernel.raw_src)
    )


def _wrapper_recipe(wrapper: Any) -> Recipe:
    arguments = {"fn": wrapper.fn}
    if is_a(wrapper, "Autotuner"):
        arguments |= _autotune_arguments(wrapper)
    else:
        arguments |= {"arg_names": wrapper.arg_names, "values": wrapper.values}
    reduction = in_two_steps(blank, type(wrapper), fill_wrapper, arguments)
    return Recipe(reduction, description=[type(wrapper), *arguments.items()], first_form=FirstForm.NEVER)


def _autotune_arguments(tuner: Any) -> dict[str, Any]:
    """Return what an autotuner was made with. What it has chosen since is left out, so the process tunes anew."""
    arguments = {argument: getattr(tuner, attribute) for argument, attribute in _AUTOTUNE_OPTIONS.items()}
    arguments["pre_hook"] = tuner.pre_hook if tuner.user_defined_pre_hook else None
    arguments["post_hook"] = tuner.post_hook if tuner.user_defined_post_hook else None
    arguments["prune_configs_by"] = {
        "perf_model": tuner.perf_model,
        "top_k": tuner.configs_top_k,
        "early_config_prune": tuner.early_config_prune,
    }
    timer = getattr(tuner, "_do_bench", None)
    if getattr(timer, "__module__", None) != "triton.runtime.autotuner":  # which makes one of `warmup` and `rep`
        arguments["do_bench"] = timer
    if getattr(tuner, "cache_results", False):
        arguments["cache_results"] = True
    return arguments


# ---- In the function's process ----


def blank_kernel(kind: Any) -> Any:
    """Return a blank kernel. A plain one has the class that `triton.jit` gives here, which may be the interpreter's."""
    if kind != "jit":
        return blank(kind)
    return blank(type(importlib.import_module("triton").jit(_nothing)))


def _nothing() -> None:
    pass


def fill_kernel(kernel: Any, parts: dict[str, Any]) -> None:
    function: FunctionType = parts["function"]
    if "source" in parts:
        function.__code__ = parts["source"].attach_to(function.__code__)
        function.__globals__.update(parts["globals"])
    kernel.__init__(function, **parts["options"])
    if parts.get("patched_text"):
        kernel._unsafe_update_src(parts["patched_text"])
    for hook in parts["hooks"]:
        kernel.add_pre_run_hook(hook)


def fill_wrapper(wrapper: Any, arguments: dict[str, Any]) -> None:
    wrapper.__init__(**arguments)
