"""This module sends a function's text along with its code, for tracebacks and for the JITs that compile text.

Only the function's own lines go. The rest of its cell may hold a password, and the pickle is kept in the store.
"""

import ast
import functools
import hashlib
import linecache
import os
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from sweeper.build.sending.introspection import codes_within, variables_of
from sweeper.build.sending.scope_writes import FunctionDefinition

_PACKAGES_THAT_READ_TEXT = {"triton", "cupyx"}
_DECORATORS_THAT_READ_TEXT = {"jit", "constexpr_function", "rawkernel"}
_HASH_DIGITS = 8  # they only tell apart the functions of one file
_REMEMBERED_TEXTS = 32  # by judgement, more cells and files than most functions draw on


class NoSource(pickle.PicklingError):
    """A kernel's text is needed, and cannot be had. The message says what to do."""


@dataclass(frozen=True)
class SourceText:
    """This is the text of one function. Stores hold pickles of this class, so its fields are part of their format."""

    file: str  # its name without its folder
    first_line: int
    text: str

    def attach_to(self, code: CodeType) -> CodeType:
        """Return the code with a file name of its own, under which `inspect` and tracebacks find this text.

        The real name will not do, since this process may also import that file, in a later version.
        """
        digest = hashlib.sha256(repr(self).encode()).hexdigest()[:_HASH_DIGITS]
        name = f"{self.file} (sent as {digest})"
        lines = ["\n"] * (self.first_line - 1) + [line + "\n" for line in self.text.removesuffix("\n").split("\n")]
        linecache.cache[name] = (len(self.text), None, lines, name)  # with no time, it is never checked against a file
        return _with_file_name(code, name)


def _with_file_name(code: CodeType, name: str) -> CodeType:
    constants = [_with_file_name(value, name) if isinstance(value, CodeType) else value for value in code.co_consts]
    return code.replace(co_filename=name, co_consts=tuple(constants))


def file_name_of(code: CodeType) -> str:
    """Return what to call a function's file. A cell's own name differs from one start of its notebook to the next."""
    return Path(code.co_filename).name if os.path.isfile(code.co_filename) else "cell"  # noqa: PTH113


def source_of(code: CodeType) -> SourceText | None:
    """Return the text of a function, or None if Python has none that can be told to be this function's."""
    lines = linecache.getlines(code.co_filename)
    text = "".join(lines)
    definitions = [node for node in _definitions_in(text) if name_and_line(node) == (code.co_name, code.co_firstlineno)]
    if len(definitions) != 1:  # two lambdas may share a line
        return None
    definition = definitions[0]
    if isinstance(definition, ast.Lambda):
        return SourceText(
            file=file_name_of(code), first_line=definition.lineno, text=f"({ast.get_source_segment(text, definition)})"
        )
    own_lines = lines[code.co_firstlineno - 1 : definition.end_lineno]
    return SourceText(file=file_name_of(code), first_line=code.co_firstlineno, text="".join(own_lines))


def required_source(code: CodeType) -> SourceText:
    """Return the text of a function that a JIT will read."""
    source = source_of(code)
    if source:
        return source
    if not linecache.getlines(code.co_filename):
        advice = "Python has not kept it. Define it in a file, or in a notebook's cell without %%time"
    elif code.co_name == "<lambda>":
        advice = "the lambda cannot be told from its line. Define it with `def`"
    else:
        advice = f"{code.co_filename} has been edited since it was loaded. Load it again"
    raise NoSource(f"the text of {code.co_name} is needed to compile a kernel, and {advice}.")


@functools.lru_cache(_REMEMBERED_TEXTS)
def _definitions_in(text: str) -> list[FunctionDefinition]:
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, FunctionDefinition)]
    except (SyntaxError, ValueError):  # the file may be in the middle of an edit
        return []


def name_and_line(definition: FunctionDefinition) -> tuple[str, int]:
    """Return a definition's name and first line, as its code object has them."""
    if isinstance(definition, ast.Lambda):
        return "<lambda>", definition.lineno
    return definition.name, min(node.lineno for node in (definition, *definition.decorator_list))


def _parse(text: str) -> ast.stmt:
    """Return the tree of one function's text, which may be indented."""
    if not text[:1].isspace():
        return ast.parse(text).body[0]
    block = ast.parse(f"if True:\n{text}").body[0]
    assert isinstance(block, ast.If)
    return block.body[0]


def without_layout(text: str) -> str:
    """Return a function's text without its comments, its spacing and its own decorators."""
    definition = _parse(text)
    if isinstance(definition, ast.FunctionDef):
        definition.decorator_list = []
    return ast.unparse(definition)


def number_of_decorators(text: str) -> int:
    return len(getattr(_parse(text), "decorator_list", ()))


def globals_named_in(text: str, function: FunctionType) -> dict[str, Any]:
    """Return the globals that a function's text names, apart from those in its own decorators."""
    definition = _parse(without_layout(text))
    local_names: set[str] = set()
    for code in codes_within(function.__code__):
        local_names.update(code.co_varnames, code.co_cellvars, code.co_freevars)
    names = set(_names_in(definition)) - local_names
    if isinstance(definition, ast.FunctionDef):  # a default may have the name of its parameter, as in BLOCK=BLOCK
        names.update(_names_in(definition.args))
    return {name: function.__globals__[name] for name in sorted(names) if name in function.__globals__}


def _names_in(tree: ast.AST) -> Iterator[str]:
    return (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))


def source_with_kernels(function: FunctionType) -> SourceText | None:
    """Return the text of a function that may define a kernel from text when it is called, and None for any other."""
    inner_codes = list(codes_within(function.__code__))[1:]
    if all(code.co_name.startswith("<") for code in inner_codes):  # lambdas and comprehensions
        return None
    names = {name for code in codes_within(function.__code__) for name in code.co_names}  # with those that it imports
    for value in variables_of(function).values():
        if isinstance(value, ModuleType):
            names.add(value.__name__)
        elif isinstance(value, FunctionType):
            names.update((str(value.__module__), value.__name__))
    packages = {name.partition(".")[0] for name in names}
    if packages.isdisjoint(_PACKAGES_THAT_READ_TEXT) or names.isdisjoint(_DECORATORS_THAT_READ_TEXT):
        return None
    return required_source(function.__code__)
