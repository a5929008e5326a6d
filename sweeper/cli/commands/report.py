"""`sweeper report` writes the results as a web page."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.errors import SweeperError

SUMMARY = "Write DIR/report.html: one page of charts that works offline."
EXAMPLES = ("sweeper report outputs/pi",)

_TYPES_OF_A_PAGE = ("text/html", "text/plain", "application/xhtml+xml")


def add_options(parser: ArgumentParser) -> None:
    options.add_store(parser)
    options.add_objective(parser)
    parser.add_argument("--output", metavar="FILE", help="write the page to this file instead")


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.report.page import page
    from sweeper.store.folder import Store

    if arguments.output:
        _refuse_name_of_another_format(arguments.output)
    store = Store.open(arguments.directory)
    html = page(store, arguments.objective)
    if arguments.output:
        Path(arguments.output).write_text(html, encoding="utf-8")
        print(arguments.output)
    else:
        store.write_text(store.report_file, html)
        print(Path(store.shown, store.report_file.name))
    return ExitStatus.OK


def _refuse_name_of_another_format(file: str) -> None:
    """Refuse a name such as report.pdf, under which a page would not open."""
    import mimetypes

    media_type, _encoding = mimetypes.guess_type(file)
    if media_type and media_type not in _TYPES_OF_A_PAGE:
        raise SweeperError(
            f"--output '{file}': a report is a web page, so end its name in .html. For a picture, use a "
            "chart's PNG or SVG button; for a PDF, print the page; for a spreadsheet, use `sweeper show --output`."
        )
