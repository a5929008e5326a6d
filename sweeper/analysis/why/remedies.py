"""This module says what to do about each cause, in the way that fits the kernel."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sweeper.analysis.why.causes import CauseName
from sweeper.analysis.why.idleness_rules import NEAR_OCCUPANCY_LIMIT
from sweeper.gpu.architectures import WARP

Signals = Mapping[str, float]


@dataclass(frozen=True)
class _Remedy:
    """A remedy is a piece of advice, with the condition under which it fits a kernel."""

    text: str
    fits: Callable[[Signals], bool] = lambda _: True


def remedy_for(cause: str, signals: Signals, *, is_triton: bool = False) -> str:
    """Return the first of a cause's remedies that fits a kernel with these signals."""
    if is_triton and cause in _REMEDIES_IN_TRITON:
        return _REMEDIES_IN_TRITON[cause]
    return next(remedy.text for remedy in _REMEDIES[cause] if remedy.fits(signals))


def _has_rows(signals: Signals) -> bool:
    return signals["dimensions"] > 1


def _has_partial_warp(signals: Signals) -> bool:
    return signals["block_size"] % WARP > 0


def _is_mostly_predicated_off(signals: Signals) -> bool:
    """Return whether more threads are idle through predication than through branches."""
    return signals["active_threads"] - signals["working_threads"] > 1 - signals["active_threads"]


def _has_blocks_of_one_warp(signals: Signals) -> bool:
    return signals["block_size"] <= WARP


def _is_far_below_occupancy_limit(signals: Signals) -> bool:
    return signals["occupancy"] < NEAR_OCCUPANCY_LIMIT * signals["occupancy_limit"]


def _uses_shared_memory(signals: Signals) -> bool:
    return signals["shared_bytes"] > 0


def _waits_most_for(stall: str) -> Callable[[Signals], bool]:
    """Return a test of whether one kind of stall is most of a kernel's issue stalls."""
    return lambda signals: signals[stall] > signals["issue_stalls"] / 2


# Triton's user has no threads or shared arrays to change, and none of nvcc's options.
_REMEDIES_IN_TRITON: dict[str, str] = {
    CauseName.UNCOALESCED: "Make the last axis of each block of pointers the contiguous one, with a stride of 1.",
    CauseName.BANK_CONFLICTS: "Try other block sizes, since Triton lays out shared memory by them.",
    CauseName.FP64: "Where float32 will do, convert to it as the values are loaded.",
    CauseName.LOCAL_MEMORY: "Give each thread less to hold: use smaller blocks, more num_warps or a higher maxnreg.",
    CauseName.DIVERGENCE: "Choose block sizes that divide the problem, so that fewer elements are masked off.",
    CauseName.BARRIERS: "Use fewer num_warps, and fewer reductions and transposes within the loop.",
    CauseName.MEMORY_LATENCY: "Keep more loads in flight: raise num_stages, or use larger blocks.",
    CauseName.LOAD_STORE_PIPE: "Make fewer accesses: use larger blocks, and strides that are multiples of 16.",
}

