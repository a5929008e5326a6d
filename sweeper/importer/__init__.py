"""Adds the files that profilers wrote to a store."""

import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from sweeper.editor.holding import held
from sweeper.editor.parameters import ParameterEdit
from sweeper.errors import SweeperError, under
from sweeper.importer.logged import Logged, runs_in
from sweeper.importer.naming import Found, Naming, guessed, origin_of, with_all_names, with_types
from sweeper.importer.suites.base import BENCHMARK
from sweeper.model import IMPORTED, Point, Result, digest, point_id
from sweeper.store import details, results
from sweeper.store.folder import Store
from sweeper.store.layout import Layout, Values
from sweeper.store.records import Run
from sweeper.text.display import describe

log = logging.getLogger("sweeper")


@dataclass
class Imported:
    """What became of each file."""

    measured: set[Path] = field(default_factory=set)
    added: set[Path] = field(default_factory=set)
    failed: set[Path] = field(default_factory=set)
    foreign: set[Path] = field(default_factory=set)

    def fail(self, path: Path, message: str) -> None:
        if path not in self.failed:
            log.error(message)
        self.failed.add(path)

    def __str__(self) -> str:
        known = len(self.measured - self.added - self.failed)
        counts = f"{len(self.added - self.failed):,} read, {len(self.failed):,} failed"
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


def _named(logged: Logged, naming: Naming) -> tuple[Logged, Found]:
    with under(str(logged.path)):
        values = naming.values(logged.path, logged.profile.command)
        if None in values.values() and not logged.failure:
            raise SweeperError("it records no command line for --command to match. Use --path or --set.")
        if (rank := values.pop("rank", None)) and not (rank.isdecimal() and len(rank) < 10):
            raise SweeperError(f"its rank is '{rank}', which is not a whole number.")
    return replace(logged, rank=int(rank)) if rank else logged, values


def _add_axes(store: Store, axes: Values) -> None:
    """The stored benchmarks lack them, and so have null."""
    if axes:
        with held(store):
            types = Layout.choose(axes).parameters
            ParameterEdit(store, {f"{name}:{kind}": None for name, kind in types.items()}, {}).apply()
        log.info(f"{store.shown} now has {', '.join(axes)} too, with no value at its earlier points.")


def _points(store: Store, naming: Naming, read: Sequence[tuple[Logged, Found]]) -> tuple[list[Point], Layout]:
    types = store.layout.parameters if store.runs else None
    found = [values for _, values in read]
    if has_axes := any(logged.case for logged, _ in read):
        for logged in (logged for logged, _ in read if not logged.case and not naming.names):
            raise SweeperError(f"{logged.path} is a profiler's log among a suite's results. Import them apart.")
        found = [{**(logged.case.parameters if logged.case else {}), **values} for logged, values in read]
        found = with_all_names(found, list(types or ()))
    elif not naming.names:
        logs = [(logged.path, logged.profile) for logged, _ in read]
        found = guessed(logs, None if types is None else list(types))
    points = with_types(found, [name for name, kind in (types or {}).items() if kind == "str"])
    columns = {name: [point[name] for point in points if point[name] is not None or not types] for name in points[0]}
    if has_axes and types and not store.latest_run:
        _add_axes(store, {name: columns[name] for name in columns if name not in (*types, *naming.names)})
    layout = store.layout_for(columns, () if has_axes and not types else None)  # a later benchmark may lack any axis
    return [Point(values, point_id(values), IMPORTED) for values in points], layout


def _stored(store: Store) -> tuple[set[str], Counter[tuple[object, ...]]]:
    """The launches that the store has, and how many repeats of each point, profiler, pass and rank."""
    if not store.runs:
        return set(), Counter()
    keys = ["point_id", "profiler", "pass_name", "rank"]
    launches = results.read(store, [*keys, "device", "repeat"]).drop_duplicates("launch_id")
    launches, repeats = launches.astype(object).where(launches.notna(), None), Counter[tuple[object, ...]]()
    for *key, device, repeat in launches[[*keys, "device", "repeat"]].itertuples(index=False):
        for each in ((*key, device), (*key, None)):
            repeats[each] = max(repeats[each], repeat + 1)
    return set(launches["launch_id"]), repeats


