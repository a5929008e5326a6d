"""The causes of a kernel's time: what each is called, and how much of the time it accounts for.

A cause's weight is an estimate of that share. A waste weighs as much as the wasted part of a unit's work, times how
busy that unit is. A limit weighs as much as its unit is busy, less the waste that keeps it busy.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_LEAST = 0.1  # of the time, below which a cause is not named
_SATURATED = 0.6
_FEW_THREADS = 8192  # too few to fill even a GPU of eight SMs


@dataclass(frozen=True)
class Cause:
    says: str  # with {signal} for a signal's value
    signals: tuple[str, ...]  # that show it
    advice: str
    is_limit: bool = False  # the hardware is well used, and nothing is wrong


CAUSES = {
    "uncoalesced": Cause(
        "global accesses are uncoalesced: {global_waste} of their traffic is not needed",
        ("global_waste", "memory_busy"),
        "Have neighbouring threads touch neighbouring addresses: a structure of arrays, or a tile in shared memory.",
    ),
    "bank_conflicts": Cause(
        "shared memory has bank conflicts: {shared_waste} of its transactions are replays",
        ("shared_waste", "shared_busy", "shared_stalls"),
        "Pad each row of the shared array by one element, or swizzle its index.",
    ),
    "fp64": Cause(
        "double precision keeps its pipe {fp64_busy} busy",
        ("fp64_busy", "fp64_code", "conversion_code"),
        "Where float will do, use it: write 1.0f and sqrtf, since one double constant makes a whole expression double.",
    ),
    "local_memory": Cause(
        "local memory makes {local_share} of its L1 traffic",
        ("local_share", "spill_bytes", "local_code", "registers"),
        "Allow more registers (__launch_bounds__, -maxrregcount), keep fewer values alive, and index local arrays by "
        "constants.",
    ),
    "atomics": Cause(
        "atomics make {atomic_share} of its L1 traffic",
        ("atomic_share", "atomics_busy"),
        "Sum within each warp or block first, and make one atomic for each.",
    ),
    "divergence": Cause(
        "warps diverge: only {active_threads} of their threads are active",
        ("active_threads", "block_size"),
        "Have the threads of a warp take the same branches and loop as often, in blocks that are a multiple of 32.",
    ),
    "small_grid": Cause(
        "the grid is too small to fill the GPU ({waves} of one wave)",
        ("waves", "blocks", "sms"),
        "Launch more blocks: make them smaller, or give each thread less to do.",
    ),
    "tail": Cause(
        "the grid is {waves} waves, so its tail wave leaves {tail_idle} of the GPU idle",
        ("waves",),
        "Size the grid to a whole number of waves, or loop over the work within a grid that fills the GPU once.",
    ),
    "imbalance": Cause(
        "the SMs have work for only {sms_active} of the time",
        ("sms_active",),
        "Share the work evenly among more blocks. A very short kernel is better fused with its neighbours.",
    ),
    "low_occupancy": Cause(
        "with {occupancy} occupancy, too few warps are there to hide latency",
        ("occupancy", "occupancy_limit", "registers", "shared_bytes"),
        "Ease all that limits occupancy: where two limits tie, easing one gains nothing. `sweeper occupancy` shows the "
        "next step.",
    ),
    "barriers": Cause(
        "warps spend {barrier_stalls} of their time at barriers",
        ("barrier_stalls",),
        "Use fewer __syncthreads, smaller blocks or warp shuffles, and even out the work before each barrier.",
    ),
    "memory_latency": Cause(
        "warps spend {memory_stalls} of their time waiting for loads, though memory is not saturated",
        ("memory_stalls", "memory_busy"),
        "Keep more loads in flight: unroll, load wider words, or stage reused data in shared memory.",
    ),
    "dram_bandwidth": Cause(
        "it is memory-bound, at {dram_busy} of DRAM's peak",
        ("dram_busy", "dram_bytes"),
        "Move fewer bytes: reuse data in shared memory, use smaller types, or fuse it with its neighbours.",
        is_limit=True,
    ),
    "cache_bandwidth": Cause(
        "it is memory-bound in the caches or shared memory, at {memory_busy} of the peak",
        ("memory_busy", "l1_busy", "l2_busy", "dram_busy"),
        "Make fewer and wider accesses, and keep reused values in registers.",
        is_limit=True,
    ),
    "memory_bandwidth": Cause(
        "it is memory-bound, at {memory_busy} of the peak", ("memory_busy",), "Move fewer bytes.", is_limit=True
    ),
    "compute": Cause(
        "it is compute-bound, at {compute_busy} of the peak",
        ("compute_busy", "issue_busy", "tensor_busy"),
        "Run fewer instructions: hoist work out of loops, and use intrinsics, lower precision or tensor cores.",
        is_limit=True,
    ),
    # Only a comparison of two points shows these.
    "more_work": Cause("it does more work", ("instructions",), "Give the kernel less to do, or call it less often."),
    "clocks": Cause("the GPU's clock was lower", ("clock",), "Measure both again on a cool GPU, with more repeats."),
}
# Where the signal in a cause's own words was not measured, these are tried in turn.
OTHER_WORDS = {
    "fp64": ["its code turns floats into doubles and back, for {fp64_code} double-precision instructions"],
    "local_memory": [
        "registers spill to local memory ({spill_bytes} stored and loaded)",
        "its code has {local_code} local-memory instructions",
    ],
    "atomics": ["atomics keep their unit {atomics_busy} busy"],
    "small_grid": [
        "the grid is too small to fill the GPU ({blocks} blocks for {sms} SMs)",
        "the grid is too small to fill the GPU (blocks: {blocks})",
    ],
}


@dataclass(frozen=True)
class _Rule:
    cause: str
    applies: Any
    weight: Any  # NaN where the cause is there, but nothing measured what it costs
    floor: Any = np.nan  # the share of the time that would remain without it, at least


def _most(*values: Any) -> Any:
    """Of those that are known."""
    return np.fmax.reduce(np.broadcast_arrays(*(np.asarray(each, dtype=float) for each in values)))


def _named(rule: _Rule, share: Any) -> Any:
    return np.where(rule.applies, np.nan_to_num(share), 0)


def _rules(s: pd.DataFrame) -> Iterator[_Rule]:
    slack = 1 - _most(s.memory_busy, s.compute_busy)
    slack = np.where(s.memory_busy.notna() & s.compute_busy.notna() | (slack < 1 - _SATURATED), slack, np.nan)
    waiting = (s.memory_stalls.fillna(0) + s.queue_stalls.fillna(0)).where(
        s.memory_stalls.notna() | s.queue_stalls.notna()
    )
    memory = _most(s.memory_busy, waiting * (1 - s.compute_busy.fillna(0)))
    other_than_memory = _most(s.issue_busy, s.fp64_busy)

    needed = s.dram_busy * np.fmin(1, s.needed_bytes / s.dram_bytes).where(s.needed_bytes.notna())
    uncoalesced = _Rule(
        "uncoalesced",
        s.global_waste >= 0.3,
        s.global_waste * memory,
        _most(1 - s.global_waste, needed, other_than_memory),
    )
    shared = s.shared_busy.fillna(s.l1_busy).fillna(s.memory_busy).fillna(s.shared_stalls)
    conflicts = _Rule(
        "bank_conflicts",
        s.shared_waste >= 0.25,
        s.shared_waste * shared,
        _most(1 - s.shared_waste, s.dram_busy, other_than_memory),
    )
    in_code = s.local_share.isna() & ((s.spill_bytes > 0) | (s.local_code > 0))
    local = _Rule(
        "local_memory",
        (s.local_share >= 0.15) | in_code,
        s.local_share * memory,
        np.where(s.local_share.notna(), _most(1 - s.local_share, other_than_memory), np.nan),
    )
    atomics = _Rule(
        "atomics", (s.atomic_share >= 0.25) | (s.atomics_busy >= 0.4), _most(s.atomic_share * memory, s.atomics_busy)
    )
    in_code = s.fp64_busy.isna() & (s.conversion_code > 0) & (s.fp64_code > 0)
    busiest = (s.fp64_busy >= 0.4) & ~(s.fp64_busy < 0.9 * s.compute_busy)
    fp64 = _Rule("fp64", busiest | in_code, s.fp64_busy * s.sms_active.fillna(1), _most(s.memory_busy, s.issue_busy))
    idle = 1 - s.active_threads
    divergence = _Rule(
        "divergence", idle >= 0.25, idle * _most(s.compute_busy, slack), _most(s.active_threads, s.dram_busy)
    )
    yield from (uncoalesced, conflicts, local, atomics, fp64, divergence)

    filled = _most(s.waves.where(s.waves < 1), np.nan)
    unused = _most((1 - s.blocks / s.sms).where(s.blocks < s.sms), (1 - filled) * slack)
    few = s.waves.isna() & (s.blocks * s.block_size < _FEW_THREADS) & (slack >= 1 - _SATURATED)
    unused = np.where(few, _most(unused, slack), unused)
    small = _Rule("small_grid", (s.waves < 1) | (s.blocks < s.sms) | few, unused, _most(filled, 1 - slack))
    lost = 1 - s.waves / np.ceil(s.waves - 0.01)
    tail = _Rule("tail", (s.waves > 1) & (lost >= 0.15), np.fmin(lost, slack), _most(1 - lost, 1 - slack))
    uneven = (s.sms_active < 0.7) & ~small.applies & ~tail.applies & s.waves.notna()
    sparse = (
        (s.occupancy < 0.55) & (slack >= 1 - _SATURATED) & ~(small.applies & ~(s.occupancy > 0.8 * s.occupancy_limit))
    )
    occupancy = _Rule("low_occupancy", sparse, slack * (1 - s.occupancy), _most(s.occupancy, 1 - slack))
    yield from (small, tail, _Rule("imbalance", uneven, 1 - s.sms_active, s.sms_active), occupancy)
    yield _Rule(
        "barriers", s.barrier_stalls >= 0.2, np.fmin(s.barrier_stalls, slack).where(~(slack < 0.15), 0), 1 - slack
    )

    wasted = _most(_named(uncoalesced, s.global_waste), _named(local, s.local_share), _named(atomics, s.atomic_share))
    explained = _most(wasted, _named(small, small.weight), _named(occupancy, occupancy.weight))
    yield _Rule(
        "memory_latency",
        (s.memory_stalls >= 0.3) & (slack >= 0.25),
        np.fmin(s.memory_stalls, slack) * (1 - explained),
        1 - slack,
    )
    yield _Rule("dram_bandwidth", s.dram_busy >= _SATURATED, s.dram_busy * (1 - wasted), s.dram_busy)
    in_caches = s.memory_busy * (1 - _most(wasted, _named(conflicts, s.shared_waste)))
    saturated = s.memory_busy >= _SATURATED
    yield _Rule(
        "cache_bandwidth",
        saturated & (s.memory_busy > s.dram_busy + 0.05),
        in_caches.where(s.memory_busy > s.dram_busy + 0.05, 0),
        s.memory_busy,
    )
    yield _Rule("memory_bandwidth", saturated & s.dram_busy.isna(), in_caches, s.memory_busy)
    useful = s.compute_busy * (1 - _most(_named(divergence, idle), _named(fp64, s.fp64_busy > 0)))
    yield _Rule("compute", s.compute_busy >= _SATURATED, useful, s.compute_busy)


def weigh(signals: pd.DataFrame) -> pd.DataFrame:
    """row, cause, weight, gain and whether it is `named`: for each kernel, weightiest first.

    `gain` is the most times faster that the kernel could be without the cause or, for a limit, at the peak.
    """
    parts = []
    for rule in _rules(signals):
        weight, floor = (
            np.broadcast_to(np.asarray(each, dtype=float), len(signals)) for each in (rule.weight, rule.floor)
        )
        applies = np.asarray(rule.applies, dtype=bool)
        gain = 1 / np.where(floor > 0, floor, np.nan)
        part = pd.DataFrame({"row": signals.index, "cause": rule.cause, "weight": weight, "gain": gain})
        part["named"] = applies & ~(weight < _LEAST)
        parts.append(part[applies | (CAUSES[rule.cause].is_limit & (weight > 0))])
    return pd.concat(parts, ignore_index=True).sort_values("weight", ascending=False, kind="stable")
