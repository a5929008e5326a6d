"""A signature's bare `i32` stands for a multiple of 16. This module notes where a launch may pass something else."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from sweeper.gpu.resources import JitResources
from sweeper.process.compiling.session import StaticCall

_BARE_INTEGERS = ("i32", "i64", "u32", "u64")
_NARROW_LOAD_BYTES = 4  # one number at a time, where a thread could load 16 bytes


def guessed_integers(signature: Mapping[str, Any], options: Collection[str], constants: Collection[str]) -> list[str]:
    """Return the arguments that a signature calls integers, with no word of their values."""
    bare = [name for name, entry in signature.items() if isinstance(entry, str) and entry in _BARE_INTEGERS]
    return [name for name in bare if name not in options and name not in constants]


def note_unit_strides(call: StaticCall, kernel_name: str, strides: Collection[str]) -> None:
    """Tell the call of the static function which of a kernel's arguments have been taken to be 1."""
    call.doubts.append(
        f"{kernel_name} was compiled for row-major tensors, with 1 for {', '.join(strides)}. To be sure, and to "
        'compile only once, mark each stride that is 1 as "i32:1", or all as "i32:16" if none is.'
    )


def note_guesses(
    call: StaticCall, guessed: Collection[str], arguments: Mapping[str, Any], kernel: JitResources
) -> None:
    """Tell the call of the static function what has been guessed for a kernel, and what is doubtful about that."""
    integers = {name: value for name, value in arguments.items() if isinstance(value, int) and name not in guessed}
    call.guessed.extend(guessed)
    call.given.extend(integers.values())

    has_unit_stride = any(_is_named_as_stride(name) and value == 1 for name, value in integers.items())
    has_guessed_strides = any(map(_is_named_as_stride, guessed)) and not has_unit_stride
    has_narrow_loads = float(kernel.instructions.get("sass_load_bytes", math.inf)) <= _NARROW_LOAD_BYTES
    if has_narrow_loads and has_guessed_strides:
        call.doubts.append(
            f'Mark each stride that is 1 as "i32:1", or all as "i32:16" if none is: {kernel.kernel} was compiled with '
            "no stride of 1. So its loads are narrow, and a launch may need far more shared memory."
        )


def _is_named_as_stride(name: str) -> bool:
    return "stride" in name.lower()
