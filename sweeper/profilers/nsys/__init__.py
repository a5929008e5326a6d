"""Nsight Systems."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.gpu.toolkit import ask
from sweeper.model import Profile, Scope
from sweeper.passes import Role
from sweeper.profilers import parts
from sweeper.profilers.base import PROGRAM_FOLLOWS, CommandLine, Profiler, Request
from sweeper.profilers.database import SQLITE, open_database
from sweeper.profilers.diagnoses import Complaint
from sweeper.profilers.nsys import diagnostics, export, stats

_REPORTS = (".nsys-rep", ".qdrep", ".qdstrm")  # older releases' names come last
_DEFAULTS = (
    (("--sample", "-s"), "none"),
    (("--cpuctxsw",), "none"),
    (("--discard-environment",), "true"),
    (("--cuda-graph-trace",), "node"),  # by default a graph is traced as one unit, with no kernels
    (("--cuda-event-trace",), "false"),  # some releases trace events by default, which can make streams wait
    (("--wait",), "primary"),  # or a child that the program leaves behind would hold the launch until its timeout
)
_CONSOLE_WORDS = (
    r"Collecting data\.\.\.|Capture range (?:started|ended).*|^(?:WARNING|Warning): .*(?:\n .*)*"
    r"|(?:Generating '.*\.qdstrm'|Processing events\.\.\.|^Generated:$)(?s:.*)"  # all the rest is its own
)
_COMPLAINTS = (  # it prints these, and still exits with 0
    Complaint(
        r"The importer binary and its dependencies were not found",
        Scope.MACHINE,
        "Install the whole of Nsight Systems, with its folder host-linux-x64, or use profiler=ncu.",
        "it makes no report, since its importer (QdstrmImporter) was not found",
    ),
    Complaint(r"Importer error status: .*", Scope.EMPTY, "It made no report. Try `sweeper doctor`."),
)


class Nsys(Profiler):
    name = "nsys"
    roles = (Role.TIMES,)
    install_hint = "Install Nsight Systems, which comes with the CUDA toolkit, and put nsys on PATH."
    folders = ("opt/nvidia/nsight-systems/*/bin", "NVIDIA Corporation/Nsight Systems */target-windows-x64")
    report_suffix = ".nsys-rep"
    reports_timing = True
    help_words = ("profile", "--help")
    may_miss_kernels = True
    records_in_tmpdir = True
    console_words = _CONSOLE_WORDS
    exits_as_shell = True
    command_line = CommandLine(
        subcommands=("profile", "launch"),
        flags="-h|--(help|version)",
        of_report="-o|--output",
        of_output="-[fw]|--(force-overwrite|show-output|stats|export|session-new|discard-environment)",
    )
    complaints = _COMPLAINTS
    tells_parts = True
    family = "nsight"
    text_clue = r"total ?time|grdx|cpu page faults|skipped: "
    parse = staticmethod(stats.parse)

    def preference(self, role: Role, capability: tuple[int, int]) -> int:
        return 4 if role is Role.TIMES and capability >= (6, 0) else 0

    def command(self, request: Request) -> list[str]:
        listed = re.search(r"--trace=\s+Possible values are ([^.]*)", request.help)
        traces = ",".join(name for name in ("cuda", "nvtx", "openacc") if not listed or name in listed[1])
        defaults = [(("--trace", "-t"), traces), *(each for each in _DEFAULTS if request.accepts(each[0][0]))]
        words = [f"{options[0]}={value}" for options, value in defaults if not request.has(*options)]
        if "%" not in request.path(""):  # its export expands macros a second time, so such a report is exported later
            words.append("--export=sqlite")
        return ["profile", *words, "-f", "true", "-o", request.escaped_path(""), *request.extra]

    def prints_on_stdout(self, request: Request) -> bool:
        """Its progress bars and paths go to the console on which it shows the program's output, and have no switch."""
        return request.accepts("--show-output")

    def read_own(self, path: Path, request: Request) -> list[Profile]:
        found = self._read_own(path)
        return [part for each in found for part in parts.split(each)] if request.has_parts else found

    def _read_own(self, path: Path) -> list[Profile]:
        if path.suffix == ".sqlite":
            return self._read_export(path) or []
        if path.suffix in _REPORTS[:2] and not path.with_suffix(".sqlite").exists():
            return self._read_report(path)
        return []

    def read_binary(self, path: Path, start: bytes) -> list[Profile] | None:
        if start.startswith(b"NVIDIA Tegra Profiler"):
            return self._read_report(path)
        return self._read_export(path) if start.startswith(SQLITE) else None

    def tidy(self, path: Path, *, keep_reports: bool) -> None:
        if path.suffix == ".sqlite":
            export.remove_environment(path)
        elif path.suffix in _REPORTS and not keep_reports:
            path.unlink()

    def _read_export(self, path: Path) -> list[Profile] | None:
        with open_database(path) as database:
            if "StringIds" not in database.tables:
                return None
            profiles = []
            for profile in self.profiles(export.runs_in(database)):
                diagnosis = profile.diagnosis or diagnostics.lost_records(database)
                if diagnosis and diagnosis.scope is Scope.EMPTY:
                    diagnosis = diagnostics.why_empty(database)
                command = profile.command and profile.command.split(f" {PROGRAM_FOLLOWS} ", 1)[-1]
                profiles.append(replace(profile, diagnosis=diagnosis, command=command))
            return profiles

    def _read_report(self, path: Path) -> list[Profile]:
        nsys = self.require("an .nsys-rep file", "Or import its SQLite export.")
        with tempfile.TemporaryDirectory() as folder:
            exported = Path(folder, "report.sqlite")
            ask([nsys, "export", "--type=sqlite", f"--output={exported}", str(path.absolute())], None)
            if not exported.exists():
                raise SweeperError("nsys cannot export it. It is damaged, or from a newer nsys.")
            return self._read_export(exported) or []
