"""This module declares and reads the keys under `verify`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sweeper.answers.arrays import element_type
from sweeper.config import fields, readers
from sweeper.config.fields import by_name, key, read_section, text
from sweeper.config.keys import Holds, Syntax
from sweeper.config.template import Template
from sweeper.errors import SweeperError
from sweeper.model import Value


def _dtype(written: Any) -> str:
    name = text(written)
    element_type(name)  # which raises if there is no such type
    return name


@dataclass(frozen=True)
class Verify:
    """This section says where a point's answer is, and what it is compared with."""

    file: Template | None = key(
        fields.template,
        None,
        syntax=Syntax.TEXT,
        default_text="what the function returns",
        description="Each launch writes its answer to this file, whose path starts from the launch's folder.",
    )
    against: Mapping[str, Value] = key(
        by_name(readers.parameter_value),
        {},
        holds=Holds.VALUES_BY_PARAMETER,
        description="A point's reference has these values, and the point's own for the other parameters.",
    )
    expected: Template | None = key(
        fields.template, None, syntax=Syntax.TEXT, description="This file has the right answer, in place of `against`."
    )
    # The two defaults are those of numpy.isclose.
    rtol: float = key(
        fields.not_negative, 1e-5, description="A value may be off by this fraction of the right one, and by `atol`."
    )
    atol: float = key(fields.not_negative, 1e-8, description="A value may be off by this much, and by `rtol`.")
    dtype: str | None = key(
        _dtype,
        None,
        syntax=Syntax.TEXT,
        default_text="text, `.npy` or `.npz`",
        description="The file is raw binary with elements of this type, such as `float32`, `bfloat16` or `int64`.",
    )


def verify(written: Any) -> Verify:
    section = read_section(Verify, written)
    if section.against and section.expected:
        raise SweeperError("it has both against and expected. Remove one.")
    if not section.against and not section.expected:
        raise SweeperError("it needs against, as in {tile: 1}, or expected, which names a file with the right answer.")
    if section.expected and not section.expected.names.isdisjoint({"scratch", "binary"}):
        raise SweeperError("expected: that file must exist before the run, so it cannot use {scratch} or {binary}.")
    return section
