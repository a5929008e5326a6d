"""This module says which GPUs ncu suits, how it is started, and how metrics are asked of it."""

import csv
import re
from collections.abc import Collection, Mapping, Sequence

from sweeper.config.sections import Calls
from sweeper.gpu.toolkit import output_of
from sweeper.passes import Role
from sweeper.profilers.ncu import packed_floats, sections
from sweeper.profilers.ncu.command import REPORT_SUFFIX, command_for
from sweeper.profilers.ncu.installation import INSTALLATION
from sweeper.profilers.ncu.reading import NcuReader
from sweeper.profilers.request import Request
from sweeper.profilers.running import CommandLine, Preference, Profiler

_FIRST_CAPABILITY = (7, 0)
_ON_EVERY_CHIP = {"sm__warps_active.avg.pct_of_peak_sustained_active"}  # so ncu need not be started to check for it
_QUERY_HEADING = "Metric name"
_NCU_NAME = re.compile(r"[\w.]*__[\w.]*|(section|regex|group|breakdown|pmsampling):\S+")


class Ncu(Profiler):
    """This makes the command lines of ncu."""

    name = "ncu"
    installation = INSTALLATION
    reader = NcuReader()
    roles = (Role.TIMES, Role.COUNTERS)
    serialises = True
    tells_parts = True
    report_suffix = REPORT_SUFFIX
    sections = sections.REQUESTS_BY_NAME
    command_line = CommandLine(
        other_names=("nv-nsight-cu-cli",),
        flags="-[fhv]|--(help|version|call-stack|nvtx|support-32bit|null-stdin|list-.*|section-folder-restore"
        "|query-metrics|disable-.*|quiet|verbose|force-overwrite|open-in-ui|csv"
        "|print-(metric-attribution|fp|rule-details)|forward-signals|lockstep-kernel-launch|details-all|fp)",
        of_report="-o|--export",
        of_output="-f|--(csv|log-file|page|print-.*|units|fp|kernel-base|details-all|summary|force-overwrite|quiet"
        "|verbose|open-in-ui|target-processes)",
    )
    command = staticmethod(command_for)

    def preference(self, role: Role, capability: tuple[int, int]) -> Preference:
        return Preference.FAIR if capability >= _FIRST_CAPABILITY else Preference.NEVER

    def why_not_in_range(self, calls: Calls | None) -> str | None:
        return None

    def environment(self, tool: str) -> Mapping[str, str]:
        return {"LC_ALL": "C"}  # even its CSV follows the locale

    def modes(self, request: Request) -> dict[str, str]:
        """Return how ncu is told to treat the GPU's clocks and caches, whether by sweeper or by the user."""
        return dict(re.findall(r"--(clock|cache)-control[= ](\w+)", " ".join(self.command(request))))

    def spellings(self, metric: str, asked_as: str) -> list[Sequence[str]]:
        """Return ncu's names for a shared metric. One of ncu's own names is passed on as it was asked for."""
        shared = super().spellings(metric, asked_as)
        if shared:
            return packed_floats.with_packed_spellings(metric, shared)
        if metric.startswith(sections.PREFIX):
            return [[metric]]
        if "__" in asked_as or asked_as.startswith(("regex:", "group:", "memory_")):
            return [[asked_as]]
        return []

    def on_chip(self, names: Collection[str], chip: str) -> tuple[set[str], set[str]]:
        """Ask ncu which metrics a chip lacks. Where it cannot say, only the packed floats' are known to be lacking."""
        counters = {name for name in names if _is_full_counter_name(name)}
        listed = _listed_on(chip, counters) if counters - _ON_EVERY_CHIP else None
        if listed is None:
            return packed_floats.lacking_on(chip, names), set()
        return counters - listed, listed

    def stored_name(self, asked_as: str) -> str | None:
        shared_name = super().stored_name(asked_as)
        if shared_name:
            return shared_name
        return asked_as if _NCU_NAME.fullmatch(asked_as) else None

    def is_open_ended(self, name: str) -> bool:
        """Return whether a name stands for many: a selector such as regex:..., or a counter with no suffix."""
        if ":" in name:
            return True
        never_has_suffix = name.startswith(("launch__", "device__"))
        return "__" in name and "." not in name and not never_has_suffix


def _is_full_counter_name(name: str) -> bool:
    """Return whether a name is like dram__bytes_read.sum, which is the only form that ncu's query lists."""
    return "__" in name and "." in name and ":" not in name and name.islower()


def _listed_on(chip: str, counters: Collection[str]) -> set[str] | None:
    """Return these counters with every suffix that they have on a chip, or None if ncu cannot say."""
    ncu = INSTALLATION.find()
    if not ncu:
        return None
    without_suffixes = ",".join(sorted({name.partition(".")[0] for name in counters}))
    printed = output_of(
        [ncu, "--chips", chip, "--query-metrics-mode", "suffix", "--metrics", without_suffixes, "--csv"]
    )
    first_cells = {row[0] for row in csv.reader(printed.splitlines()) if row}
    if _QUERY_HEADING not in first_cells:
        return None
    return first_cells - {_QUERY_HEADING}
