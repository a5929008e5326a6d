"""This module lists the commands, and makes each one's parser from its module in `sweeper.cli.commands`."""

import argparse
import importlib
import keyword
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn

from sweeper.cli.exit_status import ExitStatus
from sweeper.errors import SweeperError

# `sweeper --help` lists them in this order.
COMMAND_NAMES = (
    "run",
    "plan",
    "init",
    "status",
    "cancel",
    "show",
    "output",
    "calls",
    "explain",
    "best",
    "report",
    "compare",
    "history",
    "merge",
    "edit",
    "import",
    "occupancy",
    "metrics",
    "doctor",
    "completion",
)


class Parser(argparse.ArgumentParser):
    """This parser reports a mistake in one line, as sweeper does any other, and not under the whole usage."""

    def error(self, message: str) -> NoReturn:
        raise SweeperError(f"{message}. See `{self.prog} --help`.")


@dataclass(frozen=True)
class Command:
    """A command is one thing that can follow `sweeper`, with all that its help and the manual say of it."""

    name: str
    summary: str
    examples: Sequence[str]
    parser: argparse.ArgumentParser
    handle: Callable[[argparse.Namespace], ExitStatus]


def load_command(name: str) -> Command:
    """Return the command with one of `COMMAND_NAMES`."""
    module_name = f"{name}_" if keyword.iskeyword(name) else name
    module = importlib.import_module(f"sweeper.cli.commands.{module_name}")
    parser = Parser(
        prog=f"sweeper {name}",
        description=module.SUMMARY,
        epilog="\n  ".join(["example:", *module.EXAMPLES]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    module.add_options(parser)
    return Command(name=name, summary=module.SUMMARY, examples=module.EXAMPLES, parser=parser, handle=module.handle)


def all_commands() -> list[Command]:
    """Return every command, in the order in which `sweeper --help` lists them."""
    return [load_command(name) for name in COMMAND_NAMES]
