"""This module reads the key `kernels`, which is a pattern for bare names or else `{full: PATTERN}`."""

import re
from dataclasses import dataclass
from typing import Any

from sweeper.config import fields
from sweeper.config.fields import key
from sweeper.config.keys import Holds, Syntax
from sweeper.config.template import Template
from sweeper.config.yaml_file import unquoted_placeholder
from sweeper.errors import SweeperError


def _pattern_or_template(written: Any) -> re.Pattern[str] | Template:
    """Return a pattern, or the template of one. A count such as a{2} holds no name, and so is no placeholder."""
    template = fields.template(written)
    if template.spliced:
        raise SweeperError(f"'{template.text}' has {{*...}}, which is for the words of a command. Remove the *.")
    return template if template.names else fields.pattern(written)


@dataclass(frozen=True)
class FullNames:
    """These are the keys within `kernels`, where that is a mapping."""

    full: re.Pattern[str] | Template | None = key(
        _pattern_or_template,
        None,
        holds=Holds.TEMPLATES,
        syntax=Syntax.PATTERN,
        description="A kernel is measured only if this regular expression is found in its whole demangled name, as "
        "`add<2>` is in `void ns::add<2>(float*)`.",
    )


@dataclass(frozen=True)
class Kernels:
    """This is the value of `kernels`, in either of its forms."""

    pattern: re.Pattern[str] | Template
    is_full: bool  # the pattern is searched for in the whole name. If not, it must match all of the bare name


def kernels(written: Any) -> Kernels | None:
    """Return the choice of kernels, or None if the mapping makes none."""
    is_mapping = isinstance(written, dict) and (written == {"full": None} or not unquoted_placeholder(written))
    if not is_mapping:
        return Kernels(_pattern_or_template(written), is_full=False)
    pattern = fields.read_section(FullNames, written).full
    return Kernels(pattern, is_full=True) if pattern else None
