"""This module has the rules for time in which the GPU is not kept busy. None of it can cost more than the slack."""

import numpy as np
import pandas as pd

from sweeper.analysis.why.estimate import Estimate
from sweeper.analysis.why.loads import AMPLE_SLACK, LEAST_TELLING_STALL, ByKernel, exposed_beside, greatest, slack_of

# These thresholds are judgement. Unless its name gives another unit, each is a fraction of 1.
_FEW_THREADS = 8192  # too few to fill even a GPU of eight SMs
_LEAST_TAIL_LOSS = 0.15
_EVENLY_ACTIVE = 0.7  # SMs that have work for less of the time do not share it evenly
_LOW_OCCUPANCY = 0.55
NEAR_OCCUPANCY_LIMIT = 0.8  # past this much of the theoretical occupancy, it is that limit which keeps warps out
_LEAST_BARRIER_STALLS = 0.2
_LEAST_SLACK_FOR_BARRIERS = 0.15  # with less, other warps keep the hardware busy while some wait
LEAST_SLACK_FOR_STALLS = 0.25


def small_grid(signals: pd.DataFrame) -> Estimate:
    """Weigh a grid of less than one wave. Where waves were not measured, the numbers of blocks and threads tell."""
    slack = slack_of(signals)
    is_under_one_wave = signals.waves < 1
    has_empty_sms = signals.sms_with_blocks < 1
    threads = signals.blocks * signals.block_size
    has_few_threads = signals.waves.isna() & (threads < _FEW_THREADS) & (slack >= AMPLE_SLACK)

    filled = signals.waves.where(is_under_one_wave)
    empty_sms = (1 - signals.sms_with_blocks).where(has_empty_sms)
    cost = greatest(empty_sms, (1 - filled) * slack, np.where(has_few_threads, slack, np.nan))
    return Estimate(
        applies=is_under_one_wave | has_empty_sms | has_few_threads,
        weight=cost * exposed_beside(signals.dram_busy),
        floor=greatest(filled, 1 - slack),
    )


def tail(signals: pd.DataFrame) -> Estimate:
    """Weigh the empty part of the last wave.

    At worst that wave takes as long as a full one. It cannot cost more than the places for warps that stood empty.
    """
    slack = slack_of(signals)
    empty_places = 1 - signals.sms_active * signals.occupancy / signals.occupancy_limit
    return Estimate(
        applies=signals.tail_loss >= _LEAST_TAIL_LOSS,
        weight=np.where(np.isnan(slack), np.nan, np.fmin(np.fmin(signals.tail_loss, slack), empty_places)),
        floor=greatest(1 - signals.tail_loss, 1 - slack),
    )


def imbalance(signals: pd.DataFrame, is_grid_at_fault: ByKernel) -> Estimate:
    """Weigh the time in which SMs have no work, where the size of the grid is known not to be the reason."""
    return Estimate(
        applies=(signals.sms_active < _EVENLY_ACTIVE) & signals.waves.notna() & ~is_grid_at_fault,
        weight=1 - signals.sms_active,
        floor=greatest(signals.sms_active, 1 - slack_of(signals)),
    )


def low_occupancy(signals: pd.DataFrame, has_small_grid: ByKernel) -> Estimate:
    """Weigh a lack of warps where no unit is saturated, unless a small grid is the reason for it.

    More warps would not shorten the time that warps spend in the queue for a pipe.
    """
    slack = slack_of(signals)
    is_near_limit = signals.occupancy > NEAR_OCCUPANCY_LIMIT * signals.occupancy_limit
    is_due_to_grid = has_small_grid & ~is_near_limit
    queueing = signals[["queue_stalls", "math_stalls", "tensor_stalls", "texture_stalls"]].sum(axis=1)
    return Estimate(
        applies=(signals.occupancy < _LOW_OCCUPANCY) & (slack >= AMPLE_SLACK) & ~is_due_to_grid,
        weight=slack * (1 - signals.occupancy) * (1 - queueing),
        floor=greatest(signals.occupancy, 1 - slack),
    )


def barriers(signals: pd.DataFrame) -> Estimate:
    """Weigh the waiting at barriers."""
    slack = slack_of(signals)
    return Estimate(
        applies=signals.barrier_stalls >= _LEAST_BARRIER_STALLS,
        weight=np.where(slack < _LEAST_SLACK_FOR_BARRIERS, 0, np.fmin(signals.barrier_stalls, slack)),
        floor=1 - slack,
    )


def memory_latency(signals: pd.DataFrame, explained: ByKernel) -> Estimate:
    """Weigh the waiting for loads, less the share of it that other causes have `explained`."""
    slack = slack_of(signals)
    return Estimate(
        applies=(signals.memory_stalls >= LEAST_TELLING_STALL) & (slack >= LEAST_SLACK_FOR_STALLS),
        weight=np.fmin(signals.memory_stalls, slack) * (1 - explained),
        floor=1 - slack,
    )


def issue_stalls(signals: pd.DataFrame, explained: ByKernel) -> Estimate:
    """Weigh the waiting of warps on their own instructions, where they wait for nothing else as much.

    Every instruction waits a few cycles, and other warps hide that. So it costs only its share of the slack.
    """
    slack = slack_of(signals)
    other_stalls = signals[["memory_stalls", "queue_stalls", "short_stalls", "barrier_stalls", "math_stalls"]]
    is_greatest = ~(signals.issue_stalls < other_stalls.max(axis=1))
    return Estimate(
        applies=(signals.issue_stalls >= LEAST_TELLING_STALL) & is_greatest & (slack >= LEAST_SLACK_FOR_STALLS),
        weight=signals.issue_stalls * slack * (1 - explained),
        floor=1 - slack,
    )
