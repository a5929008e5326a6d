"""This module names the causes of a kernel's time, and has the words for each. `rules` decides where each applies."""

from dataclasses import dataclass

from sweeper.model import TextEnum


class CauseName(TextEnum):
    """A cause goes by this name in the column `held_back_by`, in JSON and in the manual."""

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
    DRAM_BANDWIDTH = "dram_bandwidth"
    CACHE_BANDWIDTH = "cache_bandwidth"
    MEMORY_BANDWIDTH = "memory_bandwidth"
    COMPUTE = "compute"
    # Only a comparison of two points shows these.
    MORE_WORK = "more_work"
    CLOCKS = "clocks"


@dataclass(frozen=True)
class Cause:
    """A cause is a reason for part of a kernel's time, with the words that describe it and its remedy."""

    # In these clauses, {signal} stands for a signal's value. The first whose signals were all measured is used.
    wordings: tuple[str, ...]
    signals: tuple[str, ...]  # those that show the cause, the most telling first
    advice: str
    is_limit: bool = False  # the hardware is well used, and nothing is wrong


CAUSES: dict[str, Cause] = {
    CauseName.UNCOALESCED: Cause(
        wordings=("global accesses are uncoalesced: {global_waste} of their traffic is not needed",),
        signals=("global_waste", "memory_busy"),
        advice=(
            "Have neighbouring threads touch neighbouring addresses: a structure of arrays, or a tile in shared memory."
        ),
    ),
    CauseName.BANK_CONFLICTS: Cause(
        wordings=("shared memory has bank conflicts: {shared_waste} of its transactions are replays",),
        signals=("shared_waste", "shared_busy", "shared_stalls"),
        advice="Pad each row of the shared array by one element, or swizzle its index.",
    ),
    CauseName.FP64: Cause(
        wordings=(
            "double precision keeps its pipe {fp64_busy} busy",
            "its code turns floats into doubles and back, for {fp64_code} double-precision instructions",
        ),
        signals=("fp64_busy", "fp64_code", "conversion_code"),
        advice=(
            "Where float will do, use it: write 1.0f and sqrtf, since one double constant makes a whole expression "
            "double."
        ),
    ),
    CauseName.LOCAL_MEMORY: Cause(
        wordings=(
            "local memory makes {local_share} of its L1 traffic",
            "registers spill to local memory ({spill_bytes} stored and loaded)",
            "its code has {local_code} local-memory instructions",
        ),
        signals=("local_share", "spill_bytes", "local_code", "registers"),
        advice=(
            "Allow more registers (__launch_bounds__, -maxrregcount), keep fewer values alive, and index local arrays "
            "by constants."
        ),
    ),
    CauseName.ATOMICS: Cause(
        wordings=("atomics make {atomic_share} of its L1 traffic", "atomics keep their unit {atomics_busy} busy"),
        signals=("atomic_share", "atomics_busy"),
        advice="Sum within each warp or block first, and make one atomic for each.",
    ),
    CauseName.DIVERGENCE: Cause(
        wordings=("warps diverge: only {active_threads} of their threads are active",),
        signals=("active_threads", "block_size"),
        advice=(
            "Have the threads of a warp take the same branches and loop as often, in blocks that are a multiple of 32."
        ),
    ),
    CauseName.SMALL_GRID: Cause(
        wordings=(
            "the grid is too small to fill the GPU ({waves} of one wave)",
            "the grid is too small to fill the GPU ({blocks} blocks for {sms} SMs)",
            "the grid is too small to fill the GPU (blocks: {blocks})",
        ),
        signals=("waves", "blocks", "sms"),
        advice="Launch more blocks: make them smaller, or give each thread less to do.",
    ),
    CauseName.TAIL: Cause(
        wordings=("the grid is {waves} waves, so its tail wave leaves {tail_idle} of the GPU idle",),
        signals=("waves",),
        advice=(
            "Size the grid to a whole number of waves, or loop over the work within a grid that fills the GPU once."
        ),
    ),
    CauseName.IMBALANCE: Cause(
        wordings=("the SMs have work for only {sms_active} of the time",),
        signals=("sms_active",),
        advice="Share the work evenly among more blocks. A very short kernel is better fused with its neighbours.",
    ),
    CauseName.LOW_OCCUPANCY: Cause(
        wordings=("with {occupancy} occupancy, too few warps are there to hide latency",),
        signals=("occupancy", "occupancy_limit", "registers", "shared_bytes"),
        advice=(
            "Ease all that limits occupancy: where two limits tie, easing one gains nothing. `sweeper occupancy` shows "
            "the next step."
        ),
    ),
    CauseName.BARRIERS: Cause(
        wordings=("warps spend {barrier_stalls} of their time at barriers",),
        signals=("barrier_stalls",),
        advice="Use fewer __syncthreads, smaller blocks or warp shuffles, and even out the work before each barrier.",
    ),
    CauseName.MEMORY_LATENCY: Cause(
        wordings=("warps spend {memory_stalls} of their time waiting for loads, though memory is not saturated",),
        signals=("memory_stalls", "memory_busy"),
        advice="Keep more loads in flight: unroll, load wider words, or stage reused data in shared memory.",
    ),
    CauseName.DRAM_BANDWIDTH: Cause(
        wordings=("it is memory-bound, at {dram_busy} of DRAM's peak",),
        signals=("dram_busy", "dram_bytes"),
        advice="Move fewer bytes: reuse data in shared memory, use smaller types, or fuse it with its neighbours.",
        is_limit=True,
    ),
    CauseName.CACHE_BANDWIDTH: Cause(
        wordings=("it is memory-bound in the caches or shared memory, at {memory_busy} of the peak",),
        signals=("memory_busy", "l1_busy", "l2_busy", "dram_busy"),
        advice="Make fewer and wider accesses, and keep reused values in registers.",
        is_limit=True,
    ),
    CauseName.MEMORY_BANDWIDTH: Cause(
        wordings=("it is memory-bound, at {memory_busy} of the peak",),
        signals=("memory_busy",),
        advice="Move fewer bytes.",
        is_limit=True,
    ),
    CauseName.COMPUTE: Cause(
        wordings=("it is compute-bound, at {compute_busy} of the peak",),
        signals=("compute_busy", "issue_busy", "tensor_busy"),
        advice="Run fewer instructions: hoist work out of loops, and use intrinsics, lower precision or tensor cores.",
        is_limit=True,
    ),
    CauseName.MORE_WORK: Cause(
        wordings=("it does more work",),
        signals=("instructions",),
        advice="Give the kernel less to do, or call it less often.",
    ),
    CauseName.CLOCKS: Cause(
        wordings=("the GPU's clock was lower",),
        signals=("clock",),
        advice="Measure both again on a cool GPU, with more repeats.",
    ),
}
