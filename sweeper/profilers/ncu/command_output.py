"""This module gathers what one ncu command printed, which may tell of several processes, into launches."""

from collections import Counter, defaultdict

from sweeper.config.sections import Calls
from sweeper.profilers.ncu.advice import Advice, add_advice
from sweeper.profilers.ncu.kernel_call import KernelCall, with_its_pass
from sweeper.profilers.ncu.main_calls import MainCalls
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.timeline.point_ranges import Part

_CLOSING_MESSAGES = 5  # are searched for the words with which ncu ends; the number is a judgement


class CommandOutput:
    """This is the output of one ncu command. Its processes share its messages, and each becomes a launch."""

    def __init__(self) -> None:
        self.messages: list[str] = []
        self._launches: dict[str | None, LoggedLaunch] = {}  # by process number
        self._advice: dict[str | None, MainCalls[list[Advice]]] = defaultdict(MainCalls)  # by process number
        self._parts: dict[str | None, Part] = {}  # by the name that stands for each in place of a process number
        self._calls_seen: Counter[tuple[str | None, str]] = Counter()  # by process number and kernel

    @property
    def has_results(self) -> bool:
        return bool(self._launches)

    @property
    def is_under_way(self) -> bool:
        """Return whether ncu has printed any call, or the messages that close a command which had none."""
        is_closed = any(
            "error code" in line or "No kernels were" in line for line in self.messages[-_CLOSING_MESSAGES:]
        )
        return self.has_results or bool(self._calls_seen) or is_closed

    def has_process(self, pid: str) -> bool:
        return pid in self._launches

    def add_call(self, pid: str | None, call: KernelCall) -> None:
        if pid not in self._launches:
            self._launches[pid] = LoggedLaunch(pid=pid)
        call.add_to(self._launches[pid])
        self._advice[pid].offer(call, call.advice)

    def pid_for(self, part: Part) -> str:
        """Return a name to use as a part's process number, so that its calls are summed as a launch of their own."""
        pid = f"({part.number}, {part.in_region})"
        self._parts[pid] = part
        return pid

    def count_call(self, pid: str | None, kernel: str, wanted: Calls | None) -> bool:
        """Count a further call of a kernel in a process, and return whether it is among those wanted."""
        self._calls_seen[pid, kernel] += 1
        if wanted is None:
            return True
        number_after_skipped = self._calls_seen[pid, kernel] - wanted.skip
        if number_after_skipped < 1:
            return False
        return not wanted.count or number_after_skipped <= wanted.count

    def launches(self) -> list[LoggedLaunch]:
        """Return a launch for each process or part. With no results, a single one carries the messages."""
        if not self._launches:
            return [LoggedLaunch(messages=self.messages)]
        for pid, launch in self._launches.items():
            launch.messages = self.messages
            launch.part = self._parts.get(pid)
            for kernel, advice in self._advice[pid].by_kernel().items():
                add_advice(launch, kernel, advice)
        return [with_its_pass(launch) for launch in self._launches.values()]
