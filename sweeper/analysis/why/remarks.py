"""This module finds the facts about a kernel that are worth knowing, though they are not causes of its time."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from sweeper.analysis.why.evidence import Evidence
from sweeper.errors import counted
from sweeper.gpu.architectures import WARP, known_architecture
from sweeper.gpu.occupancy import TIE, next_step, occupancy_on
from sweeper.profilers import readers
from sweeper.text.display import quantity

_LIMITERS_IN_WORDS = {
    "warps": "the block size",
    "blocks": "the limit on blocks for each SM",
    "registers": "registers",
    "shared_memory": "shared memory",
    "barriers": "its barriers",
}
# These thresholds are judgement.
_UNLIKE_CALLS_RATIO = 1.25  # a ratio of times that is past the noise between two launches
_FULL_OCCUPANCY = 0.999  # a fraction that is 1 but for rounding
_FAR_BELOW_THEORETICAL = 0.6  # achieved occupancy under this share of the theoretical is worth a remark


@dataclass(frozen=True)
class Remark:
    """A remark is a fact that holds for some kernels, with a way to say it of any one of them."""

    applies: pd.Series  # of booleans, by row
    describe: Callable[[int], str]  # returns a clause for a row
    recurrence: str  # begins a sentence on the number of points with the same fact, such as "It has the same limit"
    variety: pd.Series | None = None  # by row; if it is given, two rows have the same fact only where they agree in it


def remarks(evidence: Evidence) -> list[Remark]:
    """Return every remark that these metrics allow, in the order in which they are told."""
    possible = [
        _unlike_counted_calls(evidence),
        _limited_occupancy(evidence),
        _idle_lanes(evidence),
        _unreached_occupancy(evidence),
    ]
    if "compiled_for" in evidence.table.measured_units:
        possible.append(_built_for_another_architecture(evidence))
    if "compiled_registers" in evidence.table.measured_units:
        possible.append(_other_registers_than_compiled(evidence))
    return possible


def remarks_on(evidence: Evidence, row: int) -> list[str]:
    """Return a clause for each remark that applies to one kernel."""
    return [remark.describe(row) for remark in remarks(evidence) if remark.applies[row]]


def _unlike_counted_calls(evidence: Evidence) -> Remark:
    """Warn where the counted calls took another time than the timed ones, since causes are read from the former."""
    counted_time = evidence.counted_time
    duration = evidence.table.measured("duration")[evidence.kernels.index].astype(float)
    duration = duration.where(~evidence.records.is_wall)
    ratio = counted_time / duration

    def describe(row: int) -> str:
        return (
            f"its counters are from calls that took {quantity(counted_time[row], 's')}, and its timed calls took "
            f"{quantity(duration[row], 's')}, so its causes may not hold for those (by default ncu flushes the caches "
            "before it counts)"
        )

    are_unlike = (ratio > _UNLIKE_CALLS_RATIO) | (ratio < 1 / _UNLIKE_CALLS_RATIO)
    return Remark(are_unlike, describe, "The two differ")


def _limited_occupancy(evidence: Evidence) -> Remark:
    """Say what keeps the theoretical occupancy below 100%, and what would raise it."""
    theoretical = evidence.signals.occupancy_limit

    def describe(row: int) -> str:
        limiters = evidence.limiter[row].split(TIE)
        names = " and by ".join(_LIMITERS_IN_WORDS[limiter] for limiter in limiters)
        clause = f"occupancy is limited to {theoretical[row]:.0%} by {names}"
        blocks = evidence.block_limits.loc[row].min()
        if len(limiters) > 1 and pd.notna(blocks):
            clause += f", to {counted(round(blocks), 'block')} each"
        remedy = _way_to_raise_occupancy(evidence, row, limiters)
        return f"{clause}; {remedy}" if remedy else clause

    is_limited = (theoretical < _FULL_OCCUPANCY) & evidence.limiter.notna()
    limit = evidence.limiter[is_limited].astype(str) + theoretical[is_limited].map("{:.0%}".format).astype(str)
    return Remark(is_limited, describe, "It has the same limit", variety=limit)


def _way_to_raise_occupancy(evidence: Evidence, row: int, limiters: list[str]) -> str | None:
    """Return what would raise a kernel's occupancy, where the calculator knows enough to tell."""
    gpu = known_architecture(str(evidence.kernels.at[row, "arch"]))
    signals = evidence.signals.loc[row].fillna({"shared_bytes": 0})
    sizes = signals[["block_size", "registers", "shared_bytes"]]
    if not gpu or sizes.isna().any():
        return None
    if "barriers" in limiters and "blocks" not in limiters:  # the calculator does not know a kernel's barriers
        return None

    threads, registers, shared_bytes = map(int, sizes)
    remedy = next_step(gpu, threads, registers, shared_bytes)
    calculated_limiters = occupancy_on(gpu, threads, registers, shared_bytes).limiter.split(TIE)
    if remedy and "shared_memory" in limiters and "shared_memory" not in calculated_limiters:
        # ncu divides the carve-out that the driver chose, and the calculator assumes the largest.
        return f"with a larger carve-out of shared memory as well, {remedy}" if shared_bytes else None
    return remedy


