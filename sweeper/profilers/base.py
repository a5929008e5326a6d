"""What every profiler offers. One never launches the user's program, and never writes to a store."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from sweeper.config.sections import Calls
from sweeper.errors import SweeperError
from sweeper.gpu.toolkit import ask, find_nvidia_tool
from sweeper.model import Diagnosis, Profile, Sample, Scope
from sweeper.passes import METRICS, SUMMARY, TRACE, PassKind, Role
from sweeper.profilers.diagnoses import NO_KERNELS, Complaint, diagnose
from sweeper.profilers.sums import LoggedRun
from sweeper.profilers.vocabulary import NativeNames
from sweeper.text.numbers import Numbers

PROGRAM_FOLLOWS = "sweeper-launch"  # the last word of the shell that sweeper puts between a profiler and its program
_REFUSED = re.compile(
    r"(unrecogni[sz]ed option.*|(?:the )?argument .*for option.*is invalid|option .* is ambiguous.*"
    r"|Illegal --\S+ argument.*|Encountered invalid option.*)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Request:
    """What one launch asks of a profiler."""

    kind: PassKind
    folder: Path  # for the profiler's files
    stem: str  # their name, without an extension
    metrics: tuple[str, ...] = ()  # as this profiler names them
    kernels: str | None = None
    calls: Calls | None = None
    extra: tuple[str, ...] = ()  # the user's own options
    keep_report: bool = False
    help: str = ""  # of the installed release
    each_call: bool = False  # the times of single calls are needed
    has_parts: bool = False  # the process has many points, which NVTX ranges tell apart
    only_regions: bool = False  # nothing outside their regions is needed

    def path(self, suffix: str) -> str:
        return str(self.folder / self.stem) + suffix

    def escaped_path(self, suffix: str) -> str:
        """For options that expand macros such as %p. The suffix may use them."""
        return self.path("").replace("%", "%%") + suffix

    def has(self, *options: str) -> bool:
        return any(word.partition("=")[0] in options for word in self.extra)

    def accepts(self, option: str) -> bool:
        """Where a tool gives no help to go by, it is taken to be a recent one."""
        return "--" not in self.help or bool(re.search(rf"{option}(?![\w-])", self.help))

    def defaults(self, *pairs: tuple[str, str]) -> list[str]:
        """Options that the user has not given, since the Nsight tools refuse one that comes twice."""
        return [word for pair in pairs if not self.has(pair[0]) for word in pair]


@dataclass(frozen=True)
class CommandLine:
    """How users themselves start a profiler, so that one within a campaign's command can be turned into keys."""

    other_names: tuple[str, ...] = ()  # of its program
    subcommands: tuple[str, ...] = ()  # that start a program, if it has any
    flags: str = ""  # a pattern for the options that take no value
    of_report: str = ""  # a pattern for those that write a report
    of_output: str = ""  # a pattern for those of its output, which sweeper has to choose


def call_numbers(skip: int, count: int | None) -> str | None:
    """A pattern for the numbers, from 1, of some calls; None for all of them."""
    if count:
        return f"^({'|'.join(str(skip + n + 1) for n in range(count))})$"
    return f"^(?!({'|'.join(str(n + 1) for n in range(skip))})$)[0-9]+$" if skip else None


