"""Overrides from the command line, in Hydra's syntax. No key needs a +, and plain text needs no second quoting."""

import re
from dataclasses import dataclass
from typing import Any

from sweeper.config.axes import hydra_values, split_commas
from sweeper.config.schema import KEYS
from sweeper.config.yaml_file import parse_yaml
from sweeper.errors import SweeperError

_OVERRIDE = re.compile(r"(\+{0,2}|~)([^\W\d][\w./@-]*)(?:=(.*))?", re.DOTALL)


@dataclass(frozen=True)
class Override:
    key: str
    text: str
    delete: bool

    @property
    def value(self) -> Any:
        top, _, inner = self.key.partition(".")
        form = KEYS[top].override if top in KEYS else "value"
        if inner and form == "sweeps":
            return self.text  # read as sweep grammar, just as in a file
        if self.key == "search.from":
            form = "text"
        if form == "patterns" and re.match(r"\{\s*(pattern|take|decimal)\s*:", self.text):
            return _value(self.text, "value")
        return _value(self.text, {"texts": "text", "patterns": "pattern"}.get(form, form) if inner else form)


def is_override(word: str) -> bool:
    match = _OVERRIDE.fullmatch(word)
    return bool(match and (match[3] is not None or match[1] == "~"))


def parse_override(word: str) -> Override:
    match = _OVERRIDE.fullmatch(word)
    if not match or not is_override(word):
        raise SweeperError(f"'{word}' is not an override. Write key=value, and put a program to run after --.")
    return Override(match[2], match[3] or "", match[1] == "~")


def _value(text: str, form: str) -> Any:
    structured = (text[:1] == "[" and form != "pattern") or (text[:1] == "{" and form not in ("text", "pattern"))
    if structured or text[:1] in ("'", '"'):
        if parsed := hydra_values(text):
            return parsed[0] if len(parsed) == 1 else parsed
        try:
            return parse_yaml(text) if structured else text
        except SweeperError:
            return split_commas(text[1:-1]) if text[0] + text[-1] == "[]" else text
    if form == "list" and "," in text:
        return [_value(part, "value") for part in split_commas(text)]
    if text == "null" or (form in ("value", "list") and re.fullmatch(r"[\w.+-]+", text) and text != "-"):
        return parse_yaml(text)
    return text
