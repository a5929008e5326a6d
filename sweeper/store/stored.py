"""What is stored, for the planner and the reader alike: which rows are current, and what work they complete."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeper import passes
from sweeper.frames import group_numbers
from sweeper.model import IMPORTED, Pass
from sweeper.passes import PassKind, Role
from sweeper.store import details, results
from sweeper.store.folder import Store
from sweeper.store.plans import latest_planned, read_plan
from sweeper.store.records import PassSet, Run

_LAUNCH = ["launch_id", "point_id", "revision", "run_id", "started", "device", "arch", "profiler", "pass_name"]
_LAUNCH += ["options", "repeat", "status"]
STATUS_COLUMNS = [*_LAUNCH, "metric", "message"]  # all that this module needs

ABSENT, OK, INVALID, FAILED = range(4)
Mask = NDArray[np.bool_]


def current_rows(
    store: Store, rows: pd.DataFrame | None = None, runs: Sequence[Run] | None = None, plan: pd.Series | None = None
) -> pd.DataFrame:
    """The latest attempt at each repeat and metric, at the revision and with the options last asked for.

    `runs` are the invocations that did the asking, the decisive one last. `plan` replaces the revisions that they
    planned. A point that was not planned keeps its last measured revision.
    """
    rows = results.read(store) if rows is None else rows
    runs = store.runs if runs is None else runs
    launches = rows.loc[~rows["launch_id"].duplicated(), _LAUNCH]
    launches = launches[launches["revision"] != IMPORTED]
    if launches.empty:
        return rows
    # Invocations are compared before times, since machines' clocks differ.
    run_ids = pd.Index(sorted({*launches["run_id"].unique(), *(run.run_id for run in store.runs)}))
    launches = launches.assign(run=_positions(launches["run_id"], run_ids)).sort_values(["run", "started"])
    parts = []
    for own, askers in _by_machine(launches, runs):
        is_replaced = plan is not None and (askers[-1:] == runs[-1:] or plan.empty)
        planned = pd.DataFrame({"revision": plan, "run_id": None}) if is_replaced else latest_planned(store, askers)
        parts.append(_as_planned(own, planned, run_ids))
    launches = _with_options_last_asked(_at_last_revision(pd.concat(parts)), runs)

    launches["attempt"] = group_numbers(launches, ["pass_", "options", "repeat"])
    superseded = launches["attempt"].duplicated(keep="last")
    latest = _without_outlived_failures(launches[~superseded], runs)
    kept = rows["launch_id"].isin(latest["launch_id"]) | (rows["revision"] == IMPORTED)
    counting = launches["pass_name"].isin(passes.names(lambda kind: kind.reads_counters))
    if (superseded & counting).any():  # a later launch may have measured only the metrics that were new
        order = _positions(rows["launch_id"], pd.Index(launches["launch_id"].astype(object)))
        counters = rows.loc[(order >= 0) & counting.to_numpy()[order] & rows["metric"].notna(), ["metric"]]
        counters["order"] = pd.Series(order, rows.index)
        counters["attempt"] = launches["attempt"].to_numpy()[counters["order"]]
        last = counters.groupby(["attempt", "metric"], observed=True)["order"].transform("max")
        kept |= rows.index.isin(counters.index[counters["order"] == last])
    return rows if kept.all() else rows[kept].reset_index(drop=True)


def measured_by(rows: pd.DataFrame) -> pd.Series:
    """By launch_id, the run that made it. One that was read again is stored under a later run too, with one start."""
    launches = rows.drop_duplicates("launch_id").set_index("launch_id")
    run_ids, again = launches["run_id"].astype(object), group_numbers(launches, ["point_id", "pass_name", "started"])
    return run_ids.where(launches["revision"] == IMPORTED, run_ids.sort_values().groupby(again).transform("first"))


def current_for(store: Store, run: Run, plan: pd.Series, columns: Collection[str] | None = None) -> pd.DataFrame:
    """As one invocation asks for them, even if another has begun since."""
    others = [each for each in store.runs if each.run_id != run.run_id]
    return current_rows(store, results.read(store, columns), [*others, run], plan)


def _positions(column: pd.Series, known: pd.Index) -> NDArray[np.intp]:
    """Where each value of a categorical column is in `known`; -1 where it is absent or null."""
    return np.asarray(np.append(known.get_indexer(column.cat.categories), -1)[column.cat.codes])


def _by_machine(launches: pd.DataFrame, runs: Sequence[Run]) -> Iterator[tuple[pd.DataFrame, Sequence[Run]]]:
    """Launches, and the invocations that can outdate them. Merged machines each have their own build of a program."""
    if not any(run.merged for run in runs):
        yield launches, runs
        return
    places = launches["device"].astype(object).fillna(launches["arch"].astype(object))
    for place, own in launches.groupby(places, dropna=False):
        there = set(own["run_id"].unique())
        yield own, [r for r in runs if r.run_id in there or place in (r.arch, *(each.device for each in r.pass_sets))]


def _as_planned(launches: pd.DataFrame, planned: pd.DataFrame, run_ids: pd.Index) -> pd.DataFrame:
    """An invocation's own launches always count, since a cluster's node may find a newer program than was planned."""
    at = _positions(launches["point_id"], planned.index)
    planned_in = np.append(run_ids.get_indexer(planned["run_id"]), 0)[at]
    earlier = (at >= 0) & ((planned_in < 0) | (launches["run"] < planned_in))
    if earlier.any():
        pairs = zip(launches["revision"][earlier].tolist(), planned["revision"].iloc[at[earlier]].tolist(), strict=True)
        # A login node plans a revision without the part after the dash, which stands for the nodes' compiler.
        outdated = [stored != wanted and stored.partition("-")[0] != wanted for stored, wanted in pairs]
        launches = launches.drop(launches.index[earlier][outdated])
    return launches


def _at_last_revision(launches: pd.DataFrame) -> pd.DataFrame:
    # A static row has no device, and is told apart by its architecture.
    launches = launches.assign(arch=launches["arch"].where(launches["device"].isna()))
    launches["place"] = group_numbers(launches, ["point_id", "device", "arch"])
    revision = launches["revision"].cat.codes
    return launches[revision == revision.groupby(launches["place"]).transform("last")]


def _with_options_last_asked(launches: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    # An invocation whose record is lost asked for its own launches' options.
    run_ids = launches["run_id"].cat.categories
    before = np.searchsorted(sorted(run.run_id for run in runs), list(run_ids)) - 0.5
    asked = pd.Series(before[launches["run_id"].cat.codes], launches.index)
    last = {pair: at for at, run in enumerate(runs) for pair in run.options.items()}
    alike = group_numbers(launches, ["pass_name", "options"])
    pairs = launches.loc[~alike.duplicated(), ["pass_name", "options"]].itertuples(index=False, name=None)
    asked = np.maximum(asked, np.array([last.get(pair, -1) for pair in pairs])[alike.to_numpy()])
    launches = launches.assign(pass_=group_numbers(launches, ["place", "profiler", "pass_name"]))
    return launches[asked == asked.groupby(launches["pass_"]).transform("max")].copy()


def _is_of(rows: pd.DataFrame, pass_: Pass) -> pd.Series:
    return (rows["pass_name"] == pass_.name) & (rows["profiler"] == pass_.profiler) & (rows["options"] == pass_.options)


def _without_outlived_failures(launches: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """Those that the latest invocation would not try again, at points that have a sound time without them."""
    unwanted = (launches["status"] != "ok") & launches["pass_name"].isin(passes.names(lambda kind: kind.is_essential))
    pass_sets = next((run.pass_sets for run in reversed(runs) if run.pass_sets), ())
    for pass_ in (pass_ for each in pass_sets for pass_ in each.passes):
        unwanted &= ~(_is_of(launches, pass_) & (launches["repeat"] < pass_.repeats))
    if not pass_sets or not unwanted.any():
        return launches
    timed = launches[(launches["status"] == "ok") & launches["pass_name"].isin(passes.names(lambda k: k.is_timed))]
    static = launches["pass_name"].isin(passes.names(lambda kind: not kind.launches))
    has_time = launches["place"].isin(timed["place"]) | (static & launches["point_id"].isin(timed["point_id"]))
    return launches[~(unwanted & has_time)]


def stale_points(store: Store, rows: pd.DataFrame, runs: Sequence[Run] | None = None) -> set[str]:
    """Those that were measured before the program changed, and that the latest invocation did not plan."""

    def program(run: Run) -> dict[str, object]:
        keys = ("command", "function", "build", "host_build", "env", "prefix", "stdin")
        return {**{key: (run.config or {}).get(key) for key in keys}, **run.machine.get("files", {})}

    runs = store.runs if runs is None else runs
    if not (latest := next((run for run in reversed(runs) if run.goal), None)):
        return set()
    now = program(latest)
    changed = [run.run_id for run in runs if run.config and any(now.get(k, v) != v for k, v in program(run).items())]
    if not changed:
        return set()
    return set(rows.loc[rows["run_id"].isin(changed), "point_id"]) - set(read_plan(store, latest).index)


@dataclass(frozen=True)
class StoredWork:
    """For each pass, a state for each point and slot. A slot is a repeat or, in the metrics pass, a metric."""

    states: dict[PassKind, NDArray[np.int8]]
    least_repeats: int

    @classmethod
    def of(cls, rows: pd.DataFrame, point_ids: Sequence[str], run: Run, pass_set: PassSet) -> "StoredWork":
        """`rows` are current. Where the device or the architecture is not known, any counts."""
        point = _positions(rows["point_id"], pd.Index(point_ids))
        state = np.select([rows["status"] == "ok", rows["status"] == "invalid"], [OK, INVALID], FAILED).astype(np.int8)
        states = {}
        for pass_ in pass_set.passes:
            column, place = ("device", pass_set.device) if pass_.kind.launches else ("arch", run.arch)
            counts = (_is_of(rows, pass_) & (rows[column] == place if place else True)).to_numpy()
            slot = _positions(rows["metric"], pd.Index(pass_.metrics)) if pass_.metrics else rows["repeat"].to_numpy()
            slots = states[pass_.kind] = np.zeros((len(point_ids), len(pass_.metrics) or pass_.repeats), dtype=np.int8)
            found = state
            if pass_.kind.reads_counters and not pass_.metrics:  # of all that a tool can measure, some never applies
                found = np.where(rows["metric"].notna() & (rows["status"] == "failed"), np.int8(OK), state)
            counts = counts & (point >= 0) & (slot >= 0) & (slot < slots.shape[1])
            np.maximum.at(slots, (point[counts], slot[counts]), found[counts])
        return cls(states, run.least_repeats)

    def _any(self, masks: list[Mask]) -> Mask:
        size = len(next(iter(self.states.values())))
        return np.asarray(np.any([np.zeros(size, dtype=bool), *masks], axis=0))

    @property
    def invalid(self) -> Mask:
        return self._any([(slots == INVALID).any(axis=1) for slots in self.states.values()])

    @property
    def failed(self) -> Mask:
        return self._any([(slots == FAILED).any(axis=1) for slots in self.states.values()])

    @property
    def ended(self) -> Mask:
        """Points that get no further launches."""
        essential = [slots for kind, slots in self.states.items() if kind.is_essential]
        return self.invalid | self._any([(slots == FAILED).any(axis=1) for slots in essential])

    @property
    def worked(self) -> list[PassKind]:
        """The passes that have a sound result for some point."""
        return [kind for kind, slots in self.states.items() if (slots == OK).any()]

    def lacking(self, kind: PassKind) -> NDArray[np.int64]:
        """How many of a pass's slots each point must still fill."""
        slots = self.states[kind][:, : self.least_repeats if kind.is_timed else None]
        return np.asarray((slots == ABSENT).sum(axis=1) * ~self.ended)

    def pending(self, without: Collection[PassKind] = ()) -> Mask:
        """A program with no kernels leaves no static rows, so that pass counts only when it is the only one."""
        kinds = [kind for kind in self.states if kind not in without and (kind.launches or len(self.states) == 1)]
        return self._any([self.lacking(kind) > 0 for kind in kinds])


