"""This module reads the command line's overrides. They are Hydra's, but no key needs a +, and text needs no quotes."""

import re
from dataclasses import dataclass
from typing import Any

from sweeper.config.axes import hydra_values, split_commas
from sweeper.config.fields import keys_of
from sweeper.config.keys import Key, Syntax
from sweeper.config.schema import KEYS
from sweeper.config.yaml_file import parse_yaml
from sweeper.errors import SweeperError

_OVERRIDE = re.compile(r"(?P<prefix>\+{0,2}|~)(?P<key>[^\W\d][\w./@-]*)(?:=(?P<text>.*))?", re.DOTALL)
_DELETE = "~"
_SYNTAX_OF_ENTRIES = {Syntax.TEXTS: Syntax.TEXT, Syntax.PATTERNS: Syntax.PATTERN}


@dataclass(frozen=True)
class Override:
    """An override is one word of the command line, which sets a key as in `key=text`, or deletes it as in `~key`."""

    key: str  # with dots between the levels, as in params.n
    text: str
    delete: bool

    @property
    def value(self) -> Any:
        """Return the text as a file would have it, read in the syntax that its key declares."""
        top_key, _, inner_key = self.key.partition(".")
        if top_key not in KEYS:
            return _read(self.text, Syntax.VALUE)
        if not inner_key:
            return _read_whole(self.text, KEYS[top_key])
        return _read_entry(self.text, KEYS[top_key], inner_key)


def is_override(word: str) -> bool:
    match = _OVERRIDE.fullmatch(word)
    if not match:
        return False
    return match["text"] is not None or match["prefix"] == _DELETE


def parse_override(word: str) -> Override:
    match = _OVERRIDE.fullmatch(word)
    if not match or not is_override(word):
        raise SweeperError(f"'{word}' is not an override. Write key=value, and put a program to run after --.")
    return Override(key=match["key"], text=match["text"] or "", delete=match["prefix"] == _DELETE)


def _read_whole(text: str, key: Key) -> Any:
    """Return the value of a key. If that is a pattern, it may also be a mapping, as in kernels={full: add<2>}."""
    if key.override_syntax is Syntax.PATTERN and key.section:
        entry = re.fullmatch(r"\{\s*(?P<key>\w+)\s*:\s*(?P<text>.*?)\s*\}", text, re.DOTALL)
        if entry and entry["key"] in keys_of(key.section):
            return {entry["key"]: _read(entry["text"], Syntax.PATTERN)}
    return _read(text, key.override_syntax)


def _read_entry(text: str, outer: Key, inner_key: str) -> Any:
    """Return the value of a key within another, such as params.n or search.from."""
    syntax = outer.override_syntax
    section_keys = keys_of(outer.section) if outer.section else {}
    if syntax is Syntax.SWEEPS:
        return text  # it is read as sweep grammar later, just as in a file
    if inner_key in section_keys and (syntax is Syntax.VALUE or section_keys[inner_key].syntax is Syntax.VALUE):
        return _read(text, section_keys[inner_key].override_syntax)
    if syntax is Syntax.PATTERNS:
        first_key = re.match(r"\{\s*(\w+)\s*:", text)
        if first_key and first_key[1] in section_keys:  # {pattern: ..., take: ...} is no regular expression
            return _read(text, Syntax.VALUE)
    return _read(text, _SYNTAX_OF_ENTRIES.get(syntax, syntax))


def _read(text: str, syntax: Syntax) -> Any:
    is_list = text.startswith("[") and syntax is not Syntax.PATTERN
    is_mapping = text.startswith("{") and syntax not in (Syntax.TEXT, Syntax.PATTERN)
    if is_list or is_mapping or text.startswith(("'", '"')):
        values = hydra_values(text)
        if values:
            return values[0] if len(values) == 1 else values
        return _read_beyond_hydra(text) if is_list or is_mapping else text

    if syntax is Syntax.LIST and "," in text:
        return [_read(part, Syntax.VALUE) for part in split_commas(text)]
    is_one_word = re.fullmatch(r"[\w.+-]+", text) and text != "-"  # YAML would read a lone - as a list
    if text == "null" or (is_one_word and syntax in (Syntax.VALUE, Syntax.LIST)):
        return parse_yaml(text)
    return text


def _read_beyond_hydra(text: str) -> Any:
    """Read a list or a mapping that Hydra's grammar refuses, such as [x < 4]."""
    try:
        return parse_yaml(text)
    except SweeperError:
        if text.startswith("[") and text.endswith("]"):
            return split_commas(text[1:-1])
        return text
