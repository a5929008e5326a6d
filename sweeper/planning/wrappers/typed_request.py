"""This module holds what the user has typed, and writes it out again with some keys and the command changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sweeper.config.overrides import is_override, parse_override
from sweeper.config.schema import Campaign
from sweeper.planning.wrappers.shell_words import shell_line
from sweeper.specs.values import Words


def as_override_value(words: Sequence[str]) -> str:
    """Return words as the value of an override, in which ${ would be an interpolation."""
    return shell_line(words).replace("${", "\\${")


@dataclass(frozen=True)
class Request:
    """This is a request to sweeper, as far as it has to be typed again. Its `str` is the line to type."""

    verb: str  # run, plan or init
    words: Words  # the campaign's name, the overrides and the options
    prefix: Words
    command: Words  # empty for a function
    has_campaign: bool = False  # a file or a dictionary gives further keys
    is_dictionary: bool = False  # it was made in Python

    @classmethod
    def of(cls, campaign: Campaign, verb: str, out: str | Path | None) -> "Request":
        """Return the request that a campaign was made by."""
        words = _typed_without_secrets(campaign)
        if out is not None and not campaign.is_dictionary:
            words = (*words, "--out", str(out))
        return cls(
            verb=verb,
            words=words,
            prefix=tuple(word.text for word in campaign.prefix.words),
            command=() if campaign.function else tuple(word.text for word in campaign.command.words),
            has_campaign=bool(campaign.source) or campaign.is_dictionary,
            is_dictionary=campaign.is_dictionary,
        )

    def with_keys(self, keys: Mapping[str, str]) -> "Request":
        """Return the request with these overrides, in place of any that it has for the same keys."""
        kept = [word for word in self.words if _key_of(word) not in keys]
        added = [f"{key}={value}" for key, value in keys.items()]
        return replace(self, words=(*kept, *added))

    def value_of(self, key: str) -> str | None:
        """Return the text of the last override of a key, or None if there is none."""
        return next((parse_override(word).text for word in reversed(self.words) if _key_of(word) == key), None)

    def __str__(self) -> str:
        words = [word for word in self.words if _key_of(word) not in ("prefix", "command")]
        if self.prefix:
            words.append(f"prefix={as_override_value(self.prefix)}")
        elif self.has_campaign:  # which may have a prefix of its own
            words.append("prefix=null")
        return self._as_python_call(words) if self.is_dictionary else self._as_command_line(words)

    def _as_python_call(self, overrides: list[str]) -> str:
        if self.command:
            overrides = [*overrides, f"command={as_override_value(self.command)}"]
        return f"sweeper.run(campaign, {overrides!r})"

    def _as_command_line(self, words: list[str]) -> str:
        command = ["--", *self.command] if self.command else []
        overrides = [word for word in words if _key_of(word)]
        if self.verb != "init" or not overrides:
            return shell_line(["sweeper", self.verb, *words, *command])

        # `init` takes no overrides, so they are left for the run.
        other_words = [word for word in words if word not in overrides]
        line = shell_line(["sweeper", self.verb, *other_words, *command])
        return f"{line}\nand then run the file that it writes with:\n  {shell_line(overrides)}"


def _typed_without_secrets(campaign: Campaign) -> Words:
    """Return the words that were typed. If they may hold a secret, `env` is given as it is stored, which hides that."""
    if not campaign.hidden:
        return campaign.typed
    other_words = [word for word in campaign.typed if not _key_of(word).startswith("env")]
    if len(other_words) == len(campaign.typed):
        return campaign.typed
    variables = [f"env.{name}={value}" for name, value in campaign.resolved["env"].items()]
    return (*other_words, *variables)


def _key_of(word: str) -> str:
    """Return the key that a word overrides, or an empty text if it is no override."""
    return parse_override(word).key if is_override(word) else ""
