"""YAML without the surprises of version 1.1, where `no` is false, `010` is 8 and `12:00:00` is 43200."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from sweeper import bundled
from sweeper.errors import SweeperError, under
from sweeper.model import AsTyped
from sweeper.text.files import read_text
from sweeper.text.numbers import as_typed

TYPED = "\ue000"  # a private character, put before a number's spelling so that Hydra carries it as text
MAX_NODES = 1_000_000  # with aliases expanded
MAX_NESTING = 50

_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9_]{0,30})",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]{1,2})?",
    "merge": "<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


class _Dumper(yaml.SafeDumper):
    """Quotes whatever either version would read as something other than text."""


for _tag, _pattern in _SCALARS.items():
    for _class in (_Loader, _Dumper):
        _class.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)
for _tag in ("bool", "int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: as_typed(node.value))
_Dumper.add_representer(
    AsTyped,
    lambda dumper, value: dumper.represent_scalar(dumper.resolve(yaml.ScalarNode, value, (True, False)), value),  # type: ignore[no-untyped-call]
)


def _size(node: yaml.Node, sizes: dict[int, int], depth: int = 0) -> int:
    if depth > MAX_NESTING:
        raise RecursionError
    if id(node) not in sizes:
        children = [] if isinstance(node, yaml.ScalarNode) else node.value
        if isinstance(node, yaml.MappingNode):
            keys = [key.value for key, _ in children if isinstance(key, yaml.ScalarNode)]
            if len(set(keys)) < len(keys):
                twice = next(key for key in keys if keys.count(key) > 1)
                raise SweeperError(f"the key '{twice}' appears twice. Keep one.")
            children = [part for pair in children for part in pair]
        sizes[id(node)] = 1 + sum(_size(child, sizes, depth + 1) for child in children)
    return sizes[id(node)]


def parse_yaml(text: str) -> Any:
    try:
        loader = _Loader(text)
        node = loader.get_single_node()
        if node and _size(node, {}) > MAX_NODES:
            raise SweeperError(f"its aliases expand past the limit of {MAX_NODES:,} values. Use range() or points.")
        return loader.construct_document(node) if node else None
    except RecursionError:
        raise SweeperError(f"it is nested deeper than the limit of {MAX_NESTING} levels.") from None
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        line = [*text.splitlines(), ""][min(number, len(text.splitlines()))].strip()
        if "{" in line:
            fix = 'Put quotes round a value that has a placeholder, as in command: "{binary} {n}".'
        elif "\\" in line:
            fix = "Put single quotes round a value that has a backslash."
        else:
            fix = "Check its quotes and brackets, and indent with spaces."
        raise SweeperError(f"line {number + 1} is not valid YAML ({error.problem}): {line[:200]}\n{fix}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise SweeperError(f"it is not valid YAML: {str(error).splitlines()[0]}.") from None


def yaml_text(path: Path) -> str:
    return path.read_text(encoding="utf-8") if path.is_relative_to(bundled.CONF) else read_text(path)


def read_yaml(path: Path) -> Any:
    text = yaml_text(path)
    with under(str(path)):
        return parse_yaml(text)


def dump_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)


def map_text(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def mark_typed(value: Any) -> Any:
    return map_text(value, lambda text: TYPED + text if isinstance(text, AsTyped) else text)


def restore_typed(value: Any) -> Any:
    """A spelling that was interpolated into longer text is just text."""
    return map_text(value, lambda text: as_typed(text[1:]) if text.rfind(TYPED) == 0 else text.replace(TYPED, ""))
