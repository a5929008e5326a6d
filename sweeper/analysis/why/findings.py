"""This module writes the few sentences under a table, which give each kernel's causes and remarks."""

import functools
from collections.abc import Sequence

import pandas as pd

from sweeper.analysis.flags import identical_builds
from sweeper.analysis.ranking.best_points import Best
from sweeper.analysis.why.causes import CAUSES
from sweeper.analysis.why.evidence import Evidence
from sweeper.analysis.why.kernels import Kernels
from sweeper.analysis.why.pairs import SAME_RATIO
from sweeper.analysis.why.remarks import Remark, remarks
from sweeper.profilers.vocabulary.kernel_names import without_arguments
from sweeper.text.display import printable
from sweeper.text.short_names import shorten

# These keep the sentences few enough to read.
_MOST_KERNELS = 8
_KERNELS_IN_FULL = 3  # of the kernels after these, only faults are told, and not the limits that they reach
_MOST_SENTENCES = 12
_NAME_CHARACTERS = 60
_LEAST_OCCUPANCY_GAP = 0.05  # two occupancies that are closer count as the same, in our judgement


def findings(kernels: Kernels, bests: Sequence[Best]) -> list[str]:
    """Return sentences on the longest kernels. Each fact is told once, at the best point if it applies there."""
    evidence = kernels.evidence
    family = _families(evidence)
    totals = evidence.records.total.fillna(0).groupby(family, sort=False).sum()
    longest = totals.sort_values(ascending=False, kind="stable").index[:_MOST_KERNELS]
    winning_points = kernels.table.kernels.point[[best.row for best in bests]]
    is_at_best = evidence.records.point.isin(winning_points) & ~evidence.records.is_wall
    general_remarks = remarks(evidence)

    sentences = []
    for position, (name, short_name) in enumerate(shorten(longest, _NAME_CHARACTERS).items()):
        label = printable(short_name)
        rows = family.index[family == name]
        best_rows = rows[is_at_best[rows]].tolist()
        in_full = position < _KERNELS_IN_FULL
        for remark in [*_causes_as_remarks(kernels, rows, best_rows, with_limits=in_full), *general_remarks]:
            if remark.applies[rows].any():
                sentences.append(_sentence(evidence, label, remark, rows, best_rows))
        if in_full and best_rows:
            surprise = _higher_occupancy_is_slower(kernels, rows, best_rows[0])
            if surprise:
                sentences.append(f"{label}: {surprise}.")
    if len(sentences) > _MOST_SENTENCES + 1:  # to say that one is left out would take a line too
        left_out = len(sentences) - _MOST_SENTENCES
        sentences[_MOST_SENTENCES:] = [f"{left_out:,} more findings are left out. `sweeper explain` gives a point's."]
    return [*identical_builds.warnings(kernels.table), *sentences]


def _families(evidence: Evidence) -> pd.Series:
    """Return, by row, the name under which a kernel is told.

    A template that each point has one instance of is told as one kernel. Instances that run side by side are several.
    """
    names = evidence.kernels["name"].astype(str)
    family = names.map({name: _family_of(name) for name in names.unique()})
    has_sibling = pd.DataFrame({"family": family, "point": evidence.records.point}).duplicated()
    return family.mask(family.isin(family[has_sibling]), names)


def _family_of(name: str) -> str:
    """Return a kernel's name without its arguments or a template's."""
    return without_arguments(name).partition("<")[0] or name


def _causes_as_remarks(kernels: Kernels, rows: pd.Index, best_rows: list[int], *, with_limits: bool) -> list[Remark]:
    """Return a remark for each cause in some rows, those at the best point first. A limit must hold there."""
    causes = kernels.causes[kernels.causes["named"] & kernels.causes["row"].isin(rows)]
    is_at_best = causes["row"].isin(best_rows or rows[:1])  # with no best point, the first stands in

    def describe(cause: str, row: int) -> str:
        return kernels.at_row(row).describe(cause)

    as_remarks = []
    for cause in dict.fromkeys([*causes["cause"][is_at_best], *causes["cause"].unique()]):
        has_cause = causes["cause"] == cause
        if CAUSES[cause].is_limit and not (with_limits and (has_cause & is_at_best).any()):
            continue
        applies = pd.Series(rows.isin(causes.loc[has_cause, "row"]), rows)
        as_remarks.append(Remark(applies, functools.partial(describe, cause), f"It has the cause {cause}"))
    return as_remarks


def _sentence(evidence: Evidence, label: str, remark: Remark, rows: pd.Index, best_rows: list[int]) -> str:
    """Return a remark on a kernel, as it holds at the best point, or else at the first point where it applies."""
    frame = evidence.kernels
    affected_rows = rows[remark.applies[rows].to_numpy(dtype=bool)]
    affected_best_rows = [row for row in best_rows if row in affected_rows]
    row = affected_best_rows[0] if affected_best_rows else affected_rows[0]
    points = frame.loc[rows, "point_id"].nunique()
    if remark.variety is not None:
        affected_rows = affected_rows[(remark.variety[affected_rows] == remark.variety[row]).to_numpy(dtype=bool)]
    affected_points = frame.loc[affected_rows, "point_id"].nunique()

    subject = label
    if points != 1:
        subject += " at the best point, " if affected_best_rows else " at "
        subject += evidence.table.point(row)
    device = frame.at[row, "device"]
    if frame["device"].nunique() > 1 and pd.notna(device):
        subject += f" on {printable(device)}"

    sentence = f"{subject}: {remark.describe(row)}."
    if affected_points > 1:
        sentence += f" {remark.recurrence} at {affected_points:,} of {points:,} points."
    return sentence


def _higher_occupancy_is_slower(kernels: Kernels, rows: pd.Index, best_row: int) -> str | None:
    """Return a clause if a kernel has a higher occupancy at a rival than at the fastest point, and otherwise None."""
    table = kernels.table
    if table.objective != "duration" or table.per_call:  # there is no one fastest point
        return None

    signals = kernels.evidence.signals.loc[rows]
    is_achieved = signals.occupancy.notna().any()
    occupancy = signals.occupancy if is_achieved else signals.occupancy_limit
    problem = table.problem_by_row[rows]
    time = table.ranked_time[rows].where(table.rank_by_row.notna())
    of_rivals = occupancy[(problem == problem[best_row]) & time.notna()].dropna()
    is_surpassed = occupancy[best_row] < of_rivals.max() - _LEAST_OCCUPANCY_GAP
    if not is_surpassed:
        return None

    highest_row = int(time[of_rivals.index[of_rivals == of_rivals.max()]].idxmin())
    is_slower = time[highest_row] >= SAME_RATIO * time[best_row]
    has_repeats = kernels.noise.has_repeats(best_row, highest_row)
    if not is_slower or (has_repeats and not kernels.differ_beyond_noise(best_row, highest_row)):
        return None
    return (
        f"the fastest point is not the one with the highest occupancy: it has {occupancy[best_row]:.0%} "
        f"{'achieved' if is_achieved else 'theoretical'}, while {table.point(highest_row)} has {of_rivals.max():.0%} "
        f"and takes {time[highest_row] / time[best_row]:.2f}x as long"
    )
