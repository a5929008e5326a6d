"""This module decides which values under `env` are hidden, and keeps them out of everything that is written."""

import functools
import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sweeper.config.template import Template
from sweeper.model import as_text

HIDDEN = "[hidden]"
_MARK = "[hidden "  # starts what stands for a hidden value in a stored path

# A secret's name has one of these as a word, or ends a word with it: HF_TOKEN and PGPASSWORD, but not MAX_TOKENS.
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY|AUTHORIZATION|COOKIE)(?![A-Z])"
    r"|(?<![A-Z])(KEY|PASS|PAT|AUTH|CREDS|JWT|DSN)(?![A-Z])"
)
_FROM_ENVIRONMENT = re.compile(r"(?<!\\)\$\{\s*oc\.env:")
_ONLY_A_VARIABLE = re.compile(r"\$\{\s*oc\.env:\s*(\w+)\s*(,[^{}]*)?\}")
_REFERENCE = re.compile(r"(?<!\\)\$\{\s*([\w.]+)\s*\}")
# Shorter values, such as the 4 of OMP_NUM_THREADS, would be found in a program's output by chance. The lengths are
# set by judgement.
_MIN_SECRET_CHARACTERS = 4
_MIN_OTHER_CHARACTERS = 8  # of a value that is hidden only because it comes from the environment
_MIN_START_CHARACTERS = 4  # of the start of a value, at the end of a text that was cut short
_SPARE_REFERENCES = 10  # a chain of references is taken for a circle once it is this much longer than the config


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name.upper()))


def reference_to(variable: str) -> str:
    """Return the interpolation that reads a variable from the environment."""
    return f"${{oc.env:{variable}}}"


def variables_in(text: str) -> list[str]:
    """Return the names of the variables that a text reads from the environment."""
    return re.findall(rf"{_FROM_ENVIRONMENT.pattern}\s*(\w+)", text)


def stand_ins(config: Mapping[str, Any]) -> dict[str, str]:
    """Return what is written in place of each hidden value of `env`, for a config that has not been interpolated."""
    variables = config.get("env")
    if not isinstance(variables, dict):  # it may be a reference to another part, as in env: ${shared.variables}
        referred = _referred_to(variables, config)
        if isinstance(referred, dict) or _comes_from_environment(variables, config):
            return stand_ins({**config, "env": referred})
        return {}

    hidden = {}
    for name, written in variables.items():
        if not isinstance(written, str | int | float):
            continue
        text = as_text(written)
        only_variable = _ONLY_A_VARIABLE.fullmatch(text)
        if is_secret_name(name) and only_variable:
            hidden[name] = reference_to(only_variable[1])  # without its default, which is a secret too
        elif is_secret_name(name) and has_fixed_text(text) and len(text) >= _MIN_SECRET_CHARACTERS:
            hidden[name] = reference_to(name)
        elif _comes_from_environment(text, config):
            hidden[name] = reference_to(name) if _REFERENCE.search(text) else text
    return hidden


def has_fixed_text(value: str) -> bool:
    """Return whether a value is more than placeholders, whose values are in every table anyway."""
    return any(isinstance(part, str) for part in Template(value).parts)


def _referred_to(value: Any, config: Mapping[str, Any]) -> Any:
    """Return the part of the config that a value such as ${shared.variables} stands for, or None."""
    reference = _REFERENCE.fullmatch(value) if isinstance(value, str) else None
    if not reference:
        return None
    part: Any = config
    for key in reference[1].split("."):
        part = part.get(key) if isinstance(part, dict) else None
    return part


def _comes_from_environment(value: Any, config: Mapping[str, Any], depth: int = 0) -> bool:
    """Return whether a value reads the environment, itself or through other keys."""
    text = str(value)
    if _FROM_ENVIRONMENT.search(text):
        return True
    if depth > len(config) + _SPARE_REFERENCES:  # the references are circular, which OmegaConf reports
        return False
    for reference in _REFERENCE.finditer(text):
        if reference[1].startswith("."):  # a relative reference is not followed, so it may lead to any value
            if _FROM_ENVIRONMENT.search(str(config)):
                return True
        elif _comes_from_environment(_referred_to(reference[0], config), config, depth + 1):
            return True
    return False


@functools.cache
def fingerprint(name: str, value: str) -> str:
    """Return what stands for a hidden value in a key. It is slow to compute, so that guesses cannot be tried on it."""
    encoded = value.encode(errors="surrogateescape")
    return hashlib.scrypt(encoded, salt=name.encode(), n=2**14, r=8, p=1, dklen=8).hex()


def _mark_of(value: str) -> str:
    return f"{_MARK}{fingerprint(_MARK, value)}]"


@dataclass(frozen=True)
class Secrets:
    """These are the hidden values that a program might print. They are cut out of whatever is kept of its output."""

    values: tuple[str, ...] = ()  # the longest first, since one may be within another

    @classmethod
    def among(cls, variables: Iterable[tuple[str, str]]) -> "Secrets":
        """Return those of these hidden variables' values that are long enough to be recognised."""
        values: set[str] = set()
        for name, value in variables:
            shortest = _MIN_SECRET_CHARACTERS if is_secret_name(name) else _MIN_OTHER_CHARACTERS
            # A message has only one line of what was printed, without the spaces round it.
            values.update(part for part in (value, *map(str.strip, value.splitlines())) if len(part) >= shortest)
        return cls(tuple(sorted(values, key=len, reverse=True)))

    def marked(self, text: str) -> str:
        """Return a path as it may be stored. `revealed` gives it back to whoever has the same values."""
        for value in self.values:
            if value in text:  # a mark is slow to make
                text = text.replace(value, _mark_of(value))
        return text

    def revealed(self, text: str) -> str:
        """Return a stored path with the values in place of their marks."""
        if _MARK in text:
            for value in self.values:
                text = text.replace(_mark_of(value), value)
        return text

    def hide(self, text: str) -> str:
        for value in self.values:
            text = text.replace(value, HIDDEN)
        return text

    def hide_in_excerpt(self, text: str) -> str:
        """Hide the values in a text that may have been cut short, and so may end in the start of one."""
        text = self.hide(text)
        for value in self.values:
            for length in range(min(len(value), len(text)), _MIN_START_CHARACTERS - 1, -1):
                if text.endswith(value[:length]):
                    return text[:-length] + HIDDEN
        return text
