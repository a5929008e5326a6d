"""This module declares the reader of PyTorch's traces and tables, and says why one has no kernels or lacks some."""

import logging
from dataclasses import replace
from pathlib import Path

from sweeper.model import Diagnosis, Profile, Scope
from sweeper.profilers.parsing.complaints import NO_KERNELS
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.pytorch import table, table_launch, trace_file, trace_launch
from sweeper.profilers.pytorch.events import Role
from sweeper.profilers.reading import LogReader
from sweeper.text.numbers import Numbers

log = logging.getLogger("sweeper")

_BUFFERS_FULL = "Exceeded max GPU buffer count"  # Kineto stops recording when it logs this
_RECORD_GPU = (
    "Record with torch.profiler.profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]), round code that "
    "uses the GPU."
)


class PytorchReader(LogReader):
    """This reads the traces and the printed tables of torch.profiler, which can only be imported."""

    name = "pytorch"
    text_clue = table.CLUE
    formulas = Path(__file__).with_name("formulas.csv")
    may_miss_kernels = True

    def parse(self, text: str, numbers: Numbers) -> list[LoggedLaunch]:
        tables = table_launch.one_of_each_profile(table.tables_in(text, numbers))
        return [_launch_in_table(printed) for printed in tables]

    def read_binary(self, path: Path, start: bytes) -> list[Profile] | None:
        text = trace_file.chrome_trace_in(path, start)
        if text is None:
            return None
        if not trace_file.is_from_pytorch(text):
            log.warning(f"{path} is a Chrome trace, but sweeper reads only those of PyTorch's profiler.")
            return []
        trace = trace_file.parse(text)
        return [replace(profile, rank=trace.rank) for profile in self.profiles([_launch_in_trace(trace)])]


def _launch_in_table(printed: table.Table) -> LoggedLaunch:
    if not printed.has_gpu_columns:
        return _without_kernels("PyTorch's table has no column 'Self CUDA'", _RECORD_GPU)
    launch = table_launch.launch_in(printed)
    if not launch.passes:
        return _without_kernels("PyTorch's table has no row of a kernel", table_launch.WHOLE_TABLE)
    return replace(launch, diagnosis=table_launch.lack_of_rows(printed))


def _launch_in_trace(trace: trace_file.Trace) -> LoggedLaunch:
    lost_calls = _lost_calls(trace)
    if trace.events.has(Role.KERNEL):
        return replace(trace_launch.launch_in(trace), diagnosis=lost_calls)
    if lost_calls:
        return _without_kernels(lost_calls.cause, lost_calls.remedy)
    if any(series.role is Role.API and "Launch" in series.name for series in trace.events.series):
        remedy = "Look for CUPTI's errors in the program's output, and run it under no other profiler."
        return _without_kernels("PyTorch's trace has their launches, but no GPU events for them", remedy)
    if trace.events.has(Role.COPY) or trace.events.has(Role.MEMSET):
        return _without_kernels("the only GPU events in PyTorch's trace are copies or memsets", _RECORD_GPU)
    return _without_kernels("PyTorch's trace has no GPU events", _RECORD_GPU)


def _without_kernels(cause: str, remedy: str) -> LoggedLaunch:
    return LoggedLaunch(diagnosis=Diagnosis(f"{NO_KERNELS.cause}: {cause}", remedy, Scope.EMPTY))


def _lost_calls(trace: trace_file.Trace) -> Diagnosis | None:
    """Return the complaint that a trace lacks its later calls, if Kineto has noted that in it."""
    if _BUFFERS_FULL not in str(trace.header.get(trace_file.WARNINGS)):
        return None
    remedy = "The trace lacks its later calls: profile fewer steps."
    return Diagnosis(f'PyTorch says "{_BUFFERS_FULL}"', remedy, Scope.WARNING, lacks_calls=True)
