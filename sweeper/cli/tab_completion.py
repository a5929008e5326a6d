"""This module answers the shell when the user presses Tab. It is imported only then.

The shell code from `sweeper completion` starts sweeper with the unfinished line in its environment. argcomplete reads
that, and finds the commands, options and files that fit from the parsers. The words of a campaign are added here.
"""

import os
from argparse import ArgumentParser, Namespace

import argcomplete

from sweeper.cli import options
from sweeper.cli.registry import all_commands


class _Finder(argcomplete.CompletionFinder):
    """This finder offers campaigns and overrides wherever `run` and `plan` accept them.

    A completer on their argument would not do, since argcomplete takes that argument to end at the next option.
    """

    def collect_completions(
        self, active_parsers: list[ArgumentParser], parsed_args: Namespace, cword_prefix: str
    ) -> list[str]:
        if not _expects_campaign_word(active_parsers[-1], cword_prefix):
            return super().collect_completions(active_parsers, parsed_args, cword_prefix)

        from sweeper.cli.campaign_completion import campaign_words  # it imports the config package, which is slow

        return campaign_words(cword_prefix)


def complete_and_exit() -> None:
    """Send the shell the ways of finishing the word at the cursor, and end this process."""
    parser = ArgumentParser(prog="sweeper")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    subparsers = parser.add_subparsers()
    for command in all_commands():
        subparsers.add_parser(command.name, help=command.summary, parents=[command.parser], add_help=False)
    _Finder()(parser, always_complete_options=False)


def _expects_campaign_word(parser: ArgumentParser, prefix: str) -> bool:
    """Return whether the word at the cursor is a campaign or an override: no option, option's value or program."""
    if not options.takes_campaign(parser) or prefix.startswith("-") or "--" in _words_before_cursor():
        return False
    open_actions = getattr(parser, "active_actions", [])  # argcomplete notes here what could take the next word
    return not any(action.option_strings for action in open_actions)


def _words_before_cursor() -> list[str]:
    _quote, _prefix, _suffix, words, _break = argcomplete.split_line(
        os.environ["COMP_LINE"], int(os.environ["COMP_POINT"])
    )
    return words
