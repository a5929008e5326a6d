"""This module declares and reads the keys under `service`."""

from dataclasses import dataclass
from typing import Any

from sweeper.config import fields
from sweeper.config.fields import key, read_section
from sweeper.config.template import Command


@dataclass(frozen=True)
class Service:
    """A service is a process, such as a server, that runs beside the launches."""

    command: Command = key(fields.command, Command(), description="This is the service's program with its arguments.")


def service(written: Any) -> Service:
    return read_section(Service, written)
