"""This module turns a signature into arguments that Triton specialises on as it would on a launch's.

Triton compiles one kernel for integers that equal 1, one for multiples of 16, and one for all others. It likewise
tells pointers that are aligned to 16 bytes from those that are not. See `create_function_from_signature` in
triton/runtime/jit.py.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sweeper.errors import SweeperError, did_you_mean
from sweeper.process.compiling.protocol import MULTIPLE

CONSTANT = "constexpr"  # in a signature, it leaves the argument's value to the options

# Triton gives an integer the narrowest of its three types that holds it. Each of these is a multiple of 16.
_LEAST_BY_INTEGER_TYPE = {"i32": 0, "i64": 2**32, "u64": 2**63}
_TYPE = re.compile(r"(?P<pointer>\*k?)?(?P<element>\w+)(?::(?P<hint>[0-9]+))?")
_DESCRIPTOR = re.compile(r"tensordesc<(?P<element>\w+)\[(?P<block>[0-9]+(?:,[0-9]+)*)\]>")


@dataclass(frozen=True)
class Argument:
    """This is what a kernel is given for one of its parameters."""

    value: Any
    is_exact: bool = True  # if false, it only stands for some number of its kind


@dataclass(frozen=True)
class _ElementType:
    """Triton reads the type of a tensor's elements from its name."""

    name: str
    itemsize: int  # in bytes

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class _Pointer:
    """Triton takes anything with these two members for a tensor."""

    dtype: _ElementType
    address: int

    def data_ptr(self) -> int:
        return self.address


def argument_for(entry: Any) -> Argument:
    """Return the argument for one entry of a signature. Anything but text is the argument itself."""
    if isinstance(entry, tuple):
        return _tuple_of(entry)
    if not isinstance(entry, str):
        return Argument(entry)
    text = entry.replace(" ", "")
    descriptor = _DESCRIPTOR.fullmatch(text)
    if descriptor:
        return Argument(_descriptor_of(descriptor["element"], [int(size) for size in descriptor["block"].split(",")]))
    if re.fullmatch(r"-?[0-9]+", text):  # as Triton's own tool takes it
        return Argument(int(text))
    typed = _TYPE.fullmatch(text)
    if not typed:
        raise SweeperError(f"'{entry}' is not a type such as *fp16, i32 or i32:1.")

    element = _element_type(typed["element"])
    hint = int(typed["hint"]) if typed["hint"] else MULTIPLE
    if typed["pointer"]:
        return Argument(_Pointer(element, address=hint))
    if element.name == "u1":
        return Argument(True, is_exact=False)
    if element.name.startswith(("fp", "bf")):
        return Argument(1.0, is_exact=False)
    if hint == 1:
        return Argument(1)
    return Argument(_LEAST_BY_INTEGER_TYPE.get(element.name, 0) + hint, is_exact=False)


def _tuple_of(entries: tuple[Any, ...]) -> Argument:
    members = [argument_for(entry) for entry in entries]
    make = getattr(entries, "_make", tuple)  # a named tuple stays one
    return Argument(make(member.value for member in members), is_exact=all(member.is_exact for member in members))


def _element_type(name: str) -> _ElementType:
    import triton.language as tl
    from triton.runtime import jit

    names: Mapping[str, str] = jit.type_canonicalisation_dict
    if name not in names or name == "void":
        raise SweeperError(f"Triton has no type '{name}'.{did_you_mean(name, set(names.values()))}")
    bits = tl.str_to_ty(names[name], None).primitive_bitwidth
    return _ElementType(names[name], itemsize=max(1, bits // 8))


def _descriptor_of(element: str, block: list[int]) -> Any:
    """Return a descriptor of blocks with these sizes. A kernel does not depend on the size of the whole tensor."""
    from triton.tools.tensor_descriptor import TensorDescriptor

    base = _Pointer(_element_type(element), address=MULTIPLE)
    strides = [*[MULTIPLE] * (len(block) - 1), 1]
    return TensorDescriptor(base, shape=block, strides=strides, block_shape=block)
