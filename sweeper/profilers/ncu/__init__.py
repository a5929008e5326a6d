"""Nsight Compute."""

import csv
import re
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.gpu.toolkit import ask
from sweeper.model import Profile, Sample
from sweeper.passes import SUMMARY, Role
from sweeper.profilers.base import CommandLine, Profiler, Request
from sweeper.profilers.ncu import advice, command, log, packed, report
from sweeper.profilers.ncu.complaints import COMPLAINTS, refused_among, with_refusals_as_errors
from sweeper.profilers.vocabulary import METRICS
from sweeper.text.numbers import Numbers

_ON_EVERY_CHIP = {"sm__warps_active.avg.pct_of_peak_sustained_active"}
_UNASKED = ("device__", "launch__", "numa__", "nvlink__", "c2clink__", "profiler__")  # its raw page always has these
_ADDED = {*packed.NAMES, "replay_duration"}  # asked for beside other metrics, so it is no failure to lack them


class Ncu(Profiler):
    name = "ncu"
    roles = (Role.TIMES, Role.COUNTERS)
    install_hint = "Install Nsight Compute, which comes with the CUDA toolkit, and put ncu on PATH."
    folders = ("opt/nvidia/nsight-compute/*", "NVIDIA Corporation/Nsight Compute */target/windows-desktop-win7-x64")
    help_words = ("--help",)
    serialises = True
    tells_parts = True
    report_suffix = ".ncu-rep"
    family = "nsight"
    native_names = packed.NamesWithPacked(Path(__file__).with_name("metrics.csv"))
    formulas = Path(__file__).with_name("formulas.csv")
    figures_in = staticmethod(advice.figures_in)
    command_line = CommandLine(
        other_names=("nv-nsight-cu-cli",),
        flags="-[fhv]|--(help|version|call-stack|nvtx|support-32bit|null-stdin|list-.*|section-folder-restore"
        "|query-metrics|disable-.*|quiet|verbose|force-overwrite|open-in-ui|csv"
        "|print-(metric-attribution|fp|rule-details)|forward-signals|lockstep-kernel-launch|details-all|fp)",
        of_report="-o|--export",
        of_output="-f|--(csv|log-file|page|print-.*|units|fp|kernel-base|details-all|summary|force-overwrite|quiet"
        "|verbose|open-in-ui|target-processes)",
    )
    complaints = COMPLAINTS
    text_clue = r"==(prof|error|warning)==|kernel ?name|, (context|device) [0-9]|invocations|address\W+source"
    command = staticmethod(command.command)
    parse = staticmethod(log.parse)

    def preference(self, role: Role, capability: tuple[int, int]) -> int:
        return 3 if capability >= (7, 0) else 0

    def environment(self, tool: str) -> Mapping[str, str]:
        return {"LC_ALL": "C"}  # even its CSV follows the locale

    def read_own(self, path: Path, request: Request) -> list[Profile]:
        if path.suffix != ".csv":
            return []
        text = path.read_text(encoding="utf-8", errors="replace")
        text = with_refusals_as_errors(text, request.metrics)
        return self.profiles(log.parse(text, Numbers("."), command.chosen_calls(request), has_parts=request.has_parts))

    def refused_metrics(self, said: str, asked: Collection[str]) -> set[str]:
        return refused_among(said, asked)

    def modes(self, request: Request) -> dict[str, str]:
        return dict(re.findall(r"--(clock|cache)-control[= ](\w+)", " ".join(self.command(request))))

    def read_binary(self, path: Path, start: bytes) -> list[Profile] | None:
        if not report.is_report(path, start):
            return None
        with tempfile.TemporaryDirectory() as folder:  # ncu expands % in the name, and its readers go by the extension
            copy = Path(folder, "report.ncu-rep")
            is_plain = start.startswith(report.MAGIC) and path.suffix == self.report_suffix
            try:
                return self.profiles([report.parse(path if is_plain else report.unpacked(path, start, copy))])
            except ImportError:
                ncu = self.require("a report of ncu", "Or install sweeper's extra [ncu-report].")
            if is_plain:
                report.unpacked(path, start, copy)
            options = command.raw_csv(Request(SUMMARY, Path(folder), "", help=self.help_of(ncu)))
            printed = ask([ncu, *options, "--import", str(copy)], None)
            advised = ask(
                [ncu, *("details" if word == "raw" else word for word in options), "--import", str(copy)], None
            )
        if not printed:
            raise SweeperError("ncu cannot open it. It is damaged, or from a newer ncu.")
        runs = log.parse(printed, Numbers("."))
        for run, other in zip(runs, log.parse(advised, Numbers(".")), strict=False):
            run.details = other.details
        return self.profiles(runs)

    def keeps(self, sample: Sample, request: Request) -> bool:
        metric = sample.metric or ""
        if sample.problem and metric in _ADDED:
            return False
        if request.kind.reads_counters:
            return metric in request.metrics or not metric.startswith(_UNASKED)
        return not metric.startswith("device__") if request.extra else metric in METRICS

    def spellings(self, metric: str, asked_as: str) -> list[Sequence[str]]:
        is_own = "__" in asked_as or asked_as.startswith(("regex:", "group:", "memory_"))
        return packed.spellings(metric, super().spellings(metric, asked_as)) or ([[asked_as]] if is_own else [])

    def on_chip(self, names: Collection[str], chip: str) -> tuple[set[str], set[str]]:
        lacking = set() if chip in packed.CHIPS else set(packed.NAMES.intersection(names))
        checked = {name for name in names if "__" in name and "." in name and ":" not in name and name.islower()}
        if not checked - _ON_EVERY_CHIP or not (ncu := self.find()):
            return lacking, set()
        bases = ",".join(sorted({name.partition(".")[0] for name in checked}))
        printed = ask([ncu, "--chips", chip, "--query-metrics-mode", "suffix", "--metrics", bases, "--csv"])
        listed = {row[0] for row in csv.reader(printed.splitlines()) if row}
        if "Metric name" not in listed:  # it may not know the chip
            return lacking, set()
        return checked - listed, listed - {"Metric name"}

    def stored_name(self, asked_as: str) -> str | None:
        is_own = re.fullmatch(r"[\w.]*__[\w.]*|(regex|group|breakdown|pmsampling):\S+", asked_as)
        return super().stored_name(asked_as) or (asked_as if is_own else None)

    def is_open_ended(self, name: str) -> bool:
        return ":" in name or ("__" in name and "." not in name and not name.startswith(("launch__", "device__")))
