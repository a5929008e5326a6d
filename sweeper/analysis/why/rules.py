"""This module has a rule for each cause, which says where it applies and how much of a kernel's time it accounts for.

A cause's weight is an estimate of that share. A waste weighs as much as the wasted part of a unit's work, times how
busy that unit is. A limit weighs as much as its unit is busy, less the waste that keeps it busy. The *slack* is how far
the busier of the SMs and the memory system is from its peak.

Each rule takes the signals of all kernels at once. A signal that was not measured is NaN, and any comparison with NaN
is false. So `~(a < b)` means "a is at least b, or one of them is not known".
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.why.causes import CAUSES, CauseName

ByKernel = Any  # a Series or an array with a value for each kernel, or one number for all of them

# These thresholds are judgement. Unless its name gives another unit, each is a fraction of 1.
_LEAST_WEIGHT = 0.1  # a cause that accounts for less of the time is not named
_SATURATED = 0.6  # a unit that is this near to its peak limits the kernel
_AMPLE_SLACK = 1 - _SATURATED  # with this much, no unit is saturated
_LEAST_GLOBAL_WASTE = 0.3
_LEAST_SHARED_WASTE = 0.25
_LEAST_LOCAL_SHARE = 0.15
_LEAST_ATOMIC_SHARE = 0.25
_LEAST_ATOMICS_BUSY = 0.4
_LEAST_FP64_BUSY = 0.4
_NEARLY_THE_BUSIEST = 0.9  # a pipe with this much of the busiest one's load counts as the busiest
_LEAST_IDLE_THREADS = 0.25
_FEW_THREADS = 8192  # too few to fill even a GPU of eight SMs
_NEGLIGIBLE_WAVES = 0.01  # a grid that is this little past a whole number of waves has no tail
_LEAST_TAIL_LOSS = 0.15
_EVENLY_ACTIVE = 0.7  # SMs that have work for less of the time do not share it evenly
_LOW_OCCUPANCY = 0.55
_NEAR_OCCUPANCY_LIMIT = 0.8  # past this much of the theoretical occupancy, it is that limit which keeps warps out
_LEAST_BARRIER_STALLS = 0.2
_LEAST_SLACK_FOR_BARRIERS = 0.15  # with less, other warps keep the hardware busy while some wait
_LEAST_MEMORY_STALLS = 0.3
_LEAST_SLACK_FOR_LATENCY = 0.25
_CACHE_LEAD = 0.05  # a cache is the limit, and not DRAM, if it is busier by more than this


@dataclass(frozen=True)
class _Estimate:
    """An estimate says at which kernels one cause applies, and what it costs them."""

    applies: ByKernel
    weight: ByKernel  # NaN where the cause is there, but nothing measured what it costs
    floor: ByKernel = np.nan  # the share of the time that would remain without the cause, at least

    def where_it_applies(self, share: ByKernel) -> ByKernel:
        """Return `share` where the cause applies and the share is known, and 0 elsewhere."""
        return np.where(self.applies, np.nan_to_num(share), 0)


def weigh(signals: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each cause of each kernel, the weightiest first. A limit is listed even if it is not reached.

    The columns are `row`, `cause`, `weight`, `gain` and `named`. `gain` is the most times faster that the kernel could
    be without the cause or, for a limit, at the peak. `named` says whether the cause is worth telling.
    """
    parts = []
    for cause, estimate in _estimates(signals).items():
        weight = np.broadcast_to(np.asarray(estimate.weight, dtype=float), len(signals))
        floor = np.broadcast_to(np.asarray(estimate.floor, dtype=float), len(signals))
        applies = np.asarray(estimate.applies, dtype=bool)
        part = pd.DataFrame(
            {
                "row": signals.index,
                "cause": cause.value,
                "weight": weight,
                "gain": 1 / np.where(floor > 0, floor, np.nan),
                "named": applies & ~(weight < _LEAST_WEIGHT),
            }
        )
        is_listed = applies | (CAUSES[cause].is_limit & (weight > 0))
        parts.append(part[is_listed])
    return pd.concat(parts, ignore_index=True).sort_values("weight", ascending=False, kind="stable")


