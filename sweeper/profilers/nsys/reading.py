"""This module picks the parser for each of nsys's files: a report, its SQLite export, or what `nsys stats` printed."""

import tempfile
from dataclasses import replace
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.gpu.toolkit import output_of
from sweeper.model import Diagnosis, Profile, Scope
from sweeper.profilers.nsys import capture_ranges, diagnostics, export
from sweeper.profilers.nsys.installation import INSTALLATION
from sweeper.profilers.nsys.scrubbing import remove_environment_and_output
from sweeper.profilers.nsys.stats import parse_stats
from sweeper.profilers.parsing.complaints import Complaint
from sweeper.profilers.parsing.database import SQLITE_MAGIC, Database, open_database
from sweeper.profilers.reading import LogReader
from sweeper.profilers.request import Request
from sweeper.profilers.running import PROGRAM_FOLLOWS
from sweeper.profilers.timeline.point_ranges import split_by_point

REPORT_SUFFIX = ".nsys-rep"
_REPORT_SUFFIXES = (REPORT_SUFFIX, ".qdrep")  # older releases use the second
_RECORDING_SUFFIX = ".qdstrm"  # of the raw recording, which nsys turns into a report
_EXPORT_SUFFIX = ".sqlite"
_REPORT_MAGIC = b"NVIDIA Tegra Profiler"

_CONSOLE_WORDS = (
    r"Collecting data\.\.\.|Capture range (?:started|ended).*|^(?:WARNING|Warning): .*(?:\n .*)*"
    r"|(?:Generating '.*\.qdstrm'|Processing events\.\.\.|^Generated:$)(?s:.*)"  # all the rest is nsys's too
)
_COMPLAINTS = (  # nsys prints these, and still exits with 0
    Complaint(
        r"The importer binary and its dependencies were not found",
        Scope.MACHINE,
        "Install the whole of Nsight Systems, with its folder host-linux-x64, or use profiler=ncu.",
        cause="it makes no report, since its importer (QdstrmImporter) was not found",
    ),
    Complaint(r"Importer error status: .*", Scope.EMPTY, "It made no report. Try `sweeper doctor`."),
)


class NsysReader(LogReader):
    """This reads the logs and reports of nsys."""

    name = "nsys"
    text_clue = r"total ?time|grdx|cpu page faults|skipped: "
    family = "nsight"
    complaints = _COMPLAINTS
    may_miss_kernels = True
    calls_suffix = _EXPORT_SUFFIX
    console_words = _CONSOLE_WORDS
    parse = staticmethod(parse_stats)

    def read_launch_file(self, path: Path, request: Request) -> list[Profile]:
        if request.only_in_range and capture_ranges.range_number(path):
            return self._read_ranges_from(path)
        profiles = self._read_one_file(path)
        if not request.has_parts:
            return profiles
        return [part for profile in profiles for part in split_by_point(profile)]

    def _read_one_file(self, path: Path) -> list[Profile]:
        """Return the profiles in an export, or in a report that has no export beside it."""
        if path.suffix == _EXPORT_SUFFIX:
            return self._read_export(path) or []
        if path.suffix in _REPORT_SUFFIXES and not path.with_suffix(_EXPORT_SUFFIX).exists():
            return self._read_report(path)
        return []

    def _read_ranges_from(self, path: Path) -> list[Profile]:
        """Return the profiles of all of a launch's ranges if this is the first of their files, and otherwise none."""
        paths = capture_ranges.files_by_range(path)
        if path != paths[0]:
            return []
        return capture_ranges.one_after_another(profile for file in paths for profile in self._read_one_file(file))

    def read_binary(self, path: Path, start: bytes) -> list[Profile] | None:
        if start.startswith(_REPORT_MAGIC):
            return self._read_report(path)
        if start.startswith(SQLITE_MAGIC):
            return self._read_export(path)
        return None

    def tidy(self, path: Path, *, keep_reports: bool) -> None:
        if path.suffix == _EXPORT_SUFFIX:
            remove_environment_and_output(path)
        elif path.suffix in (*_REPORT_SUFFIXES, _RECORDING_SUFFIX) and not keep_reports:
            path.unlink()

    def _read_export(self, path: Path) -> list[Profile] | None:
        """Return the profiles in an SQLite file, or None if nsys did not write the file."""
        with open_database(path) as database:
            if not export.is_export(database):
                return None
            return [
                replace(profile, diagnosis=_diagnosis_of(profile, database), command=_users_command(profile))
                for profile in self.profiles(export.launches_in(database))
            ]

    def _read_report(self, path: Path) -> list[Profile]:
        """Have nsys export a report to SQLite, and return the profiles in that."""
        nsys = INSTALLATION.require(to_read="an .nsys-rep file", alternative="Or import its SQLite export.")
        with tempfile.TemporaryDirectory() as folder:
            exported = Path(folder, "report.sqlite")
            output_of([nsys, "export", "--type=sqlite", f"--output={exported}", str(path.absolute())], None)
            if not exported.exists():
                raise SweeperError("nsys cannot export it. It is damaged, or from a newer nsys.")
            return self._read_export(exported) or []


def _diagnosis_of(profile: Profile, database: Database) -> Diagnosis | None:
    """Return a profile's diagnosis, completed by what nsys noted about its own recording."""
    if profile.diagnosis is None:
        return diagnostics.lost_records(database)
    if profile.diagnosis.scope is Scope.EMPTY:
        return diagnostics.why_empty(database)
    return profile.diagnosis


def _users_command(profile: Profile) -> str | None:
    """Return the command that was profiled, without the shell that sweeper put in front of it."""
    if not profile.command:
        return profile.command
    return profile.command.split(f" {PROGRAM_FOLLOWS} ", 1)[-1]
