"""Adds the files that profilers wrote to a store."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from sweeper.errors import SweeperError, under
from sweeper.importer.known import KnownImports
from sweeper.importer.logged import Logged, runs_in
from sweeper.importer.naming import Namer, Naming, origin_of
from sweeper.importer.points import Named, points_of
from sweeper.importer.sanitized import with_neighbours
from sweeper.importer.suites.base import BENCHMARK
from sweeper.model import Goal, Point, Result
from sweeper.profilers.ranks import slowest_process
from sweeper.store import details, results
from sweeper.store.current import open_current
from sweeper.store.entries import ENTRY_COLUMNS
from sweeper.store.folder import Store
from sweeper.store.import_record import record_import
from sweeper.store.imports import name_of_suite_file
from sweeper.store.runs import Run, RunKind
from sweeper.text.display import describe

log = logging.getLogger("sweeper")


@dataclass
class Imported:
    """What became of each file."""

    measured: set[Path] = field(default_factory=set)
    added: set[Path] = field(default_factory=set)
    failed: set[Path] = field(default_factory=set)
    foreign: set[Path] = field(default_factory=set)
    clean: set[Path] = field(default_factory=set)  # compute-sanitizer's, with no errors and so nothing to store

    def fail(self, path: Path, message: str) -> None:
        if path not in self.failed:
            log.error(message)
        self.failed.add(path)

    def __str__(self) -> str:
        known = len(self.measured - self.added - self.failed)
        counts = f"{len((self.added | self.clean) - self.failed):,} read, {len(self.failed):,} failed"
        already = f" ({known:,} already imported)" if known else ""
        return f"Files: {counts}, {len(self.foreign) + known:,} skipped{already}."


def _files(paths: Sequence[Path], store: Store) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise SweeperError(f"{path} does not exist.")
    for path in paths:
        found = sorted(path.rglob("*")) if path.is_dir() else [path]
        visible = (each for each in found if not any(part.startswith(".") for part in each.relative_to(path).parts))
        yield from (each for each in visible if each.is_file() and not each.absolute().is_relative_to(store.path))


def _named(logged: Logged, namer: Namer) -> Named:
    with under(str(logged.path)):
        values = namer.values(logged.named_by, logged.profile.command)
        if None in values.values() and logged.is_sanitized:
            raise SweeperError(
                f"{logged.sanitizer_errors}. It records no command line for --command to match. Give it the name of "
                "its point's log with another ending, or use --path or --set."
            )
        if None in values.values() and not logged.failure:
            raise SweeperError("it records no command line for --command to match. Use --path or --set.")
        if (rank := values.pop("rank", None)) and not (rank.isdecimal() and len(rank) < 10):
            raise SweeperError(f"its rank is '{rank}', which is not a whole number.")
    return replace(logged, rank=int(rank)) if rank else logged, values


def _check_origins(store: Store, origins: dict[str, str], logged: Logged, point: Point) -> None:
    """Parameters that were guessed from an earlier import may not tell this one's runs from those."""
    if origins.get(point.id, origin := origin_of(logged.named_by, logged.profile.command)) != origin:
        raise SweeperError(
            f"{logged.path} ({origin}) would be averaged with what {store.shown} has for {describe(point.values)} "
            f"({origins[point.id]}). Import them together into another --out, or use --command or --path."
        )


def _read(files: Iterable[Path], decimal: str | None, better: str | None, report: Imported) -> list[Logged]:
    """Return the runs to store, and note each file that has none."""
    logs = []
    for path in files:
        try:
            runs = runs_in(path, decimal, better)
        except SweeperError as error:
            report.fail(path, str(error))
            continue
        to_store = [logged for logged in runs if not logged.is_clean_sanitizer_report]
        if to_store:
            report.measured.add(path)
        elif runs:
            log.info(f"{path}: compute-sanitizer reports no errors.")
            report.clean.add(path)
        else:
            log.warning(f"{path}: skipped, since it holds nothing from a profiler.")
            report.foreign.add(path)
        logs += to_store
    return logs


def _with_values(logs: Sequence[Logged], naming: Naming, report: Imported) -> list[Named]:
    """Return the runs with their parameters' values. If one run of a file cannot be named, none is kept."""
    logs = with_neighbours(logs, naming)
    namer = Namer(naming, [(logged.named_by, logged.profile.command) for logged in logs])
    named = []
    for logged in logs:
        try:
            named.append(_named(logged, namer))
        except SweeperError as error:
            report.fail(logged.path, str(error))
    return _with_processes_as_ranks([(logged, values) for logged, values in named if logged.path not in report.failed])