def _estimates(signals: pd.DataFrame) -> dict[CauseName, _Estimate]:
    """Return the estimate of every cause. Of two that weigh the same, the earlier here is told first."""
    slack = _slack(signals)
    memory_load = _memory_load(signals)

    uncoalesced = _uncoalesced(signals, memory_load)
    bank_conflicts = _bank_conflicts(signals)
    local_memory = _local_memory(signals, memory_load)
    atomics = _atomics(signals, memory_load)
    fp64 = _fp64(signals)
    divergence = _divergence(signals, slack)
    small_grid = _small_grid(signals, slack)
    tail = _tail(signals, slack)
    low_occupancy = _low_occupancy(signals, slack, small_grid)

    # The remaining causes are weighed by what those above leave unexplained.
    wasted_traffic = _greatest(
        uncoalesced.where_it_applies(signals.global_waste),
        local_memory.where_it_applies(signals.local_share),
        atomics.where_it_applies(signals.atomic_share),
    )
    wasted_cache_traffic = _greatest(wasted_traffic, bank_conflicts.where_it_applies(signals.shared_waste))
    wasted_compute = _greatest(
        divergence.where_it_applies(1 - signals.active_threads),
        fp64.where_it_applies(signals.fp64_busy > 0),
    )
    explained_waiting = _greatest(
        wasted_traffic,
        small_grid.where_it_applies(small_grid.weight),
        low_occupancy.where_it_applies(low_occupancy.weight),
    )
    return {
        CauseName.UNCOALESCED: uncoalesced,
        CauseName.BANK_CONFLICTS: bank_conflicts,
        CauseName.LOCAL_MEMORY: local_memory,
        CauseName.ATOMICS: atomics,
        CauseName.FP64: fp64,
        CauseName.DIVERGENCE: divergence,
        CauseName.SMALL_GRID: small_grid,
        CauseName.TAIL: tail,
        CauseName.IMBALANCE: _imbalance(signals, small_grid, tail),
        CauseName.LOW_OCCUPANCY: low_occupancy,
        CauseName.BARRIERS: _barriers(signals, slack),
        CauseName.MEMORY_LATENCY: _memory_latency(signals, slack, explained_waiting),
        CauseName.DRAM_BANDWIDTH: _dram_bandwidth(signals, wasted_traffic),
        CauseName.CACHE_BANDWIDTH: _cache_bandwidth(signals, wasted_cache_traffic),
        CauseName.MEMORY_BANDWIDTH: _memory_bandwidth(signals, wasted_cache_traffic),
        CauseName.COMPUTE: _compute(signals, wasted_compute),
    }


def _greatest(*values: ByKernel) -> ByKernel:
    """Return, for each kernel, the greatest of the values that are known."""
    arrays = [np.asarray(value, dtype=float) for value in values]
    return np.fmax.reduce(np.broadcast_arrays(*arrays))


def _slack(signals: pd.DataFrame) -> ByKernel:
    """Return how far the busier of memory and the SMs is from its peak. One alone will do if it is saturated."""
    slack = 1 - _greatest(signals.memory_busy, signals.compute_busy)
    both_are_known = signals.memory_busy.notna() & signals.compute_busy.notna()
    return np.where(both_are_known | (slack < _AMPLE_SLACK), slack, np.nan)


def _memory_load(signals: pd.DataFrame) -> ByKernel:
    """Return the share of the time in which memory is busy, or in which idle SMs wait for it, whichever is more."""
    waiting = signals.memory_stalls.add(signals.queue_stalls, fill_value=0)
    return _greatest(signals.memory_busy, waiting * (1 - signals.compute_busy.fillna(0)))


def _uncoalesced(signals: pd.DataFrame, memory_load: ByKernel) -> _Estimate:
    """Weigh the global traffic that no thread asked for. DRAM must still move the bytes that are needed."""
    needed_share = np.fmin(1, signals.needed_bytes / signals.dram_bytes).where(signals.needed_bytes.notna())
    needed_dram_load = signals.dram_busy * needed_share
    return _Estimate(
        applies=signals.global_waste >= _LEAST_GLOBAL_WASTE,
        weight=signals.global_waste * memory_load,
        floor=_greatest(1 - signals.global_waste, needed_dram_load, signals.issue_busy, signals.fp64_busy),
    )


