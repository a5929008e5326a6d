"""This module declares and reads the keys under `service`."""

from dataclasses import dataclass
from typing import Any

from sweeper.config import fields
from sweeper.config.fields import key, read_section
from sweeper.config.keys import Syntax
from sweeper.config.template import Command, Template
from sweeper.errors import SweeperError

PORT = "port"  # the placeholder for a free port, unless the campaign has a value of that name
DEFAULT_TIMEOUT_SECONDS = 600.0  # by judgement, enough for a large model on a slow disk


def _ready(written: Any) -> Template:
    """Read a regular expression that may have placeholders."""
    if not fields.text(written):
        raise SweeperError("an empty pattern would match every output. Write null for none.")
    template = fields.template(written)
    fields.pattern("".join(part if isinstance(part, str) else "0" for part in template.parts))
    return template


@dataclass(frozen=True)
class Service:
    """A service is a process, such as a server, that runs beside the launches."""

    command: Command = key(
        fields.command,
        Command(),
        syntax=Syntax.TEXT,
        description="This is the service's program with its arguments. Here and in the launches, `{port}` is a free "
        "port.",
    )
    ready: Template | None = key(
        _ready,
        None,
        syntax=Syntax.PATTERN,
        default_text="it listens on `{port}`",
        description="The launches begin once the service has printed a match of this regular expression, which may "
        "have placeholders.",
    )
    timeout: float | None = key(
        fields.positive,
        DEFAULT_TIMEOUT_SECONDS,
        default_text=f"`{DEFAULT_TIMEOUT_SECONDS:g}`",
        null_is_none=True,
        description="A point fails if its service is not ready after this many seconds. `null` sets no limit.",
    )


def service(written: Any) -> Service:
    if not isinstance(written, dict):
        raise SweeperError("give the program as service.command, and what it prints once it is ready as service.ready.")
    section = read_section(Service, written)
    if not section.command.words:
        raise SweeperError("command is missing. Name the program to start, as in command: ./server --port {port}.")
    return section
