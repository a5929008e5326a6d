"""A few plain sentences about the kernels, each from a rule and with its evidence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.ranking import Best
from sweeper.analysis.table import Table
from sweeper.gpu.architectures import WARP, known_architecture
from sweeper.gpu.occupancy import next_step
from sweeper.profilers import PROFILERS
from sweeper.profilers.names import without_arguments
from sweeper.text.display import printable, shorten

_KERNELS, _IN_FULL, _SENTENCES = 8, 3, 12  # of the longest kernels; beyond the first few, only faults are told
_LIMITERS = {
    "warps": "the block size",
    "blocks": "the limit on blocks for each SM",
    "registers": "registers",
    "shared_memory": "shared memory",
}
_NCU_LIMITS = {
    "warps": ("warps", "Warps"),
    "blocks": ("blocks", "SM"),
    "registers": ("registers", "Registers"),
    "shared_memory": ("shared_mem", "Shared Mem"),
}


class Facts:
    """A kernel's rows. A metric that was not collected is NaN, which satisfies no rule."""

    def __init__(self, frame: pd.DataFrame, units: dict[str, str]) -> None:
        self.frame, self.units = frame, units

    def __getitem__(self, names: str | tuple[str, ...]) -> pd.Series:
        """The first of these that each row has."""
        found = pd.Series(np.nan, self.frame.index)
        for name in [names] if isinstance(names, str) else names:
            if name in self.units and self.frame[name].dtype.kind == "f":
                found = found.fillna(self.frame[name])
        return found

    @property
    def block(self) -> pd.Series:
        shapes = {
            shape: np.prod([int(n) for n in shape.split("x")[1].strip("()").split(",")])
            for shape in self.frame["shape"].dropna().unique()
            if "x(" in shape
        }
        return (
            self.frame["shape"].map(shapes).astype(float).fillna(self["block_size", "launch__block_size", "Block Size"])
        )

    @property
    def limiter(self) -> pd.Series:
        limits = pd.DataFrame(
            {name: self[f"launch__occupancy_limit_{a}", f"Block Limit {b}"] for name, (a, b) in _NCU_LIMITS.items()}
        )
        profiled = limits.dropna(how="all").idxmin(axis=1).reindex(self.frame.index).astype(object)
        return profiled.where(profiled.notna(), self.frame["limiter"]) if "limiter" in self.units else profiled


@dataclass(frozen=True)
class Finding:
    where: pd.Series  # of booleans, by row
    say: Callable[[int], str]
    only_at_best: bool = False


def _occupancy(f: Facts) -> Iterator[Finding]:
    theory, achieved, waves, block, limiter = (
        f["theoretical_occupancy"],
        f["achieved_occupancy"],
        f["waves"],
        f.block,
        f.limiter,
    )

    def limited(row: int) -> str:
        gpu = known_architecture(str(f.frame.at[row, "arch"]))
        shared = f["static_shared_memory"].fillna(0) + f["dynamic_shared_memory"].fillna(0)
        known = gpu and pd.notna(block[row]) and pd.notna(f["registers"][row])
        step = next_step(gpu, int(block[row]), int(f["registers"][row]), int(shared[row])) if gpu and known else None
        return f"occupancy is limited to {theory[row]:.0%} by {_LIMITERS[limiter[row]]}{'; ' + step if step else ''}"

    yield Finding((theory < 0.999) & limiter.notna(), limited)
    yield Finding(
        waves < 1, lambda row: f"the grid is too small to fill the GPU ({waves[row]:.2g} of one wave); use more blocks"
    )
    yield Finding(
        (waves > 1) & (waves < 5) & (waves % 1 > 0.01) & (waves % 1 < 0.5),
        lambda row: (
            f"the grid is {waves[row]:.2f} waves, so its tail wave leaves {1 - waves[row] % 1:.0%} of the GPU idle"
        ),
    )
    yield Finding(
        block % WARP > 0,
        lambda row: (
            f"a block of {block[row]:.0f} threads is not a multiple of {WARP}, so {-block[row] % WARP:.0f} lanes "
            "of its last warp are idle"
        ),
    )
    yield Finding(
        achieved < 0.6 * theory,
        lambda row: (
            f"achieved occupancy ({achieved[row]:.0%}) is far below the theoretical ({theory[row]:.0%}), as with "
            "too few blocks or uneven work"
        ),
    )


