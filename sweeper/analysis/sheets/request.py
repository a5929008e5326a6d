"""Checks the form of what --columns and --pivot ask for. That needs no results, so `run` can do it beforehand."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sweeper.errors import SweeperError
from sweeper.text.display import printable


@dataclass(frozen=True)
class ColumnsRequest:
    """This asks for exactly some columns, in this order."""

    names: Sequence[str]


@dataclass(frozen=True)
class GridRequest:
    """This asks for one metric as a grid."""

    down: Sequence[str]
    across: str
    metric: str | None = None  # None for the objective
    reversed: Collection[str] = ()  # the names whose values run from the largest to the least


SheetRequest = ColumnsRequest | GridRequest


def request_for(
    columns: Sequence[str] | None,
    pivot: Sequence[str] | None,
    metrics: Sequence[str] = (),
    reversed_names: Collection[str] = (),
) -> SheetRequest | None:
    """Return the request that some options make, or None if they ask for neither columns nor a grid."""
    if columns is not None and pivot is not None:
        raise SweeperError("--columns cannot be combined with --pivot. Name a grid's metric with --metric.")
    if pivot is not None:
        return _grid_request(pivot, metrics, reversed_names)
    if columns is None:
        return None
    if metrics:
        raise SweeperError("--columns cannot be combined with --metrics. Put the metrics among the columns.")
    names = [name for name in columns if name]
    if not names:
        raise SweeperError("--columns names no column. Give some, as in --columns blocks,threads,duration.")
    _refuse_repeats(names, "--columns")
    return ColumnsRequest(names)


def _grid_request(pivot: Sequence[str], metrics: Sequence[str], reversed_names: Collection[str]) -> GridRequest:
    down = [name.strip() for name in pivot[0].split("+")] if pivot else []
    if len(pivot) != 2 or not all([*down, pivot[1]]) or "+" in pivot[1]:
        raise SweeperError(
            "--pivot takes what goes down and what goes across, as in --pivot blocks,threads. Several names may go "
            "down, as in n+blocks,threads. Name the cells' metric with --metric."
        )
    if len(metrics) > 1 or "all" in metrics:
        raise SweeperError("--pivot shows one metric. Give --metric one name, or leave it out for the objective.")
    across = pivot[1]
    _refuse_repeats([*down, across], "--pivot")
    return GridRequest(down=down, across=across, metric=metrics[0] if metrics else None, reversed=reversed_names)


def _refuse_repeats(names: Sequence[str], option: str) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise SweeperError(f"{option} names '{printable(name)}' more than once.")
