"""This module applies the rule of every cause, and puts each kernel's causes in order.

A cause's weight is an estimate of the share of a kernel's time that it accounts for. The rules themselves are in
`waste_rules`, `idleness_rules` and `limit_rules`. Each takes the signals of all kernels at once.
"""

import numpy as np
import pandas as pd

from sweeper.analysis.why import idleness_rules, limit_rules, waste_rules
from sweeper.analysis.why.causes import CAUSES, CauseName
from sweeper.analysis.why.estimate import Estimate
from sweeper.analysis.why.loads import ByKernel, greatest, limit_of

_LEAST_WEIGHT = 0.1  # a cause that accounts for less of the time is not named, in our judgement


def weigh(signals: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each cause of each kernel, in the order of telling. A limit is listed even if it is not reached.

    The columns are `row`, `cause`, `weight`, `gain`, `named` and `comes_first`. `gain` is the most times faster that
    the kernel could be without the cause, and no weight is more than that gain would save. `named` says whether the
    cause is worth telling.
    """
    parts = []
    for cause, estimate in _estimates(signals).items():
        applies = np.asarray(estimate.applies, dtype=bool)
        unbounded_weight = _for_each_kernel(estimate.weight, signals)
        floor = _for_each_kernel(estimate.floor, signals)
        weight = np.where(unbounded_weight > 1 - floor, np.fmax(1 - floor, 0), unbounded_weight)
        comes_first = applies & np.asarray(estimate.comes_first, dtype=bool)
        part = pd.DataFrame(
            {
                "row": signals.index,
                "cause": cause.value,
                "weight": weight,
                "gain": 1 / np.where(floor > 0, np.fmin(floor, 1), np.nan),
                "named": comes_first | (applies & ~(weight < _LEAST_WEIGHT)),
                "comes_first": comes_first,
            }
        )
        parts.append(part[applies | (CAUSES[cause].is_limit & (weight > 0))])
    return _in_order_of_telling(pd.concat(parts, ignore_index=True))


def _in_order_of_telling(causes: pd.DataFrame) -> pd.DataFrame:
    """Return the causes by weight. One that comes first goes before its kernel's limit, which it is to blame for."""
    limits = [name.value for name in CauseName if CAUSES[name].is_limit]
    is_limit = causes["named"] & causes["cause"].isin(limits)
    weight_of_limit = causes["weight"].where(is_limit).groupby(causes["row"]).transform("max")
    raised_weight = np.fmax(causes["weight"].fillna(np.inf), weight_of_limit)
    order = causes["weight"].mask(causes["comes_first"], raised_weight)
    return causes.loc[order.sort_values(ascending=False, kind="stable").index]


def _for_each_kernel(value: ByKernel, signals: pd.DataFrame) -> ByKernel:
    return np.broadcast_to(np.asarray(value, dtype=float), len(signals))


def _estimates(signals: pd.DataFrame) -> dict[CauseName, Estimate]:
    """Return the estimate of every cause. Of two that weigh the same, the earlier here is told first."""
    limit = limit_of(signals)
    debug_build = waste_rules.debug_build(signals)
    uncoalesced = waste_rules.uncoalesced(signals, limit)
    bank_conflicts = waste_rules.bank_conflicts(signals)
    local_memory = waste_rules.local_memory(signals)
    atomics = waste_rules.atomics(signals)
    fp64 = waste_rules.fp64(signals)
    divergence = waste_rules.divergence(signals)
    small_grid = idleness_rules.small_grid(signals)
    tail = idleness_rules.tail(signals)
    low_occupancy = idleness_rules.low_occupancy(signals, small_grid.applies)
    tensor = limit_rules.tensor(signals, limit)

    # The remaining causes are weighed by what those above leave unexplained.
    needless_accesses = greatest(
        local_memory.where_it_applies(signals.local_share),
        atomics.where_it_applies(signals.atomic_share),
    )
    global_waste = uncoalesced.where_it_applies(signals.global_waste)
    replays = greatest(global_waste, bank_conflicts.where_it_applies(signals.shared_waste))
    wasted_cache_traffic = greatest(needless_accesses, replays)
    wasted_dram_traffic = greatest(needless_accesses, np.fmin(global_waste, signals.dram_waste))
    other_arithmetic = greatest(
        divergence.where_it_applies(1 - signals.working_threads),
        fp64.where_it_applies(signals.fp64_busy > 0),
        tensor.where_it_applies(1),
    )
    lack_of_warps = greatest(
        small_grid.where_it_applies(small_grid.weight),
        low_occupancy.where_it_applies(low_occupancy.weight),
    )
    explained_loads = greatest(needless_accesses, global_waste, lack_of_warps)
    explained_issue = greatest(
        lack_of_warps,
        divergence.where_it_applies(divergence.weight),
        debug_build.where_it_applies(1),  # code that is not optimised makes each instruction wait for the one before
    )
    return {
        CauseName.DEBUG_BUILD: debug_build,
        CauseName.UNCOALESCED: uncoalesced,
        CauseName.BANK_CONFLICTS: bank_conflicts,
        CauseName.LOCAL_MEMORY: local_memory,
        CauseName.ATOMICS: atomics,
        CauseName.FP64: fp64,
        CauseName.DRAM_BANDWIDTH: limit_rules.dram_bandwidth(signals, limit, wasted_dram_traffic),
        CauseName.CACHE_BANDWIDTH: limit_rules.cache_bandwidth(signals, limit, wasted_cache_traffic),
        CauseName.MEMORY_BANDWIDTH: limit_rules.memory_bandwidth(signals, limit, wasted_cache_traffic),
        CauseName.LOAD_STORE_PIPE: limit_rules.load_store_pipe(
            signals, limit, wasted=needless_accesses, replayed=replays
        ),
        CauseName.TENSOR: tensor,
        CauseName.COMPUTE: limit_rules.compute(signals, limit, other_arithmetic),
        CauseName.SMALL_GRID: small_grid,
        CauseName.DIVERGENCE: divergence,
        CauseName.TAIL: tail,
        CauseName.IMBALANCE: idleness_rules.imbalance(signals, small_grid.applies | tail.applies),
        CauseName.LOW_OCCUPANCY: low_occupancy,
        CauseName.BARRIERS: idleness_rules.barriers(signals),
        CauseName.MEMORY_LATENCY: idleness_rules.memory_latency(signals, explained_loads),
        CauseName.ISSUE_STALLS: idleness_rules.issue_stalls(signals, explained_issue),
    }
