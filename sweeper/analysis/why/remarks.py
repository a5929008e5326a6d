"""Facts about a kernel that are worth knowing, though they are not causes of its time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from sweeper.analysis.why.evidence import Evidence
from sweeper.analysis.why.kernels import Kernels
from sweeper.gpu.architectures import WARP, known_architecture
from sweeper.gpu.occupancy import next_step
from sweeper.profilers import PROFILERS

_LIMITERS = {
    "warps": "the block size",
    "blocks": "the limit on blocks for each SM",
    "registers": "registers",
    "shared_memory": "shared memory",
}


@dataclass(frozen=True)
class Remark:
    where: pd.Series  # of booleans, by row
    say: Callable[[int], str]


def remarks(evidence: Evidence) -> Iterator[Remark]:
    return (remark for rules in (_occupancy, _registers) for remark in rules(evidence))


def remarks_on(kernels: Kernels, row: int) -> list[str]:
    return [remark.say(row) for remark in remarks(kernels.evidence) if remark.where[row]]


def _occupancy(evidence: Evidence) -> Iterator[Remark]:
    s, limiter = evidence.signals, evidence.limiter

    def limited(row: int) -> str:
        gpu = known_architecture(str(evidence.kernels.at[row, "arch"]))
        sizes = s.block_size[row], s.registers[row], s.shared_bytes.fillna(0)[row]
        step = next_step(gpu, *map(int, sizes)) if gpu and all(map(pd.notna, sizes)) else None
        return (
            f"occupancy is limited to {s.occupancy_limit[row]:.0%} by "
            f"{_LIMITERS[limiter[row]]}{'; ' + step if step else ''}"
        )

    yield Remark((s.occupancy_limit < 0.999) & limiter.notna(), limited)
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
