"""Kernel names: demangled one way, and compared across tools that spell them differently."""

import functools
import re

import pydemumble

_DIRECTIONS = {"Host": "H", "Device": "D", "Array": "A", "Peer": "P", "-to-": "to"}


@functools.lru_cache(maxsize=65536)
def demangle(name: str) -> str:
    return (pydemumble.demangle(name) if name.startswith("_Z") and name.isascii() and len(name) < 20000 else "") or name


def activity_kind(name: str) -> str:
    if re.match(r"\[CUDA |\[Unified Memory |\[?(CUDA )?mem(cpy|copy|set)([0-9A-Z_ \]]\w*\]?)?$", name):
        return "memset" if "memset" in name else "memcpy"
    return "kernel"


def _outside(name: str, opening: str, closing: str) -> str:
    kept, depth = [], 0
    for character in name:
        depth += character == opening
        if not depth:
            kept.append(character)
        depth -= character == closing and depth > 0
    return "".join(kept)


def without_arguments(name: str) -> str:
    """void ns::f<2>(int) becomes ns::f<2>."""
    name = name.removeprefix("void ").replace("(anonymous namespace)", "<unnamed>")
    depth = 0
    for at, character in enumerate(name):
        depth += (character == "<") - (character == ">")
        if character == "(" and depth <= 0:
            return name[:at].strip()
    return name


@functools.lru_cache(maxsize=65536)
def bare_name(name: str) -> str:
    """void ns::f<2>(int) becomes f, which is what `kernels` matches."""
    return _outside(without_arguments(name), "<", ">").rpartition("::")[2].strip().rpartition(" ")[2]


def normalised(name: str) -> str:
    """The same for `void f<(int)2>(const float *)` and `f<int=2>(float const*)`."""
    if name.startswith("[CUDA "):
        return functools.reduce(lambda text, pair: text.replace(*pair), _DIRECTIONS.items(), name)
    name = name.removeprefix("void ").replace("(anonymous namespace)", "<unnamed>")
    name = re.sub(r"_GLOBAL__N_\w+", "<unnamed>", name)
    name = re.sub(r"(?<=[<,])\s*(?:\([\w :]+\)|[\w :]+=)(?=-?[0-9])", "", name)
    name = re.sub(r"\b([0-9]+)[ul]+\b", r"\1", name)
    name = re.sub(r"\btrue\b", "1", re.sub(r"\bfalse\b", "0", name))
    return re.sub(r"\bconst\b|\s", "", name).replace("(void)", "()")


def shape_of(grid: object, block: object) -> str | None:
    """(64,64,1)x(16,16,1), from anything that prints the sizes."""
    sizes = [re.findall(r"[0-9]+", str(part)) for part in (grid, block)]
    return "x".join(f"({','.join([*part, '1', '1'][:3])})" for part in sizes) if all(sizes) else None


def device_model(printed: str) -> str | None:
    return re.sub(r"\s*\([0-9]+\)$", "", printed.strip()) or None
