"""This module lets a name have dots, as `model.lr` has, although a dot also leads from a key to one within it.

Under the keys that hold the user's names, `model: {lr: 1}` and `model.lr: 1` mean the same, and the second is kept.
"""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

from sweeper.config.fields import field_name
from sweeper.config.keys import Holds
from sweeper.config.schema import Campaign, keys_holding
from sweeper.config.template import Template
from sweeper.config.yaml_file import unquoted_placeholder
from sweeper.errors import SweeperError, under

log = logging.getLogger("sweeper")

# Each of these holds a mapping from names to values, or a list of such mappings.
KEYS_OF_NAMES = ("params", "points", "derive", "baseline", "better", "verify.against")


def split_at_name(key: str) -> tuple[str, str] | None:
    """Return the key and the name that an override such as params.model.lr sets, or None if it sets no name."""
    for key_of_names in KEYS_OF_NAMES:
        if key.startswith(f"{key_of_names}."):
            return key_of_names, key.removeprefix(f"{key_of_names}.")
    return None


def with_flat_names(written: Any, key: str = "") -> Any:
    """Return what was written for a key, or for the whole campaign, with its nested names joined by dots."""
    if key in KEYS_OF_NAMES:
        with under(key):
            return list(map(_flat, written)) if isinstance(written, list) else _flat(written)
    prefix = f"{key}." if key else ""
    leads_to_names = any(key_of_names.startswith(prefix) for key_of_names in KEYS_OF_NAMES)
    if not leads_to_names or not isinstance(written, dict):
        return written
    return {inner_key: with_flat_names(entry, f"{prefix}{inner_key}") for inner_key, entry in written.items()}


def _flat(written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    flat: dict[Any, Any] = {}
    for name, entry in written.items():
        entries = {name: entry}
        if isinstance(entry, dict) and entry and not unquoted_placeholder(entry):
            entries = {f"{name}.{inner_name}": value for inner_name, value in _flat(entry).items()}
        repeated = entries.keys() & flat.keys()
        if repeated:
            raise SweeperError(f"'{min(repeated)}' is given twice, once with dots and once nested. Keep one.")
        flat |= entries
    return flat


def with_dotted_braces_as_text(campaign: Campaign) -> Campaign:
    """Return a campaign in which {x.shape} is plain text, unless some of its own names have dots.

    Such braces are common in a line of Python. Beside a name with dots, they are more likely a misspelt placeholder.
    """
    if any("." in name for name in (*campaign.parameters, *campaign.derive)):
        return campaign
    changed = {}
    for key_name in keys_holding(Holds.TEMPLATES):
        for place, names in campaign.names_used_by(key_name).items():
            dotted_names = sorted(name for name in names if "." in name)
            if dotted_names:
                log.warning(
                    f"In {place}, {{{dotted_names[0]}}} is passed on as text, since no parameter has that name."
                )
                changed[field_name(key_name)] = _escaped(getattr(campaign, field_name(key_name)))
    return dataclasses.replace(campaign, **changed) if changed else campaign


def _escaped(value: Any) -> Any:
    """Return a key's value with the dotted placeholders of all its templates turned into text."""
    if isinstance(value, Template):
        return value.with_text_for({name for name in value.names if "." in name})
    if isinstance(value, Mapping):
        return {name: _escaped(entry) for name, entry in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_escaped, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        entries = {field.name: _escaped(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return dataclasses.replace(value, **entries)
    return value
