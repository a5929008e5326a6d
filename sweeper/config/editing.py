"""A written campaign, or a part of one, with a parameter added or renamed."""

import re
from collections.abc import Mapping
from typing import Any

from sweeper.config.yaml_file import map_text
from sweeper.model import Value

_TEMPLATES = (
    *("command", "prefix", "env", "cwd", "stdin", "inputs", "build", "host_build"),
    *("gpus", "kernels", "profiler_args"),
)
_EXPRESSIONS = ("derive", "where", "check", "geometry", "objective", "per", "partition_by", "built_with", "scales_with")
_BY_PARAMETER = ("params", "baseline")


def renamed(config: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    def new(name: str) -> str:
        return names.get(name, name)

    def in_template(text: str) -> str:
        escapes = r"\{\{|\}\}|" if "{{" in text else ""
        pattern = rf"{escapes}(?<!\$)(\{{\*?)(\w+)(?=[:}}])"
        return re.sub(pattern, lambda found: found[1] + new(found[2]) if found[2] else found[0], text)

    def in_expression(text: str) -> str:
        return re.sub(r"""'[^']*'|"[^"]*"|\w+(?![\w(])""", lambda found: new(found[0]), text)

    def keyed(values: Mapping[str, Any]) -> dict[str, Any]:
        return {new(name): value for name, value in values.items()}

    def changed(key: str, value: Any) -> Any:
        if key in _BY_PARAMETER and value:
            return keyed(value)
        if key == "points" and value:
            return list(map(keyed, value))
        if key in _TEMPLATES and isinstance(value, dict) and list(value.values()) == [None]:
            return keyed(value)  # YAML's reading of an unquoted {name}
        change = in_template if key in _TEMPLATES else in_expression if key in _EXPRESSIONS else None
        return map_text(value, lambda text: text if change(text) == text else change(text)) if change else value

    return {key: changed(key, value) for key, value in config.items()}


def written_values(config: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return the name of each parameter and derived value, with the text that the campaign has for it."""
    rows = [config.get("params") or {}, config.get("derive") or {}, *(config.get("points") or ())]
    return [(name, str(written)) for row in rows for name, written in row.items()]


def with_parameters(config: Mapping[str, Any], values: Mapping[str, Value | None]) -> dict[str, Any]:
    added = {name: [value] for name, value in values.items()}
    return {**config, "params": {**(config.get("params") or {}), **added}} if added else dict(config)