def _bank_conflicts(signals: pd.DataFrame) -> _Estimate:
    """Weigh the replays in shared memory, by the nearest measure of its load that was collected."""
    shared_load = signals.shared_busy.fillna(signals.l1_busy).fillna(signals.memory_busy).fillna(signals.shared_stalls)
    return _Estimate(
        applies=signals.shared_waste >= _LEAST_SHARED_WASTE,
        weight=signals.shared_waste * shared_load,
        floor=_greatest(1 - signals.shared_waste, signals.dram_busy, signals.issue_busy, signals.fp64_busy),
    )


def _local_memory(signals: pd.DataFrame, memory_load: ByKernel) -> _Estimate:
    """Weigh the traffic to local memory. Without counters the machine code can show it, but not what it costs."""
    is_measured = signals.local_share.notna()
    is_in_code = (signals.spill_bytes > 0) | (signals.local_code > 0)
    floor = _greatest(1 - signals.local_share, signals.issue_busy, signals.fp64_busy)
    return _Estimate(
        applies=(signals.local_share >= _LEAST_LOCAL_SHARE) | (is_in_code & ~is_measured),
        weight=signals.local_share * memory_load,
        floor=np.where(is_measured, floor, np.nan),
    )


def _atomics(signals: pd.DataFrame, memory_load: ByKernel) -> _Estimate:
    """Weigh atomics by their share of the traffic or by the load on their own unit, whichever is more."""
    return _Estimate(
        applies=(signals.atomic_share >= _LEAST_ATOMIC_SHARE) | (signals.atomics_busy >= _LEAST_ATOMICS_BUSY),
        weight=_greatest(signals.atomic_share * memory_load, signals.atomics_busy),
    )


def _fp64(signals: pd.DataFrame) -> _Estimate:
    """Weigh double precision where its pipe is the busiest. Without counters, conversions in the code show it."""
    another_is_busier = signals.fp64_busy < _NEARLY_THE_BUSIEST * signals.compute_busy
    is_busiest = (signals.fp64_busy >= _LEAST_FP64_BUSY) & ~another_is_busier
    is_in_code = (signals.conversion_code > 0) & (signals.fp64_code > 0)
    return _Estimate(
        applies=is_busiest | (is_in_code & signals.fp64_busy.isna()),
        weight=signals.fp64_busy * signals.sms_active.fillna(1),
        floor=_greatest(signals.memory_busy, signals.issue_busy),
    )


def _divergence(signals: pd.DataFrame, slack: ByKernel) -> _Estimate:
    """Weigh the idle threads of a warp. They cost little where memory is the limit."""
    idle_threads = 1 - signals.active_threads
    return _Estimate(
        applies=idle_threads >= _LEAST_IDLE_THREADS,
        weight=idle_threads * _greatest(signals.compute_busy, slack),
        floor=_greatest(signals.active_threads, signals.dram_busy),
    )


def _small_grid(signals: pd.DataFrame, slack: ByKernel) -> _Estimate:
    """Weigh a grid of less than one wave. Where waves were not measured, the numbers of blocks and threads tell."""
    is_under_one_wave = signals.waves < 1
    has_empty_sms = signals.blocks < signals.sms
    threads = signals.blocks * signals.block_size
    has_few_threads = signals.waves.isna() & (threads < _FEW_THREADS) & (slack >= _AMPLE_SLACK)

    filled = signals.waves.where(is_under_one_wave)
    empty_sms = (1 - signals.blocks / signals.sms).where(has_empty_sms)
    return _Estimate(
        applies=is_under_one_wave | has_empty_sms | has_few_threads,
        weight=_greatest(empty_sms, (1 - filled) * slack, np.where(has_few_threads, slack, np.nan)),
        floor=_greatest(filled, 1 - slack),
    )


