"""This module finds in a kernel's Triton IR which of its arguments are the strides that a row-major tensor has as 1.

An address is a sum of terms. If each term that varies across a block is multiplied by an argument of its own, those
arguments are one tensor's strides, whatever their names. They are passed in the order of its axes, so the last is 1.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

_DEFINITION = re.compile(r"^\s*%(?P<result>\w+) = (?P<name>[\w.]+) (?P<operands>[^:\n]*)", re.MULTILINE)
_VALUE = re.compile(r"%(\w+)")

_ADDS_TO_POINTER = "tt.addptr"
_MULTIPLIES = "arith.muli"
_SPREADS_NUMBER = "tt.splat"
_SUMS = (_ADDS_TO_POINTER, "arith.addi")
_KEEPS_VALUES = ("tt.broadcast", "tt.expand_dims", "arith.extsi")
_SAME_ACROSS_BLOCK = (_SPREADS_NUMBER, "arith.constant")


class _Operation(NamedTuple):
    """An operation gives a value of the IR. An argument has none, and so has this one's defaults."""

    name: str = ""
    operands: Sequence[str] = ()


def unit_strides(ir: str, candidates: Sequence[str]) -> list[str]:
    """Return those of some integer arguments that are a tensor's last stride. They come in the kernel's own order."""
    operations = {
        definition["result"]: _Operation(definition["name"], _VALUE.findall(definition["operands"]))
        for definition in _DEFINITION.finditer(ir)
    }
    last_strides = set()
    for address in _whole_addresses(operations):
        factors = {_factor_of(term, operations) for term in _varying_terms(address, operations)}
        if len(factors) > 1 and factors <= set(candidates):
            last_strides.add(max(factors, key=candidates.index))
    return sorted(last_strides, key=candidates.index)


def _whole_addresses(operations: Mapping[str, _Operation]) -> set[str]:
    """Return the addresses to which no further term that varies is added."""
    addresses = {value for value, operation in operations.items() if operation.name == _ADDS_TO_POINTER}
    partial_addresses = set()
    for address in addresses:
        pointer, offset = operations[address].operands
        if any(_varying_terms(offset, operations)):
            partial_addresses.add(_origin_of(pointer, operations))
    return addresses - partial_addresses


def _varying_terms(value: str, operations: Mapping[str, _Operation]) -> Iterator[str]:
    """Yield the terms of a sum, apart from those that are one number for the whole block."""
    origin = _origin_of(value, operations)
    operation = operations.get(origin, _Operation())
    if operation.name in _SUMS:
        for operand in operation.operands:
            yield from _varying_terms(operand, operations)
    elif operation.name not in _SAME_ACROSS_BLOCK:
        yield origin


def _factor_of(term: str, operations: Mapping[str, _Operation]) -> str:
    """Return the single number by which a term is multiplied, or empty text if there is none."""
    product = operations.get(term, _Operation())
    if product.name != _MULTIPLIES:
        return ""
    for operand in product.operands:
        factor = operations.get(_origin_of(operand, operations), _Operation())
        if factor.name == _SPREADS_NUMBER:
            return _origin_of(factor.operands[0], operations)
    return ""


def _origin_of(value: str, operations: Mapping[str, _Operation]) -> str:
    """Return the value of which this one is only another shape or a wider type."""
    while value in operations and operations[value].name in _KEEPS_VALUES:
        value = operations[value].operands[0]
    return value