def _check_origins(store: Store, origins: dict[str, str], logged: Logged, point: Point) -> None:
    """Parameters that were guessed from an earlier import may not tell this one's runs from those."""
    if origins.get(point.id, origin := origin_of(logged.path, logged.profile.command)) != origin:
        raise SweeperError(
            f"{logged.path} ({origin}) would be averaged with what {store.shown} has for {describe(point.values)} "
            f"({origins[point.id]}). Import them together into another --out, or use --command or --path."
        )


def import_logs(
    paths: Sequence[Path], out: str | Path, naming: Naming, decimal: str | None = None, label: str = ""
) -> Imported:
    naming.check()
    store, report = Store(out), Imported()
    read: list[tuple[Logged, Found]] = []
    for path in dict.fromkeys(_files(paths, store)):
        try:
            runs = [_named(logged, naming) for logged in runs_in(path, decimal)]
        except SweeperError as error:
            report.fail(path, str(error))
            continue
        if not runs:
            log.warning(f"{path}: skipped, since it holds nothing from a profiler.")
        (report.measured if runs else report.foreign).add(path)
        read += runs
    if not read and not report.failed:
        raise SweeperError(f"There is nothing from a profiler in {', '.join(map(str, paths))}.")
    if read:
        points, layout = _points(store, naming, read)
        logs = [logged for logged, _ in read]
        new, origins = _new(store, logs, points, layout, report, label, guessing=not naming.names and not logs[0].case)
        _store(store, layout, new, origins, label)
    return report


def _new(
    store: Store,
    runs: Sequence[Logged],
    points: Sequence[Point],
    layout: Layout,
    report: Imported,
    label: str,
    *,
    guessing: bool,
) -> tuple[list[tuple[Logged, Result]], dict[str, str]]:
    """What the store lacks; and where parameters were guessed, what from."""
    have, repeats = _stored(store)
    earlier = {point: origin for run in store.runs for point, origin in run.origins.items()}
    new: list[tuple[Logged, Result]] = []
    origins, alike = {}, Counter[str]()
    for logged, point in zip(runs, points, strict=True):
        # A suite's case stays the same when the store gains an axis that it lacks.
        own = point_id({k: v for k, v in point.values.items() if v is not None}) if logged.case else point.id
        identity = digest(logged.content, logged.path.name if guessing else own, *filter(None, [label]))
        alike[identity] += 1
        launch_id = digest(identity, str(alike[identity]))
        lacking = [name for name in layout.partition_by if point.values[name] is None]
        unplaced = f" It is not stored, since it has no {lacking[0]} to name its folder by." if lacking else ""
        if (problem := logged.failure) or lacking:
            report.fail(logged.path, f"{logged.path}:{f' {problem}' if problem else ''}{unplaced}")
        if launch_id in have or lacking:
            continue
        if guessing:
            _check_origins(store, earlier, logged, point)
            origins[point.id] = origin_of(logged.path, logged.profile.command)
        new.append((logged, logged.result(point, launch_id, repeats[logged.repeated(point)])))
        repeats[logged.repeated(point)] += 1
        report.added.add(logged.path)
    return new, origins


def _store(
    store: Store, layout: Layout, new: Sequence[tuple[Logged, Result]], origins: dict[str, str], label: str
) -> None:
    """The profilers' logs are one run. Each file of a suite is a run of its own, at its own date if it has one."""
    by_run, tables = defaultdict(list), []
    for logged, result in new:
        by_run[logged.path if logged.suite else None].append((logged, result))
    per = [name for name in (BENCHMARK, "problem_size") if name in layout.parameters]
    run_ids = itertools.accumulate(by_run, lambda before, _: store.run_id_after(before), initial=store.new_run_id())
    for (path, own), run_id in zip(by_run.items(), run_ids, strict=False):
        suite, made = own[0][0].suite, [result for _, result in own]
        files = sorted({str(logged.path) for logged, _ in own})
        run = Run(run_id, layout, store.path.name, label=label, imported=files, origins=origins)
        if path and suite:
            run_id = store.run_id_at(suite.date) if suite.date else run_id
            run = replace(run, run_id=run_id, label=label or path.name.rpartition(".json")[0] or path.name)
            run = replace(run, per=per, machine=suite.machine)
        store.record_run(run)
        details.write(store, details.as_tables(made))
        tables.append(results.as_table(made, run.run_id, layout))
    if tables:
        results.write(store, layout, pa.concat_tables(tables))
        results.merge(store)
