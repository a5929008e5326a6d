"""This module names the causes of a kernel's time, and has the words for each.

`rules` decides where each applies, and `remedies` says what to do about it.
"""

from dataclasses import dataclass

from sweeper.model import TextEnum


class CauseName(TextEnum):
    """A cause goes by this name in the column `held_back_by`, in JSON and in the manual."""

    DEBUG_BUILD = "debug_build"
    UNCOALESCED = "uncoalesced"
    BANK_CONFLICTS = "bank_conflicts"
    FP64 = "fp64"
    LOCAL_MEMORY = "local_memory"
    ATOMICS = "atomics"
    DIVERGENCE = "divergence"
    SMALL_GRID = "small_grid"
    TAIL = "tail"
    IMBALANCE = "imbalance"
    LOW_OCCUPANCY = "low_occupancy"
    BARRIERS = "barriers"
    MEMORY_LATENCY = "memory_latency"
    ISSUE_STALLS = "issue_stalls"
    DRAM_BANDWIDTH = "dram_bandwidth"
    CACHE_BANDWIDTH = "cache_bandwidth"
    MEMORY_BANDWIDTH = "memory_bandwidth"
    LOAD_STORE_PIPE = "load_store_pipe"
    TENSOR = "tensor"
    COMPUTE = "compute"
    # Only a comparison of two points shows these.
    MORE_WORK = "more_work"
    CLOCKS = "clocks"


@dataclass(frozen=True)
class Cause:
    """A cause is a reason for part of a kernel's time, with the words that describe it and the signals that show it."""

    # In these clauses, {signal} stands for a signal's value. The first whose signals were all measured is used.
    wordings: tuple[str, ...]
    signals: tuple[str, ...]  # those that show the cause, the most telling first
    # One kernel has more of the cause than another if one of these signals is higher, or one of those is lower.
    worse_if_higher: tuple[str, ...] = ()
    worse_if_lower: tuple[str, ...] = ()
    # With none of these signals, the cause can be neither found nor ruled out. A variety of another cause needs none.
    needs_one_of: tuple[str, ...] = ()
    is_limit: bool = False  # the hardware is well used, and nothing is wrong