class Profiler:
    """A subclass needs a `name`, its `roles`, `command` and `parse`. The rest is for tools that differ."""

    name: ClassVar[str]
    roles: ClassVar[Collection[Role]] = ()
    install_hint: ClassVar[str] = "Put it on PATH."
    folders: ClassVar[Sequence[str]] = ()  # patterns for where it is installed, besides the CUDA toolkit
    help_words: ClassVar[Sequence[str]] = ()  # that make it list its options, if releases differ in those
    serialises: ClassVar[bool] = False  # it runs one kernel at a time, even to time them
    may_miss_kernels: ClassVar[bool] = False  # where it cannot see the GPU, it reports no kernels and no error
    records_in_tmpdir: ClassVar[bool] = False  # if it is ended early, it leaves its recording there
    console_words: ClassVar[str | None] = None  # a pattern for what it prints round the output of a sound program
    exits_as_shell: ClassVar[bool] = False  # if a signal ends the program, it exits with 128 plus that number
    no_kernels: ClassVar[Diagnosis] = NO_KERNELS  # what to say when it has seen none
    tells_parts: ClassVar[bool] = False  # it can serve a request that `has_parts`
    report_suffix: ClassVar[str | None] = None  # of the file that its GUI opens
    reports_timing: ClassVar[bool] = False  # it writes such a report when it times, too
    family: ClassVar[str | None] = None  # tools of one family are used on the same GPUs
    summary_has_shapes: ClassVar[bool] = True  # if not, the trace pass gives them
    adds_registers: ClassVar[str | None] = None  # why it may see more than the compiler used
    command_line: ClassVar[CommandLine | None] = None
    native_names: ClassVar[NativeNames] = NativeNames()
    formulas: ClassVar[Path | None] = None  # a file of its ways to work out the signals
    complaints: ClassVar[Sequence[Complaint]] = ()
    text_clue: ClassVar[str | None] = None  # for import: a pattern without which lower-cased text is not this tool's

    def find(self) -> str | None:
        return find_nvidia_tool(self.name, self.folders)

    def help_of(self, tool: str) -> str:
        return ask([tool, *self.help_words]) if self.help_words else ""

    def environment(self, tool: str) -> Mapping[str, str]:
        """What is added to each launch's."""
        return {}

    def require(self, what: str, other_way: str) -> str:
        if tool := self.find():
            return tool
        raise SweeperError(f"reading {what} needs {self.name}. {self.install_hint} {other_way}")

    def preference(self, role: Role, capability: tuple[int, int]) -> int:
        """`auto` takes the highest. 0 where it cannot serve such a GPU, or is used only by name."""
        return 0

    def command(self, request: Request) -> list[str]:
        """The words between the tool's program and the user's."""
        raise NotImplementedError

    def prints_on_stdout(self, request: Request) -> bool:
        """Return whether it prints on stdout once it has started the program. One with a log file has no need to."""
        return False

    def modes(self, request: Request) -> dict[str, str]:
        """Settings that bear on the numbers, for the record."""
        return {}

    def parse(self, text: str, numbers: Numbers) -> list[LoggedRun]:
        raise NotImplementedError

    def read_own(self, path: Path, request: Request) -> list[Profile]:
        """One of the files that `command` made it write."""
        if path.suffix != ".csv":
            return []
        return self.profiles(self.parse(path.read_text(encoding="utf-8", errors="replace"), Numbers(".")))

    def read_binary(self, path: Path, start: bytes) -> list[Profile] | None:
        """For import. None if a file that starts with these bytes is not this tool's."""
        return None

    def keeps(self, sample: Sample, request: Request) -> bool:
        """Whether a live run stores a sample. A tool may print more than it was asked for."""
        return True

    def tidy(self, path: Path, *, keep_reports: bool) -> None:
        """Called for each of its files, after a launch has been read."""

    def spellings(self, metric: str, asked_as: str) -> list[Sequence[str]]:
        """The sets of its own metrics that would each give this one. Chips differ in which they have."""
        return [[native for _, native in formula] for formula in self.native_names.formulas.get(metric, ())]

    def on_chip(self, names: Collection[str], chip: str) -> tuple[set[str], set[str]]:
        """Those of its metrics that a chip lacks, and similar ones that it has."""
        return set(), set()

    def stored_name(self, asked_as: str) -> str | None:
        """The name that a metric is stored under, if it was asked for by one of this tool's own."""
        return self.native_names.shared_name(asked_as)

    def is_open_ended(self, name: str) -> bool:
        """Whether it gives metrics of other names when asked for this one."""
        return False

    def refusal(self, request: Request, code: int, output: str) -> Diagnosis | None:
        """For a tool that failed and left no file: why, if it never started the program."""
        if not (match := _REFUSED.search(output[:2000])):
            return None
        if request.extra:
            return Diagnosis(match[1].strip(" ."), "Correct profiler_args.", Scope.REQUEST)
        remedy = f"This release of {self.name} refuses an option that sweeper needs. Install a newer one."
        return Diagnosis(match[1].strip(" ."), remedy, Scope.MACHINE)

    def refused_metrics(self, said: str, asked: Collection[str]) -> set[str]:
        """Those of the metrics asked for that its output says it cannot give on this GPU."""
        return set()

    def figures_in(self, advice: str) -> dict[str, float]:
        """Percentages that a log has only within the words of its advice, by the names that its formulas use."""
        return {}

    def diagnose(self, lines: Iterable[str]) -> Diagnosis | None:
        diagnosis = diagnose(lines, self.complaints)
        if diagnosis and diagnosis.remedy == NO_KERNELS.remedy:
            return replace(diagnosis, remedy=self.no_kernels.remedy)
        return diagnosis

    def profiles(self, runs: Iterable[LoggedRun]) -> list[Profile]:
        """Parsed runs with their metrics under the shared names, and their complaints diagnosed."""
        return [profile for run in runs for profile in self._profiles(run)]

    def _profiles(self, run: LoggedRun) -> list[Profile]:
        diagnosis = self.diagnose(run.messages)
        found = {kind: self.native_names.translate(sums.samples()) for kind, sums in run.passes.items() if sums}
        if TRACE in found and SUMMARY in found:  # both tell of the same calls
            timed = {sample.kind for sample in found[SUMMARY]}
            counts = [
                sum(s.count or 0 for s in found[each] if s.metric == "duration" and s.kind == "kernel")
                for each in (TRACE, SUMMARY)
            ]
            run.sums(TRACE).calls.is_whole = counts[0] >= counts[1]
            found[TRACE] = tuple(s for s in found[TRACE] if s.metric != "duration" or s.kind not in timed)
        if not found and diagnosis:
            found[METRICS if diagnosis.scope is Scope.COUNTERS else SUMMARY] = ()
        last = next((kind for kind in reversed(found) if found[kind]), None)
        return [
            Profile(
                self.name,
                kind,
                samples,
                diagnosis,
                run.command,
                run.pid,
                details=run.details if kind is last else {},
                calls=run.sums(kind).calls.frame(),
                process=run.process,
                part=run.part[0] if run.part else None,
                in_region=bool(run.part and run.part[1]),
            )
            for kind, samples in found.items()
            if samples or len(found) == 1
        ]
