"""These are the readers of the keys whose values have a form of their own, but no keys within them."""

import re
from dataclasses import dataclass
from typing import Any, cast

from sweeper import bundled, passes
from sweeper.config import fields
from sweeper.config.axes import scalar
from sweeper.config.fields import by_name, list_of, one_of, text, whole
from sweeper.config.template import Command, Template, split
from sweeper.config.yaml_file import unquoted_placeholder
from sweeper.errors import SweeperError
from sweeper.gpu.architectures import architecture
from sweeper.model import Value, value_of

_IN_BUNDLED = "{bundled}/"  # a function's file is the same at every point, so it can have no other placeholder
_PROFILERS_VARIABLE = re.compile(r"%q\{(\w+)\}")  # how ncu, nvprof and nsys name an environment variable


@dataclass(frozen=True)
class Function:
    """This names a Python function that is swept in place of a program."""

    file: str
    name: str


def function(written: Any) -> Function:
    file, _, name = text(written).rpartition(":")
    if not file.endswith((".py", ".pickle")) or not all(part.isidentifier() for part in name.split(".")):
        raise SweeperError(f"'{written}' is not a file and a function's name, such as bench.py:matmul.")
    if file.startswith(_IN_BUNDLED):
        file = str(bundled.KERNELS / file.removeprefix(_IN_BUNDLED))
    return Function(file, name)


def objectives(written: Any) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(list_of(text)(written)))
    if not names:
        raise SweeperError("the list is empty. Name a metric, such as duration.")
    return names


def maximized(written: Any) -> bool | tuple[str, ...]:
    """Return true for all the objectives, false for none, or else the names of those that are maximised."""
    if isinstance(written, list):
        return list_of(text)(written)
    try:
        return fields.flag(written)
    except SweeperError:
        return (text(written),)


def parameter_value(written: Any) -> Value:
    """Return one value of a parameter, without regard to how it was spelt."""
    return cast("Value", value_of(scalar(written)))


def gpus(written: Any) -> int | Template:
    is_placeholder = isinstance(written, dict) or (isinstance(written, str) and "{" in written)
    return fields.template(written) if is_placeholder else whole(1)(written)


def shard(written: Any) -> tuple[int, int]:
    """Return the shard's number, from 0, and the number of shards."""
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text(written))
    if not match or int(match[1]) >= int(match[2]):
        raise SweeperError(f"'{written}' is not I/N with I from 0 to N - 1, such as 0/8.")
    return int(match[1]), int(match[2])


def pass_kind(written: Any) -> passes.PassKind:
    return passes.KINDS[one_of(passes.MEASURING_KINDS, "a pass")(written)]


def sanitizer(written: Any) -> passes.PassKind:
    return passes.KINDS[one_of(passes.SANITIZERS, "a tool of compute-sanitizer")(written)]


def cutoff(written: Any) -> float:
    factor = fields.positive(written)
    if factor <= 1:
        raise SweeperError(f"{factor:g} would end launches that are as fast as the best. Give a factor above 1.")
    return factor


def profiler_args(written: Any) -> dict[str, tuple[str, ...] | Command]:
    """Return the profiler's options for each pass."""
    names = passes.names_of_passes(lambda kind: kind.tool or kind.sanitizes)
    profiled_pass = one_of(names, "a pass that a profiler or a sanitizer runs")
    for name in fields.mapping(written):
        profiled_pass(name)
    return by_name(_profiler_options)(written)


def _profiler_options(written: Any) -> tuple[str, ...] | Command:
    """Return one pass's options as they stand, or as a command if they have placeholders."""
    words = tuple(map(text, written) if isinstance(written, list) else split(text(written or "")))
    templates = tuple(Template(_PROFILERS_VARIABLE.sub(r"%q{{\1}}", word)) for word in words)
    return Command(templates) if any(template.names for template in templates) else words


def arch(written: Any) -> str:
    """Return an architecture's usual name, with any suffix that was written: 9.0a gives sm_90a."""
    suffix = re.search(r"(?<=[0-9])[af]$", text(written))
    return architecture(text(written)).name + (suffix[0] if suffix else "")


def environment(written: Any) -> dict[str, Template]:
    """Return the variables under `env`. No message here quotes a value, which may be a secret."""
    if not isinstance(written, dict):
        raise SweeperError("it is not a mapping. Write it as {NAME: value}.")
    for name, value in fields.mapping(written).items():
        if not name or "=" in name:
            without_value = re.sub("=.*", "=...", name, flags=re.DOTALL)
            raise SweeperError(f"'{without_value}' cannot name a variable.")
        if isinstance(value, list | dict) and not unquoted_placeholder(value):
            raise SweeperError(f"{name}: it is not one value. Put quotes round it.")
    return by_name(fields.template)(written)
