"""Tells the programs that run a script from those that do the work themselves."""

import functools
import re
from pathlib import Path

_INTERPRETER = re.compile(
    r"(python|pypy|py|bash|sh|dash|zsh|perl|ruby|julia|node|rscript|lua|octave|pwsh|env|uv)[0-9.]*"
)
_ELF = b"\x7fELF"


def is_interpreter(program: Path) -> bool:
    return bool(_INTERPRETER.fullmatch(program.name.lower().removesuffix(".exe")))


@functools.lru_cache(1024)
def is_compiled(program: str) -> bool:
    """Return whether a path is that of a compiled Linux program which is no interpreter."""
    path = Path(program)
    if is_interpreter(path):
        return False
    try:
        with path.open("rb") as file:
            return file.read(len(_ELF)) == _ELF
    except OSError:
        return False
