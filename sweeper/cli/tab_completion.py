"""This module answers the shell when the user presses Tab. It is imported only then.

The shell code from `sweeper completion` starts sweeper with the unfinished line in its environment. argcomplete reads
that, and finds the commands, options and files that fit from the parsers. The words of a campaign and the names of
columns are added here.
"""

import os
from argparse import Action, ArgumentParser, Namespace

import argcomplete

from sweeper.cli import options
from sweeper.cli.registry import all_commands

_OPTIONS_OF_COLUMNS = ("columns", "pivot", "sort", "metrics")


class _Finder(argcomplete.CompletionFinder):
    """This finder offers campaigns and overrides wherever `run` and `plan` accept them.

    A completer on their argument would not do, since argcomplete takes that argument to end at the next option.
    """

    def collect_completions(
        self, active_parsers: list[ArgumentParser], parsed_args: Namespace, cword_prefix: str
    ) -> list[str]:
        option = _open_option_of_columns(active_parsers[-1])
        if option and not cword_prefix.startswith("-"):
            from sweeper.cli.column_completion import column_words  # it imports pandas, which is slow

            return column_words(cword_prefix, option, parsed_args, _words_before_cursor())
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


def _open_option_of_columns(parser: ArgumentParser) -> Action | None:
    """Return the option whose value is at the cursor, if that is one of `run` or `show` which takes columns."""
    words = _words_before_cursor()
    if words[1:2] not in (["run"], ["show"]) or "--" in words:
        return None
    return next((action for action in _open_options(parser) if action.dest in _OPTIONS_OF_COLUMNS), None)


def _open_options(parser: ArgumentParser) -> list[Action]:
    open_actions = getattr(parser, "active_actions", [])  # argcomplete notes here what could take the next word
    return [action for action in open_actions if action.option_strings]


def _expects_campaign_word(parser: ArgumentParser, prefix: str) -> bool:
    """Return whether the word at the cursor is a campaign or an override: no option, option's value or program."""
    if not options.takes_campaign(parser) or prefix.startswith("-") or "--" in _words_before_cursor():
        return False
    return not _open_options(parser)


def _words_before_cursor() -> list[str]:
    _quote, _prefix, _suffix, words, _break = argcomplete.split_line(
        os.environ["COMP_LINE"], int(os.environ["COMP_POINT"])
    )
    return words