def _registers(f: Facts) -> Iterator[Finding]:
    spills, compiled, profiled = f["spill_bytes"], f["compiled_registers"], f["registers"]

    def differ(row: int) -> str:
        target = f.frame["compiled_for"][row] if "compiled_for" in f.units else None
        if pd.notna(target):
            why = f"it was built for {target}, so the driver compiled it again for {f.frame.at[row, 'arch']}"
        elif (profiler := PROFILERS.get(f.frame.at[row, "profiler"])) and profiler.adds_registers:
            why = profiler.adds_registers
        else:
            why = (
                "the driver compiled it again for another architecture, or the profiler reports the rounded allocation"
            )
        return f"the compiler used {compiled[row]:.0f} registers and the profiler saw {profiled[row]:.0f}: {why}"

    yield Finding(
        spills > 0, lambda row: f"registers spill to local memory ({spills[row]:,.0f} bytes stored and loaded)"
    )
    if "compiled_for" in f.units:
        target, arch = f.frame["compiled_for"], f.frame["arch"]
        yield Finding(
            target.notna() & (f.frame["_wall"] | ~f.frame["_launched"]),
            lambda row: (
                f"it was built for {target[row]}, but occupancy is worked out for {arch[row]}; set arch={target[row]}"
            ),
        )
    yield Finding(compiled.notna() & (compiled != profiled), differ)


def _coalescing(f: Facts, what: str, short: str) -> Iterator[Finding]:
    efficiency, incoherent, coherent = (
        f[f"g{short}_efficiency"],
        f[f"g{short}_incoherent"],
        f[f"g{short}_coherent"].fillna(0),
    )
    requests = f[f"l1tex__t_requests_pipe_lsu_mem_global_op_{short}.sum"]
    each = f[f"g{short}_transactions_per_request"].fillna(f[f"g{short}_transactions"] / requests.where(requests > 0))
    # Reading 16-byte words in order takes 16 sectors. A warp that all reads one word is inefficient, but coalesced.
    wasteful = (efficiency > 0) & (efficiency < 50) & ~(each <= 4)
    start = f"global {what} are uncoalesced"
    yield Finding(wasteful, lambda row: f"{start}: only {efficiency[row]:.0f}% of the bytes moved are wanted")
    yield Finding(
        efficiency.isna() & (each > 17), lambda row: f"{start}: each request takes {each[row]:.0f} transactions"
    )
    yield Finding(
        incoherent > coherent / 10,
        lambda row: f"{start}: {incoherent[row]:,.0f} are incoherent, and {coherent[row]:,.0f} coherent",
    )


def _memory(f: Facts) -> Iterator[Finding]:
    found = [*_coalescing(f, "loads", "ld"), *_coalescing(f, "stores", "st")]
    yield from found
    named = pd.concat([finding.where for finding in found], axis=1).any(axis=1)
    excess = f["excessive_global_sectors"].fillna(
        100 - 100 * f["memory_l2_theoretical_sectors_global_ideal"] / f["memory_l2_theoretical_sectors_global"]
    )
    yield Finding(
        ~named & (excess >= 45),
        lambda row: f"global accesses are uncoalesced: {excess[row]:.0f}% of their sectors are not needed",
    )

    shares = [
        100 * f[f"shared_{a}_bank_conflict"] / f[f"shared_{b}_transactions"]
        for a, b in (("ld", "load"), ("st", "store"))
    ]
    shares += [100 - 100 / f[f"shared_{b}_transactions_per_request"].where(lambda n: n > 4) for b in ("load", "store")]
    replays = f["excessive_shared_wavefronts"].fillna(
        100 - 100 * f["memory_l1_wavefronts_shared_ideal"] / f["memory_l1_wavefronts_shared"]
    )
    replays = replays.fillna(pd.concat(shares, axis=1).max(axis=1))
    yield Finding(
        replays >= 25,
        lambda row: f"shared memory has bank conflicts: {min(replays[row], 100):.0f}% of its transactions are replays",
    )
    serialised = f["warp_serialize"]
    yield Finding(serialised > 0, lambda row: f"{serialised[row]:,.0f} warps were serialised, as by bank conflicts")


