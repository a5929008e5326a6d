"""Tells the programs that run a script from those that do the work themselves."""

import re
from pathlib import Path

_INTERPRETER = re.compile(
    r"(python|pypy|py|bash|sh|dash|zsh|perl|ruby|julia|node|rscript|lua|octave|pwsh|env|uv)[0-9.]*"
)


def is_interpreter(program: Path) -> bool:
    return bool(_INTERPRETER.fullmatch(program.name.lower().removesuffix(".exe")))
