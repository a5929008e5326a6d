"""The explanation of one point, or of the difference between two, as records."""

import math
from typing import Any

from sweeper.analysis.picking import ENDS, pick
from sweeper.analysis.pivot import table_of
from sweeper.analysis.why.causes import CAUSES
from sweeper.analysis.why.effects import changes
from sweeper.analysis.why.kernels import Kernel, Kernels, known, shown
from sweeper.analysis.why.pairs import Pair, causes_of_extra, factors, paired
from sweeper.analysis.why.remarks import remarks_on
from sweeper.errors import SweeperError
from sweeper.gpu import sass
from sweeper.profilers.signals import SIGNALS
from sweeper.store.current import open_current
from sweeper.store.folder import Store

Record = dict[str, Any]
_MATTERS = 0.03  # of a point's kernel time
_KERNELS = 10


def kernels_of(store: Store, objective: str | None = None) -> Kernels:
    current = open_current(store).with_time_as(objective)
    return Kernels(current, table_of(current))


def rows_named(kernels: Kernels, point: str, other: str | None) -> list[int]:
    """Return a row of each point. A stale one is refused."""
    table = kernels.table
    rows = _rows_named(kernels, point, other)
    for row in rows:
        if table.at_row(table.points.is_stale, row):
            raise SweeperError(
                f"{table.point(row)} is stale, so it cannot be explained. Put it in params, and run again."
            )
    return rows


def _rows_named(kernels: Kernels, point: str, other: str | None) -> list[int]:
    """Where nothing was timed there is no best point, and the first stands in for it."""
    table = kernels.table
    if point == "best" and not other and len(kernels.evidence.kernels) and table.rank_by_row.isna().all():
        return [int(kernels.evidence.kernels.index[0])]
    if other and point in ENDS and other not in ENDS:
        return [pick(table, point, like=(second := pick(table, other))), second]
    first = pick(table, point)
    return [first, pick(table, other, like=first)] if other else [first]


def _cause(kernels: Kernels, kernel: Kernel, cause: str, *, with_evidence: bool = True) -> Record:
    figures = {name: kernel.signals[name] for name in CAUSES[cause].signals if kernel.signals[name] > 0}
    return {
        "cause": cause,
        "says": kernel.says(cause),
        "weight": known(kernel.weights.get(cause, math.nan)),
        "gain": known(kernel.gains.get(cause, math.nan))
        if not math.isnan(kernel.weights.get(cause, math.nan))
        else None,
        "figures": {SIGNALS[name].meaning: shown(name, value) for name, value in figures.items()},
        "evidence": kernels.metrics_behind(kernel, cause) if with_evidence else {},
        "advice": CAUSES[cause].advice,
    }


def of_point(kernels: Kernels, row: int) -> list[Record]:
    """For each kernel that matters."""
    own, evidence, frame = kernels.of_point(row), kernels.evidence, kernels.table.frame
    whole, found = sum(each.time for each in own if each.time > 0), []
    for kernel in [each for at, each in enumerate(own) if not at or not each.time < _MATTERS * whole][:_KERNELS]:
        advice = evidence.advice[evidence.advice["row"] == kernel.row].dropna(subset="saving")
        lines = evidence.lines[evidence.lines["row"] == kernel.row]
        code = {name: frame.at[kernel.row, name] for name in sass.METRICS if name in kernels.table.units}
        found.append(
            {
                "name": kernel.name,
                "point": kernels.table.values(kernel.row),
                "time": known(kernel.time),
                "share": known(kernel.time / whole) if whole else None,
                "causes": [_cause(kernels, kernel, cause) for cause in kernel.named],
                "missing": kernel.missing,
                "remarks": remarks_on(kernels, kernel.row),
                "machine_code": {
                    name: value for name, value in code.items() if isinstance(value, str) or (value and value > 0)
                },
                "profilers_advice": [
                    {
                        "rule": each.rule if isinstance(each.rule, str) else None,
                        "text": each.text,
                        "saving": each.saving,
                    }
                    for each in advice.sort_values("saving", ascending=False).itertuples()
                ],
                "lines": lines[["file", "line", "source", "share", "stall"]].to_dict("records"),
            }
        )
    return found


def of_two(kernels: Kernels, row: int, other: int, *, with_evidence: bool = True) -> list[Record]:
    """For each pair of kernels that matters. The causes are those of the slower one's extra time."""
    pairs = paired(*kernels.of_both(row, other))
    whole = sum(pair.slower_first[0].time for pair in pairs)
    pairs = [pair for at, pair in enumerate(pairs) if not at or not pair.slower_first[0].time < _MATTERS * whole]
    return [_pair(kernels, pair, with_evidence=with_evidence) for pair in pairs[:_KERNELS]]


def _pair(kernels: Kernels, pair: Pair, *, with_evidence: bool) -> Record:
    (slower, faster), causes = pair.slower_first, []
    for cause, cost in causes_of_extra(slower, faster).items():
        found = _cause(kernels, slower, cause, with_evidence=with_evidence)
        found["weight"] = known(min(cost / pair.extra, 1)) if pair.extra > 0 and not math.isnan(cost) else None
        for name in (
            name for name in CAUSES[cause].signals if faster and slower.signals[name] > 0 <= faster.signals[name]
        ):
            found["figures"][SIGNALS[name].meaning] += f" against {shown(name, faster.signals[name] if faster else 0)}"
        if cause == "more_work":
            found["evidence"]["calls"] = known(slower.calls)
        causes.append(
            found | {"other_evidence": kernels.metrics_behind(faster, cause) if faster and with_evidence else {}}
        )
    first, second = pair.first, pair.second
    return {
        "name": (first or slower).name,
        "other_name": second.name if second else None,
        "time": known(first.time) if first else 0.0,
        "other_time": known(second.time) if second else 0.0,
        "ratio": known(pair.ratio),
        "factors": factors(first, second) if first and second else {},
        "changes": changes(first, second) if first and second else {},
        "causes": causes,
        "missing": [] if any(each["weight"] for each in causes) else list(dict.fromkeys(slower.missing)),
    }
