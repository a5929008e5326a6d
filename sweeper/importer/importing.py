"""An import reads some files, names their launches' parameters, and stores the launches that the store lacks."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sweeper.errors import SweeperError, under
from sweeper.importer.already_imported import KnownImports
from sweeper.importer.command_lines import origin_of
from sweeper.importer.file_names import MAX_RANK_DIGITS
from sweeper.importer.launches import LoggedLaunch, launches_in
from sweeper.importer.log_results import result_of
from sweeper.importer.naming import RANK, Namer, Naming
from sweeper.importer.points import NamedLaunch, points_of
from sweeper.importer.sanitizer_logs import with_neighbours
from sweeper.importer.storing import NewLaunch, store_launches
from sweeper.importer.tally import Tally
from sweeper.model import Point
from sweeper.profilers.timeline.process_ranks import slowest_process
from sweeper.store.counted_rows import open_current
from sweeper.store.entries import ENTRY_COLUMNS
from sweeper.store.folder import Store
from sweeper.store.import_record import record_import
from sweeper.store.runs import Run, RunKind
from sweeper.text.display import describe

log = logging.getLogger("sweeper")


def import_logs(
    paths: Sequence[Path],
    out: str | Path,
    naming: Naming,
    *,
    decimal: str | None = None,
    label: str = "",
    better: str | None = None,
) -> Tally:
    """Import some files and folders into the store at `out`, and return what became of each file.

    `decimal` is the files' decimal mark. `better` is "higher" or "lower", for the objective of a tuner's file.
    """
    store = _store_at(out, paths)
    tally = Tally()
    launches = _read(_files_in(paths, store), tally, decimal=decimal, better=better)
    named = _with_processes_as_ranks(_name(launches, naming, tally))
    if named:
        _add_to_store(store, named, naming, label, tally)
    elif not tally.failed and not tally.clean:
        raise SweeperError(f"There is nothing from a profiler in {', '.join(map(str, paths))}.")
    return tally


def _store_at(out: str | Path, paths: Sequence[Path]) -> Store:
    """Return the store to import into. Its name may look like a file's only if a script has named it after its log."""
    is_named_after_log = any(path.name in Path(out).name and path.is_file() for path in paths)
    return Store(out) if is_named_after_log else Store.at_out(out)


def _files_in(paths: Sequence[Path], store: Store) -> list[Path]:
    """Return each file at or under some paths once, leaving out the store's own and those hidden within a folder."""
    files = []
    for path in paths:
        if not path.exists():
            raise SweeperError(f"{path} does not exist.")
        files += _visible_under(path) if path.is_dir() else [path]
    return [file for file in dict.fromkeys(files) if file.is_file() and not file.absolute().is_relative_to(store.path)]


def _visible_under(folder: Path) -> list[Path]:
    def is_hidden(path: Path) -> bool:
        return any(part.startswith(".") for part in path.relative_to(folder).parts)

    return [path for path in sorted(folder.rglob("*")) if not is_hidden(path)]


def _read(files: Iterable[Path], tally: Tally, *, decimal: str | None, better: str | None) -> list[LoggedLaunch]:
    """Return the launches to store, and count each file that has none."""
    launches = []
    for path in files:
        try:
            in_file = launches_in(path, decimal, better)
        except SweeperError as error:
            tally.fail(path, str(error))
            continue
        to_store = [launch for launch in in_file if not launch.is_clean_sanitizer_report]
        if to_store:
            tally.with_launches.add(path)
        elif in_file:
            log.info(f"{path}: compute-sanitizer reports no errors.")
            tally.clean.add(path)
        else:
            log.warning(f"{path}: skipped, since it holds nothing from a profiler.")
            tally.foreign.add(path)
        launches += to_store
    return launches


def _name(launches: Sequence[LoggedLaunch], naming: Naming, tally: Tally) -> list[NamedLaunch]:
    """Return the launches with their parameters' values. If one launch of a file cannot be named, none is kept."""
    launches = with_neighbours(launches, naming)
    namer = Namer(naming, [(launch.naming_path, launch.command) for launch in launches])
    named = []
    for launch in launches:
        try:
            with under(str(launch.path)):
                named.append(_name_one(launch, namer))
        except SweeperError as error:
            tally.fail(launch.path, str(error))
    return [NamedLaunch(launch, texts) for launch, texts in named if launch.path not in tally.failed]


