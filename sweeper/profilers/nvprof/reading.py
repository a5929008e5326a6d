"""This module picks the parser for each of nvprof's files: a log, or a report in SQLite."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from sweeper.gpu.toolkit import output_of
from sweeper.model import Diagnosis, Profile, RowKind, Sample, Scope
from sweeper.profilers.nvprof import export
from sweeper.profilers.nvprof.command import CSV_OPTIONS, EVENT_PREFIX, REPORT_SUFFIX
from sweeper.profilers.nvprof.complaints import COMPLAINTS
from sweeper.profilers.nvprof.installation import INSTALLATION
from sweeper.profilers.nvprof.log import CLUE, parse_log
from sweeper.profilers.parsing.complaints import FLUSH, NO_KERNELS
from sweeper.profilers.parsing.database import SQLITE_MAGIC, open_database
from sweeper.profilers.reading import LogReader
from sweeper.profilers.request import Request
from sweeper.profilers.vocabulary.native_names import NativeNames
from sweeper.text.numbers import Numbers

_FOLDER = Path(__file__).parent
_RECORDS_NEED_NVPROF = Diagnosis(
    "its counters and OpenACC events need nvprof to name them", INSTALLATION.hint, Scope.WARNING
)


class NvprofReader(LogReader):
    """This reads the logs and reports of nvprof."""

    name = "nvprof"
    text_clue = CLUE
    native_names = NativeNames(_FOLDER / "metrics.csv", others=(_FOLDER / "metric_names.txt").read_text().split())
    formulas = _FOLDER / "formulas.csv"
    adds_registers = "nvprof's patch for concurrent kernels adds to it, which the trace pass avoids"
    complaints = COMPLAINTS
    no_kernels = replace(NO_KERNELS, remedy=FLUSH)
    parse = staticmethod(parse_log)

    def read_launch_file(self, path: Path, request: Request) -> list[Profile]:
        if path.suffix == REPORT_SUFFIX:  # when nvprof writes a report, it prints no table
            return self._read_report(path) or []
        return super().read_launch_file(path, request)

    def read_binary(self, path: Path, start: bytes) -> list[Profile] | None:
        return self._read_report(path) if start.startswith(SQLITE_MAGIC) else None

    def refused_metrics(self, output: str, asked: Collection[str]) -> set[str]:
        unknown = re.findall(r'(?:Metric|Event) "([^"]*)" cannot be found', output)
        return {name for name in asked if name.removeprefix(EVENT_PREFIX) in unknown}

    def _read_report(self, path: Path) -> list[Profile] | None:
        """Return the one profile in an SQLite file, or None if nvprof did not write the file."""
        with open_database(path) as database:
            if not export.is_export(database):
                return None
            (profile,) = self.profiles([export.parse_export(database)])
            if not export.has_unnamed_records(database):
                return [profile]

        named_by_nvprof = self._samples_printed_from(path)
        if not named_by_nvprof:
            return [replace(profile, diagnosis=profile.diagnosis or _RECORDS_NEED_NVPROF)]
        return [replace(profile, samples=(*profile.samples, *named_by_nvprof))]

    def _samples_printed_from(self, report: Path) -> list[Sample]:
        """Have nvprof print a report, if it is installed, and return the counters, API calls and OpenACC events."""
        nvprof = INSTALLATION.find()
        if not nvprof:
            return []
        escaped_path = str(report.absolute()).replace("%", "%%")
        printed = output_of([nvprof, "--import-profile", escaped_path, *CSV_OPTIONS], None)

        samples: list[Sample] = []
        for profile in self.profiles(parse_log(printed, Numbers("."))):
            if profile.kind.reads_counters:
                samples += profile.samples
            else:
                samples += [sample for sample in profile.samples if sample.kind in (RowKind.API, RowKind.OPENACC)]
        return samples
