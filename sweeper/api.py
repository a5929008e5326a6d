"""The public functions that need pandas."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sweeper.analysis.caveats import warn_of_caveats
from sweeper.analysis.history import telling
from sweeper.analysis.history.series import history_of
from sweeper.analysis.listed_calls import beside_parameters, calls_at
from sweeper.analysis.pivot import table_of
from sweeper.analysis.printed import output_at
from sweeper.analysis.why import explain as why
from sweeper.analysis.winners import winners_of
from sweeper.build import functions
from sweeper.config.from_python import plain
from sweeper.config.schema import Campaign
from sweeper.config.sections import DIRECTIONS
from sweeper.config.validate import load_campaign
from sweeper.editor.editing import edit_store
from sweeper.editor.merging import merge_stores
from sweeper.errors import SweeperError
from sweeper.explainer import explained
from sweeper.frames import without_categories
from sweeper.importer.logged import rows_of
from sweeper.model import Value
from sweeper.planning.invocation import store_for
from sweeper.process.host import is_hosting
from sweeper.runner import run_campaign
from sweeper.store.current import Current, open_current
from sweeper.store.folder import Store

if TYPE_CHECKING:
    from sweeper.report.page import InlineReport

log = logging.getLogger("sweeper")

PathLike = str | os.PathLike[str]


def _with_function(campaign: Mapping[str, Any], words: list[str], out: PathLike | None) -> Campaign:
    function = campaign.get("function")
    if not callable(function):
        return load_campaign(campaign, words)
    reference, content = functions.reference_or_pickle(function)
    if content is None:
        return load_campaign({**campaign, "function": reference}, words)

    name = functions.name_of(function)
    store = store_for(load_campaign({**campaign, "function": f".pickle:{name}"}, words), Path(out) if out else None)
    file = store.functions / f"{reference}.pickle"
    loaded = load_campaign({**campaign, "function": f"{file}:{name}"}, words)
    store.layout_for(loaded.space.parameters, loaded.partition_by)
    with store.writing(file) as temporary:
        temporary.write_bytes(content)
    return loaded


def run(
    campaign: PathLike | Mapping[str, Any] | None = None,
    overrides: Sequence[str] = (),
    *,
    out: PathLike | None = None,
    fresh: bool = False,
) -> pd.DataFrame:
    """Run or resume a campaign, given as a file, a bundled name or a dictionary, and return its `table`.

    Points that fail are rows of the table, not exceptions. With `fresh`, all are measured again, whatever is stored.
    """
    if is_hosting():
        raise SweeperError(
            'The function\'s file calls sweeper.run when it is imported. Put that under `if __name__ == "__main__":`.'
        )
    words = [overrides] if isinstance(overrides, str) else list(overrides or ())
    if callable(campaign):
        raise SweeperError('Put the function in a campaign: sweeper.run({"function": f, "params": {...}}).')
    if isinstance(campaign, Mapping):
        found = _with_function(campaign, words, out)
    else:
        found = load_campaign(Path(campaign) if campaign else None, words)
    outcome = run_campaign(found, Path(out) if out else None, fresh=fresh)
    warn_of_caveats(outcome.current, outcome.status)
    return table_of(outcome.current).public()


def _current(directory: PathLike) -> Current:
    current = open_current(Store.open(Path(directory)))
    warn_of_caveats(current)
    return current


def view(directory: PathLike) -> "InlineReport":
    """The report, which a notebook displays in its cell."""
    from sweeper.report.page import InlineReport, page

    return InlineReport(page(Store.open(Path(directory))))


def best(directory: PathLike, *, objective: str | None = None) -> list[dict[str, Any]]:
    """The winning parameters for each problem and device. As `sweeper best --format json`."""
    return winners_of(_current(directory).with_time_as(objective)).records


def load(directory: PathLike) -> pd.DataFrame:
    """The rows that count, in long form, and those of stale points, which have `stale` among their `flags`."""
    return without_categories(_current(directory).rows)


def table(directory: PathLike) -> pd.DataFrame:
    """What `sweeper show` prints: a row for each point and kernel, and a column for each metric, in base units."""
    return table_of(_current(directory)).public()


def output(directory: PathLike, point: str = "best", *, repeat: int | None = None) -> str:
    """What the program printed at a point: `best`, `worst`, or enough name=value,name=value to pick one."""
    return output_at(Store.open(Path(directory)), point, repeat)


def calls(directory: PathLike, *points: str, repeat: int | None = None) -> pd.DataFrame:
    """Every call at some points; by default, at the best."""
    return beside_parameters(*calls_at(Store.open(Path(directory)), points, repeat))


def explain(
    directory: PathLike, point: str = "best", other: str | None = None, *, measure: bool = False
) -> list[dict[str, Any]]:
    """For each kernel, what holds it back; with two points, why one is slower. As `sweeper explain --format json`."""
    kernels, rows = explained(Store.open(Path(directory)), point, other, measure=measure)
    return why.of_two(kernels, *rows) if other else why.of_point(kernels, *rows)


def _paths(given: Sequence[PathLike | Sequence[PathLike]]) -> list[Path]:
    return [Path(path) for each in given for path in ([each] if isinstance(each, str | os.PathLike) else each)]


def history(
    *directories: PathLike | Sequence[PathLike], metric: str | None = None, better: str | None = None
) -> list[dict[str, Any]]:
    """Each point and kernel over its runs, and where it changed. As `sweeper history --format json`."""
    if better not in (None, *DIRECTIONS):
        raise SweeperError(f"better must be 'higher' or 'lower', not {better!r}.")
    found = history_of(_paths(directories), metric, better=better)
    for note in found.notes:
        log.warning(note)
    return telling.records(found)


def merge(*directories: PathLike | Sequence[PathLike], out: PathLike) -> None:
    """Join stores in a new one, or add them to one."""
    log.info("\n".join(merge_stores(_paths(directories), Path(out))))


def edit(
    directory: PathLike,
    *,
    add: Mapping[str, Value | None] | None = None,
    rename: Mapping[str, str] | None = None,
    drop: str | None = None,
    drop_run: str | None = None,
    restore: str | None = None,
) -> None:
    """As `sweeper edit --yes`. `restore` is the name of a drop, or "last"."""
    for name, given in {"add": add, "rename": rename}.items():
        if given is not None and not isinstance(given, Mapping):
            raise SweeperError(f"{name} takes a dictionary, by the parameter's name.")
    said = edit_store(
        Store.open(Path(directory)), plain(add or {}), rename or {}, drop, drop_run, restore, lambda _: True
    )
    log.info("\n".join(said or ()))


def read_log(path: PathLike, *, decimal: str | None = None) -> pd.DataFrame:
    """The measurements in a profiler's log or report, in long form.

    `decimal` is '.' or ',', for a file that leaves it open.
    """
    separators = {None: None, ".": ".", ",": ",", "point": ".", "comma": ","}
    if decimal not in separators:
        raise SweeperError(f"decimal must be '.' or ',', not {decimal!r}.")
    return rows_of(Path(path), separators[decimal])
