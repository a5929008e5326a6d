"""This module does something to a library as soon as the user's code imports it, and never imports it itself."""

import importlib.abc
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Action = Callable[[Any], None]  # it is given the module


def act_after_import(actions: Mapping[str, Action]) -> None:
    """Have an action follow the import of each of these modules, by their names. One that is imported gets it now."""
    for name, action in actions.items():
        if name in sys.modules:
            action(sys.modules[name])
    sys.meta_path.insert(0, _Finder(actions))


class _Finder(importlib.abc.MetaPathFinder):
    """This finder leaves the finding to those behind it, and only adds a step to the loading of some modules."""

    def __init__(self, actions: Mapping[str, Action]) -> None:
        self._actions = actions

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._actions:
            return None
        behind = sys.meta_path[sys.meta_path.index(self) + 1 :]
        others = [finder for finder in behind if hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._actions[name])  # type: ignore[assignment]
        return spec


class _Loader:
    """This loader is another one in every respect, and then acts on the module."""

    def __init__(self, loader: importlib.abc.Loader, action: Action) -> None:
        self._loader = loader
        self._action = action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        self._action(module)
