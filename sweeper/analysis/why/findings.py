"""The few sentences under a table: each kernel's causes and remarks, told at the best point where they apply there."""

from collections.abc import Iterator, Sequence

import pandas as pd

from sweeper.analysis import builds
from sweeper.analysis.ranking import Best
from sweeper.analysis.why.causes import CAUSES
from sweeper.analysis.why.kernels import Kernels
from sweeper.analysis.why.remarks import Remark, remarks
from sweeper.profilers.names import without_arguments
from sweeper.text.display import printable, shorten

_KERNELS, _IN_FULL, _SENTENCES = 8, 3, 12  # of the longest kernels; beyond the first few, only faults are told


def _causes(kernels: Kernels, rows: pd.Index, best: Sequence[int], *, in_full: bool) -> Iterator[Remark]:
    """Those at the best point first. A limit is told only there."""
    named = kernels.causes[kernels.causes["named"] & kernels.causes["row"].isin(rows)]
    at_best = named["row"].isin(best or rows[:1])
    for cause in dict.fromkeys([*named["cause"][at_best], *named["cause"].unique()]):
        own = named[(named["cause"] == cause) & ((at_best & in_full) | (not CAUSES[cause].is_limit))]
        yield Remark(pd.Series(rows.isin(own["row"]), rows), lambda row, cause=cause: kernels.at(row).says(cause))  # type: ignore[misc]


def _fastest(kernels: Kernels, frame: pd.DataFrame, best: Sequence[int]) -> Iterator[str]:
    table, signals = kernels.table, kernels.evidence.signals.loc[frame.index]
    kind, occupancy = (
        ("achieved", signals.occupancy) if signals.occupancy.notna().any() else ("theoretical", signals.occupancy_limit)
    )
    is_ranked_by_time = table.objective == "duration" and not table.per_call
    for row in best[:1] if is_ranked_by_time and occupancy.notna().any() else ():
        problem = table.problem_by_row[frame.index]
        total = table.ranked_time[frame.index].where(table.rank_by_row.notna())
        peers = occupancy[(problem == problem[row]) & total.notna()].dropna()
        if len(peers) and occupancy[row] < peers.max() - 0.05:
            top = int(peers.idxmax())
            yield (
                f"the fastest point is not the one with the highest occupancy: it has {occupancy[row]:.0%} {kind}, "
                f"while {table.point(top)} has {peers.max():.0%} and takes "
                f"{total[top] / total[row]:.2f}x as long"
            )


def findings(kernels: Kernels, bests: Sequence[Best]) -> list[str]:
    table, everything = kernels.table, kernels.evidence.kernels
    records = kernels.evidence.records
    family = everything["name"].map(lambda name: without_arguments(name).partition("<")[0] or name).astype(str)
    totals = records.total.fillna(0).groupby(family, sort=False).sum().sort_values(ascending=False, kind="stable")
    winners = table.kernels.point[[best.row for best in bests]]
    sentences, general = [], list(remarks(kernels.evidence))
    for position, (name, label) in enumerate(shorten(totals.index[:_KERNELS], 60).items()):
        frame = everything[family == name]
        best = frame.index[(records.point.isin(winners) & ~records.is_wall)[frame.index]].tolist()
        points = frame["point_id"].nunique()
        for remark in (*_causes(kernels, frame.index, best, in_full=position < _IN_FULL), *general):
            if (rows := frame.index[remark.where[frame.index].to_numpy(dtype=bool)]).empty:
                continue
            at_best = [row for row in best if row in rows]
            row, count = (at_best or rows)[0], frame.loc[rows, "point_id"].nunique()
            place = "" if points == 1 else f" at {'the best point, ' if at_best else ''}{table.point(row)}"
            if everything["device"].nunique() > 1 and pd.notna(device := frame.at[row, "device"]):
                place += f" on {printable(device)}"
            share = f" This applies to {count:,} of {points:,} points." if count > 1 else ""
            sentences.append(f"{printable(label)}{place}: {remark.say(row)}.{share}")
        sentences += [f"{printable(label)}: {said}." for said in _fastest(kernels, frame, best) if position < _IN_FULL]
    return [*builds.warnings(table), *sentences[:_SENTENCES]]