def _name_one(launch: LoggedLaunch, namer: Namer) -> NamedLaunch:
    """Return a launch with its values, and with the rank that a pattern's {rank} gives it."""
    texts = namer.values(launch.naming_path, launch.command)
    lacks_command = None in texts.values()
    if lacks_command and launch.is_sanitized:
        raise SweeperError(
            f"{launch.sanitizer_errors}. It records no command line for --command to match. Give it the name of "
            "its point's log with another ending, or use --path or --set."
        )
    if lacks_command and not launch.failure:  # a failure is worth storing even if its point is unknown
        raise SweeperError("it records no command line for --command to match. Use --path or --set.")

    rank = texts.pop(RANK, None)
    if not rank:
        return NamedLaunch(launch, texts)
    if not rank.isdecimal() or len(rank) > MAX_RANK_DIGITS:
        raise SweeperError(f"its rank is '{rank}', which is not a whole number.")
    return NamedLaunch(replace(launch, rank=int(rank)), texts)


def _with_processes_as_ranks(named: Sequence[NamedLaunch]) -> list[NamedLaunch]:
    """Give each process of a file a rank. In a file that is of one rank already, only the slowest process is kept."""
    profiles_by_file = defaultdict(list)
    for launch, _ in named:
        profiles_by_file[launch.path].append(launch.profile)
    slowest = {path: slowest_process(profiles) for path, profiles in profiles_by_file.items()}
    return [
        NamedLaunch(launch.with_process_as_rank(), texts)
        for launch, texts in named
        if launch.rank is None or launch.profile.process == slowest[launch.path]
    ]


def _add_to_store(store: Store, named: Sequence[NamedLaunch], naming: Naming, label: str, tally: Tally) -> None:
    """Store the launches that are new, and record the import as a run."""
    points, layout = points_of(store, naming, named)
    previous = open_current(store, ENTRY_COLUMNS) if store.runs else None
    run = Run(run_id=store.new_run_id(), layout=layout, name=store.path.name, label=label, kind=RunKind.IMPORT)

    launches = [launch for launch, _ in named]
    is_guessed = not naming.names and not launches[0].case
    new = _new_launches(store, run, zip(launches, points, strict=True), tally, is_guessed=is_guessed)
    origins = _origins(store, new) if is_guessed else {}

    run = store_launches(store, replace(run, origins=origins), new)
    if store.runs:  # there is still no store if no launch could be given a folder
        goals = {str(launch.path): launch.suite.goal for launch in launches if launch.suite}
        record_import(store, run, previous, goals)


def _new_launches(
    store: Store, run: Run, placed: Iterable[tuple[LoggedLaunch, Point]], tally: Tally, *, is_guessed: bool
) -> list[NewLaunch]:
    """Return the launches that the store lacks, and count the files of those that failed or cannot be stored."""
    known = KnownImports(store, run.label)
    new = []
    for launch, point in placed:
        lacking = [name for name in run.layout.partition_by if point.values[name] is None]
        problems = [str(launch.failure)] if launch.failure else []
        if lacking:
            problems.append(f"It is not stored, since it has no {lacking[0]} to name its folder by.")
        if problems:
            tally.fail(launch.path, f"{launch.path}: {' '.join(problems)}")
        if lacking:
            continue

        launch_id = known.new_launch_id(launch, point, is_guessed=is_guessed)
        if launch_id:
            result = result_of(launch, point, launch_id=launch_id, repeat=known.next_repeat(launch, point))
            new.append(NewLaunch(launch, result))
            tally.added.add(launch.path)
    return new


def _origins(store: Store, new: Sequence[NewLaunch]) -> Mapping[str, str]:
    """Return what each point's parameters were guessed from. Refuse a point that is stored with another origin.

    Parameters that were guessed for an earlier import may not tell its launches from those of this one.
    """
    stored_origins: dict[str, str] = {}
    for run in store.runs:
        stored_origins.update(run.origins)

    origins = {}
    for launch, result in new:
        point = result.point
        origin = origin_of(launch.naming_path, launch.command)
        if stored_origins.get(point.id, origin) != origin:
            raise SweeperError(
                f"{launch.path} ({origin}) would be averaged with what {store.shown} has for {describe(point.values)} "
                f"({stored_origins[point.id]}). Import them together into another --out, or use --command or --path."
            )
        origins[point.id] = origin
    return origins
