"""This module declares and reads the entries of `hosts`."""

import re
from dataclasses import dataclass
from typing import Any

from sweeper.config import fields
from sweeper.config.fields import key, list_of, read_section, text
from sweeper.errors import SweeperError

# ssh hands a name to the shell of a ProxyCommand, so it has only what a host, an address or a user's name needs.
_NAME = re.compile(r"(?!-)[\w.@:%+\[\]/-]+")


def _name(written: Any) -> str:
    name = text(written).strip()
    if not _NAME.fullmatch(name):
        raise SweeperError(
            f"'{name}' cannot name a host. Write it as you would after `ssh`, and put any options in ~/.ssh/config."
        )
    return name


@dataclass(frozen=True)
class Host:
    """A host is another machine, which the user's ssh can reach."""

    name: str = key(_name, "", description="This is the host as `ssh` takes it: an alias, a name or `user@name`.")
    python: str = key(
        text,
        "",
        default_text="the first Python 3.10 or later on its `PATH`",
        description="This Python runs sweeper on the host, and a `function` imports its packages.",
    )
    setup: tuple[str, ...] = key(
        list_of(text),
        (),
        description="The host's shell runs these lines first, such as `module load cuda`.",
    )


def _host(written: Any) -> Host:
    host = read_section(Host, written if isinstance(written, dict) else {"name": written})
    if not host.name:
        raise SweeperError("an entry has no name. Write it as NAME, or as {name: NAME, python: PATH}.")
    return host


def hosts(written: Any) -> tuple[Host, ...]:
    entries = fields.list_of(_host)(written)
    names = [host.name for host in entries]
    for name in names:
        if names.count(name) > 1:
            raise SweeperError(f"{name} is listed twice. Each host measures every point, so list it once.")
    return entries
