"""This module has the rules for work that a kernel need not do.

A waste weighs as much as the wasted part of a unit's work, times how busy that unit is.
"""

import numpy as np
import pandas as pd

from sweeper.analysis.why.estimate import Estimate
from sweeper.analysis.why.loads import (
    LEAST_PIPE_LOAD,
    SAME_LOAD,
    SATURATED,
    ByKernel,
    Limit,
    exposed_beside,
    greatest,
    over_whole_time,
    slack_of,
)

# These thresholds are judgement, and each is a fraction of 1. Sound kernels waste a little too.
_LEAST_GLOBAL_WASTE = 0.3
_LEAST_SHARED_WASTE = 0.25
_LEAST_LOCAL_SHARE = 0.15
_LEAST_ATOMIC_SHARE = 0.25
_LEAST_ATOMICS_BUSY = 0.4
_LEAST_IDLE_THREADS = 0.2
_LEAST_SELF_MOVES = 0.02  # optimised code has none, and code built with -G has 4% to 34%
_GREATER_PART = 0.5
_NEARLY_THE_BUSIEST = 0.9  # a pipe with this much of the busiest one's load counts as the busiest


def debug_build(signals: pd.DataFrame) -> Estimate:
    """Find code that was not optimised. Only another build can measure its cost, and it may be behind any cause."""
    return Estimate(applies=signals.self_moves >= _LEAST_SELF_MOVES, weight=np.nan, comes_first=True)


def uncoalesced(signals: pd.DataFrame, limit: Limit) -> Estimate:
    """Weigh the global traffic that no thread asked for.

    Much of it never reaches DRAM, since a cache keeps each sector for the access that wants its other bytes. So where
    DRAM is the limit, this costs only the load on L1, and the part that does reach DRAM.
    """
    waste = signals.global_waste
    dram_waste = np.fmin(signals.dram_waste, waste)
    cache_load = np.where(limit.is_dram, signals.l1_busy, _memory_load(signals))
    busiest_cache = np.where(limit.is_dram, signals.l1_busy, signals.memory_busy)
    left_alone = greatest(signals.dram_busy * (1 - dram_waste), signals.math_busy, signals.lsu_busy)
    return Estimate(
        applies=waste >= _LEAST_GLOBAL_WASTE,
        weight=greatest(waste * cache_load, dram_waste * signals.dram_busy) * exposed_beside(left_alone),
        floor=greatest(1 - signals.exact_global_waste, left_alone),
        comes_first=_fills(waste, _beyond_pipe(signals, busiest_cache)) | _fills(dram_waste, signals.dram_busy),
    )


def bank_conflicts(signals: pd.DataFrame) -> Estimate:
    """Weigh the replays in shared memory, by the nearest measure of its load that was collected."""
    waste = signals.shared_waste
    load = signals.shared_busy.fillna(signals.l1_busy).fillna(signals.memory_busy).fillna(signals.shared_stalls)
    left_alone = greatest(signals.dram_busy, signals.math_busy, signals.lsu_busy)
    return Estimate(
        applies=waste >= _LEAST_SHARED_WASTE,
        weight=waste * load * exposed_beside(left_alone),
        floor=greatest(1 - waste, left_alone),
        comes_first=_fills(waste, _beyond_pipe(signals, load)),
    )


def local_memory(signals: pd.DataFrame) -> Estimate:
    """Weigh the traffic to local memory. Without counters the machine code can show it, but not what it costs."""
    share = signals.local_share
    is_in_code = (signals.spill_bytes > 0) | (signals.local_code > 0)
    return Estimate(
        applies=(share >= _LEAST_LOCAL_SHARE) | (is_in_code & share.isna()),
        weight=share * _memory_load(signals),
        floor=np.where(share.notna(), greatest(1 - share, over_whole_time(signals, signals.fp64_busy)), np.nan),
        comes_first=_fills(share, signals.memory_busy),
    )


def atomics(signals: pd.DataFrame) -> Estimate:
    """Weigh atomics by their share of the traffic or by the load on their own unit, whichever is more."""
    return Estimate(
        applies=(signals.atomic_share >= _LEAST_ATOMIC_SHARE) | (signals.atomics_busy >= _LEAST_ATOMICS_BUSY),
        weight=greatest(signals.atomic_share * _memory_load(signals), signals.atomics_busy),
    )


def fp64(signals: pd.DataFrame) -> Estimate:
    """Weigh double precision where its pipe is the busiest. Without counters, conversions in the code show it."""
    is_in_code = (signals.conversion_code > 0) & (signals.fp64_code > 0)
    return Estimate(
        applies=is_busiest_pipe(signals, signals.fp64_busy) | (is_in_code & signals.fp64_busy.isna()),
        weight=over_whole_time(signals, signals.fp64_busy),
        floor=greatest(signals.memory_busy, signals.issue_busy),
    )


def divergence(signals: pd.DataFrame) -> Estimate:
    """Weigh the idle threads of a warp. They cost little where memory is the limit.

    Branches that threads take in turn also wait in turn. A thread that is predicated off wastes only a slot in the
    issue and the arithmetic, which costs time only if those are busier than memory.
    """
    idle = 1 - signals.working_threads
    diverged = 1 - signals.active_threads
    arithmetic_load = signals.math_busy.where(~(signals.math_busy < signals.memory_busy), 0)
    cost = greatest(diverged * greatest(signals.compute_busy, slack_of(signals)), idle * arithmetic_load)
    return Estimate(
        applies=idle >= _LEAST_IDLE_THREADS,
        weight=cost * exposed_beside(signals.dram_busy),
        floor=greatest(signals.working_threads, signals.dram_busy),
        comes_first=_fills(idle, arithmetic_load),
    )


def is_busiest_pipe(signals: pd.DataFrame, while_working: ByKernel) -> ByKernel:
    """Return whether a pipe is busy enough to matter, and no part of the SMs is clearly busier."""
    another_is_busier = over_whole_time(signals, while_working) < _NEARLY_THE_BUSIEST * signals.compute_busy
    return (while_working >= LEAST_PIPE_LOAD) & ~another_is_busier


def _fills(waste: ByKernel, load: ByKernel) -> ByKernel:
    """Return whether a waste is the greater part of a saturated unit's work."""
    return (waste > _GREATER_PART) & (load >= SATURATED)


def _beyond_pipe(signals: pd.DataFrame, load: ByKernel) -> ByKernel:
    """Return a cache's load, or 0 where it is only that of the load/store pipe, which no replay adds to."""
    return np.where(load <= signals.lsu_busy + SAME_LOAD, 0, load)


def _memory_load(signals: pd.DataFrame) -> ByKernel:
    """Return the share of the time in which memory is busy, or in which idle SMs wait for it, whichever is more."""
    waiting = signals[["memory_stalls", "lg_stalls", "drain_stalls"]].sum(axis=1, min_count=1)
    return greatest(signals.memory_busy, waiting * (1 - signals.compute_busy.fillna(0)))
