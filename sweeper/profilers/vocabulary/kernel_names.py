"""This module spells kernels' names, shapes and devices in one way, so that different tools' results can be joined."""

import functools
import re

import pydemumble

from sweeper.model import RowKind

_CACHED_NAMES = 65536  # bounds the memory of the caches; the number is a judgement
_MAX_MANGLED_CHARACTERS = 20_000  # a longer name is taken for damage, and kept from the demangler
_COPY_OR_MEMSET = re.compile(r"\[CUDA |\[Unified Memory |\[?(CUDA )?mem(cpy|copy|set)([0-9A-Z_ \]]\w*\]?)?$")
# nsys writes Host-to-Device where nvprof writes HtoD.
_DIRECTION_ABBREVIATIONS = {"Host": "H", "Device": "D", "Array": "A", "Peer": "P", "-to-": "to"}
_UNNAMED = "<unnamed>"


@functools.lru_cache(maxsize=_CACHED_NAMES)
def demangle(name: str) -> str:
    """Return a mangled C++ name as it is written in source. Any other name is returned as it is."""
    is_mangled = name.startswith("_Z") and name.isascii() and len(name) < _MAX_MANGLED_CHARACTERS
    if not is_mangled:
        return name
    demangled: str = pydemumble.demangle(name)  # empty if it fails
    return demangled or name


def activity_kind(name: str) -> RowKind:
    """Return whether the name of some work on the GPU is that of a copy, a memset or a kernel."""
    if not _COPY_OR_MEMSET.match(name):
        return RowKind.KERNEL
    return RowKind.MEMSET if "memset" in name else RowKind.MEMCPY


def without_arguments(name: str) -> str:
    """Return a kernel's name without its return type and arguments: `void ns::f<2>(int)` becomes `ns::f<2>`."""
    name = _without_void(name)
    template_depth = 0
    for position, character in enumerate(name):
        if character == "<":
            template_depth += 1
        elif character == ">":
            template_depth -= 1
        elif character == "(" and template_depth <= 0:
            return name[:position].strip()
    return name


@functools.lru_cache(maxsize=_CACHED_NAMES)
def bare_name(name: str) -> str:
    """Return the part of a kernel's name that the key `kernels` matches: `void ns::f<2>(int)` becomes `f`."""
    qualified = _without_template_arguments(without_arguments(name))
    without_namespace = qualified.rpartition("::")[2].strip()
    return without_namespace.rpartition(" ")[2]  # a return type may stand before it


def normalised(name: str) -> str:
    """Return a key that is the same for each tool's spelling of a name.

    For example, ncu's `void f<(int)2>(const float *)` and nvprof's `f<int=2>(float const*)` have the same key.
    """
    if name.startswith("[CUDA "):
        for word, abbreviation in _DIRECTION_ABBREVIATIONS.items():
            name = name.replace(word, abbreviation)
        return name
    name = re.sub(r"_GLOBAL__N_\w+", _UNNAMED, _without_void(name))
    name = re.sub(r"(?<=[<,])\s*(?:\([\w :]+\)|[\w :]+=)(?=-?[0-9])", "", name)  # the type in (int)2 and int=2
    name = re.sub(r"\b([0-9]+)[ul]+\b", r"\1", name)  # the suffix in 2ul
    name = re.sub(r"\bfalse\b", "0", name)
    name = re.sub(r"\btrue\b", "1", name)
    name = re.sub(r"\bconst\b|\s", "", name)
    return name.replace("(void)", "()")


def shape_of(grid: object, block: object) -> str | None:
    """Return a shape such as (64,64,1)x(16,16,1), from anything that prints the sizes, or None if either has none."""
    grid_sizes = _three_sizes(grid)
    block_sizes = _three_sizes(block)
    if not grid_sizes or not block_sizes:
        return None
    return f"({grid_sizes})x({block_sizes})"


def device_model(printed: str) -> str | None:
    """Return a GPU's model without its number: `Tesla K80 (0)` becomes `Tesla K80`."""
    return re.sub(r"\s*\([0-9]+\)$", "", printed.strip()) or None


def device_number(printed: str) -> int | None:
    """Return the number after a GPU's model, if there is one: `Tesla K80 (0)` gives 0."""
    match = re.search(r"\(([0-9]+)\)$", printed.strip())
    return int(match[1]) if match else None


def _three_sizes(dimensions: object) -> str | None:
    """Return the numbers that something prints as x,y,z, with 1 for those that are left out."""
    sizes = re.findall(r"[0-9]+", str(dimensions))
    if not sizes:
        return None
    return ",".join([*sizes, "1", "1"][:3])


def _without_void(name: str) -> str:
    """Return a name without its return type, and without brackets that could be taken for those of its arguments."""
    return name.removeprefix("void ").replace("(anonymous namespace)", _UNNAMED)


def _without_template_arguments(name: str) -> str:
    kept = []
    depth = 0
    for character in name:
        if character == "<":
            depth += 1
        elif depth == 0:
            kept.append(character)
        elif character == ">":
            depth -= 1
    return "".join(kept)
