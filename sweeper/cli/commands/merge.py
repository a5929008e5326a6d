"""`sweeper merge` copies the results of several stores into one."""

from argparse import ArgumentParser, Namespace

from sweeper.cli.exit_status import ExitStatus

SUMMARY = "Join stores from other machines, shards or people."
EXAMPLES = ("sweeper merge a100/gemm h100/gemm --out outputs/gemm",)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("directories", nargs="+", metavar="DIR", help="the stores to join")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder, or a store to add to")


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.editor.merging import merge_stores

    print("\n".join(merge_stores(arguments.directories, arguments.out)))
    return ExitStatus.OK