# A details page has only the stalls that are long. `warp_cycles` shows that it would have had this one if it were.
CAUSES: dict[str, Cause] = {
    CauseName.DEBUG_BUILD: Cause(
        wordings=("it was built for debugging: {self_moves} of its instructions copy a register to itself",),
        signals=("self_moves",),
        worse_if_higher=("self_moves",),
        needs_one_of=("self_moves",),
    ),
    CauseName.UNCOALESCED: Cause(
        wordings=(
            "global accesses are uncoalesced: {exact_global_waste} of their traffic is not needed",
            "global accesses are uncoalesced: at least {global_waste} of their traffic is not needed",
        ),
        signals=("global_waste", "memory_busy"),
        worse_if_higher=("global_waste",),
        needs_one_of=("global_waste",),
    ),
    CauseName.BANK_CONFLICTS: Cause(
        wordings=("shared memory has bank conflicts: {shared_waste} of its transactions are replays",),
        signals=("shared_waste", "shared_busy", "shared_stalls"),
        worse_if_higher=("shared_waste",),
        needs_one_of=("shared_waste",),
    ),
    CauseName.FP64: Cause(
        wordings=(
            "double precision keeps its pipe {fp64_busy} busy",
            "its code turns floats into doubles and back, for {fp64_code} double-precision instructions",
        ),
        signals=("fp64_busy", "fp64_code", "conversion_code"),
        worse_if_higher=("fp64_busy", "fp64_code"),
        needs_one_of=("fp64_busy", "pipe_busy", "fp64_code"),
    ),
    CauseName.LOCAL_MEMORY: Cause(
        wordings=(
            "local memory makes {local_share} of its L1 traffic",
            "registers spill to local memory ({spill_bytes} stored and loaded)",
            "its code has {local_code} local-memory instructions",
        ),
        signals=("local_share", "spill_bytes", "local_code", "registers"),
        worse_if_higher=("local_share", "spill_bytes", "local_code"),
        needs_one_of=("local_share", "spill_bytes", "local_code"),
    ),
    CauseName.ATOMICS: Cause(
        wordings=("atomics make {atomic_share} of its L1 traffic", "atomics keep their unit {atomics_busy} busy"),
        signals=("atomic_share", "atomics_busy"),
        worse_if_higher=("atomic_share", "atomics_busy"),
        needs_one_of=("atomic_share", "atomics_busy"),
    ),
    CauseName.DIVERGENCE: Cause(
        wordings=("only {working_threads} of a warp's threads do work, and the rest diverge or are predicated off",),
        signals=("working_threads", "active_threads", "block_size"),
        worse_if_lower=("working_threads",),
        needs_one_of=("working_threads",),
    ),
    CauseName.SMALL_GRID: Cause(
        wordings=(
            "the grid is too small to fill the GPU ({waves} of one wave)",
            "the grid is too small to fill the GPU (SMs: {sms}, blocks: {blocks})",
            "the grid is too small to fill the GPU (blocks: {blocks})",
        ),
        signals=("waves", "blocks", "sms"),
        worse_if_lower=("waves", "sms_with_blocks"),
        needs_one_of=("waves", "blocks"),
    ),
    CauseName.TAIL: Cause(
        wordings=("the grid is {waves} waves, so its tail wave leaves {tail_idle} of the GPU idle",),
        signals=("waves",),
        worse_if_higher=("tail_loss",),
        needs_one_of=("waves",),
    ),
    CauseName.IMBALANCE: Cause(
        wordings=("the SMs have work for only {sms_active} of the time",),
        signals=("sms_active",),
        worse_if_lower=("sms_active",),
        needs_one_of=("sms_active",),
    ),
    CauseName.LOW_OCCUPANCY: Cause(
        wordings=("with {occupancy} occupancy, too few warps are there to hide latency",),
        signals=("occupancy", "occupancy_limit", "registers", "shared_bytes"),
        worse_if_lower=("occupancy",),
        needs_one_of=("occupancy",),
    ),
    CauseName.BARRIERS: Cause(
        wordings=("warps spend {barrier_stalls} of their time at barriers",),
        signals=("barrier_stalls",),
        worse_if_higher=("barrier_stalls",),
        needs_one_of=("barrier_stalls", "warp_cycles"),
    ),
    CauseName.MEMORY_LATENCY: Cause(
        wordings=("warps spend {memory_stalls} of their time waiting for loads, though memory is not at its peak",),
        signals=("memory_stalls", "memory_busy"),
        worse_if_higher=("memory_stalls",),
        needs_one_of=("memory_stalls", "warp_cycles"),
    ),
    CauseName.ISSUE_STALLS: Cause(
        wordings=("warps spend {issue_stalls} of their time waiting on their own instructions, branches or constants",),
        signals=("issue_stalls", "dependency_stalls", "fetch_stalls", "branch_stalls", "constant_stalls"),
        worse_if_higher=("issue_stalls",),
        needs_one_of=("issue_stalls", "warp_cycles"),
    ),
    CauseName.DRAM_BANDWIDTH: Cause(
        wordings=("it is memory-bound, at {dram_busy} of DRAM's peak",),
        signals=("dram_busy", "dram_bytes"),
        worse_if_higher=("dram_busy",),
        needs_one_of=("memory_busy",),
        is_limit=True,
    ),
    CauseName.CACHE_BANDWIDTH: Cause(
        wordings=("it is memory-bound in the caches or shared memory, at {memory_busy} of the peak",),
        signals=("memory_busy", "l1_busy", "l2_busy", "dram_busy"),
        worse_if_higher=("memory_busy",),
        is_limit=True,
    ),
    CauseName.MEMORY_BANDWIDTH: Cause(
        wordings=("it is memory-bound, at {memory_busy} of the peak",),
        signals=("memory_busy",),
        worse_if_higher=("memory_busy",),
        is_limit=True,
    ),
    CauseName.LOAD_STORE_PIPE: Cause(
        wordings=(
            "it runs too many memory instructions: their pipe is {lsu_busy} busy, and warps spend {queue_stalls} of "
            "their time in its queues",
            "it runs too many memory instructions: their pipe is {lsu_busy} busy",
            "it runs too many memory instructions: warps spend {queue_stalls} of their time in the queues for them",
        ),
        signals=("lsu_busy", "mio_stalls", "lg_stalls"),
        worse_if_higher=("lsu_busy", "queue_stalls"),
        is_limit=True,
    ),
    CauseName.TENSOR: Cause(
        wordings=("it is bound by the tensor cores, at {tensor_busy} of their peak while the SMs have work",),
        signals=("tensor_busy", "math_stalls"),
        worse_if_higher=("tensor_busy",),
        is_limit=True,
    ),
    CauseName.COMPUTE: Cause(
        wordings=("it is compute-bound, at {math_busy} of the peak",),
        signals=("math_busy", "issue_busy"),
        worse_if_higher=("math_busy",),
        needs_one_of=("math_busy", "lsu_busy", "l1_busy"),
        is_limit=True,
    ),
    CauseName.MORE_WORK: Cause(wordings=("it does more work",), signals=("instructions", "dram_bytes")),
    CauseName.CLOCKS: Cause(wordings=("the GPU's clock was lower",), signals=("clock",)),
}
