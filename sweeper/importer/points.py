"""This module gives each logged launch its point, and gives a store the parameters for a suite's new axes."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sweeper.editor.parameters import ParameterEdit
from sweeper.editor.store_lock import held
from sweeper.errors import SweeperError
from sweeper.hashing import point_id
from sweeper.importer.already_imported import renames_in
from sweeper.importer.guessing import guess_parameters
from sweeper.importer.launches import LoggedLaunch
from sweeper.importer.naming import Naming
from sweeper.importer.parameter_texts import Texts, with_all_names, with_types
from sweeper.importer.suites.base import BENCHMARK
from sweeper.importer.suites.kernel_tuner import TUNER
from sweeper.model import IMPORTED, Point, Value
from sweeper.store import results
from sweeper.store.folder import Store
from sweeper.store.layout import Layout, Values

log = logging.getLogger("sweeper")


class NamedLaunch(NamedTuple):
    """This is a launch with the values that the user's --command, --path and --set give it."""

    launch: LoggedLaunch
    texts: Texts


def points_of(store: Store, naming: Naming, named: Sequence[NamedLaunch]) -> tuple[list[Point], Layout]:
    """Return each launch's point, and the layout to store them in. The store may gain parameters on the way."""
    launches = [launch for launch, _ in named]
    if any(launch.case for launch in launches):
        return _points_of_suites(store, naming, named)

    texts = [texts for _, texts in named] if naming.names else _guessed(store, launches)
    points = _as_points(store, texts)
    return points, store.layout_for(_columns(store, points), None)


def _points_of_suites(store: Store, naming: Naming, named: Sequence[NamedLaunch]) -> tuple[list[Point], Layout]:
    is_tuned = any(launch.tuned_kernel for launch, _ in named)
    stored_kernels = _tuned_kernels(store) if is_tuned else set()
    points = _as_points(store, _with_axes(store, naming, named, stored_kernels))
    columns = _columns(store, points)

    stored_types = _stored_types(store)
    if not stored_types:
        return points, store.layout_for(columns, ())  # no axis names a folder, since a later benchmark may lack any
    if not store.latest_run:  # the parameters of a campaign's store are the campaign's to choose
        new_axes = {name: values for name, values in columns.items() if name not in (*stored_types, *naming.names)}
        only_kernel = next(iter(stored_kernels)) if len(stored_kernels) == 1 else None
        _add_axes(store, new_axes, earlier_values={BENCHMARK: only_kernel})
    return points, store.layout_for(columns, None)


def _stored_types(store: Store) -> Mapping[str, str]:
    """Return the type of each of a store's parameters. A store that is yet to be made has none."""
    return store.layout.parameters if store.runs else {}


def _as_points(store: Store, texts: Sequence[Texts]) -> list[Point]:
    text_parameters = [name for name, type_name in _stored_types(store).items() if type_name == "str"]
    return [Point(values=values, id=point_id(values), key=IMPORTED) for values in with_types(texts, text_parameters)]


def _columns(store: Store, points: Sequence[Point]) -> Values:
    """Return the values of each parameter. Nulls count only for a new store, whose folders are yet to be chosen."""
    columns = {name: [point.values[name] for point in points] for name in points[0].values}
    if not _stored_types(store):
        return columns
    return {name: [value for value in values if value is not None] for name, values in columns.items()}


def _renamed(texts: Mapping[str, str | None], renames: Mapping[str, str]) -> Texts:
    return {renames.get(name, name): text for name, text in texts.items()}


def _guessed(store: Store, launches: Sequence[LoggedLaunch]) -> list[Texts]:
    """Return the launches' guessed parameters, under the names that the user has since given them."""
    renames = renames_in(store)
    former_names = {name: former_name for former_name, name in renames.items()}
    stored_names = [former_names.get(name, name) for name in store.layout.parameters] if store.runs else None
    return [_renamed(texts, renames) for texts in guess_parameters(launches, stored_names)]


def _tuned_kernels(store: Store) -> set[str | None]:
    """Return the kernels of the stored caches of Kernel Tuner, and None too if the store has anything else."""
    if not store.runs:
        return set()
    rows = results.read(store, ["profiler", "name"])[["profiler", "name"]].drop_duplicates()
    return {name if profiler == TUNER else None for profiler, name in rows.itertuples(index=False)}


def _with_axes(
    store: Store, naming: Naming, named: Sequence[NamedLaunch], stored_kernels: set[str | None]
) -> list[Texts]:
    """Return each case's axes and named values. Where several kernels were tuned, the kernel is the `benchmark`."""
    renames = renames_in(store)
    kernels = stored_kernels.union(launch.tuned_kernel for launch, _ in named) - {None}
    points = []
    for launch, texts in named:
        if not launch.case and not naming.names:
            raise SweeperError(f"{launch.path} is a profiler's log among a suite's results. Import them apart.")
        axes = dict(launch.case.parameters) if launch.case else {}
        if launch.tuned_kernel and len(kernels) > 1:
            axes = {BENCHMARK: launch.tuned_kernel, **axes}
        points.append({**_renamed(axes, renames), **texts})
    return with_all_names(points, list(_stored_types(store)))


def _add_axes(store: Store, axes: Values, *, earlier_values: Mapping[str, Value | None]) -> None:
    """Give the stored points some new axes. They have null, unless `earlier_values` say otherwise."""
    if not axes:
        return
    types = Layout.choose(axes).parameters
    additions = {f"{name}:{type_name}": earlier_values.get(name) for name, type_name in types.items()}
    with held(store):
        ParameterEdit(store, additions, {}).apply()

    message = f"{store.shown} now has {', '.join(axes)} too."
    without_value = [name for name in axes if earlier_values.get(name) is None]
    if without_value:
        message += f" Its earlier points have no value for {', '.join(without_value)}."
    log.info(message)