def _tail(signals: pd.DataFrame, slack: ByKernel) -> _Estimate:
    """Weigh the empty part of the last wave, which takes as long as a full one."""
    lost = 1 - signals.waves / np.ceil(signals.waves - _NEGLIGIBLE_WAVES)
    return _Estimate(
        applies=(signals.waves > 1) & (lost >= _LEAST_TAIL_LOSS),
        weight=np.fmin(lost, slack),
        floor=_greatest(1 - lost, 1 - slack),
    )


def _imbalance(signals: pd.DataFrame, small_grid: _Estimate, tail: _Estimate) -> _Estimate:
    """Weigh the time in which SMs have no work, where the size of the grid is known not to be the reason."""
    grid_is_sound = signals.waves.notna() & ~small_grid.applies & ~tail.applies
    return _Estimate(
        applies=(signals.sms_active < _EVENLY_ACTIVE) & grid_is_sound,
        weight=1 - signals.sms_active,
        floor=signals.sms_active,
    )


def _low_occupancy(signals: pd.DataFrame, slack: ByKernel, small_grid: _Estimate) -> _Estimate:
    """Weigh a lack of warps where no unit is saturated, unless a small grid is the reason for it."""
    is_near_limit = signals.occupancy > _NEAR_OCCUPANCY_LIMIT * signals.occupancy_limit
    is_due_to_grid = small_grid.applies & ~is_near_limit
    return _Estimate(
        applies=(signals.occupancy < _LOW_OCCUPANCY) & (slack >= _AMPLE_SLACK) & ~is_due_to_grid,
        weight=slack * (1 - signals.occupancy),
        floor=_greatest(signals.occupancy, 1 - slack),
    )


def _barriers(signals: pd.DataFrame, slack: ByKernel) -> _Estimate:
    """Weigh the waiting at barriers, which can cost no more than the slack."""
    return _Estimate(
        applies=signals.barrier_stalls >= _LEAST_BARRIER_STALLS,
        weight=np.where(slack < _LEAST_SLACK_FOR_BARRIERS, 0, np.fmin(signals.barrier_stalls, slack)),
        floor=1 - slack,
    )


def _memory_latency(signals: pd.DataFrame, slack: ByKernel, explained: ByKernel) -> _Estimate:
    """Weigh the waiting for loads, less the share of it that other causes have `explained`."""
    return _Estimate(
        applies=(signals.memory_stalls >= _LEAST_MEMORY_STALLS) & (slack >= _LEAST_SLACK_FOR_LATENCY),
        weight=np.fmin(signals.memory_stalls, slack) * (1 - explained),
        floor=1 - slack,
    )


def _dram_bandwidth(signals: pd.DataFrame, wasted: ByKernel) -> _Estimate:
    """Weigh the useful load on DRAM."""
    return _Estimate(
        applies=signals.dram_busy >= _SATURATED,
        weight=signals.dram_busy * (1 - wasted),
        floor=signals.dram_busy,
    )


def _cache_bandwidth(signals: pd.DataFrame, wasted: ByKernel) -> _Estimate:
    """Weigh the useful load on the busiest unit of memory, where that is known not to be DRAM."""
    is_cache = signals.memory_busy > signals.dram_busy + _CACHE_LEAD
    return _Estimate(
        applies=(signals.memory_busy >= _SATURATED) & is_cache,
        weight=np.where(is_cache, signals.memory_busy * (1 - wasted), 0),
        floor=signals.memory_busy,
    )


def _memory_bandwidth(signals: pd.DataFrame, wasted: ByKernel) -> _Estimate:
    """Weigh the useful load on the busiest unit of memory, where nothing tells whether that is DRAM."""
    return _Estimate(
        applies=(signals.memory_busy >= _SATURATED) & signals.dram_busy.isna(),
        weight=signals.memory_busy * (1 - wasted),
        floor=signals.memory_busy,
    )


def _compute(signals: pd.DataFrame, wasted: ByKernel) -> _Estimate:
    """Weigh the useful load on the busiest part of the SMs."""
    return _Estimate(
        applies=signals.compute_busy >= _SATURATED,
        weight=signals.compute_busy * (1 - wasted),
        floor=signals.compute_busy,
    )
