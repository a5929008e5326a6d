"""Which imported launches count once logs or a suite's files have been imported under a label."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd

from sweeper.frames import group_numbers, is_among
from sweeper.store.runs import Run, RunKind


def name_of_suite_file(path: str | PurePath) -> str:
    """Return the label of a suite's file that was imported with none."""
    name = PurePath(path).name
    return name.rpartition(".json")[0] or name


def is_named_after_its_file(run: Run) -> bool:
    is_suite_file = run.kind is RunKind.SUITE_FILE or (run.format == 1 and len(run.imported) == 1)
    return is_suite_file and run.label == name_of_suite_file(run.imported[0])


def label_given(run: Run) -> str:
    """Return the label that the user gave an import."""
    return "" if is_named_after_its_file(run) else run.label


def imported_under(label: str, entries: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """Return the imported entries, marked `stale` where they are of another label.

    Logs under one label add up. A suite's files with no label are each a run, and the latest has the say on its points.
    """
    entries = entries[entries["is_imported"]]
    labels = {run.run_id: label_given(run) for run in runs}
    own_runs = [run_id for run_id in entries["run_id"].cat.categories if labels.get(run_id, "") == label]
    is_stale = ~is_among(entries["run_id"], own_runs)
    adds_up = ~is_stale & ~is_among(entries["run_id"], [run.run_id for run in runs if is_named_after_its_file(run)])

    place = group_numbers(entries.assign(stale=is_stale), ["point_id", "device", "stale"])
    is_latest = entries["order"] == entries["order"].groupby(place).transform("max")
    stale_label = entries["run_id"].astype(object).map(labels).fillna("")
    of_latest_label = stale_label == stale_label.where(is_latest).groupby(place).transform("first")
    return entries.assign(stale=is_stale)[
        np.asarray(adds_up | is_latest | (is_stale & (stale_label != "") & of_latest_label))
    ]
