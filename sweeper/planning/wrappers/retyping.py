"""What the user has typed, and the same with some keys and the command changed."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sweeper.config.overrides import is_override, parse_override
from sweeper.config.schema import Campaign
from sweeper.specs.launch import Words

_NEEDS_NO_QUOTES = re.compile(r"([\w@%+=:,./-]|\{\w+\})+")


def shell_line(words: Sequence[str]) -> str:
    """Return words as one would type them. A placeholder means nothing to a shell, and so gets no quotes."""
    return " ".join(word if _NEEDS_NO_QUOTES.fullmatch(word) else shlex.quote(word) for word in words)


def as_value(words: Sequence[str]) -> str:
    """Return words as the value of an override, in which ${ would be an interpolation."""
    return shell_line(words).replace("${", "\\${")


@dataclass(frozen=True)
class Request:
    """A request to sweeper, as far as it has to be typed again."""

    verb: str  # run, plan or init
    words: Words  # the campaign's name, the overrides and the options
    prefix: Words
    command: Words  # empty for a function
    has_campaign: bool = False  # a file or a dictionary gives further keys
    is_dictionary: bool = False

    @classmethod
    def of(cls, campaign: Campaign, verb: str, out: str | Path | None) -> "Request":
        words = campaign.typed
        if campaign.hidden and any(_key_of(word).startswith("env") for word in words):  # a secret is never printed
            variables = [f"env.{name}={value}" for name, value in campaign.resolved["env"].items()]
            words = (*(word for word in words if not _key_of(word).startswith("env")), *variables)
        if out is not None and not campaign.is_dictionary:
            words = (*words, "--out", str(out))
        return cls(
            verb,
            words,
            prefix=tuple(word.text for word in campaign.prefix.words),
            command=() if campaign.function else tuple(word.text for word in campaign.command.words),
            has_campaign=bool(campaign.source) or campaign.is_dictionary,
            is_dictionary=campaign.is_dictionary,
        )

    def with_keys(self, keys: Mapping[str, str]) -> "Request":
        """Return the request with these overrides, in place of any that it has for the same keys."""
        kept = [word for word in self.words if _key_of(word) not in keys]
        return replace(self, words=(*kept, *(f"{key}={value}" for key, value in keys.items())))

    def value_of(self, key: str) -> str | None:
        return next((parse_override(word).text for word in reversed(self.words) if _key_of(word) == key), None)

    def __str__(self) -> str:
        words = [word for word in self.words if _key_of(word) not in ("prefix", "command")]
        if self.prefix:
            words.append(f"prefix={as_value(self.prefix)}")
        elif self.has_campaign:
            words.append("prefix=null")
        if self.is_dictionary:
            overrides = [*words, f"command={as_value(self.command)}"] if self.command else words
            return f"sweeper.run(campaign, {overrides!r})"
        command = ["--", *self.command] if self.command else []
        keys = list(filter(_key_of, words))
        if self.verb == "init" and keys:  # it takes none
            line = shell_line(["sweeper", self.verb, *(word for word in words if word not in keys), *command])
            return f"{line}\nand then run the file that it writes with:\n  {shell_line(keys)}"
        return shell_line(["sweeper", self.verb, *words, *command])


def _key_of(word: str) -> str:
    return parse_override(word).key if is_override(word) else ""
