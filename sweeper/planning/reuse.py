"""Which stored launches are the ones that a run would make today, and for each of the others, why not."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from sweeper.dependencies.dependency import Vantage
from sweeper.frames import Mask, as_text_array, first_of_each, group_numbers, holds_for, is_among, positions_in
from sweeper.model import Pass, value_of
from sweeper.passes import KINDS
from sweeper.planning import earlier_output, format1
from sweeper.planning.invocation import Invocation
from sweeper.planning.points import Plan
from sweeper.planning.setups import passes_elsewhere
from sweeper.specs.passes import READING_SETTINGS, SETTINGS_OF_CALLS
from sweeper.store import differences
from sweeper.store.current import DECIMALS
from sweeper.store.entries import KEY_LENGTH, LATER_READING, Stored, is_launched, places_of, reads_counters, settings_in
from sweeper.store.readings import RETIMED
from sweeper.store.record import Role, read_record
from sweeper.store.runs import PassSet, Run
from sweeper.store.work import launch_seconds
from sweeper.text.display import have_changed

NOT_ASKED_FOR = "it is no longer asked for"
FRESH = "--fresh was given"

_NOT_OF_LAUNCH = (*READING_SETTINGS, LATER_READING, DECIMALS, RETIMED)
_KEY_OF_SETTING = {"args": "profiler_args", "ranks": "profile_ranks", "warmup_calls": "calls.warmup"}
# For messages alone: the keys that are named when a spec is another.
_KEYS_OF_SPEC = (
    "command",
    "function",
    "prefix",
    "env",
    "cwd",
    "stdin",
    "inputs",
    "build",
    "host_build",
    "gpus",
    "arch",
    "kernels",
    "profiler_args",
)


@dataclass(frozen=True)
class _Fit:
    """How the entries with one pass, profiler, device and options fit what the run asks for."""

    wanted: Pass | None = None
    objection: str | None = None
    is_read_alike: bool = False
    is_here: bool = True  # they are of the device that the run measures on


class Reuse:
    """Judges every stored launch of a plan's points. Each step objects to some of those that are left."""

    def __init__(
        self, invocation: Invocation, stored: Stored, run: Run, plan: Plan, remeasured: Collection[str]
    ) -> None:
        """`remeasured` are the point_ids that `--fresh` applies to."""
        self._invocation = invocation
        self._stored = stored
        self._run = run
        self._plan = plan
        self._remeasured = remeasured
        entries = stored.entries
        self.objections = np.full(len(entries), None, dtype=object)  # by entry
        self.folder_at_upgrade: Sequence[str] = ()

        point = positions_in(entries["point_id"], plan.id_column)
        entries = entries.assign(point=point)[(point >= 0) & ~entries["is_imported"].to_numpy()]
        self._launches = self._with_fits(entries)
        self._later_readings = self._launches[self._launches["is_later"] & self._launches["is_read_alike"]]
        self._launches = self._launches[~self._launches["is_later"]]
        self._check_keys()
        self._check_dependencies()
        self._check_timeout()
        self._check_fresh()
        self._check_earlier_output()

    def object_to(self, entries: pd.DataFrame, objection: Any) -> None:
        """Rule some launches out. `objection` is one for all, or one for each, of which None lets a launch stay."""
        if len(entries):
            self.objections[entries.index] = objection
            self._launches = self._launches[pd.isna(self.objections[self._launches.index])]

    def wanted_pass(self, fit: int) -> Pass:
        """Return the pass that a launch counts towards, by its column `fit`."""
        wanted = self._fits[fit].wanted
        assert wanted
        return wanted

    # ---- The pass, its settings and its reading ----

    def _with_fits(self, entries: pd.DataFrame) -> pd.DataFrame:
        is_old = np.asarray(self._key_of_revision.is_null().to_numpy(zero_copy_only=False))[
            entries["revision"].cat.codes
        ]
        entries = entries.assign(is_old=is_old, old_run=np.where(is_old, entries["order"], -1))
        fit = group_numbers(entries, ["pass_name", "profiler", "options", "device", "arch", "old_run", "is_sound"])
        self._fits = [self._fit(entry) for entry in entries.iloc[first_of_each(fit)].to_dict("records")]

        def by_entry(values: list[Any], dtype: type) -> np.ndarray:
            return np.asarray(np.array(values, dtype=dtype)[fit])

        self.objections[entries.index] = by_entry([fit.objection for fit in self._fits], object)
        entries = entries.assign(
            fit=fit,
            is_here=by_entry([fit.is_here for fit in self._fits], bool),
            is_read_alike=by_entry([fit.is_read_alike for fit in self._fits], bool),
            most_repeats=by_entry([fit.wanted.repeats if fit.wanted else 0 for fit in self._fits], int),
        )
        return entries[by_entry([fit.objection is None for fit in self._fits], bool)]

    def is_here(self, entry: Mapping[str, Any]) -> bool:
        """Return whether an entry is of the device that this run measures on. On a cluster, that may be any."""
        setup = self._invocation.setup
        if not setup:
            return True
        if not KINDS[entry["pass_name"]].launches:
            return bool(entry["arch"] == setup.arch)
        return setup.device is None or entry["device"] == setup.device

    @cached_property
    def _pass_sets_elsewhere(self) -> list[PassSet]:
        return passes_elsewhere(self._invocation.campaign)

    def _fit(self, entry: Mapping[str, Any]) -> _Fit:
        kind = KINDS[entry["pass_name"]]
        is_here = self.is_here(entry)
        pass_sets = self._run.pass_sets if is_here else self._pass_sets_elsewhere
        pass_sets = [way for way in pass_sets if not kind.launches or way.device in (None, entry["device"])]
        of_kind = [pass_ for way in pass_sets for pass_ in way.passes if pass_.kind is kind]
        candidates = [pass_ for pass_ in of_kind if pass_.profiler == entry["profiler"]]
        if not candidates:
            return _Fit(
                objection="the profiler has changed" if kind.is_timed or of_kind else NOT_ASKED_FOR, is_here=is_here
            )

        options = entry["options"]
        if entry["is_old"]:
            gpus = self._invocation.campaign.gpus
            run = self._stored.run_by_id.get(entry["run_id"])
            options = format1.options_today(options, kind, entry["profiler"], run, gpus if isinstance(gpus, int) else 1)
        settings = {
            name: value
            for name, value in settings_in(options).items()
            if name not in (LATER_READING, DECIMALS, RETIMED)
        }
        wanted = next((pass_ for pass_ in candidates if settings_in(pass_.options) == settings), candidates[0])
        wanted_settings = settings_in(wanted.options)
        changed = sorted(
            name for name in {*settings, *wanted_settings} if settings.get(name) != wanted_settings.get(name)
        )
        if not kind.launches:
            decisive = changed
        elif entry["is_sound"] or entry["is_later"]:
            decisive = [name for name in changed if name not in _NOT_OF_LAUNCH]
        else:  # no reading of its output can mend a failure, but another warm-up might have
            decisive = [name for name in changed if name not in _NOT_OF_LAUNCH or name in SETTINGS_OF_CALLS]
        objection = have_changed([_KEY_OF_SETTING.get(name, name) for name in decisive]) if decisive else None
        is_read_alike = not changed or not (entry["is_sound"] or entry["is_later"])
        return _Fit(wanted, objection, is_read_alike, is_here)

    def _check_earlier_output(self) -> None:
        objections = earlier_output.objections(self._stored, self._launches, self.wanted_pass)
        if objections:
            launches = self._launches[is_among(self._launches["launch_id"], objections)]
            self.object_to(launches, [objections[launch_id] for launch_id in launches["launch_id"]])

    # ---- The spec, and what else the launch depended on ----

    @cached_property
    def _revisions(self) -> Any:
        return as_text_array(self._stored.entries["revision"].cat.categories)

    @cached_property
    def _key_of_revision(self) -> Any:
        """Return the key in each stored revision, or null for one of format 1."""
        keys = pc.utf8_slice_codeunits(self._revisions, 0, KEY_LENGTH)
        is_key = pc.and_(pc.equal(pc.utf8_length(keys), KEY_LENGTH), pc.invert(pc.match_substring(keys, "-")))
        return pc.if_else(is_key, keys, None)

    def _check_keys(self) -> None:
        launches = self._launches
        stored_keys = self._key_of_revision.take(launches["revision"].cat.codes.to_numpy())
        planned_keys = as_text_array(self._plan.keys).take(launches["point"].to_numpy())
        is_same = pc.equal(stored_keys, planned_keys).fill_null(False).to_numpy(zero_copy_only=False)
        if launches["is_old"].any():
            is_same[launches["is_old"].to_numpy()] = self._have_todays_revision(launches[launches["is_old"]])
        others = launches[~is_same]
        why = {run_id: self._why_spec_differs(run_id) for run_id in others["run_id"].unique()}
        self.object_to(others, others["run_id"].astype(object).map(why).to_numpy())

    def _have_todays_revision(self, launches: pd.DataFrame) -> Mask:
        points, point = np.unique(launches["point"], return_inverse=True)
        revisions = format1.OldRevisions(self._invocation)
        wanted = np.array(revisions.of(self._plan.take(points)), dtype=object)[point]
        stored = launches["revision"].astype(object).str.partition("-")
        is_same = stored[0].to_numpy(dtype=object) == wanted
        if self._invocation.setup and self._invocation.campaign.builds:
            is_same &= (stored[2].to_numpy(dtype=object) == revisions.compilers) | ~launches["is_here"].to_numpy()
        return np.asarray(is_same)

    def _why_spec_differs(self, run_id: str) -> str:
        then = self._stored.run_by_id.get(run_id)
        if not then or not then.config:
            return "what it is given has changed"
        keys = differences.changed_keys(then, self._run)
        names = [*differences.changed_files([then, self._run]), *(key for key in keys if key in _KEYS_OF_SPEC)]
        if not names and "derive" in keys:
            names = ["derive"]
        return have_changed(names or ["what it is given"])

    def _check_dependencies(self) -> None:
        present = self._invocation.watcher.present
        present.outputs.limit_to(set(self._plan.keys))
        launches = self._launches
        sets = pc.utf8_slice_codeunits(self._revisions, KEY_LENGTH + 1).dictionary_encode()
        set_ids: list[list[str]] = [text.split(".") if text else [] for text in sets.dictionary.to_pylist()]
        sets_of_launch = sets.indices.to_numpy()[launches["revision"].cat.codes]
        if launches["is_old"].any():
            set_ids.append(list(self._stand_ins(launches[launches["is_old"]])))
            sets_of_launch = np.where(launches["is_old"], len(set_ids) - 1, sets_of_launch)

        is_here = launches["is_here"].to_numpy()
        for vantage, is_seen in ((self._invocation.vantage, is_here), (Vantage.OTHER_DEVICE, ~is_here)):
            in_use = np.unique(sets_of_launch[is_seen])
            changes = present.changes({set_id for number in in_use for set_id in set_ids[number]}, vantage)
            objections = np.full(len(set_ids), None, dtype=object)
            for number in in_use:
                objections[number] = next((change for set_id in set_ids[number] for change in changes[set_id]), None)
            if objections.any():
                self.object_to(launches[is_seen], objections[sets_of_launch[is_seen]])

        old = self._launches[self._launches["is_old"] & self._launches["is_here"]]
        for run_id in old["run_id"].unique():
            variables = format1.changed_variables(self._stored.run_by_id.get(run_id), self._invocation)
            if variables:
                self.object_to(old[old["run_id"] == run_id], have_changed(variables))

    def _stand_ins(self, old_launches: pd.DataFrame) -> Sequence[str]:
        """Return what counts as the dependencies of format 1's launches. The first run to meet them decides."""
        runs = self._stored.runs
        self.folder_at_upgrade = next((run.folder_at_upgrade for run in reversed(runs) if run.folder_at_upgrade), ())
        if not self.folder_at_upgrade:
            latest = next((run for run in reversed(runs) if run.format == 1 and run.config), runs[0])
            plan = self._plan.take(np.unique(old_launches["point"]))
            self.folder_at_upgrade = format1.stand_in_dependencies(self._invocation, plan, old_launches, latest)
        return self.folder_at_upgrade

    # ---- The time limit, and --fresh ----

    def _check_timeout(self) -> None:
        """Object to the launches that would end otherwise under today's limit."""
        limit = self._invocation.campaign.timeout or np.inf
        launches = self._launches
        runs = [self._stored.run_by_id.get(run_id) for run_id in self._stored.run_ids]
        limits = np.array([value_of((run.config or {}).get("timeout")) or np.inf if run else np.inf for run in runs])
        limit_then = limits[launches["order"]]
        timed_out = (launches["status"] == "timeout").to_numpy()
        self.object_to(launches[timed_out & ((limit > limit_then) | (limit == np.inf))], "timeout is longer")

        doubtful = launches[is_launched(launches) & ~timed_out & (limit < limit_then)]
        if len(doubtful):
            seconds = launch_seconds(self._stored.store, self._stored.rows[self._stored.rows_of(doubtful)])
            ended_in_time = seconds.reindex(doubtful["launch_id"].astype(object)).to_numpy() <= limit
            self.object_to(doubtful[~ended_in_time], "timeout is shorter")

    def _check_fresh(self) -> None:
        """Object to what --fresh has replaced, in this run or in an earlier one, even if that was interrupted."""
        run = self._run
        if run.is_fresh:
            self._object_before(run, self._remeasured)
        fresh = [other for other in self._stored.runs if other.is_fresh and other.label == run.label]
        todays_keys = dict(zip(self._plan.ids, self._plan.keys, strict=True)) if fresh else {}
        for other in {other.plan: other for other in fresh if other.run_id != run.run_id}.values():
            record = read_record(self._stored.store, other)
            # A search has set aside all the points of its space, and not only those that it went on to choose.
            roles = (Role.PLANNED, Role.STALE) if other.budget else (Role.PLANNED,)
            points = record.points[record.has_role(*roles)]
            self._object_before(other, points.loc[points["key"] == points["point_id"].map(todays_keys), "point_id"])

    def _object_before(self, run: Run, point_ids: Collection[str]) -> None:
        launches = self._launches
        is_earlier = holds_for(launches["run_id"], lambda run_id: run_id < run.run_id)
        self.object_to(launches[is_earlier & launches["is_here"] & is_among(launches["point_id"], point_ids)], FRESH)

    # ---- The choice among those that are left ----

    def chosen(self) -> pd.DataFrame:
        """Return the launches that count: of each point, device and pass, the repeats of its latest measurement."""
        launches = self._launches[self._launches["repeat"] < self._launches["most_repeats"]]
        series = group_numbers(launches.assign(place=places_of(launches)), ["place", "profiler", "pass_name"])
        if series.is_unique and not launches["repeat"].any():
            return launches
        adds_up = reads_counters(launches)  # each such launch has measured the metrics that were new
        repeated = launches.assign(series=series)[~adds_up].sort_values(["order", "started"], kind="stable")
        repeated = repeated[self._belong_with_first_repeat(repeated)].drop_duplicates(["series", "repeat"], keep="last")
        return pd.concat([launches[adds_up], repeated.drop(columns="series")]).sort_index()

    def _belong_with_first_repeat(self, launches: pd.DataFrame) -> Mask:
        """Return which launches were made with the latest first repeat of their series, or to add to it.

        The others were replaced by `--fresh` or by a merge. Mixing them in would give a number that no run measured.
        """
        firsts = launches[launches["repeat"] == 0]
        first = firsts.drop_duplicates("series", keep="last").set_index("series").reindex(launches["series"])
        first_order = first["order"].to_numpy(dtype=float)
        is_only_first = launches["series"].map(firsts["series"].value_counts()).to_numpy() == 1
        order = launches["order"].to_numpy()
        belongs = (order == first_order) | (is_only_first & (order > first_order))

        doubtful = ~belongs & (launches["repeat"].to_numpy() > 0) & ~np.isnan(first_order)
        later_run = np.fmax(order, first_order)
        earlier_launch = np.where(
            order < first_order, launches["launch_id"].astype(object), first["launch_id"].astype(object)
        )
        for number in np.unique(later_run[doubtful]):
            asked = doubtful & (later_run == number)
            run = self._stored.run_by_id.get(self._stored.run_ids[int(number)])
            if run and run.format > 1:
                record = read_record(self._stored.store, run)
                counted = record.launches.loc[~record.launches["stale"], "launch_id"]
                belongs[asked] = is_among(pd.Series(earlier_launch[asked]), counted)
            else:  # format 1 did not record that
                belongs[asked] = (order > first_order)[asked] | (not (run and run.merged))
        return np.asarray(belongs)

    def later_readings_of(self, launches: pd.DataFrame) -> pd.DataFrame:
        """Return, for those of the launches that have one, the stored later reading that the run asks for."""
        readings = self._later_readings
        readings = readings[is_among(readings["launch_id"], launches["launch_id"])]
        settles_decimals = holds_for(readings["options"], lambda options: DECIMALS in settings_in(options))
        return readings.iloc[np.argsort(settles_decimals, kind="stable")].drop_duplicates("launch_id", keep="last")
