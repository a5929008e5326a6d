"""This module tells the programs that run a script from those that do the work themselves."""

import re
from pathlib import Path

_INTERPRETER_NAME = re.compile(
    r"(python|pypy|py|bash|sh|dash|zsh|perl|ruby|julia|node|rscript|lua|octave|pwsh|env|uv)[0-9.]*"
)


def is_interpreter(program: Path) -> bool:
    """Return whether a program has the name of a known interpreter, with or without a version, as python3.12 does."""
    name = program.name.lower().removesuffix(".exe")
    return bool(_INTERPRETER_NAME.fullmatch(name))
