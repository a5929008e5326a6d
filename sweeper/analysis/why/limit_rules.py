"""This module has the rules for a unit that works near its peak.

A limit weighs as much as its unit is busy, less the share of that unit's work which other causes show to be `wasted`.
It has no floor, since its cure is to give the unit less to do, and nothing tells how much less that could be.
"""

import numpy as np
import pandas as pd

from sweeper.analysis.why.estimate import Estimate
from sweeper.analysis.why.idleness_rules import LEAST_SLACK_FOR_STALLS
from sweeper.analysis.why.loads import LEAST_TELLING_STALL, ByKernel, Limit, greatest, over_whole_time, slack_of
from sweeper.analysis.why.waste_rules import is_busiest_pipe

_IDLE_PIPE = 0.05  # with a load/store pipe less busy than this, it is special functions that fill the MIO queue


def dram_bandwidth(signals: pd.DataFrame, limit: Limit, wasted: ByKernel) -> Estimate:
    """Weigh the useful load on DRAM."""
    return Estimate(applies=limit.is_dram, weight=signals.dram_busy * (1 - wasted))


def cache_bandwidth(signals: pd.DataFrame, limit: Limit, wasted: ByKernel) -> Estimate:
    """Weigh the useful load on the busiest unit of memory, where that is known to be a cache or shared memory."""
    return Estimate(
        applies=limit.is_cache,
        weight=np.where(signals.memory_busy > signals.dram_busy, signals.memory_busy * (1 - wasted), 0),
    )


def memory_bandwidth(signals: pd.DataFrame, limit: Limit, wasted: ByKernel) -> Estimate:
    """Weigh the useful load on the busiest unit of memory, where nothing tells whether that is DRAM."""
    return Estimate(applies=limit.is_unknown_memory, weight=signals.memory_busy * (1 - wasted))


def load_store_pipe(signals: pd.DataFrame, limit: Limit, *, wasted: ByKernel, replayed: ByKernel) -> Estimate:
    """Weigh the load on the pipe of memory instructions or, where no unit is saturated, the waiting in its queues.

    An instruction that is `replayed` adds nothing to the load on the pipe, but it holds up those behind it.
    """
    slack = slack_of(signals)
    queueing = signals.queue_stalls.mask(signals.lsu_busy < _IDLE_PIPE, signals.lg_stalls)
    has_full_queues = (queueing >= LEAST_TELLING_STALL) & (slack >= LEAST_SLACK_FOR_STALLS)
    waiting = np.fmin(queueing, slack) * (1 - greatest(wasted, replayed))
    is_waiting = has_full_queues & ~limit.is_reached
    return Estimate(
        applies=limit.is_load_store_pipe | is_waiting,
        weight=np.where(is_waiting, waiting, signals.lsu_busy * (1 - wasted)),
    )


def tensor(signals: pd.DataFrame, limit: Limit) -> Estimate:
    """Weigh the load on the tensor cores, where they are the busiest part of the SMs."""
    return Estimate(
        applies=limit.is_arithmetic & is_busiest_pipe(signals, signals.tensor_busy),
        weight=over_whole_time(signals, signals.tensor_busy),
    )


def compute(signals: pd.DataFrame, limit: Limit, wasted: ByKernel) -> Estimate:
    """Weigh the useful load on the issue slots or on the busiest arithmetic pipe."""
    return Estimate(applies=limit.is_arithmetic, weight=signals.math_busy * (1 - wasted))
