"""Defines the public functions that need pandas. `sweeper` imports this module when one of them is first used."""

import logging
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sweeper.analysis.history import presentation
from sweeper.analysis.history.series import history_of
from sweeper.analysis.ranking.winners import winners_of
from sweeper.analysis.sheets.making import sheet_for
from sweeper.analysis.sheets.request import request_for
from sweeper.analysis.single_calls.listing import beside_parameters, calls_at
from sweeper.analysis.table.caveats import warn_of_caveats
from sweeper.analysis.table.pivot import table_of
from sweeper.analysis.table.printed_output import output_at
from sweeper.analysis.why import explain as why
from sweeper.build import functions
from sweeper.config.argument_names import arguments_of
from sweeper.config.from_python import plain
from sweeper.config.loading import load_campaign
from sweeper.config.schema import KEYS_OF_FUNCTIONS, Campaign
from sweeper.config.sections import DIRECTIONS
from sweeper.confirmer import confirmed_history
from sweeper.editor.editing import edit_store
from sweeper.editor.merging import merge_stores
from sweeper.errors import SweeperError
from sweeper.explainer import explained
from sweeper.frames import without_categories
from sweeper.importer.log_results import rows_of
from sweeper.model import Value
from sweeper.planning.invocation import store_for
from sweeper.process.host import is_hosting
from sweeper.runner import run_campaign
from sweeper.store.counted_rows import Current, open_current
from sweeper.store.folder import Store
from sweeper.store.frame_columns import with_stored_names

if TYPE_CHECKING:
    from sweeper.report.page import InlineReport

log = logging.getLogger("sweeper")

PathLike = str | os.PathLike[str]

_DECIMAL_SEPARATORS = {None: None, ".": ".", ",": ",", "point": ".", "comma": ","}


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
    _refuse_within_a_launch("sweeper.run")
    if callable(campaign):
        raise SweeperError('Put the function in a campaign: sweeper.run({"function": f, "params": {...}}).')

    words = [overrides] if isinstance(overrides, str) else list(overrides or ())
    directory = Path(out) if out else None
    if isinstance(campaign, Mapping):
        loaded = _load_dictionary(campaign, words, directory)
    else:
        loaded = load_campaign(Path(campaign) if campaign else None, words)
    outcome = run_campaign(loaded, directory, fresh=fresh)
    warn_of_caveats(outcome.current, outcome.status)
    return table_of(outcome.current).public()


def _refuse_within_a_launch(name: str) -> None:
    """Refuse a call that launches, if it comes from a file that is being imported for a launch."""
    if is_hosting():
        raise SweeperError(
            f'The function\'s file calls {name} when it is imported. Put that under `if __name__ == "__main__":`.'
        )


def _load_dictionary(campaign: Mapping[str, Any], overrides: list[str], directory: Path | None) -> Campaign:
    """Return the campaign that a dictionary describes, with each Python function replaced by where to find it.

    A function that no other process can import, as one in a notebook, is pickled into the campaign's store.
    """
    written = dict(campaign)
    pickles: dict[str, tuple[str, bytes]] = {}  # each with its hash, by the campaign's key
    arguments: list[str] = []
    for key in KEYS_OF_FUNCTIONS:
        if not callable(campaign.get(key)):
            continue
        arguments += arguments_of(campaign[key])
        try:
            reference, pickled = functions.reference_or_pickle(campaign[key])
        except SweeperError as error:
            raise SweeperError(f"{key}: {str(error).removeprefix('function: ')}") from None
        if pickled is None:
            written[key] = reference
        else:
            written[key] = f".pickle:{functions.name_of(campaign[key])}"
            pickles[key] = (reference, pickled)
    if not pickles:
        return load_campaign(written, overrides, arguments=arguments)

    # A pickle's path depends on the store, and the store's on the campaign, so a draft of that is loaded first.
    store = store_for(load_campaign(written, overrides, arguments=arguments), directory)
    content_by_file = {}
    for key, (reference, pickled) in pickles.items():
        file = store.functions / f"{reference}.pickle"
        written[key] = f"{file}:{functions.name_of(campaign[key])}"
        content_by_file[file] = pickled
    loaded = load_campaign(written, overrides, arguments=arguments)
    store.layout_for(loaded.space.parameters, loaded.partition_by)  # this refuses a store that does not fit
    for file, content in content_by_file.items():
        with store.writing(file) as temporary:
            temporary.write_bytes(content)
    return loaded


def _open_results(directory: PathLike) -> Current:
    """Return the results that count in a store, after logging any caveats about them."""
    current = open_current(Store.open(Path(directory)))
    warn_of_caveats(current)
    return current


def view(directory: PathLike) -> "InlineReport":
    """Return the report of a store, which a notebook displays in its cell."""
    from sweeper.report.page import InlineReport, page

    return InlineReport(page(Store.open(Path(directory))))


def best(directory: PathLike, *, objective: str | None = None) -> list[dict[str, Any]]:
    """Return the winning parameters for each problem and device, as `sweeper best --format json` prints them.

    `objective` is "total_time" or "time_per_call", for points that make different numbers of calls.
    """
    return winners_of(_open_results(directory).with_time_as(objective)).records


