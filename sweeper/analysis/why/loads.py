"""This module says how busy a kernel keeps the GPU's units, and which one of them limits it.

Each function takes the signals of all kernels at once. A signal that was not measured is NaN, and any comparison with
NaN is false. So `~(a < b)` means "a is at least b, or one of them is not known".
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

ByKernel = Any  # a Series or an array with a value for each kernel, or one number for all of them

# Each of these is a fraction of 1. The first is that of ncu's own rules, and the others are judgement.
SATURATED = 0.6  # a unit that is this near to its peak limits the kernel
AMPLE_SLACK = 1 - SATURATED  # with this much, no unit is saturated
_CLEARLY_SATURATED = 0.7
_MOST_OF_THE_TIME = 0.5
LEAST_PIPE_LOAD = 0.4  # an arithmetic pipe that is less busy does not limit a kernel, even if warps queue for it
LEAST_TELLING_STALL = 0.3  # of the warps' time; ncu's rules speak of a stall from this share on
_CACHE_LEAD = 0.05  # a cache is the limit, and not DRAM, if it is busier by more than this
SAME_LOAD = 0.01  # two figures that are this close are of the same unit


@dataclass(frozen=True)
class Limit:
    """This says, for each kernel, which unit limits it. At most one of the fields is true for a kernel."""

    is_dram: ByKernel
    is_cache: ByKernel
    is_load_store_pipe: ByKernel
    is_unknown_memory: ByKernel  # nothing tells whether the busiest unit of memory is DRAM
    is_arithmetic: ByKernel

    @property
    def is_reached(self) -> ByKernel:
        return self.is_dram | self.is_cache | self.is_load_store_pipe | self.is_unknown_memory | self.is_arithmetic


def greatest(*values: ByKernel) -> ByKernel:
    """Return, for each kernel, the greatest of the values that are known."""
    arrays = [np.asarray(value, dtype=float) for value in values]
    return np.fmax.reduce(np.broadcast_arrays(*arrays))


def with_l1_counted(signals: pd.DataFrame) -> pd.DataFrame:
    """Return the signals with L1 as the busiest unit of memory, where it is clearly saturated and no other is.

    ncu's headline for memory leaves out some of the paths that its figure for L1 covers.
    """
    is_overlooked = (signals.l1_busy >= _CLEARLY_SATURATED) & (signals.memory_busy < SATURATED)
    return signals.assign(memory_busy=signals.memory_busy.mask(is_overlooked, signals.l1_busy))


def slack_of(signals: pd.DataFrame) -> ByKernel:
    """Return how far the busier of memory and the SMs is from its peak. One alone will do if it is saturated."""
    slack = 1 - greatest(signals.memory_busy, signals.compute_busy)
    both_are_known = signals.memory_busy.notna() & signals.compute_busy.notna()
    return np.where(both_are_known | (slack < AMPLE_SLACK), slack, np.nan)


def over_whole_time(signals: pd.DataFrame, while_working: ByKernel) -> ByKernel:
    """Return the load on a pipe as a share of the whole time, given its share of the time in which SMs have work."""
    return while_working * signals.sms_active.fillna(1)


def exposed_beside(load: ByKernel) -> ByKernel:
    """Return the share of a fault that costs time. Beside a saturated unit, the rest is hidden in that unit's work."""
    return np.where(load >= SATURATED, 1 - load, 1)


def limit_of(signals: pd.DataFrame) -> Limit:
    """Return the unit that limits each kernel, which is its busiest, if that is saturated.

    ncu counts the load/store pipe both as memory and as part of the SMs. Here it is on the side of memory alone.
    """
    memory = signals.memory_busy
    is_near_dram = memory <= signals.dram_busy + _CACHE_LEAD
    is_pipe = (signals.lsu_busy >= memory - SAME_LOAD) & ~is_near_dram
    is_within_sms = is_pipe | ((signals.l1_busy >= memory - SAME_LOAD) & ~is_near_dram)
    is_memory_saturated = (memory >= SATURATED) | (is_within_sms & _is_saturated_while_working(signals, memory))

    # Some instructions cannot reach their pipe's nominal peak. Warps that queue for it show that it is full even so.
    has_queue = (greatest(signals.math_stalls, signals.tensor_stalls) >= LEAST_TELLING_STALL) & (
        signals.math_busy >= LEAST_PIPE_LOAD
    )
    is_math_saturated = (signals.math_busy >= SATURATED) | _is_saturated_while_working(signals, signals.math_busy)
    is_arithmetic = (is_math_saturated & ~(signals.math_busy <= memory)) | (has_queue & ~is_memory_saturated)

    is_memory = is_memory_saturated & ~is_arithmetic
    is_other_memory = is_memory & ~is_near_dram & ~is_pipe
    return Limit(
        is_dram=is_memory & is_near_dram,
        is_cache=is_other_memory & signals.dram_busy.notna(),
        is_load_store_pipe=is_memory & is_pipe,
        is_unknown_memory=is_other_memory & signals.dram_busy.isna(),
        is_arithmetic=is_arithmetic,
    )


def _is_saturated_while_working(signals: pd.DataFrame, load: ByKernel) -> ByKernel:
    """Return whether a unit within the SMs is busy for most of the time, and is saturated whenever its SM has work."""
    return (load >= _MOST_OF_THE_TIME) & (load / signals.sms_active >= SATURATED)
