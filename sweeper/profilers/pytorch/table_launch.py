"""This module turns a printed table into the sums of one launch, with each kernel counted once.

A kernel's time is in its own row, and again in that of each operator round it. Only rows with no time on the CPU are
of the GPU. An annotation has such a row too, which nothing marks, so it is known by its name or by its row on the host.
The total below the table then checks the result.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from sweeper.errors import SweeperError
from sweeper.model import Diagnosis, RowKind, Scope
from sweeper.passes import SUMMARY
from sweeper.profilers.parsing.cupti_schema import MEMSET_NAME
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.parsing.sums import CallSums
from sweeper.profilers.parsing.units import without_float_noise
from sweeper.profilers.pytorch.names import copy_name, range_name
from sweeper.profilers.pytorch.table import Row, Table, Time, sum_of
from sweeper.profilers.timeline.call_table import Subject

USE_TRACE = 'import the trace that prof.export_chrome_trace("trace.json") writes'
WHOLE_TABLE = f"Print it whole, with row_limit=-1, or {USE_TRACE}."

# Nobody calls an annotation by one of these names.
_NAME_OF_WORK = re.compile(
    r"void |std::|Mem(?:cpy [HDAP]to[HDAP]|set) \("
    r"|triton_(?:$|_|(?:poi|per|red|tem|for|spl)_)"  # torch.compile gives the host a row of the same name
    r"|(?:maxwell|pascal|volta|turing|ampere|sm[0-9]+|nvjet|cudnn_generated|Cijk|nccl(?:Dev)?Kernel)_"
)
_SIGNATURE = re.compile(r"(?:[\w:]|\(anonymous namespace\))+(?:<.*|\([^#]*\)|\([^)]*\.\.\.)|[\w:]*\(anon.*")
_IDENTIFIER = re.compile(r"\w+(?:::\w+)*:*(?:\.\.\.|\.kd| \[clone .*)?")  # AMD's kernels may have such endings
_API_FUNCTION = re.compile(r"(?:cuda|cu|hip)[A-Z]\w+")


def launch_in(table: Table) -> LoggedLaunch:
    """Return the launch that a table tells of. It has no pass if the table lists no kernel."""
    rows = _SortedRows(table)
    if not any(_subject_of_work(row).kind is RowKind.KERNEL for row in rows.work):
        return LoggedLaunch()

    sums = CallSums()
    for row in rows.work:
        _add(sums, _subject_of_work(row), row.calls, row.gpu_total, native="CUDA total")
    annotations = {row.name for row in rows.annotations}
    for name, row in table.on_host.items():
        if name in annotations:  # as in a trace, a range lasts as long as it is open on the host
            _add(sums, Subject(RowKind.NVTX, range_name(name)), row.calls, row.cpu_total, native="CPU total")
        elif _API_FUNCTION.fullmatch(name):
            _add(sums, Subject(RowKind.API, name), row.calls, row.cpu_total, native="CPU total")
    return LoggedLaunch(passes={SUMMARY: sums})


def lack_of_rows(table: Table) -> Diagnosis | None:
    """Return the complaint that a table may lack kernels, if it may. Refuse one in which a kernel may count twice."""
    rows = _SortedRows(table)
    work = sum_of([row.gpu_self for row in rows.work])
    with_annotations = sum_of([row.gpu_self for row in (*rows.work, *rows.annotations)])
    total = table.gpu_total
    if total and work.agrees_with(total):
        return None
    if total and with_annotations.agrees_with(total) and not rows.likely_annotations:  # older releases add up both
        return None

    doubtful = rows.likely_annotations + [row for row in rows.work if not rows.is_surely_work(row)]
    if doubtful:
        raise SweeperError(
            f"its table of PyTorch's does not say whether '{doubtful[0].name}' is a kernel or an annotation round "
            f"some kernels, and no total below it settles that. {WHOLE_TABLE}"
        )
    if total is None:
        cause = "PyTorch's table ends before its 'Self CUDA time total', so it may lack kernels"
    elif work.seconds < total.seconds:
        cause = f"PyTorch's table lists only {work.seconds / total.seconds:.2%} of its 'Self CUDA time total'"
    else:
        raise SweeperError(f"the kernels in its table of PyTorch's come to more than its total. Instead, {USE_TRACE}.")
    return Diagnosis(cause, WHOLE_TABLE, Scope.WARNING, lacks_calls=True)


class _SortedRows:
    """This sorts the GPU's rows of a table into its work, and the annotations round that work."""

    def __init__(self, table: Table) -> None:
        self._on_gpu = list(table.on_gpu.values())
        self._operators = {name: row for name, row in table.on_host.items() if row.gpu_total.seconds > 0}
        sure_annotations = [row for row in self._on_gpu if self._is_annotation(row)]
        others = [row for row in self._on_gpu if row not in sure_annotations]

        # The host's row of an annotation has no time on the GPU if no operator launched its kernels, as with a Triton
        # kernel or a graph. An annotation is always round some work.
        idle_on_host = table.on_host.keys() - self._operators.keys()
        self.likely_annotations = [row for row in others if row.name in idle_on_host and not _is_named_as_work(row)]
        if len(self.likely_annotations) == len(others):
            self.likely_annotations = []

        self.annotations = sure_annotations + self.likely_annotations
        self.work = [row for row in others if row not in self.likely_annotations]

    def is_surely_work(self, row: Row) -> bool:
        """Return whether a row is work on the GPU, even if the table has left out an annotation's row on the host."""
        if _is_named_as_work(row):
            return True
        if not self._operators:  # PyTorch records annotations only along with operators
            return True
        operators = self._operators.values()
        is_all_of_an_operator = any(operator.gpu_self.agrees_with(row.gpu_self) for operator in operators)
        return is_all_of_an_operator and not self._has_double(row)

    def _is_annotation(self, row: Row) -> bool:
        if _NAME_OF_WORK.match(row.name):
            return False
        namesake = self._operators.get(row.name)
        if namesake is None:
            return not _SIGNATURE.fullmatch(row.name) and not _IDENTIFIER.fullmatch(row.name)
        # torch.compile names an operator after the one kernel that it launches.
        is_all_of_its_namesake = namesake.gpu_self.agrees_with(row.gpu_self)
        return not is_all_of_its_namesake or self._has_double(row)

    def _has_double(self, row: Row) -> bool:
        """Return whether another row of the GPU has the same time, as a lone kernel has with an annotation round it."""
        return any(
            other is not row and other.calls == row.calls and other.gpu_self.agrees_with(row.gpu_self)
            for other in self._on_gpu
        )