def load(directory: PathLike) -> pd.DataFrame:
    """Return the long rows that count, and those of stale points, which have `stale` among their `flags`."""
    current = _open_results(directory)
    return without_categories(with_stored_names(current.rows, current.store.layout))


def table(
    directory: PathLike,
    *,
    columns: str | Sequence[str] | None = None,
    pivot: str | Sequence[str] | None = None,
    metric: str | None = None,
) -> pd.DataFrame:
    """Return what `sweeper show` prints: a row for each point and kernel, a column for each metric, in base units.

    `columns`, `pivot` and `metric` do what the options of those names do. A grid has its labels as its two indexes.
    """
    request = request_for(_as_names(columns), _as_names(pivot), [metric] if metric else [])
    current = _open_results(directory)
    results = table_of(current)
    if not request:
        return results.public([metric] if metric else None)

    sheet = sheet_for(request, current, results)
    for note in sheet.notes:
        log.warning(note)
    if not sheet.grid:
        return sheet.frame
    across = pd.Index(list(sheet.grid.values_across.values()), name=sheet.grid.across)
    return sheet.frame.set_index(list(sheet.grid.down)).set_axis(across, axis="columns")


def _as_names(names: str | Sequence[str] | None) -> list[str] | None:
    """Return some names that are given as a list, or as one text with commas between them."""
    if isinstance(names, str):
        return [name.strip() for name in names.split(",")]
    return None if names is None else list(map(str, names))


def output(directory: PathLike, point: str = "best", *, repeat: int | None = None) -> str:
    """Return what the program printed at a point: `best`, `worst`, or enough name=value,name=value to pick one."""
    return output_at(Store.open(Path(directory)), point, repeat)


def calls(directory: PathLike, *points: str, repeat: int | None = None) -> pd.DataFrame:
    """Return a row for every call of a kernel or a copy at these points, or by default at the best."""
    results, calls_by_row = calls_at(Store.open(Path(directory)), points, repeat)
    return beside_parameters(results, calls_by_row)


def explain(
    directory: PathLike, point: str = "best", other: str | None = None, *, measure: bool = False
) -> list[dict[str, Any]]:
    """Return what holds back each kernel of a point or, given two points, why one of them is slower.

    The records are those of `sweeper explain --format json`. With `measure`, missing counters are collected first.
    """
    kernels, rows = explained(Store.open(Path(directory)), point, other, measure=measure)
    if other:
        return why.of_two(kernels, *rows)
    return why.of_point(kernels, *rows)


def history(
    *directories: PathLike | Sequence[PathLike],
    metric: str | None = None,
    better: str | None = None,
    confirm: bool = False,
) -> list[dict[str, Any]]:
    """Return each point and kernel over its runs, with where it changed, as `sweeper history --format json` does.

    With `confirm`, the suspects of the latest run are measured again first.
    """
    if better not in (None, *DIRECTIONS):
        raise SweeperError(f"better must be 'higher' or 'lower', not {better!r}.")
    if confirm:
        _refuse_within_a_launch("sweeper.history")
    read_history = partial(history_of, _as_paths(directories), metric, better=better)
    stores_history = confirmed_history(read_history) if confirm else read_history()
    for note in stores_history.notes:
        log.warning(note)
    return presentation.records(stores_history)


def merge(*directories: PathLike | Sequence[PathLike], out: PathLike) -> None:
    """Join stores in a new one, or add them to the one that is at `out`."""
    summary = merge_stores(_as_paths(directories), Path(out))
    log.info("\n".join(summary))


def _as_paths(arguments: Sequence[PathLike | Sequence[PathLike]]) -> list[Path]:
    """Return the paths in some arguments, each of which is a path or a list of them."""
    paths = []
    for argument in arguments:
        if isinstance(argument, str | os.PathLike):
            paths.append(Path(argument))
        else:
            paths.extend(Path(path) for path in argument)
    return paths


def edit(
    directory: PathLike,
    *,
    add: Mapping[str, Value | None] | None = None,
    rename: Mapping[str, str] | None = None,
    drop: str | None = None,
    drop_run: str | None = None,
    restore: str | None = None,
) -> None:
    """Edit a store without asking, as `sweeper edit --yes` does. `restore` is the name of a drop, or "last"."""
    for name, argument in {"add": add, "rename": rename}.items():
        if argument is not None and not isinstance(argument, Mapping):
            raise SweeperError(f"{name} takes a dictionary, by the parameter's name.")
    store = Store.open(Path(directory))
    summary = edit_store(store, plain(add or {}), rename or {}, drop, drop_run, restore, _always_confirm)
    log.info("\n".join(summary or ()))


def _always_confirm(_question: object) -> bool:
    return True


def read_log(path: PathLike, *, decimal: str | None = None) -> pd.DataFrame:
    """Return the measurements in a profiler's log or report, in long form.

    `decimal` is '.' or ',', for a file that leaves it open.
    """
    if decimal not in _DECIMAL_SEPARATORS:
        raise SweeperError(f"decimal must be '.' or ',', not {decimal!r}.")
    return rows_of(Path(path), _DECIMAL_SEPARATORS[decimal])
