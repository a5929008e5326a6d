"""`sweeper metrics` prints the shared names of metrics, beside each profiler's own."""

from argparse import ArgumentParser, Namespace

from sweeper import bundled
from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format
from sweeper.passes import Role

SUMMARY = "List the metric names that work on both nvprof and ncu."
EXAMPLES = ("sweeper metrics dram",)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("text", nargs="?", default="", metavar="TEXT", help="list only the metrics that mention this")
    options.add_format(parser)


def handle(arguments: Namespace) -> ExitStatus:
    import pandas as pd

    from sweeper.cli.printing.frames import print_frame
    from sweeper.cli.printing.sentences import print_notes

    rows = _rows()
    matching = [row for row in rows if arguments.text.lower() in " ".join(row.values()).lower()]
    output_format = Format(arguments.format)
    print_frame(pd.DataFrame(matching, columns=list(rows[0])), output_format)

    groups = ", ".join(bundled.choices("metrics"))
    note = f"Either tool's name is accepted, and other native names pass through. Groups: {groups}."
    print_notes([note, *_sections_in_words(arguments.text)], output_format)
    return ExitStatus.OK


def _sections_in_words(text: str) -> list[str]:
    """Return a sentence on the profilers' own sets of metrics whose names mention a text, or nothing if none does."""
    from sweeper.planning.metrics import section_requests

    names = [name for name in section_requests() if text.lower() in name.lower()]
    return [f"ncu's sections are accepted too: {', '.join(names)}."] if names else []


def _rows() -> list[dict[str, str]]:
    """Return a row for each metric, with a column for its name in each profiler that reads counters."""
    from sweeper.profilers import PROFILERS
    from sweeper.profilers.vocabulary.metric_names import METRICS

    profilers = [profiler for profiler in PROFILERS.values() if Role.COUNTERS in profiler.roles]
    rows = []
    for name, metric in METRICS.items():
        row = dict(vars(metric))
        for profiler in profilers:
            row[profiler.name] = profiler.reader.native_names.written.get(name, "").replace("|", " or ")
        rows.append(row)
    return rows
