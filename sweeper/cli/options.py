"""These functions add the options that several commands share, and read their values."""

import re
from argparse import ArgumentParser
from collections.abc import Sequence

from sweeper import bundled
from sweeper.cli.output_format import Format
from sweeper.errors import SweeperError
from sweeper.model import TIME_OBJECTIVES

POINT_HELP = "best (the default), worst, or enough name=value,name=value to pick one point"

_COMMON_FORMATS = (Format.TABLE, Format.CSV, Format.JSON, Format.MARKDOWN)


def add_store(parser: ArgumentParser) -> None:
    parser.add_argument("directory", metavar="DIR", help="the folder of the results, such as outputs/NAME")


def add_format(parser: ArgumentParser, *further_formats: Format) -> None:
    """Add --format, with the four formats that every table has and any further ones."""
    parser.add_argument(
        "--format",
        choices=[output_format.value for output_format in (*_COMMON_FORMATS, *further_formats)],
        default=Format.TABLE.value,
        help="how to print the answer (default: table)",
    )


def add_objective(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--objective", choices=TIME_OBJECTIVES, help="which time counts, where points differ in their number of calls"
    )


def add_kernel(parser: ArgumentParser) -> None:
    parser.add_argument("--kernel", metavar="REGEX", help="keep only the kernels whose name contains this")


def add_better(parser: ArgumentParser, help_text: str) -> None:
    parser.add_argument("--better", choices=("higher", "lower"), help=help_text)


def add_program(parser: ArgumentParser, explanation: str) -> None:
    """Let a program and its arguments follow --. They become the list `program`, and the help explains them."""
    parser.description = f"{parser.description}\n{explanation}"
    parser.set_defaults(program=[])


def takes_program(parser: ArgumentParser) -> bool:
    return parser.get_default("program") is not None


def add_campaign_words(parser: ArgumentParser, help_text: str) -> None:
    """Add the words that say which campaign is meant, which `campaign_arguments.campaign_from` reads."""
    parser.add_argument("campaign_words", nargs="*", default=[], metavar="CAMPAIGN|KEY=VALUE", help=help_text)


def add_campaign(parser: ArgumentParser) -> None:
    """Add the arguments of the commands that run a campaign, or that would."""
    samples = ", ".join(bundled.choices("campaign"))
    add_campaign_words(parser, f"a campaign's file, or one of {samples}; and overrides of its keys")
    add_program(parser, "A program to run, with {placeholders}, may follow --.")
    parser.add_argument("--out", metavar="DIR", help="the folder for the results (default: outputs/NAME)")
    parser.add_argument(
        "--cfg", nargs="?", const="job", choices=("job", "all"), help="print the composed campaign, and stop"
    )
    parser.add_argument("-m", "--multirun", action="store_true", help="Hydra's option, which changes nothing here")


def takes_campaign(parser: ArgumentParser) -> bool:
    return parser.get_default("campaign_words") is not None


def add_verdict_options(parser: ArgumentParser) -> None:
    """Add the options of the commands that judge whether something got better or worse."""
    parser.add_argument(
        "--metric", help=f"what to judge: a metric, {' or '.join(TIME_OBJECTIVES)} (default: the objective)"
    )
    add_better(parser, "the metric's direction, where the campaign has not said")
    parser.add_argument(
        "--threshold", default="2%", help="the smallest change that matters, such as 5%% or 0.05 (default: 2%%)"
    )
    add_format(parser, Format.JUNIT)


def split_at_commas(values: Sequence[str] | None) -> list[str]:
    """Return the words of an option that may be given several times, each time with several words."""
    if not values:
        return []
    return [word.strip() for word in ",".join(values).split(",")]


def threshold_fraction(text: str) -> float:
    """Return --threshold as a fraction. 5% and 0.05 are the same, and so is 5, since nobody means 500%."""
    match = re.fullmatch(r"(?P<number>[0-9]*\.?[0-9]+) ?(?P<percent_sign>%?)", text)
    if not match:
        raise SweeperError(f"--threshold '{text}' is not a size such as 2% or 0.02.")
    number = float(match["number"])
    return number / 100 if match["percent_sign"] or number >= 1 else number
