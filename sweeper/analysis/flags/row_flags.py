"""Says which flags keep a point from winning, and gives the advice that goes with each flag."""

from collections.abc import Collection

import pandas as pd

from sweeper.analysis.ranking.objective import depends_on_trace
from sweeper.analysis.table.wide_table import Table
from sweeper.errors import counted
from sweeper.model import TIME_PER_CALL, TOTAL_TIME, Flag
from sweeper.profilers.timeline.gpu_activity import MAX_STORED_CALLS

# A point with one of these flags is never ranked.
INCOMPARABLE = (Flag.MISSING_KERNEL, Flag.MISSING_LINE, Flag.HIDDEN_GRAPHS, Flag.ONLY_WARMUP)
# These can keep a point that worked from winning. A partial trace does if an objective depends on it, and a time of 0
# does if all its repeats have one.
NOT_RANKED = (*INCOMPARABLE, Flag.FAILED_REFERENCE, Flag.PARTIAL_TRACE, Flag.ZERO_TIME)
# These say that a point may have done less work on the GPU than it seems to.
OF_UNTIMED_WORK = (*NOT_RANKED, Flag.FEWER_KERNELS, Flag.INTERPRETED)

# Each text follows the word "these", which means the points with the flag. Advice is printed in this order.
_ADVICE = {
    Flag.MISSING_KERNEL: (
        "lack a kernel that their rivals run, and cannot be the best. A launch probably failed unchecked. If they do "
        "not need it, choose the kernels that count with `kernels`, or list the parameter under `per`."
    ),
    Flag.MISSING_LINE: "lack a line of the objective that their rivals print, and cannot be the best.",
    Flag.HIDDEN_GRAPHS: (
        "launched CUDA graphs whose kernels are not in the log, and cannot be the best. Import the report or its "
        "SQLite export, or profile with nsys --cuda-graph-trace=node."
    ),
    Flag.FAILED_REFERENCE: "were verified against a reference that has failed, and cannot be the best.",
    Flag.PARTIAL_TRACE: (
        "have a trace that lacks some calls, so their kernel time is too low, and they cannot be the best by it. "
        "Import the whole log or table. If nvprof has not recorded all, have the program call cudaProfilerStop() or "
        "cudaDeviceReset() before it exits."
    ),
    Flag.ONLY_WARMUP: (
        "call their main kernel too seldom for the warm-up, which leaves it out, and cannot be the best. Lower the "
        "warm-up; or, if that kernel is set-up, choose the others with `kernels`."
    ),
    Flag.FEWER_KERNELS: (
        "ran fewer kernels than they launched, or than a rival or most of their own repeats ran. Such a repeat is left "
        "out, but the point is ranked. Have the program check its launches."
    ),
    Flag.INTERPRETED: (
        "ran in Triton's interpreter or Numba's simulator, on the CPU, so their times say nothing about the GPU. Unset "
        "TRITON_INTERPRET or NUMBA_ENABLE_CUDASIM, and run again."
    ),
    Flag.ZERO_TIME: "have a time of 0, which is no measurement. Such a repeat is left out of the objective.",
    Flag.CALLS_DIFFER: (
        "make different numbers of calls. If the program loops for a fixed time, the time of one call matters; if it "
        f"splits its work, the total does. Say which with objective={TIME_PER_CALL} or objective={TOTAL_TIME}, or "
        "with the --objective of show, best, explain and report."
    ),
    Flag.STALE: (
        "have results that the latest run could not use, and are not ranked. To measure them, have `params` and "
        "`where` allow them. A search measures only those that it chooses."
    ),
    Flag.SAME_CODE: "have the same machine code as a point that was built with other values.",
    Flag.THROTTLED: "ran while the GPU was throttled by heat or power. Let it cool, and add repeats.",
    Flag.SHARED_GPU: "ran while another process was on the GPU. Choose a free one with CUDA_VISIBLE_DEVICES.",
    Flag.DISPLAY: "have memory counters that include the traffic of the display which the GPU drives.",
    Flag.OUTLIER: "have a repeat whose objective is far from the others. Add warmup=1, or more repeats.",
    Flag.SLOW_FIRST_CALLS: (
        "have a kernel whose slow first calls raise its mean. calls.warmup=1 or show --warmup 1 drops them."
    ),
    Flag.CALLS_CAPPED: (
        f"have only their first calls kept, up to {MAX_STORED_CALLS:,} or the log's end. Their averages still cover "
        "every call."
    ),
    Flag.MIXED_SHAPES: "pool calls of several grid or block sizes. `show --by-shape` gives each its own row.",
    Flag.INCOMPLETE: "lack some of their measurements: see the message column, or `sweeper status`.",
    Flag.NO_ENERGY: "have no energy: see the message column. It takes a GPU with NVML's counter, and a launch of 1 s.",
    Flag.MISSING_CAPTURE: "did not print a number that capture looks for.",
    Flag.PROGRAM_FAILED: "come from a program that failed after its kernels were measured.",
}


def has_any(table: Table, flags: Collection[Flag]) -> pd.Series:
    """Return which rows have one of these flags."""
    return table.frame["flags"].fillna("").astype(str).str.contains("|".join(flags))


def has_partial_value(table: Table, column: str) -> pd.Series:
    """Return which rows have their value of a column from a trace that lacks calls, so that it must not be judged."""
    return has_any(table, [Flag.PARTIAL_TRACE]) & depends_on_trace(table, column)


def advice(table: Table, only: Collection[Flag] = _ADVICE) -> list[str]:
    """Return a sentence on each flag that some point has, out of all the flags or `only` some."""
    flags_by_row = table.frame["flags"].dropna()
    if flags_by_row.empty:
        return []
    sentences = []
    for flag in only:
        rows = flags_by_row.index[flags_by_row.str.contains(flag.value)]
        point_count = table.kernels.point[rows].nunique()
        if point_count:
            sentences.append(f"{flag} ({counted(point_count, 'point')}): these {_ADVICE[flag]}")
    return sentences
