"""The point of each logged run, and the parameters that a store gains for a suite's new axes."""

import logging
from collections.abc import Mapping, Sequence

from sweeper.editor.holding import held
from sweeper.editor.parameters import ParameterEdit
from sweeper.errors import SweeperError
from sweeper.importer.known import renames_in
from sweeper.importer.logged import Logged
from sweeper.importer.naming import Found, Naming, guessed, with_all_names, with_types
from sweeper.importer.suites.base import BENCHMARK
from sweeper.importer.suites.kernel_tuner import TUNER
from sweeper.model import IMPORTED, Point, Value, point_id
from sweeper.store import results
from sweeper.store.folder import Store
from sweeper.store.layout import Layout, Values

log = logging.getLogger("sweeper")

Named = tuple[Logged, Found]  # a run, and the values that the user's options give it


def points_of(store: Store, naming: Naming, read: Sequence[Named]) -> tuple[list[Point], Layout]:
    types = store.layout.parameters if store.runs else {}
    has_axes = any(logged.case for logged, _ in read)
    stored_kernels = _tuned_kernels(store) if any(logged.tuned_kernel for logged, _ in read) else set()
    if has_axes:
        texts = _with_axes(store, naming, read, stored_kernels)
    elif naming.names:
        texts = [values for _, values in read]
    else:
        texts = _guessed(store, [logged for logged, _ in read])

    points = with_types(texts, [name for name, kind in types.items() if kind == "str"])
    columns = {name: [point[name] for point in points if point[name] is not None or not types] for name in points[0]}
    if has_axes and types and not store.latest_run:
        only_kernel = next(iter(stored_kernels)) if len(stored_kernels) == 1 else None
        new_axes = {name: columns[name] for name in columns if name not in (*types, *naming.names)}
        _add_axes(store, new_axes, {BENCHMARK: only_kernel})
    layout = store.layout_for(columns, () if has_axes and not types else None)  # a later benchmark may lack any axis
    return [Point(values, point_id(values), IMPORTED) for values in points], layout


def _renamed(values: Mapping[str, str | None], renames: Mapping[str, str]) -> Found:
    return {renames.get(name, name): value for name, value in values.items()}


def _guessed(store: Store, logs: Sequence[Logged]) -> list[Found]:
    renames = renames_in(store)
    former_names = {name: former for former, name in renames.items()}
    known = [former_names.get(name, name) for name in store.layout.parameters] if store.runs else None
    return [
        _renamed(values, renames) for values in guessed([(logged.named_by, logged.profile) for logged in logs], known)
    ]


def _tuned_kernels(store: Store) -> set[str | None]:
    """Return the kernels of the stored caches of Kernel Tuner, and None if the store has anything else."""
    if not store.runs:
        return set()
    rows = results.read(store, ["profiler", "name"])[["profiler", "name"]].drop_duplicates()
    return {name if profiler == TUNER else None for profiler, name in rows.itertuples(index=False)}


def _with_axes(store: Store, naming: Naming, read: Sequence[Named], stored_kernels: set[str | None]) -> list[Found]:
    """Return each case's axes. Where several kernels were tuned, the kernel is the `benchmark`."""
    renames = renames_in(store)
    kernels = stored_kernels.union(logged.tuned_kernel for logged, _ in read) - {None}
    cases = []
    for logged, values in read:
        if not logged.case and not naming.names:
            raise SweeperError(f"{logged.path} is a profiler's log among a suite's results. Import them apart.")
        axes = dict(logged.case.parameters) if logged.case else {}
        if logged.tuned_kernel and len(kernels) > 1:
            axes = {BENCHMARK: logged.tuned_kernel, **axes}
        cases.append({**_renamed(axes, renames), **values})
    return with_all_names(cases, list(store.layout.parameters) if store.runs else [])


def _add_axes(store: Store, axes: Values, earlier_values: Mapping[str, Value | None]) -> None:
    """Give the stored points some new axes. They have null, unless `earlier_values` say otherwise."""
    if not axes:
        return
    types = Layout.choose(axes).parameters
    with held(store):
        ParameterEdit(store, {f"{name}:{kind}": earlier_values.get(name) for name, kind in types.items()}, {}).apply()
    without_value = [name for name in axes if earlier_values.get(name) is None]
    remark = f" Its earlier points have no value for {', '.join(without_value)}." if without_value else ""
    log.info(f"{store.shown} now has {', '.join(axes)} too.{remark}")
