"""This module has `compile_triton`. It goes the way of a launch, so that it gets the kernel that a launch would."""

import dataclasses
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.process.compiling.session import current_call
from sweeper.process.compiling.triton_arguments import CONSTANT, Argument, argument_for
from sweeper.process.compiling.triton_guesses import guessed_integers, note_guesses, note_unit_strides
from sweeper.process.compiling.triton_strides import unit_strides

_OLDEST_TRITON = (3, 5)


def compile_triton(kernel: Any, signature: Mapping[str, Any], **options: Any) -> Any:
    """Compile a Triton kernel for the campaign's `arch`, within a `static` function, and return Triton's result.

    `signature` maps its arguments to Triton's type names, such as `*fp16` and `i32`. Pointers are taken to be aligned,
    tensors to be row-major, and other integers to be multiples of 16. Write `i32:1` for an integer that is 1, or give
    any integer's own value.

    `options` are its constants, and what else a launch takes, such as `num_warps` and `num_stages`.
    """
    call = current_call()
    with under("compile_triton"):
        jitted, wrappers = _unwrapped(kernel)
        with under(jitted.__name__):
            arguments = _launch_arguments(jitted, wrappers, signature, options)

    from sweeper.process.compiling.triton_resources import compile_and_describe

    compiled, resources = compile_and_describe(partial(_compile, jitted, arguments))
    guessed = guessed_integers(signature, options, constants=_constants_of(jitted))
    strides = unit_strides(compiled.asm["ttir"], sorted(guessed, key=jitted.arg_names.index))
    if strides:
        note_unit_strides(call, resources.kernel, strides)
        arguments |= dict.fromkeys(strides, 1)
        guessed = [name for name in guessed if name not in strides]
        compiled, resources = compile_and_describe(partial(_compile, jitted, arguments))
    call.kernels.append(resources)
    note_guesses(call, guessed, arguments, resources)
    return compiled


def _constants_of(jitted: Any) -> set[str]:
    return {param.name for param in jitted.params if param.is_constexpr}


def _compile(jitted: Any, arguments: Mapping[str, Any]) -> Any:
    jitted.device_caches.clear()  # so that a second call is not answered from memory, but as Triton's settings say
    return jitted.run(grid=(1,), warmup=True, **arguments)


def _unwrapped(kernel: Any) -> tuple[Any, list[Any]]:
    """Return the function that `triton.jit` has made, and the autotuners and heuristics around it, outermost first."""
    triton = sys.modules.get("triton")
    if triton and tuple(map(int, triton.__version__.split(".")[:2])) < _OLDEST_TRITON:
        oldest = ".".join(map(str, _OLDEST_TRITON))
        raise SweeperError(f"Triton {triton.__version__} is too old. Install release {oldest} or later.")
    wrappers = []
    while triton and isinstance(kernel, triton.runtime.Autotuner | triton.runtime.Heuristics):
        wrappers.append(kernel)
        kernel = kernel.fn
    if not triton or not isinstance(kernel, triton.JITFunction):
        raise SweeperError(f"it needs a kernel that @triton.jit has made, and not {kernel!r:.80}.")
    return kernel, wrappers


def _launch_arguments(
    jitted: Any, wrappers: list[Any], signature: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    """Return all that a launch would hand to the kernel within its wrappers, by name."""
    arguments = _from_signature(jitted, signature)
    known = [*jitted.arg_names, *_names_of_launch_options()]
    for name, value in options.items():
        if name not in known:
            raise SweeperError(f"'{name}' is neither an argument nor an option.{did_you_mean(name, known)}")
        arguments[name] = Argument(value)

    for wrapper in wrappers:
        if hasattr(wrapper, "configs"):
            _add_sole_config(wrapper, arguments)
        else:
            _add_heuristics(wrapper, arguments)

    missing = [param for param in jitted.params if param.name not in arguments and not param.has_default]
    if missing and missing[0].is_constexpr:
        raise SweeperError(f"the constant {missing[0].name} has no value. Add {missing[0].name}=... to the options.")
    if missing:
        raise SweeperError(
            f"the signature lacks {', '.join(param.name for param in missing if not param.is_constexpr)}."
        )
    return {name: argument.value for name, argument in arguments.items()}


def _from_signature(jitted: Any, signature: Mapping[str, Any]) -> dict[str, Argument]:
    if not isinstance(signature, Mapping):
        raise SweeperError('the signature must map arguments to types, as in {"x": "*fp16", "n": "i32"}.')
    constants = _constants_of(jitted)
    arguments = {}
    for name, entry in signature.items():
        if name not in jitted.arg_names:
            raise SweeperError(f"it has no argument '{name}'.{did_you_mean(str(name), jitted.arg_names)}")
        is_text = isinstance(entry, str)
        if is_text and (entry == CONSTANT or name in constants):  # a constant's type says nothing of its value
            continue
        with under(name):
            arguments[name] = Argument(entry) if name in constants else argument_for(entry)
    return arguments


def _names_of_launch_options() -> list[str]:
    from triton.backends.nvidia.compiler import CUDAOptions

    return [field.name for field in dataclasses.fields(CUDAOptions)]


def _add_sole_config(autotuner: Any, arguments: dict[str, Argument]) -> None:
    """Add what an autotuner's only config sets. Among several, the caller has to choose."""
    if len(autotuner.configs) == 1:
        for name, value in autotuner.configs[0].all_kwargs().items():
            arguments.setdefault(name, Argument(value))


def _add_heuristics(heuristics: Any, arguments: dict[str, Argument]) -> None:
    """Work out each constant that the caller has not given. A guessed size could lead to another kernel."""
    for name, heuristic in heuristics.values.items():
        if name in arguments:
            continue
        exact = {known: argument.value for known, argument in arguments.items() if argument.is_exact}
        try:
            arguments[name] = Argument(heuristic(exact))
        except KeyError as error:
            raise SweeperError(
                f"the heuristic for {name} needs the value of {error.args[0]}. Add that or {name} to the options."
            ) from None
        except AttributeError as error:
            raise SweeperError(
                f"the heuristic for {name} needs a real tensor's {error.name}. Add {name} to the options."
            ) from None