_REMEDIES: dict[str, list[_Remedy]] = {
    CauseName.DEBUG_BUILD: [
        _Remedy(
            "Build without -G and measure again, since the other causes may go with it. -lineinfo keeps the lines."
        ),
    ],
    CauseName.UNCOALESCED: [
        _Remedy("Let threadIdx.x run along the rows of each array, or turn the data in a shared tile.", _has_rows),
        _Remedy("Have neighbouring threads touch neighbouring addresses: whole vectors, or a structure of arrays."),
    ],
    CauseName.BANK_CONFLICTS: [
        _Remedy("Pad each row of the shared array by one element, or swizzle its index.", _has_rows),
        _Remedy("Have neighbouring threads touch neighbouring words of shared memory, or swizzle a strided index."),
    ],
    CauseName.FP64: [
        _Remedy(
            "Where float will do, use it: write 1.0f and sqrtf, since one double constant makes a whole expression "
            "double."
        ),
    ],
    CauseName.LOCAL_MEMORY: [
        _Remedy(
            "Allow more registers (__launch_bounds__, -maxrregcount), keep fewer values alive, and index local arrays "
            "by constants."
        ),
    ],
    CauseName.ATOMICS: [_Remedy("Sum within each warp or block first, and make one atomic for each.")],
    CauseName.DIVERGENCE: [
        _Remedy(
            f"Make a block a multiple of {WARP} threads, and have those of a warp take the same branches.",
            _has_partial_warp,
        ),
        _Remedy(
            "Give the work to neighbouring threads, so that each condition holds for whole warps or for none.",
            _is_mostly_predicated_off,
        ),
        _Remedy("Have the threads of a warp take the same branches, and loop as often."),
    ],
    CauseName.SMALL_GRID: [
        _Remedy("Share the work among more threads, or launch several such kernels at once.", _has_blocks_of_one_warp),
        _Remedy("Launch more blocks: make them smaller, or give each thread less to do."),
    ],
    CauseName.TAIL: [
        _Remedy(
            "Size the grid to a whole number of waves, or loop over the work within a grid that fills the GPU once."
        )
    ],
    CauseName.IMBALANCE: [
        _Remedy("Share the work evenly among more blocks. A very short kernel is better fused with its neighbours."),
    ],
    CauseName.LOW_OCCUPANCY: [
        _Remedy(
            "The limits would allow more warps, so give each block more to do, and share it evenly among its warps.",
            _is_far_below_occupancy_limit,
        ),
        _Remedy(
            "Ease all that limits occupancy: where two limits tie, easing one gains nothing. `sweeper occupancy` shows "
            "the next step."
        ),
    ],
    CauseName.BARRIERS: [
        _Remedy("Use fewer __syncthreads, smaller blocks or warp shuffles, and even out the work before each barrier."),
    ],
    CauseName.MEMORY_LATENCY: [
        _Remedy("Keep more loads in flight: unroll, load wider words, or give each thread more.", _uses_shared_memory),
        _Remedy("Keep more loads in flight: unroll, load wider words, or stage reused data in shared memory."),
    ],
    CauseName.ISSUE_STALLS: [
        _Remedy(
            "Have a warp's threads read the same constant. A very short kernel is better fused with its neighbours.",
            _waits_most_for("constant_stalls"),
        ),
        _Remedy("Make the hot code smaller, with less unrolling and inlining.", _waits_most_for("fetch_stalls")),
        _Remedy("Give each thread independent instructions to overlap: unroll, split long chains, and branch less."),
    ],
    CauseName.DRAM_BANDWIDTH: [
        _Remedy("Move fewer bytes: use smaller types, fuse it with its neighbours, or read each value only once."),
    ],
    CauseName.CACHE_BANDWIDTH: [_Remedy("Make fewer and wider accesses, and keep reused values in registers.")],
    CauseName.MEMORY_BANDWIDTH: [_Remedy("Move fewer bytes.")],
    CauseName.LOAD_STORE_PIPE: [
        _Remedy(
            "Make fewer accesses to shared memory: use wider words, and give each thread several values in registers.",
            _uses_shared_memory,
        ),
        _Remedy("Make fewer accesses: use wider words such as float4, and keep reused values in registers."),
    ],
    CauseName.TENSOR: [_Remedy("Multiply in a narrower type, or multiply less: use sparsity, and skip any padding.")],
    CauseName.COMPUTE: [
        _Remedy("Run fewer instructions: hoist work out of loops, and use intrinsics or lower precision."),
    ],
    CauseName.MORE_WORK: [_Remedy("Give the kernel less to do, or call it less often.")],
    CauseName.CLOCKS: [_Remedy("Measure both again on a cool GPU, with more repeats.")],
}
