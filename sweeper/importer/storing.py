"""This module writes an import's new results to the store, under the runs that they belong to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from sweeper.importer.launches import LoggedLaunch
from sweeper.importer.suites.base import BENCHMARK, PROBLEM_SIZE, Suite
from sweeper.model import Goal, Result
from sweeper.store import details, results
from sweeper.store.folder import Store
from sweeper.store.imports import name_of_suite_file
from sweeper.store.runs import Run, RunKind


class NewLaunch(NamedTuple):
    """This is a launch that the store lacks, with the result to store for it."""

    launch: LoggedLaunch
    result: Result


def store_launches(store: Store, run: Run, new: Sequence[NewLaunch]) -> Run:
    """Store some launches, and return the import's run as it is to be recorded.

    The profilers' logs belong to that run. Each file of a suite is a run by itself, which comes before it.
    """
    suites = {launch.path: launch.suite for launch, _ in new if launch.suite}
    results_by_suite_file = defaultdict(list)
    results_of_logs = []
    for launch, result in new:
        if launch.suite:
            results_by_suite_file[launch.path].append(result)
        else:
            results_of_logs.append(result)

    results_by_run = []
    next_run_id = run.run_id
    for path, suite in suites.items():
        results_by_run.append((_run_of_suite_file(path, suite, run, next_run_id), results_by_suite_file[path]))
        next_run_id = Store.run_id_after(next_run_id)

    log_files = sorted({str(launch.path) for launch, _ in new if not launch.suite})
    run = replace(run, run_id=next_run_id, imported=log_files)
    if results_of_logs:
        results_by_run.append((run, results_of_logs))

    if results_by_run:
        _write(store, run, results_by_run)
    return run


def _run_of_suite_file(path: Path, suite: Suite, import_run: Run, undated_run_id: str) -> Run:
    """Return the run of one file of a suite. Its id puts it at the file's date, if the file has one."""
    per = [name for name in (BENCHMARK, PROBLEM_SIZE) if name in import_run.layout.parameters]
    return replace(
        import_run,
        run_id=Store.run_id_at(suite.date) if suite.date else undated_run_id,
        kind=RunKind.SUITE_FILE,
        label=import_run.label or name_of_suite_file(path),
        imported=[str(path)],
        per=per,
        goal=None if suite.goal == Goal() else replace(suite.goal, per=per),
        machine=suite.machine,
    )


def _write(store: Store, import_run: Run, results_by_run: Sequence[tuple[Run, list[Result]]]) -> None:
    """Write the runs' records and side tables, and only then the rows that refer to them."""
    for run, run_results in results_by_run:
        store.record_run(run)
        details.write(store, details.as_tables(run_results))
    tables = [results.as_table(run_results, run.run_id, import_run.layout) for run, run_results in results_by_run]
    results.write(store, import_run.layout, pa.concat_tables(tables))
    results.merge(store)