def _is_named_as_work(row: Row) -> bool:
    return bool(_NAME_OF_WORK.match(row.name) or _SIGNATURE.fullmatch(row.name))


def _subject_of_work(row: Row) -> Subject:
    if row.name.startswith("Memcpy "):
        return Subject(RowKind.MEMCPY, copy_name(row.name))
    if row.name.startswith("Memset "):
        return Subject(RowKind.MEMSET, MEMSET_NAME)
    return Subject(RowKind.KERNEL, row.name)


def _add(sums: CallSums, subject: Subject, calls: int, total: Time, *, native: str) -> None:
    """Add the durations of some calls. A table does not give the shortest or the longest."""
    mean = without_float_noise(total.seconds / calls)
    sums.add(subject, "duration", "s", mean, native=native, count=calls, extremes=(None, None))


def one_of_each_profile(tables: Sequence[Table]) -> list[Table]:
    """Return the tables without those that print the same profile again in another order, and with less of its work."""
    by_profile: dict[object, list[Table]] = defaultdict(list)
    for number, table in enumerate(tables):
        by_profile[(table.cpu_total, table.gpu_total) if table.gpu_total else number].append(table)
    return [max(printings, key=_seconds_of_work) for printings in by_profile.values()]


def _seconds_of_work(table: Table) -> float:
    return sum(row.gpu_self.seconds for row in _SortedRows(table).work)
