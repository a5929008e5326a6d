"""This is the running half of a profiler: its command lines, and what it can measure on which GPU.

A profiler never launches the user's program itself, and never writes to a store.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar

from sweeper.config.sections import Calls
from sweeper.model import Diagnosis, Scope
from sweeper.passes import Role
from sweeper.profilers.installation import Installation
from sweeper.profilers.reading import LogReader
from sweeper.profilers.request import Request

PROGRAM_FOLLOWS = "sweeper-launch"  # the last word of the shell that sweeper puts between a profiler and its program

_REFUSED_OPTION = re.compile(
    r"unrecogni[sz]ed option.*|(?:the )?argument .*for option.*is invalid|option .* is ambiguous.*"
    r"|Illegal --\S+ argument.*|Encountered invalid option.*",
    re.IGNORECASE,
)
# A tool refuses an option before it prints much else, so later text may be the program's. The size is a judgement.
_REFUSAL_WITHIN_CHARACTERS = 2000


class Preference(IntEnum):
    """A preference says how well a tool suits a role on some GPU. `auto` takes the highest that is installed."""

    NEVER = 0  # the tool cannot serve such a GPU, or is used only where a campaign names it
    LAST_RESORT = 1
    FAIR = 2
    UNPROVEN = 3  # it should be the best, but its times have not yet been held against another tool's on a GPU
    GOOD = 4
    BEST = 5


@dataclass(frozen=True)
class CommandLine:
    """This describes how users start a profiler by hand, so that one within a campaign's command can become keys."""

    other_names: tuple[str, ...] = ()  # that its program also goes by
    subcommands: tuple[str, ...] = ()  # those that start a program, if the tool has any
    flags: str = ""  # a pattern for the options that take no value
    of_report: str = ""  # a pattern for the options that write a report
    of_output: str = ""  # a pattern for the options that shape its output, which sweeper has to choose itself


class Profiler:
    """A profiler makes the command lines of one tool, and names the reader of what that tool writes.

    A subclass needs the first four attributes and `command`. The defaults of the rest suit a simple tool.
    """

    name: ClassVar[str]
    installation: ClassVar[Installation]
    reader: ClassVar[LogReader]
    roles: ClassVar[Collection[Role]]  # whether it takes times, reads counters, or both

    # How the tool behaves during a launch.
    serialises: ClassVar[bool] = False  # it runs one kernel at a time, even when it only times them
    records_in_tmpdir: ClassVar[bool] = False  # if it is ended early, it leaves its recording in TMPDIR
    outlasts_program: ClassVar[bool] = False  # it starts the program once, and then works on without the GPU
    exits_as_shell: ClassVar[bool] = False  # if a signal ends the program, it exits with 128 plus the signal's number
    yields_to_wall_time: ClassVar[bool] = False  # if it sees no kernels, `auto` goes on even with no other profiler

    # What it can give.
    tells_parts: ClassVar[bool] = False  # it can tell apart the many points of one process
    summary_has_shapes: ClassVar[bool] = True  # its summary has grids and blocks; if not, the trace pass gives them
    report_suffix: ClassVar[str | None] = None  # the extension of the file that its GUI opens
    reports_timing: ClassVar[bool] = False  # it writes that file when it times, and not only when it reads counters

    sections: ClassVar[Mapping[str, str]] = {}  # its own names for sets of metrics, each with the request for it

    command_line: ClassVar[CommandLine | None] = None

    def preference(self, role: Role, capability: tuple[int, int]) -> Preference:
        """Return how well the tool suits a role on a GPU of this compute capability."""
        return Preference.NEVER

    def why_not_in_range(self, calls: Calls | None) -> str | None:
        """Return why the tool cannot measure these calls of cudaProfilerStart's range alone, or None if it can."""
        return f"{self.name} cannot keep to the program's cudaProfilerStart and cudaProfilerStop. Use another profiler."

    # Starting a launch.

    def command(self, request: Request) -> list[str]:
        """Return the words that go between the tool's program and the user's."""
        raise NotImplementedError

    def environment(self, tool: str) -> Mapping[str, str]:
        """Return the variables that a launch needs under the tool's program at this path."""
        return {}

    def prints_on_stdout(self, request: Request) -> bool:
        """Return whether it prints on stdout once it has started the program. One with a log file has no need to."""
        return False

    def modes(self, request: Request) -> dict[str, str]:
        """Return the tool's settings that affect the numbers, which the run's record keeps."""
        return {}

    def refusal(self, request: Request, code: int, output: str) -> Diagnosis | None:
        """Return why a tool that failed and left no file never started the program, or None if it may have."""
        refused = _REFUSED_OPTION.search(output[:_REFUSAL_WITHIN_CHARACTERS])
        if not refused:
            return None
        cause = refused[0].strip(" .")
        if request.extra:
            return Diagnosis(cause, "Correct profiler_args.", Scope.REQUEST)
        remedy = f"This release of {self.name} refuses an option that sweeper needs. Install a newer one."
        return Diagnosis(cause, remedy, Scope.MACHINE)

    # Naming metrics.

    def spellings(self, metric: str, asked_as: str) -> list[Sequence[str]]:
        """Return each set of the tool's own metrics that would give a metric. Chips differ in which sets they have.

        `metric` is the name that it is stored under, and `asked_as` is the name that the campaign used.
        """
        formulas = self.reader.native_names.formulas.get(metric, ())
        return [list(formula.natives) for formula in formulas]

    def on_chip(self, names: Collection[str], chip: str) -> tuple[set[str], set[str]]:
        """Return which of the tool's metrics a chip lacks, and similar ones that it has, to suggest in their place."""
        return set(), set()

    def stored_name(self, asked_as: str) -> str | None:
        """Return the name that a metric is stored under, or None if it was not asked for by one of the tool's names."""
        return self.reader.native_names.shared_name(asked_as)

    def is_open_ended(self, name: str) -> bool:
        """Return whether the tool gives metrics of other names when it is asked for this one."""
        return False
