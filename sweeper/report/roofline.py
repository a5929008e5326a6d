"""This module works out the roofline, from the calls that the counters were read for and no others.

Where ncu's own roofline section was collected, the figures are those that its SpeedOfLight_RooflineChart.section
defines. Elsewhere they come from counts of operations, and each roof from the share of its peak that was reached.
"""

from dataclasses import dataclass

import pandas as pd

from sweeper.analysis.table.wide_table import Table
from sweeper.analysis.why.evidence import Evidence

# These are percentages of a peak. A profiler prints two decimals, which below these are too few to give a roof.
_LEAST_DRAM_PERCENT = 1
_LEAST_FLOP_PERCENT = 0.5

_INSTRUCTIONS = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum"
_PEAK_INSTRUCTIONS_PER_CYCLE = "sm__sass_thread_inst_executed_op_{}_pred_on.sum.peak_sustained"
_PACKED_PERCENT = "smsp__sass_thread_inst_executed_ops_fadd2_fmul2_ffma2_pred_on.avg.pct_of_peak_sustained_elapsed"
_OPERATIONS_PER_FMA = 2


@dataclass(frozen=True)
class _Precision:
    """A precision has its own operations and its own roof."""

    count: str  # the metric that counts its operations
    efficiency: str  # the metric that gives the percentage of its peak
    add: str  # these three are ncu's names for its instructions
    multiply: str
    fma: str
    has_packed_forms: bool  # some chips have instructions on two numbers, whose names end in 2


_SINGLE = _Precision("flop_count_sp", "flop_sp_efficiency", "fadd", "fmul", "ffma", has_packed_forms=True)
_DOUBLE = _Precision("flop_count_dp", "flop_dp_efficiency", "dadd", "dmul", "dfma", has_packed_forms=False)


def roofline(evidence: Evidence) -> pd.DataFrame | None:
    """Return each row's intensity, FLOP a second and roofs, or None if no kernel has both FLOP and DRAM traffic.

    `intensity`, `flops` and `peak` are of single precision, and those that start with `double` are of double precision.
    A row has only its intensities where the time of its counted calls is not known. The summary's time cannot stand in,
    since ncu flushes the caches before a call that it counts, and not before one that it times.
    """
    table = evidence.table
    dram_bytes = _numbers(table, "dram_read_bytes") + _numbers(table, "dram_write_bytes")
    throughput = _numbers(table, "dram_read_throughput") + _numbers(table, "dram_write_throughput")
    throughput = _numbers(table, "dram__bytes.sum.per_second").fillna(throughput)
    seconds = evidence.counted_time.reindex(table.frame.index).fillna(dram_bytes / throughput)
    throughput = (dram_bytes / seconds).fillna(throughput)

    figures = pd.DataFrame({"bandwidth": _bandwidth(table, throughput)})
    columns = {_SINGLE: ("intensity", "flops", "peak"), _DOUBLE: ("doubleIntensity", "doubleFlops", "doublePeak")}
    for precision, (intensity, flops, peak) in columns.items():
        count = _numbers(table, precision.count)
        rate = (count / seconds).fillna(_rate_by_section(table, precision))
        figures[intensity] = (count / dram_bytes).fillna(rate / throughput).where((count > 0) | (rate > 0))
        figures[flops] = rate.where(rate > 0)
        figures[peak] = _peak(table, precision, rate, seconds)
    if figures[["intensity", "doubleIntensity"]].isna().all(axis=None):
        return None
    return figures


def _numbers(table: Table, metric: str) -> pd.Series:
    return pd.to_numeric(table.measured(metric), errors="coerce").astype(float)


def _clock(table: Table) -> pd.Series:
    """Return the cycles a second of the SMs. Their quarters, which ncu calls smsp, run on the same clock."""
    return _numbers(table, "smsp__cycles_elapsed.avg.per_second").fillna(
        _numbers(table, "sm__cycles_elapsed.avg.per_second")
    )


def _rate_by_section(table: Table, precision: _Precision) -> pd.Series:
    """Return the FLOP a second from the instructions in each cycle, which is all that ncu's section collects."""

    def operations_per_cycle(suffix: str) -> pd.Series:
        def per_cycle(instruction: str) -> pd.Series:
            return _numbers(table, _INSTRUCTIONS.format(instruction + suffix) + ".per_cycle_elapsed")

        return per_cycle(precision.add) + per_cycle(precision.multiply) + _OPERATIONS_PER_FMA * per_cycle(precision.fma)

    operations = operations_per_cycle("")
    if precision.has_packed_forms:
        operations += 2 * operations_per_cycle("2").fillna(0)
    return operations * _clock(table)


def _peak(table: Table, precision: _Precision, rate: pd.Series, seconds: pd.Series) -> pd.Series:
    """Return the most FLOP a second that the GPU can do, which takes a fused multiply-add in every slot."""
    stated = _OPERATIONS_PER_FMA * _numbers(table, _PEAK_INSTRUCTIONS_PER_CYCLE.format(precision.fma)) * _clock(table)

    # nvprof's efficiency is a share of the peak of operations. ncu's is of instructions, whether they are fused or not.
    percent = _numbers(table, precision.efficiency)
    if precision.has_packed_forms:
        percent -= _numbers(table, _PACKED_PERCENT).fillna(0)
    kinds = (precision.add, precision.multiply, precision.fma)
    instructions = sum(_numbers(table, _INSTRUCTIONS.format(kind)) for kind in kinds)
    reached = (_OPERATIONS_PER_FMA * instructions / seconds).fillna(rate)
    return stated.fillna(100 * reached / percent.where(percent >= _LEAST_FLOP_PERCENT))


def _bandwidth(table: Table, throughput: pd.Series) -> pd.Series:
    """Return the most bytes a second that DRAM can move."""
    stated = _numbers(table, "dram__bytes.sum.peak_sustained") * _numbers(table, "dram__cycles_elapsed.avg.per_second")
    percent = _numbers(table, "dram_utilization")
    is_percentage = table.units.get("dram_utilization") == "%"  # nvprof gives a level
    return stated.fillna(100 * throughput / percent.where(is_percentage & (percent >= _LEAST_DRAM_PERCENT)))