def _with_processes_as_ranks(named: Sequence[Named]) -> list[Named]:
    """Return the runs with a rank for each process. In a file that has a rank of its own, the slowest stands for it."""
    by_file = defaultdict(list)
    for logged, _ in named:
        by_file[logged.path].append(logged.profile)
    slowest = {path: slowest_process(profiles) for path, profiles in by_file.items()}
    return [
        (logged.with_process_as_rank(), values)
        for logged, values in named
        if logged.rank is None or logged.profile.process == slowest[logged.path]
    ]


def import_logs(
    paths: Sequence[Path],
    out: str | Path,
    naming: Naming,
    decimal: str | None = None,
    label: str = "",
    better: str | None = None,
) -> Imported:
    """Import some files and folders. `better` is "higher" or "lower", for the objective of a tuner's file."""
    naming.check()
    is_named_after_log = any(path.name in Path(out).name and path.is_file() for path in paths)  # as a script may do
    store = Store(out) if is_named_after_log else Store.at_out(out)
    report = Imported()
    read = _with_values(_read(dict.fromkeys(_files(paths, store)), decimal, better, report), naming, report)
    if not read and not report.failed and not report.clean:
        raise SweeperError(f"There is nothing from a profiler in {', '.join(map(str, paths))}.")
    if read:
        points, layout = points_of(store, naming, read)
        previous = open_current(store, ENTRY_COLUMNS) if store.runs else None
        run = Run(store.new_run_id(), layout, store.path.name, label, kind=RunKind.IMPORT)
        logs = [logged for logged, _ in read]
        new, origins = _new(
            store, run, list(zip(logs, points, strict=True)), report, guessing=not naming.names and not logs[0].case
        )
        run = _store(store, replace(run, origins=origins), new)
        if store.runs:
            goals = {str(logged.path): logged.suite.goal for logged in logs if logged.suite}
            record_import(store, run, previous, goals)
    return report


def _new(
    store: Store, run: Run, read: Sequence[tuple[Logged, Point]], report: Imported, *, guessing: bool
) -> tuple[list[tuple[Logged, Result]], dict[str, str]]:
    """Return what the store lacks; and where parameters were guessed, what from."""
    known = KnownImports(store, run.label)
    earlier_origins = {point: origin for earlier in store.runs for point, origin in earlier.origins.items()}
    new = []
    origins = {}
    for logged, point in read:
        lacking = [name for name in run.layout.partition_by if point.values[name] is None]
        unplaced = f" It is not stored, since it has no {lacking[0]} to name its folder by." if lacking else ""
        if logged.failure or lacking:
            report.fail(logged.path, f"{logged.path}:{f' {logged.failure}' if logged.failure else ''}{unplaced}")
        launch_id = None if lacking else known.new_launch_id(logged, point, guessing=guessing)
        if not launch_id:
            continue
        if guessing:
            _check_origins(store, earlier_origins, logged, point)
            origins[point.id] = origin_of(logged.named_by, logged.profile.command)
        new.append((logged, logged.result(point, launch_id, known.next_repeat(logged, point))))
        report.added.add(logged.path)
    return new, origins


def _store(store: Store, run: Run, new: Sequence[tuple[Logged, Result]]) -> Run:
    """Store the results, and return the import's run. The profilers' logs are its own; a suite's files are not."""
    of_logs = [result for logged, result in new if not logged.suite]
    of_suites = defaultdict(list)
    for logged, result in new:
        if logged.suite:
            of_suites[logged.path].append((logged, result))

    by_run = []
    last_id = run.run_id
    for cases in of_suites.values():
        by_run.append((_run_of_suite_file(cases[0][0], run, last_id), [result for _, result in cases]))
        last_id = Store.run_id_after(last_id)
    run = replace(run, run_id=last_id, imported=sorted({str(logged.path) for logged, _ in new if not logged.suite}))
    if of_logs:
        by_run.append((run, of_logs))

    for owner, made in by_run:
        store.record_run(owner)
        details.write(store, details.as_tables(made))
    if by_run:
        tables = [results.as_table(made, owner.run_id, run.layout) for owner, made in by_run]
        results.write(store, run.layout, pa.concat_tables(tables))
        results.merge(store)
    return run


def _run_of_suite_file(logged: Logged, within: Run, run_id: str) -> Run:
    """Return a run of the file's own, which is at the file's date if it has one."""
    assert logged.suite
    per = [name for name in (BENCHMARK, "problem_size") if name in within.layout.parameters]
    return replace(
        within,
        run_id=Store.run_id_at(logged.suite.date) if logged.suite.date else run_id,
        kind=RunKind.SUITE_FILE,
        label=within.label or name_of_suite_file(logged.path),
        imported=[str(logged.path)],
        per=per,
        goal=None if logged.suite.goal == Goal() else replace(logged.suite.goal, per=per),
        machine=logged.suite.machine,
    )
