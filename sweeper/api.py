"""The public functions that need pandas."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from sweeper.analysis.pivot import table_of
from sweeper.analysis.printed import output_at
from sweeper.analysis.why import explain as why
from sweeper.config.validate import load_campaign
from sweeper.errors import SweeperError
from sweeper.explainer import explained
from sweeper.frames import without_categories
from sweeper.importer.logged import rows_of
from sweeper.runner import run_campaign
from sweeper.store.folder import Store
from sweeper.store.stored import current_rows

PathLike = str | os.PathLike[str]


def run(
    campaign: PathLike | None = None, overrides: Sequence[str] = (), *, out: PathLike | None = None
) -> pd.DataFrame:
    """Run or resume a campaign, given as a file or a bundled name, and return its `table`.

    Points that fail are rows of the table, not exceptions.
    """
    words = [overrides] if isinstance(overrides, str) else list(overrides or ())
    outcome = run_campaign(load_campaign(Path(campaign) if campaign else None, words), Path(out) if out else None)
    return table_of(outcome.store, outcome.rows).public()


def load(directory: PathLike) -> pd.DataFrame:
    """The current rows of a store, in long form."""
    return without_categories(current_rows(Store.open(Path(directory))))


def table(directory: PathLike) -> pd.DataFrame:
    """What `sweeper show` prints: a row for each point and kernel, and a column for each metric, in base units."""
    return table_of(Store.open(Path(directory))).public()


def output(directory: PathLike, point: str = "best", *, repeat: int | None = None) -> str:
    """What the program printed at a point: `best`, `worst`, or enough name=value,name=value to pick one."""
    return output_at(Store.open(Path(directory)), point, repeat)


def explain(
    directory: PathLike, point: str = "best", other: str | None = None, *, measure: bool = False
) -> list[dict[str, Any]]:
    """For each kernel, what holds it back; with two points, why one is slower. As `sweeper explain --format json`."""
    kernels, rows = explained(Store.open(Path(directory)), point, other, measure=measure)
    return why.of_two(kernels, *rows) if other else why.of_point(kernels, *rows)


def read_log(path: PathLike, *, decimal: str | None = None) -> pd.DataFrame:
    """The measurements in a profiler's log or report, in long form.

    `decimal` is '.' or ',', for a file that leaves it open.
    """
    separators = {None: None, ".": ".", ",": ",", "point": ".", "comma": ","}
    if decimal not in separators:
        raise SweeperError(f"decimal must be '.' or ',', not {decimal!r}.")
    return rows_of(Path(path), separators[decimal])