def _bound(f: Facts) -> Iterator[Finding]:
    dram = f["dram_utilization"] * (1 if f.units.get("dram_utilization") == "%" else 10)
    memory, compute = f["memory_utilization"].fillna(dram), f["compute_utilization", "flop_sp_efficiency"]
    yield Finding(
        (memory >= 60) & ~(compute >= memory),
        lambda row: f"it is memory-bound, at {memory[row]:.0f}% of the peak",
        True,
    )
    yield Finding(
        (compute >= 60) & ~(memory > compute),
        lambda row: f"it is compute-bound, at {compute[row]:.0f}% of the peak",
        True,
    )


def _fastest(table: Table, f: Facts, best: Sequence[int]) -> Iterator[Finding]:
    kind = "achieved" if f["achieved_occupancy"].notna().any() else "theoretical"
    occupancy, frame = f[f"{kind}_occupancy"], f.frame
    for row in [row for row in best if not frame.at[row, "_wall"] and table.goal.objective == "duration"][:1]:
        keys = frame[table.problem_columns].astype(str)
        peers = occupancy[(keys == keys.loc[row]).all(axis=1) & frame["_total"].notna()].dropna()
        if len(peers) and occupancy[row] < peers.max() - 0.05:
            top: Any = peers.idxmax()
            text = (
                f"the fastest point is not the one with the highest occupancy: it has {occupancy[row]:.0%} {kind}, "
                f"while {table.point(top)} has {peers.max():.0%} and takes "
                f"{frame['_total'][top] / frame['_total'][row]:.2f}x as long"
            )
            yield Finding(pd.Series(frame.index == row, frame.index), lambda _: text, True)  # noqa: B023


def findings(table: Table, bests: Sequence[Best]) -> list[str]:
    frame = table.frame[(table.frame["_kind"] == "kernel") & (table.frame["status"] == "ok")]
    family = frame["name"].map(lambda name: without_arguments(name).partition("<")[0] or name).astype(str)
    weights = frame["_total"].fillna(0).groupby(family, sort=False).sum().sort_values(ascending=False, kind="stable")
    winners = table.frame.loc[[best.row for best in bests], "_measurement"]
    sentences = []
    for position, (kernel, label) in enumerate(shorten(weights.index[:_KERNELS], 60).items()):
        f = Facts(frame[family == kernel], table.units)
        best = f.frame.index[f.frame["_measurement"].isin(winners) & ~f.frame["_wall"]].tolist()
        points = f.frame["point_id"].nunique()
        for finding in (*_occupancy(f), *_registers(f), *_memory(f), *_bound(f), *_fastest(table, f, best)):
            rows = f.frame.index[finding.where.to_numpy(dtype=bool)]
            at_best = [row for row in best if row in rows]
            if rows.empty or (finding.only_at_best and (position >= _IN_FULL or (best and not at_best))):
                continue
            row, count = (at_best or rows)[0], f.frame.loc[rows, "point_id"].nunique()
            place = "" if points == 1 else f" at {'the best point, ' if at_best else ''}{table.point(row)}"
            if frame["device"].nunique() > 1 and pd.notna(device := frame.at[row, "device"]):
                place += f" on {printable(device)}"
            share = (
                f" This applies to {count:,} of {points:,} points." if points > 1 and not finding.only_at_best else ""
            )
            sentences.append(f"{printable(label)}{place}: {finding.say(row)}.{share}")
    return sentences[:_SENTENCES]
