"""Facts about a kernel that are worth knowing, though they are not causes of its time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from sweeper.analysis.why.evidence import Evidence
from sweeper.analysis.why.kernels import Kernels
from sweeper.errors import counted
from sweeper.gpu.architectures import WARP, known_architecture
from sweeper.gpu.occupancy import TIE, next_step, occupancy_on
from sweeper.profilers import PROFILERS
from sweeper.text.display import quantity

_LIMITERS = {
    "warps": "the block size",
    "blocks": "the limit on blocks for each SM",
    "registers": "registers",
    "shared_memory": "shared memory",
    "barriers": "its barriers",
}
_UNLIKE_CALLS = 1.25  # a ratio of times that is past the noise between two launches


@dataclass(frozen=True)
class Remark:
    where: pd.Series  # of booleans, by row
    say: Callable[[int], str]


def remarks(evidence: Evidence) -> Iterator[Remark]:
    return (remark for rules in (_counted_calls, _occupancy, _registers) for remark in rules(evidence))


def remarks_on(kernels: Kernels, row: int) -> list[str]:
    return [remark.say(row) for remark in remarks(kernels.evidence) if remark.where[row]]


def _counted_calls(evidence: Evidence) -> Iterator[Remark]:
    """Causes are read from the counted calls, so they explain the timed ones only as far as the two are alike."""
    counted_time = evidence.counted_time
    timed = evidence.kernels.reindex(columns=["duration"])["duration"].astype(float).where(~evidence.records.is_wall)
    ratio = counted_time / timed
    yield Remark(
        (ratio > _UNLIKE_CALLS) | (ratio < 1 / _UNLIKE_CALLS),
        lambda row: (
            f"its counters are from calls that took {quantity(counted_time[row], 's')}, and its timed calls took "
            f"{quantity(timed[row], 's')}, so its causes may not hold for those (by default ncu flushes the caches "
            "before it counts)"
        ),
    )


def _step(evidence: Evidence, row: int, limiters: list[str]) -> str | None:
    """Return what would raise a kernel's occupancy, where the calculator knows enough to tell."""
    signals = evidence.signals.loc[row].fillna({"shared_bytes": 0})
    gpu = known_architecture(str(evidence.kernels.at[row, "arch"]))
    sizes = signals[["block_size", "registers", "shared_bytes"]]
    if not gpu or sizes.isna().any() or ("barriers" in limiters and "blocks" not in limiters):
        return None
    threads, registers, shared_bytes = map(int, sizes)
    step = next_step(gpu, threads, registers, shared_bytes)
    calculated = occupancy_on(gpu, threads, registers, shared_bytes).limiter.split(TIE)
    if step and "shared_memory" in limiters and "shared_memory" not in calculated:
        # ncu divides the carve-out that the driver chose, and the calculator assumes the largest.
        return f"with a larger carve-out of shared memory as well, {step}" if shared_bytes else None
    return step


def _limited(evidence: Evidence, row: int) -> str:
    limiters = evidence.limiter[row].split(TIE)
    names = " and by ".join(_LIMITERS[limiter] for limiter in limiters)
    remark = f"occupancy is limited to {evidence.signals.occupancy_limit[row]:.0%} by {names}"
    blocks = evidence.block_limits.loc[row].min()
    if len(limiters) > 1 and pd.notna(blocks):
        remark += f", to {counted(round(blocks), 'block')} each"
    step = _step(evidence, row, limiters)
    return f"{remark}; {step}" if step else remark


def _occupancy(evidence: Evidence) -> Iterator[Remark]:
    s = evidence.signals
    yield Remark((s.occupancy_limit < 0.999) & evidence.limiter.notna(), lambda row: _limited(evidence, row))
    yield Remark(
        s.block_size % WARP > 0,
        lambda row: (
            f"a block of {s.block_size[row]:.0f} threads is not a multiple of {WARP}, so "
            f"{-s.block_size[row] % WARP:.0f} lanes of its last warp are idle"
        ),
    )
    yield Remark(
        s.occupancy < 0.6 * s.occupancy_limit,
        lambda row: (
            f"achieved occupancy ({s.occupancy[row]:.0%}) is far below the theoretical ({s.occupancy_limit[row]:.0%}), "
            "as with too few blocks or uneven work"
        ),
    )


def _registers(evidence: Evidence) -> Iterator[Remark]:
    frame, units, profiled = evidence.kernels, evidence.table.units, evidence.signals["registers"]

    def differ(row: int) -> str:
        target = frame["compiled_for"][row] if "compiled_for" in units else None
        if pd.notna(target):
            why = f"it was built for {target}, so the driver compiled it again for {frame.at[row, 'arch']}"
        elif (profiler := PROFILERS.get(frame.at[row, "profiler"])) and profiler.adds_registers:
            why = profiler.adds_registers
        else:
            why = (
                "the driver compiled it again for another architecture, or the profiler reports the rounded allocation"
            )
        compiled = frame.at[row, "compiled_registers"]
        return f"the compiler used {compiled:.0f} registers and the profiler saw {profiled[row]:.0f}: {why}"

    if "compiled_for" in units:
        target, arch = frame["compiled_for"], frame["arch"]
        yield Remark(
            target.notna() & (evidence.records.is_wall | ~evidence.table.launched_by_row[frame.index]),
            lambda row: (
                f"it was built for {target[row]}, but occupancy is worked out for {arch[row]}; set arch={target[row]}"
            ),
        )
    if "compiled_registers" in units:
        yield Remark(frame["compiled_registers"].notna() & (frame["compiled_registers"] != profiled), differ)
