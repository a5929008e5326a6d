"""This module finds the stored launches that a run would make today, and says why each of the others is not one."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from sweeper.config.keys import Holds
from sweeper.config.schema import keys_holding
from sweeper.config.service_section import DEFAULT_TIMEOUT_SECONDS
from sweeper.dependencies.dependency import Vantage
from sweeper.frames import Mask, as_text_array, first_of_each, group_numbers, holds_for, is_among, positions_in
from sweeper.model import Pass, Status, value_of
from sweeper.planning.counting import misread_output, partial_traces
from sweeper.planning.counting.format1.dependencies import changed_variables, stand_in_dependencies
from sweeper.planning.counting.format1.revisions import OldRevisions
from sweeper.planning.counting.latest_repeats import latest_repeats
from sweeper.planning.counting.pass_fit import FIT_COLUMNS, Entry, Fit, PassMatcher, is_of_this_device
from sweeper.planning.invocation import Invocation
from sweeper.planning.points import Plan
from sweeper.store import details, differences
from sweeper.store.completed_work import launch_seconds
from sweeper.store.entries import DECIMALS, KEY_LENGTH, Stored, is_launched, settings_in
from sweeper.store.host_devices import hosts_of
from sweeper.store.record import PointRole, read_record
from sweeper.store.runs import Run
from sweeper.text.display import have_changed

# These are the campaign's keys that reach a launch's spec. They only word a message: the spec's hash decides on reuse.
_KEYS_OF_SPEC = ("function", "arch", "container", *keys_holding(Holds.TEMPLATES))


class Reuse:
    """This judges every stored launch of a plan's points. Each check objects to some of those that are still left.

    The launches keep their index in `Stored.entries`, and gain these columns:

    - `point` is the position of their point in the plan.
    - `is_format1` marks those that format 1 stored, and `format1_run` is the number of their run or else -1.
    - `fit` is the number of their `Fit`, from which come `is_here`, `is_read_alike` and `max_repeats`.
    """

    def __init__(
        self, invocation: Invocation, stored: Stored, run: Run, plan: Plan, remeasured: Collection[str]
    ) -> None:
        """Make all the checks. `remeasured` are the point_ids that `--fresh` applies to."""
        self._invocation = invocation
        self._stored = stored
        self._run = run
        self._plan = plan
        self.objections = np.full(len(stored.entries), None, dtype=object)  # for each stored entry
        self.folder_at_upgrade: Sequence[str] = ()  # the sets of dependencies that count for format 1's launches

        entries = self._entries_of_plan()
        fit_numbers = group_numbers(entries, FIT_COLUMNS)
        matcher = PassMatcher(invocation, stored, run)
        self._fits = [matcher.fit_of(entry) for entry in entries.iloc[first_of_each(fit_numbers)].to_dict("records")]
        entries = self._check_fits(entries, fit_numbers)
        self._later_readings = entries[entries["is_later"] & entries["is_read_alike"]]
        self._launches = entries[~entries["is_later"]]  # those with no objection so far

        self._check_hosts()
        self._check_keys()
        self._check_dependencies()
        self._check_format1_variables()
        self._check_timeout()
        self._check_cutoff()
        self._check_overlap()
        self._check_fresh(remeasured)
        self._check_misread_output()
        self._check_partial_traces()

    def chosen(self) -> pd.DataFrame:
        """Return the launches that count: for each point, device and pass, the repeats of its latest measurement."""
        launches = self._launches
        return latest_repeats(self._stored, launches[launches["repeat"] < launches["max_repeats"]])

    def later_readings_of(self, launches: pd.DataFrame) -> pd.DataFrame:
        """Return the stored later reading that the run asks for, for those of the launches that have one."""
        readings = self._later_readings
        readings = readings[is_among(readings["launch_id"], launches["launch_id"])]
        # Where a launch has several, one that knew the decimal marks goes before one that had to guess them.
        knew_decimals = holds_for(readings["options"], lambda options: DECIMALS in settings_in(options))
        return readings.iloc[np.argsort(knew_decimals, kind="stable")].drop_duplicates("launch_id", keep="last")

    def object_to(self, launches: pd.DataFrame, objection: Any) -> None:
        """Rule some launches out. `objection` is one for all, or one for each, of which None lets a launch stay."""
        if launches.empty:
            return
        self.objections[launches.index] = objection
        self._launches = self._launches[pd.isna(self.objections[self._launches.index])]

    def wanted_pass(self, fit_number: int) -> Pass:
        """Return the pass that a launch counts towards, given its column `fit`."""
        wanted = self._fits[fit_number].wanted
        assert wanted
        return wanted

    def is_here(self, entry: Entry) -> bool:
        """Return whether an entry is of the device that this run measures on."""
        return is_of_this_device(self._invocation, entry)

    # ---- The point, the pass and its settings ----

    def _entries_of_plan(self) -> pd.DataFrame:
        """Return the entries of the plan's points, apart from imported ones and those of confirmations."""
        entries = self._stored.entries
        position = positions_in(entries["point_id"], self._plan.id_column)
        is_of_a_campaign = ~(entries["is_imported"] | entries["is_confirmation"]).to_numpy()
        entries = entries.assign(point=position)[(position >= 0) & is_of_a_campaign]
        lacks_key = np.asarray(self._key_by_revision.is_null().to_numpy(zero_copy_only=False))
        is_format1 = lacks_key[entries["revision"].cat.codes]
        return entries.assign(is_format1=is_format1, format1_run=np.where(is_format1, entries["order"], -1))

    def _check_fits(self, entries: pd.DataFrame, fit_numbers: pd.Series) -> pd.DataFrame:
        """Object to the entries that do not fit, and return the others with the columns of their fit."""

        def by_entry(field_of: Callable[[Fit], object], dtype: type) -> np.ndarray:
            by_fit: np.ndarray = np.array([field_of(fit) for fit in self._fits], dtype=dtype)
            return np.asarray(by_fit[fit_numbers])

        self.objections[entries.index] = by_entry(lambda fit: fit.objection, object)
        entries = entries.assign(
            fit=fit_numbers,
            is_here=by_entry(lambda fit: fit.is_here, bool),
            is_read_alike=by_entry(lambda fit: fit.is_read_alike, bool),
            max_repeats=by_entry(lambda fit: fit.wanted.repeats if fit.wanted else 0, int),
        )
        return entries[by_entry(lambda fit: fit.objection is None, bool)]

    def _check_hosts(self) -> None:
        """Object to the launches that were brought home from a host, since only it can tell whether they still hold."""
        if not any(run.host for run in self._stored.runs):
            return
        is_of_host = hosts_of(self._launches, self._stored.runs) != ""
        self.object_to(self._launches[is_of_host], "the stored results are from `hosts`")

    # ---- The spec ----

    @cached_property
    def _revisions(self) -> Any:
        """Return the distinct stored revisions. Each is a key, and after dots the ids of its sets of dependencies."""
        return as_text_array(self._stored.entries["revision"].cat.categories)

    @cached_property
    def _key_by_revision(self) -> Any:
        """Return the key in each revision, or null for one of format 1, which is shorter or has a dash."""
        keys = pc.utf8_slice_codeunits(self._revisions, 0, KEY_LENGTH)
        has_full_length = pc.equal(pc.utf8_length(keys), KEY_LENGTH)
        has_dash = pc.match_substring(keys, "-")
        return pc.if_else(pc.and_(has_full_length, pc.invert(has_dash)), keys, None)

    def _check_keys(self) -> None:
        """Object to the launches whose spec was not the one that their point has today."""
        launches = self._launches
        stored_keys = self._key_by_revision.take(launches["revision"].cat.codes.to_numpy())
        todays_keys = as_text_array(self._plan.keys).take(launches["point"].to_numpy())
        is_same = pc.equal(stored_keys, todays_keys).fill_null(False).to_numpy(zero_copy_only=False)
        is_format1 = launches["is_format1"].to_numpy()
        if is_format1.any():
            is_same[is_format1] = self._have_todays_format1_revision(launches[is_format1])

        changed = launches[~is_same]
        objection_by_run = {run_id: self._why_spec_differs(run_id) for run_id in changed["run_id"].unique()}
        self.object_to(changed, changed["run_id"].astype(object).map(objection_by_run).to_numpy())

    def _have_todays_format1_revision(self, launches: pd.DataFrame) -> Mask:
        revisions = OldRevisions(self._invocation)
        positions, point_of_launch = np.unique(launches["point"], return_inverse=True)
        todays_hashes = np.array(revisions.of(self._plan.take(positions)), dtype=object)[point_of_launch]

        parts = launches["revision"].astype(object).str.partition("-")
        is_same = parts[0].to_numpy(dtype=object) == todays_hashes
        if self._invocation.setup and self._invocation.campaign.builds:
            has_same_compilers = parts[2].to_numpy(dtype=object) == revisions.compilers
            is_same &= has_same_compilers | ~launches["is_here"].to_numpy()  # another machine has its own
        return np.asarray(is_same)

    def _why_spec_differs(self, run_id: str) -> str:
        """Return which files and keys have changed since an earlier run, as far as its record tells."""
        earlier = self._stored.run_by_id.get(run_id)
        if not earlier or not earlier.config:
            return "what it is given has changed"
        changed_keys = differences.changed_keys(earlier, self._run)
        names = differences.changed_files([earlier, self._run]) + [key for key in changed_keys if key in _KEYS_OF_SPEC]
        if earlier.machine.get("container") != self._run.machine.get("container") and "container" not in names:
            names.append("the container's image")
        if names:
            return have_changed(names)
        if "derive" in changed_keys:
            return have_changed(["derive"])
        return have_changed(["what it is given"])

    # ---- What else the launch depended on ----

    def _check_dependencies(self) -> None:
        """Object to the launches that read a file, a variable or a tool which has changed since."""
        self._invocation.watcher.present.outputs.limit_to(set(self._plan.keys))
        launches = self._launches
        groups, group_of_launch = self._dependency_groups(launches)
        is_here = launches["is_here"].to_numpy()
        for vantage, is_in_view in ((self._invocation.vantage, is_here), (Vantage.OTHER_DEVICE, ~is_here)):
            objections = self._objections_to_groups(groups, np.unique(group_of_launch[is_in_view]), vantage)
            if objections.any():
                self.object_to(launches[is_in_view], objections[group_of_launch[is_in_view]])

    def _dependency_groups(self, launches: pd.DataFrame) -> tuple[list[list[str]], np.ndarray]:
        """Return the distinct groups of sets that launches depend on, and for each launch the number of its group."""
        after_keys = pc.utf8_slice_codeunits(self._revisions, KEY_LENGTH + 1).dictionary_encode()
        groups: list[list[str]] = [text.split(".") if text else [] for text in after_keys.dictionary.to_pylist()]
        group_of_launch = after_keys.indices.to_numpy()[launches["revision"].cat.codes]

        is_format1 = launches["is_format1"].to_numpy()
        if is_format1.any():
            self.folder_at_upgrade = self._format1_dependencies(launches[is_format1])
            group_of_launch = np.where(is_format1, len(groups), group_of_launch)
            groups.append(list(self.folder_at_upgrade))
        return groups, group_of_launch

    def _objections_to_groups(self, groups: list[list[str]], numbers: np.ndarray, vantage: Vantage) -> np.ndarray:
        """Return the first change to each group, or None. Only the groups with these numbers are looked at."""
        set_ids = {set_id for number in numbers for set_id in groups[number]}
        changes_by_set = self._invocation.watcher.present.changes(set_ids, vantage)
        objections = np.full(len(groups), None, dtype=object)
        for number in numbers:
            changes = (change for set_id in groups[number] for change in changes_by_set[set_id])
            objections[number] = next(changes, None)
        return objections

    def _format1_dependencies(self, launches: pd.DataFrame) -> Sequence[str]:
        """Return the sets that count for format 1's launches. The first run to meet them decides for good."""
        runs = self._stored.runs
        for run in reversed(runs):
            if run.folder_at_upgrade:
                return run.folder_at_upgrade
        latest = next((run for run in reversed(runs) if run.format == 1 and run.config), runs[0])
        plan = self._plan.take(np.unique(launches["point"]))
        return stand_in_dependencies(self._invocation, plan, launches, latest)

    def _check_format1_variables(self) -> None:
        launches = self._launches[self._launches["is_format1"] & self._launches["is_here"]]
        for run_id in launches["run_id"].unique():
            variables = changed_variables(self._stored.run_by_id.get(run_id), self._invocation)
            if variables:
                self.object_to(launches[launches["run_id"] == run_id], have_changed(variables))

    # ---- The time limits, overlap, --fresh, and the mistakes of earlier releases ----

    def _check_timeout(self) -> None:
        """Object to the launches that might end otherwise under today's limit."""
        stored = self._stored
        launches = self._launches
        limit = self._invocation.campaign.timeout or np.inf
        limit_then = self._limits_then("timeout")

        timed_out = (launches["status"] == Status.TIMEOUT).to_numpy()
        has_more_time = (limit > limit_then) | (limit == np.inf)
        if self._invocation.campaign.service:  # with no timeout, it is the service that has run past its own
            has_more_time = (limit > limit_then) | self._has_service_more_time()
        self.object_to(launches[timed_out & has_more_time], "timeout is longer")

        with_less_time = launches[is_launched(launches) & ~timed_out & (limit < limit_then)]
        if len(with_less_time):
            seconds = launch_seconds(stored.store, stored.rows[stored.rows_of(with_less_time)])
            ended_in_time = seconds.reindex(with_less_time["launch_id"].astype(object)).to_numpy() <= limit
            self.object_to(with_less_time[~ended_in_time], "timeout is shorter")

    def _has_service_more_time(self) -> Mask:
        """Return for each launch that is left whether its service would now have longer to get ready."""
        stored = self._stored
        limit_by_run = np.array([_service_limit_of(stored.run_by_id.get(run_id)) for run_id in stored.run_ids])
        return np.asarray(_service_limit_of(self._run) > limit_by_run[self._launches["order"]])

    def _check_cutoff(self) -> None:
        """Object to the launches that were cut off sooner than they would be today."""
        was_cut = (self._launches["status"] == Status.CUT).to_numpy()
        if was_cut.any():
            has_more_time = (self._invocation.campaign.cutoff or np.inf) > self._limits_then("cutoff")
            has_no_limit = not self._invocation.campaign.cutoff
            self.object_to(self._launches[was_cut & (has_more_time | has_no_limit)], "cutoff is higher")

    def _limits_then(self, key: str) -> np.ndarray:
        """Return the value of `timeout` or `cutoff` in the run of each launch that is left."""
        stored = self._stored
        limit_by_run = np.array([_limit_of(stored.run_by_id.get(run_id), key) for run_id in stored.run_ids])
        return np.asarray(limit_by_run[self._launches["order"]])

    def _check_overlap(self) -> None:
        """Object to the launches that had a busier host, if the campaign now uses the gaps between their calls."""
        uses_gaps = [bool(fit.wanted and settings_in(fit.wanted.options).get("timeline")) for fit in self._fits]
        if not any(uses_gaps):
            return
        launches = self._launches[np.array(uses_gaps)[self._launches["fit"]]]
        noted = details.read(self._stored.store, details.SideTable.LAUNCHES, launches["launch_id"].unique())
        overlapped = noted.loc[noted["overlapped"].eq(True), "launch_id"]
        self.object_to(launches[is_among(launches["launch_id"], overlapped)], "the gaps between calls now count")

    def _check_fresh(self, remeasured: Collection[str]) -> None:
        """Object to what --fresh has replaced, in this run or in an earlier one, even if that was interrupted."""
        if self._run.is_fresh:
            self._object_to_launches_before(self._run, remeasured)

        latest_by_plan = {  # the latest of several runs with the same points has replaced all that the others did
            run.plan: run
            for run in self._stored.runs
            if run.is_fresh and run.label == self._run.label and run.run_id != self._run.run_id and not run.host
        }
        if not latest_by_plan:
            return
        todays_keys = dict(zip(self._plan.ids, self._plan.keys, strict=True))
        for run in latest_by_plan.values():
            record = read_record(self._stored.store, run)
            # A search has set aside all the points of its space, and not only those that it went on to choose.
            roles = (PointRole.PLANNED, PointRole.STALE) if run.budget else (PointRole.PLANNED,)
            points = record.points[record.has_role(*roles)]
            has_todays_key = points["key"] == points["point_id"].map(todays_keys)
            self._object_to_launches_before(run, points.loc[has_todays_key, "point_id"])

    def _object_to_launches_before(self, fresh_run: Run, point_ids: Collection[str]) -> None:
        launches = self._launches
        is_earlier = holds_for(launches["run_id"], lambda run_id: run_id < fresh_run.run_id)
        is_replaced = is_earlier & launches["is_here"] & is_among(launches["point_id"], point_ids)
        self.object_to(launches[is_replaced], "--fresh was given")

    def _check_misread_output(self) -> None:
        objections = misread_output.objections(self._stored, self._launches, self.wanted_pass)
        if objections:
            launches = self._launches[is_among(self._launches["launch_id"], objections)]
            self.object_to(launches, [objections[launch_id] for launch_id in launches["launch_id"]])

    def _check_partial_traces(self) -> None:
        self.object_to(self._launches[partial_traces.were_ranked(self._launches)], partial_traces.OBJECTION)


def _service_limit_of(run: Run | None) -> float:
    """Return the seconds that a run gave a service to get ready, or 0 if it had none or its record is lost."""
    section = run.config.get("service") if run and run.config else None
    if not section:
        return 0
    return value_of(section.get("timeout", DEFAULT_TIMEOUT_SECONDS)) or np.inf


def _limit_of(run: Run | None, key: str) -> float:
    """Return one of a run's limits on a launch, or infinity if it had none or its record is lost."""
    if not run or not run.config:
        return np.inf
    return value_of(run.config.get(key)) or np.inf