def without_failures(rows: pd.DataFrame, before: Run) -> pd.DataFrame:
    """For `retry`: the rows that count, once earlier invocations' failures do not."""
    failed = rows[~rows["status"].isin(["ok", "invalid"]) & (rows["run_id"].astype(object) < before.run_id)]
    keys = ["launch_id", "metric"]  # a metric that failed for one kernel is measured again for all
    return rows[~pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(failed[keys]))]


def seconds_spent(store: Store, rows: pd.DataFrame, device: str | None, wanted: Sequence[Pass]) -> dict[str, float]:
    """By point_id, in the timed launches that count. A profiled launch's own time is in a side table."""
    counts = np.any([np.zeros(len(rows), dtype=bool), *(_is_of(rows, p) for p in wanted if p.kind.is_timed)], axis=0)
    rows = rows[counts & (rows["device"] == device if device else True)]
    wall = rows[(rows["kind"] == "process") & (rows["metric"] == "duration")]
    profiled = details.read(store, "launches").merge(rows[["launch_id", "point_id"]].drop_duplicates().astype(object))
    spent = pd.concat([wall.set_index("point_id")["mean"], profiled.set_index("point_id")["seconds"]])
    return dict(spent.groupby(level=0, observed=True).sum())


def profilers_used(store: Store) -> dict[tuple[str, Role], str]:
    """By device and role, the one that made the latest sound result."""
    rows = results.read(store, ["device", "profiler", "pass_name", "status", "revision", "started"])
    rows = rows[(rows["status"] == "ok") & (rows["revision"] != IMPORTED)].sort_values("started")
    latest = rows[["device", "pass_name", "profiler"]].drop_duplicates(keep="last").itertuples(index=False)
    return {(device, role): profiler for device, name, profiler in latest if (role := passes.KINDS[name].tool)}
