"""This module picks the parser for each of ncu's files: a log, or a report."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.gpu.toolkit import output_of
from sweeper.model import Profile, Sample
from sweeper.passes import SUMMARY
from sweeper.profilers.ncu import advice, packed_floats, report, sections
from sweeper.profilers.ncu.command import REPORT_SUFFIX, chosen_calls, csv_options
from sweeper.profilers.ncu.complaints import COMPLAINTS, refused_among, with_refusals_as_errors
from sweeper.profilers.ncu.installation import INSTALLATION
from sweeper.profilers.ncu.kernel_call import NOT_COUNTERS
from sweeper.profilers.ncu.log import parse_log
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.reading import LogReader
from sweeper.profilers.request import Request
from sweeper.profilers.vocabulary.metric_names import METRICS
from sweeper.text.numbers import Numbers

# sweeper asks for these beside the user's metrics, so it is no failure to lack them.
_ADDED_BY_SWEEPER = {*packed_floats.NAMES, "replay_duration"}


class NcuReader(LogReader):
    """This reads the logs and reports of ncu."""

    name = "ncu"
    text_clue = r"==(prof|error|warning)==|kernel ?name|, (context|device) [0-9]|invocations|address\W+source"
    native_names = packed_floats.NamesWithPacked(Path(__file__).with_name("metrics.csv"))
    formulas = Path(__file__).with_name("formulas.csv")
    family = "nsight"
    complaints = COMPLAINTS
    parse = staticmethod(parse_log)
    figures_in = staticmethod(advice.figures_in)

    def read_launch_file(self, path: Path, request: Request) -> list[Profile]:
        if path.suffix != ".csv":
            return []
        text = with_refusals_as_errors(path.read_text(encoding="utf-8", errors="replace"), request.metrics)
        return self.profiles(parse_log(text, Numbers("."), chosen_calls(request), has_parts=request.has_parts))

    def read_binary(self, path: Path, start: bytes) -> list[Profile] | None:
        """Read a report with NVIDIA's package ncu-report, or if that is not installed, have ncu print it."""
        if not report.is_report(path, start):
            return None
        # The package and ncu both go by a file's extension, and ncu expands % in its name, so they may need a copy.
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, f"report{REPORT_SUFFIX}")
            package_needs_copy = report.is_compressed(start) or path.suffix != REPORT_SUFFIX
            if package_needs_copy:
                report.unpack(path, start, copy)
            try:
                return self.profiles([report.parse_report(copy if package_needs_copy else path)])
            except ImportError:
                ncu = INSTALLATION.require(
                    to_read="a report of ncu", alternative="Or install sweeper's extra [ncu-report]."
                )
            if not copy.exists():
                report.unpack(path, start, copy)
            return self.profiles(_launches_printed_by(ncu, copy))

    def refused_metrics(self, output: str, asked: Collection[str]) -> set[str]:
        return refused_among(output, asked)

    def keeps(self, sample: Sample, request: Request) -> bool:
        """Return whether a sample was asked for, since ncu's raw page always has hundreds more."""
        metric = sample.metric or ""
        if sample.problem and metric in _ADDED_BY_SWEEPER:
            return False
        if request.kind.reads_counters:
            if metric in request.metrics or not metric.startswith(NOT_COUNTERS):
                return True
            return sections.is_figure_of(metric, sections.sections_among(request.metrics))
        if request.extra:  # the user's own options may have asked for anything
            return not metric.startswith("device__")
        return metric in METRICS


def _launches_printed_by(ncu: str, report_path: Path) -> list[LoggedLaunch]:
    """Return the launches in a report, with the figures of ncu's raw page and the advice of its details page."""
    request = Request(kind=SUMMARY, folder=report_path.parent, stem="", help=INSTALLATION.help_of(ncu))
    raw_page = output_of([ncu, *csv_options(request, page="raw"), "--import", str(report_path)], None)
    if not raw_page:
        raise SweeperError("ncu cannot open it. It is damaged, or from a newer ncu.")
    details_page = output_of([ncu, *csv_options(request, page="details"), "--import", str(report_path)], None)

    launches = parse_log(raw_page, Numbers("."))
    for launch, with_advice in zip(launches, parse_log(details_page, Numbers(".")), strict=False):
        launch.details = with_advice.details
    return launches