def _idle_lanes(evidence: Evidence) -> Remark:
    """Say where a block is not a whole number of warps."""
    threads = evidence.signals.block_size

    def describe(row: int) -> str:
        noun = "thread" if threads[row] == 1 else "threads"
        return (
            f"a block of {threads[row]:.0f} {noun} is not a multiple of {WARP}, so "
            f"{-threads[row] % WARP:.0f} lanes of its last warp are idle"
        )

    return Remark(threads % WARP > 0, describe, "It has such blocks", variety=threads)


def _unreached_occupancy(evidence: Evidence) -> Remark:
    """Say where far fewer warps were resident than could have been."""
    achieved = evidence.signals.occupancy
    theoretical = evidence.signals.occupancy_limit

    def describe(row: int) -> str:
        return (
            f"achieved occupancy ({achieved[row]:.0%}) is far below the theoretical ({theoretical[row]:.0%}), "
            "which happens when there are too few blocks or the work is uneven"
        )

    return Remark(achieved < _FAR_BELOW_THEORETICAL * theoretical, describe, "It is far below")


def _built_for_another_architecture(evidence: Evidence) -> Remark:
    """Warn where a kernel that no GPU ran has its occupancy worked out for another architecture than its own."""
    built_for = evidence.kernels["compiled_for"]
    assumed = evidence.kernels["arch"]
    ran_on_no_gpu = evidence.records.is_wall | ~evidence.table.launched_by_row[evidence.kernels.index]

    def describe(row: int) -> str:
        return (
            f"it was built for {built_for[row]}, but occupancy is worked out for {assumed[row]}; "
            f"set arch={built_for[row]}"
        )

    return Remark(built_for.notna() & ran_on_no_gpu, describe, "It was built so", variety=built_for)


def _other_registers_than_compiled(evidence: Evidence) -> Remark:
    """Say where the compiler and the profiler disagree about a kernel's registers, and why."""
    compiled = evidence.kernels["compiled_registers"]
    profiled = evidence.signals["registers"]

    def describe(row: int) -> str:
        reason = _why_registers_differ(evidence, row)
        return f"the compiler used {compiled[row]:.0f} registers and the profiler saw {profiled[row]:.0f}: {reason}"

    return Remark(compiled.notna() & (compiled != profiled), describe, "The two differ")


def _why_registers_differ(evidence: Evidence, row: int) -> str:
    kernel = evidence.kernels.loc[row]
    if "compiled_for" in evidence.table.measured_units and pd.notna(kernel["compiled_for"]):
        return f"it was built for {kernel['compiled_for']}, so the driver compiled it again for {kernel['arch']}"
    profiler = readers().get(kernel["profiler"])
    if profiler and profiler.adds_registers:
        return profiler.adds_registers
    return "the driver compiled it again for another architecture, or the profiler reports the rounded allocation"
