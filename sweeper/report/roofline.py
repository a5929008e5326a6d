"""This module works out the roofline, from the calls that the counters were read for and no others."""

import pandas as pd

from sweeper.analysis.why.evidence import Evidence

_METRICS = (
    "flop_count_sp",
    "flop_count_dp",
    "flop_sp_efficiency",
    "dram_read_bytes",
    "dram_write_bytes",
    "dram_read_throughput",
    "dram_write_throughput",
    "dram_utilization",
)
# These are percentages of a peak. A profiler prints two decimals, which below these are too few to give a roof.
_LEAST_DRAM_PERCENT = 1
_LEAST_FLOP_PERCENT = 0.5


def roofline(evidence: Evidence) -> pd.DataFrame | None:
    """Return each row's intensity, FLOP a second and roofs, or None if no kernel has both FLOP and DRAM bytes.

    A row has only its intensity where the time of its counted calls is not known. The summary's time cannot stand in,
    since ncu flushes the caches before a call that it counts, and not before one that it times.
    """
    table = evidence.table
    metrics = pd.DataFrame({name: table.measured(name) for name in _METRICS}).apply(pd.to_numeric, errors="coerce")
    flops = metrics["flop_count_sp"].fillna(0) + metrics["flop_count_dp"].fillna(0)
    flops = flops.where(flops > 0)
    dram_bytes = metrics["dram_read_bytes"] + metrics["dram_write_bytes"]
    if not (flops.notna() & dram_bytes.notna()).any():
        return None

    throughput = metrics["dram_read_throughput"] + metrics["dram_write_throughput"]
    seconds = evidence.counted_time.reindex(table.frame.index).fillna(dram_bytes / throughput)
    # Each roof is what was reached, over the share of the peak that the profiler says it was.
    utilization = metrics["dram_utilization"]
    is_percentage = table.units.get("dram_utilization") == "%"  # nvprof gives a level
    utilization = utilization.where(is_percentage & (utilization >= _LEAST_DRAM_PERCENT))
    efficiency = metrics["flop_sp_efficiency"].where(metrics["flop_sp_efficiency"] >= _LEAST_FLOP_PERCENT)
    return pd.DataFrame(
        {
            "intensity": flops / dram_bytes,
            "flops": flops / seconds,
            "bandwidth": dram_bytes / seconds / utilization * 100,
            "peak": metrics["flop_count_sp"] / seconds / efficiency * 100,
        }
    )
