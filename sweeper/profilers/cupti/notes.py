"""This module reads what a process has noted about its own recording. Each line is a keyword and its details."""

from collections import defaultdict
from typing import NamedTuple

from sweeper.model import TextEnum
from sweeper.profilers.parsing.cupti_schema import Device


class Note(TextEnum):
    """These are the keywords. A comment in brackets gives a note's details."""

    # A sound recording has these.
    STARTED = "started"  # CUDA has loaded the library (the time)
    DEVICE = "device"  # (its number, architecture and model)
    ASKED_FOR_WORK = "asked_for_work"  # the process has asked for its first kernel, copy or memset
    LAUNCHED_KERNELS = "launched_kernels"  # (the least number that the trace must have, outside graphs)
    LAUNCHED_GRAPHS = "launched_graphs"  # (the least number that it must have)
    COLLECTED = "collected"  # CUPTI has handed over its last records
    ENDED = "ended"  # everything has been written

    # CUPTI could not be used.
    UNLOADABLE = "unloadable"  # (the loader's message)
    REFUSED = "refused"  # it would not start (its error's number and name)
    OTHER_CLIENT = "other_client"  # the program uses it itself

    # Records have been lost.
    FAILED = "failed"  # CUPTI has met an error (its number and name)
    DROPPED = "dropped"  # (how many)
    UNFINISHED = "unfinished"  # a record was still being filled in
    LATE_LAUNCH = "late_launch"  # a kernel or a graph was launched after the last records were collected
    CONDITIONAL_GRAPH = "conditional_graph"  # the process has made a condition for a graph's `if` or `while`

    REFUSED_LAUNCH = "refused_launch"  # CUDA has refused to launch a kernel (the first such error's number)
    PROFILER = "profiler"  # it has called cudaProfilerStart or Stop (`start` or `stop`, the correlation and the time)


class ProfilerSwitch(NamedTuple):
    """A switch is one call of cudaProfilerStart or cudaProfilerStop."""

    correlation: int  # CUPTI numbers a process's calls of CUDA in their order
    time: int
    is_start: bool


class Notes:
    """These are the notes of one process."""

    def __init__(self, text: str) -> None:
        self._details: dict[str, list[str]] = defaultdict(list)
        whole_lines = text.split("\n")[:-1]
        for line in whole_lines:
            keyword, _, details = line.partition(" ")
            self._details[keyword].append(details)

    def __contains__(self, note: Note) -> bool:
        return bool(self._details[note.value])

    def first(self, note: Note) -> str:
        """Return the details of the first note with a keyword, of which there must be one."""
        return self._details[note.value][0]

    def total(self, note: Note) -> int:
        """Return the sum over the notes with a keyword whose detail is a number."""
        return sum(map(int, self._details[note.value]))

    def profiler_switches(self) -> list[ProfilerSwitch]:
        """Return the process's switches, in the order in which it made them."""
        switches = []
        for details in self._details[Note.PROFILER.value]:
            action, correlation, time = details.split()
            switches.append(ProfilerSwitch(correlation=int(correlation), time=int(time), is_start=action == "start"))
        return sorted(switches)

    def devices(self) -> dict[int, Device]:
        """Return the process's GPUs by CUDA's numbers."""
        devices = {}
        for details in self._details[Note.DEVICE.value]:
            number, arch, model = details.split(" ", 2)
            devices[int(number)] = Device(model=model, arch=arch)
        return devices
