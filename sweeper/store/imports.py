"""These rules say which imported launches count, once logs or a suite's files have been imported under a label."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd

from sweeper.frames import group_numbers, is_among
from sweeper.store.runs import Run, RunKind


def name_of_suite_file(path: str | PurePath) -> str:
    """Return the label of a suite's file that was imported with none."""
    name = PurePath(path).name
    before_suffix = name.rpartition(".json")[0]
    return before_suffix if before_suffix else name


def is_named_after_its_file(run: Run) -> bool:
    """Return whether a run is a suite's file that the user gave no label."""
    # Format 1 did not record the kinds of runs, so any import of a single file may be one.
    is_suite_file = run.kind is RunKind.SUITE_FILE or (run.format == 1 and len(run.imported) == 1)
    return is_suite_file and run.label == name_of_suite_file(run.imported[0])


def label_given(run: Run) -> str:
    """Return the label that the user gave an import."""
    return "" if is_named_after_its_file(run) else run.label


def imported_under(label: str, entries: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """Return the imported entries, marked `stale` where they are of another label.

    Logs under one label add up. A suite's files with no label are each a run, and the latest has the say on its points.
    Of the stale entries, each point keeps only those of the label that it was last imported under.
    """
    entries = entries[entries["is_imported"]]
    label_of_run = {run.run_id: label_given(run) for run in runs}
    ids_with_label = [run_id for run_id in entries["run_id"].cat.categories if label_of_run.get(run_id, "") == label]
    ids_of_suite_files = [run.run_id for run in runs if is_named_after_its_file(run)]
    is_stale = ~is_among(entries["run_id"], ids_with_label)
    adds_up = ~is_stale & ~is_among(entries["run_id"], ids_of_suite_files)

    place = group_numbers(entries.assign(stale=is_stale), ["point_id", "device", "stale"])
    is_latest = entries["order"] == entries["order"].groupby(place).transform("max")
    label_of_entry = entries["run_id"].astype(object).map(label_of_run).fillna("")
    latest_label = label_of_entry.where(is_latest).groupby(place).transform("first")
    adds_up_as_stale = is_stale & (label_of_entry != "") & (label_of_entry == latest_label)
    return entries.assign(stale=is_stale)[np.asarray(adds_up | is_latest | adds_up_as_stale)]
