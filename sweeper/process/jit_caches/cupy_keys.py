"""CuPy's key has a kernel's text and options, but not the user's headers that the text includes.

On a hit those would not even be read, so the launch would not be seen to depend on them.
"""

import hashlib
import inspect
import os
import re
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from sweeper.dependencies.places import is_installed_code

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)
_INCLUDE_BY_MACRO = re.compile(rb"^[ \t]*#[ \t]*include[ \t]+\w", re.MULTILINE)
_FOLDER_OPTION = re.compile(r"(?:^|\n)(?:-I|--include-path)[= \n]?([^\n]+)")  # among options with a line each
_HEADER_OPTION = re.compile(r"(?:^|\n)(?:-include|--pre-include)[= \n]([^\n]+)")


def complete_keys(_cupy: ModuleType) -> None:
    """End each kernel that includes the user's headers with a comment that has their hash."""
    compiler = sys.modules.get("cupy.cuda.compiler")
    cupys_compile = getattr(compiler, "_compile_with_cache_cuda", None)
    if not cupys_compile or list(inspect.signature(cupys_compile).parameters)[:2] != ["source", "options"]:
        os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
        return

    def compile_with_headers(source: str, options: Sequence[str], *more: Any, **settings: Any) -> Any:
        headers = _users_headers(source, options)
        if any(map(_INCLUDE_BY_MACRO.search, [source.encode(), *headers])):  # only compiling it tells what it reads
            source += f"\n// {uuid.uuid4()}\n"
        elif headers:
            source += f"\n// {hashlib.sha256(repr(headers).encode()).hexdigest()}\n"
        return cupys_compile(source, options, *more, **settings)

    vars(compiler)["_compile_with_cache_cuda"] = compile_with_headers


def _users_headers(source: str, options: Sequence[str]) -> list[bytes]:
    """Return the content of each header of the user's that a text may include, directly or through another."""
    option_lines = "\n".join(options)
    folders = [Path(folder).absolute() for folder in _FOLDER_OPTION.findall(option_lines)]
    users_folders = [folder for folder in folders if not _is_installed(folder)]

    contents: dict[Path, bytes] = {}
    names = [*_included_by(source.encode()), *_HEADER_OPTION.findall(option_lines)]
    pending = [(name, Path.cwd()) for name in names]  # each with the folder of the text that includes it
    while pending:
        name, beside = pending.pop()
        for folder in (beside, *users_folders):
            header = (folder / name).resolve()
            if header not in contents and header.is_file():
                contents[header] = header.read_bytes()
                pending += [(inner, header.parent) for inner in _included_by(contents[header])]
    return list(contents.values())


def _included_by(text: bytes) -> list[str]:
    return [name.decode(errors="surrogateescape") for name in _INCLUDE.findall(text)]


def _is_installed(folder: Path) -> bool:
    """Return whether a folder of headers is a package's or the CUDA toolkit's."""
    return is_installed_code(f"{folder}/") or (folder / "cuda_runtime.h").exists()
