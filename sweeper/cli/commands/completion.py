"""`sweeper completion` prints the shell code that calls `sweeper.cli.tab_completion` when Tab is pressed."""

from argparse import ArgumentParser, Namespace

from sweeper.cli.exit_status import ExitStatus

SUMMARY = "Print the code that makes a shell complete commands, options and campaign keys."
EXAMPLES = (
    "sweeper completion fish | source     # in ~/.config/fish/config.fish",
    'eval "$(sweeper completion bash)"    # in ~/.bashrc',
    'eval "$(sweeper completion zsh)"     # in ~/.zshrc, after compinit',
)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell that is to read the code")


def handle(arguments: Namespace) -> ExitStatus:
    import argcomplete

    print(argcomplete.shellcode(["sweeper"], shell=arguments.shell))
    return ExitStatus.OK
