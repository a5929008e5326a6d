"""This module finds the names of a function's arguments without running it. They spell the columns of `points`."""

import ast
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sweeper.config.readers import Function


def arguments_in_file(function: Function, root: Path) -> list[str]:
    """Return the arguments that a function's file declares for it."""
    try:
        tree = ast.parse((root / function.file).read_bytes())
    except (OSError, SyntaxError, ValueError):  # a pickle declares none, and a launch tells what is wrong with a file
        return []
    own_name = function.name.rpartition(".")[2]
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == own_name:
            names += [argument.arg for argument in (*node.args.args, *node.args.kwonlyargs)]
    return names


def arguments_of(function: Callable[..., Any]) -> list[str]:
    """Return the arguments of a function that the caller has at hand."""
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # some built-in functions have no signature
        return []
