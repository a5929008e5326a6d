"""These functions add or rename a parameter in a campaign as it was written, for `sweeper edit`."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from sweeper.config.fields import keys_of
from sweeper.config.keys import Holds
from sweeper.config.schema import KEYS
from sweeper.config.yaml_file import map_text, unquoted_placeholder
from sweeper.model import Value
from sweeper.space.names import NAME

NewNames = Mapping[str, str]  # for each parameter that is renamed, its new name

# A `Goal` is renamed too. These of its fields name parameters, and are not keys of a campaign.
_GOAL_FIELDS = {
    "built_with": Holds.PARAMETER_NAMES,
    "scales_with": Holds.PARAMETER_NAMES,
    "reference": Holds.VALUES_BY_PARAMETER,
}
_QUOTED_TEXT_OR_NAME = re.compile(rf"""'[^']*'|"[^"]*"|(?<![\w.]){NAME}(?![\w.(])""")  # one before ( is a function


def renamed(config: Mapping[str, Any], names: NewNames) -> dict[str, Any]:
    """Return a written campaign with parameters renamed. It also takes a pass's options, or a goal."""
    return {key: _renamed_key(key, value, names) for key, value in config.items()}


def _renamed_key(key: str, value: Any, names: NewNames) -> Any:
    """Return one key's value with the new names. A key within it may hold something else than the rest of it does."""
    new_value = _renamed_value(value, _held_by(key), names)
    section = KEYS[key].section if key in KEYS else None
    if section and isinstance(value, Mapping):
        for inner_key, declaration in keys_of(section).items():
            if inner_key in value and declaration.holds is not Holds.SETTINGS:
                new_value = {**new_value, inner_key: _renamed_value(value[inner_key], declaration.holds, names)}
    return new_value


def _held_by(key: str) -> Holds | None:
    return KEYS[key].holds if key in KEYS else _GOAL_FIELDS.get(key)


def _renamed_value(value: Any, holds: Holds | None, names: NewNames) -> Any:
    if not value:
        return value
    match holds:
        case Holds.VALUES_BY_PARAMETER if isinstance(value, list):
            return [_with_renamed_keys(row, names) for row in value]
        case Holds.VALUES_BY_PARAMETER:
            return _with_renamed_keys(value, names)
        case Holds.TEMPLATES if unquoted_placeholder(value):
            return _with_renamed_keys(value, names)
        case Holds.TEMPLATES if isinstance(value, Mapping):  # a placeholder within it may have no quotes either
            return {name: _renamed_value(entry, holds, names) for name, entry in value.items()}
        case Holds.TEMPLATES if isinstance(value, list):
            return [_renamed_value(entry, holds, names) for entry in value]
        case Holds.TEMPLATES:
            return _with_renamed_texts(value, _renamed_template, names)
        case Holds.EXPRESSIONS | Holds.PARAMETER_NAMES | Holds.COLUMN_NAMES:
            return _with_renamed_texts(value, _renamed_expression, names)
    return value


def _with_renamed_keys(values: Mapping[str, Any], names: NewNames) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in values.items()}


def _with_renamed_texts(value: Any, rename: Callable[[str, NewNames], str], names: NewNames) -> Any:
    def renamed_text(text: str) -> str:
        new_text = rename(text, names)
        # The text itself is kept if it is unchanged, since it may be an `AsTyped` number.
        return text if new_text == text else new_text

    return map_text(value, renamed_text)


def _renamed_template(text: str, names: NewNames) -> str:
    def replacement(match: re.Match[str]) -> str:
        if not match["name"]:  # doubled braces
            return match[0]
        return match["opening"] + names.get(match["name"], match["name"])

    escapes = r"\{\{|\}\}|" if "{{" in text else ""
    return re.sub(rf"{escapes}(?<!\$)(?P<opening>\{{\*?)(?P<name>{NAME})(?=[:}}])", replacement, text)


def _renamed_expression(text: str, names: NewNames) -> str:
    return _QUOTED_TEXT_OR_NAME.sub(lambda match: names.get(match[0], match[0]), text)


def written_values(config: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return the name of each parameter and derived value, with the text that the campaign has for it."""
    rows = [config.get("params") or {}, config.get("derive") or {}, *(config.get("points") or ())]
    return [(name, str(written)) for row in rows for name, written in row.items()]


def with_parameters(config: Mapping[str, Any], values: Mapping[str, Value | None]) -> dict[str, Any]:
    """Return a written campaign with further parameters, which have one value each."""
    if not values:
        return dict(config)
    added = {name: [value] for name, value in values.items()}
    return {**config, "params": {**(config.get("params") or {}), **added}}
