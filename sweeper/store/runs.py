"""These are the records under runs/ and nodes/. The names of their fields are the keys of the stored JSON."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sweeper.model import Goal, Pass, TextEnum
from sweeper.passes import KINDS
from sweeper.store.layout import FORMAT, Layout

Json = dict[str, Any]

_PASS_SETS_KEY = "ways"  # what the format calls `Run.pass_sets`


@dataclass(frozen=True)
class PassSet:
    """These passes complete a point on one device or, where that is None, on any."""

    device: str | None
    passes: Sequence[Pass]

    def to_json(self) -> Json:
        return {"device": self.device, "passes": [_pass_to_json(pass_) for pass_ in self.passes]}

    @classmethod
    def from_json(cls, stored: Json) -> "PassSet":
        return cls(stored["device"], [_pass_from_json(pass_) for pass_ in stored["passes"]])


class RunKind(TextEnum):
    """A run's kind says what made it. Its text is stored."""

    CAMPAIGN = "campaign"
    IMPORT = "import"
    MERGE = "merge"
    GATHERING = "gathering"  # a `run` with `hosts`, at home. It measures nothing, and names the runs of its hosts
    SUITE_FILE = "suite_file"  # one dated file within an import, which is a run of its own in the history
    ADDITION = "addition"  # what `explain --measure` or `history --confirm` has measured for another run

    @property
    def decides(self) -> bool:
        """Return whether such a run says what counts in its store from then on."""
        return self not in (RunKind.SUITE_FILE, RunKind.ADDITION)


@dataclass(frozen=True)
class Part:
    """A part is a run's record as it stood when its store was merged with another."""

    run_id: str
    plan: str | None  # these two name files under plans/, as those of a run do
    launches: str | None
    host: str = ""  # that it answers for
    budget: int | None = None  # of a host's search, unless that has only been carried

    def to_json(self) -> list[Any]:
        tables = [self.run_id, self.plan, self.launches]
        return [*tables, self.host, self.budget] if self.host else tables


class Standing(TextEnum):
    """A standing says how a host's latest run counts in a gathering. Its text is stored."""

    CURRENT = "current"  # it answers the gathering's own request
    CARRIED = "carried"  # it answers an earlier one, which differed only in its choice of points
    STALE = "stale"  # it answers one that differed in more


@dataclass(frozen=True)
class Run:
    """A run is one invocation of `run`, `import`, `merge`, `explain --measure` or `history --confirm`."""

    run_id: str
    layout: Layout
    name: str = ""
    label: str = ""  # a merge stores none; see `merge_runs.as_it_stands`
    sweeper: str = ""  # the release that wrote it
    format: int = FORMAT
    kind: RunKind = RunKind.CAMPAIGN

    plan: str | None = None  # names the file of its points, under plans/
    launches: str | None = None  # names the file of the stored launches that it counts
    differences: Sequence[str] = ()  # between the parts that it has taken over

    config: Mapping[str, Any] | None = None  # the resolved campaign
    campaign_file: str = ""  # the file that it was read from, if any
    hidden: Mapping[str, str] = field(default_factory=dict)  # a fingerprint of each value of `env` that is not kept
    goal: Goal | None = None
    least_repeats: int = 1
    arch: str | None = None
    pass_sets: Sequence[PassSet] = ()  # any one of them completes a point
    blocked: Sequence[str] = ()  # passes that were wanted, but could not run
    budget: int | None = None  # of a search, over all its problems
    is_fresh: bool = False  # no earlier launch of its points counts again
    machine: Mapping[str, Any] = field(default_factory=dict)  # provenance
    keeps_output_apart: bool = False  # from a profiler's words; the runs of earlier releases did not

    shard: Sequence[int] = ()  # its number, and how many there are
    outdates: Sequence[str] = ()  # the other shards that were run before the campaign last changed
    awaits: Sequence[str] = ()  # the earlier runs whose queued tasks have some of its points
    job_name: str | None = None
    scheduler: str | None = None  # that was given the jobs of this name
    requeues: int | None = None

    adds_to: str | None = None  # of an addition of counters: the run that it belongs to
    confirms: Sequence[str] = ()  # of an addition that is a confirmation: the launches that it makes again
    parts: Sequence[Part] = ()  # of a merge
    merged: bool = False  # a merge has brought it from another store; in format 1, a merge has touched its store

    host: str = ""  # the entry of `hosts` that it was made on and brought home from
    asked_hosts: Sequence[str] = ()  # of a gathering
    host_runs: Mapping[str, str] = field(default_factory=dict)  # of a gathering: by host, the id of its latest run
    standings: Mapping[str, str] = field(default_factory=dict)  # and the Standing of that run
    missed_files: Sequence[str] = ()  # of a gathering: each that a host looked for and was not sent, with the cause

    imported: Sequence[str] = ()  # the files
    origins: Mapping[str, str] = field(default_factory=dict)  # by point_id, where its parameters were guessed
    per: Sequence[str] = ()  # of an import: the parameters that define the problem
    former_names: Mapping[str, str] | None = None  # of an import that has been edited: what each parameter was called

    options: Mapping[str, str] = field(default_factory=dict)  # format 1: what it asked of each pass
    folder_at_upgrade: Sequence[str] = ()  # the sets of dependencies that stand in for those of format 1's launches

    @property
    def decides(self) -> bool:
        """Return whether it says what counts in its store from then on. A host's run does so only on that host."""
        return self.kind.decides and not self.host

    @property
    def passes(self) -> list[Pass]:
        """Return the passes of all its pass sets."""
        return [pass_ for pass_set in self.pass_sets for pass_ in pass_set.passes]

    def to_json(self) -> Json:
        """Return the run as it is stored, which is without the fields that are empty."""
        stored = {name: value for name, value in vars(self).items() if value and name not in ("layout", "pass_sets")}
        stored["parameters"] = self.layout.parameters
        stored["partition_by"] = self.layout.partition_by
        if self.former_names is not None:  # an empty one says that the import had no parameters
            stored["former_names"] = self.former_names
        if self.goal:
            stored["goal"] = vars(self.goal)
        if self.parts:
            stored["parts"] = [part.to_json() for part in self.parts]
        if self.pass_sets:
            stored[_PASS_SETS_KEY] = [pass_set.to_json() for pass_set in self.pass_sets]
        return stored

    @classmethod
    def from_json(cls, stored: Json) -> "Run":
        """Return a stored run of any format."""
        values = _known_fields(cls, stored)
        values["format"] = stored.get("format", 1)  # format 1 left it out of the runs that an edit had dropped
        values["kind"] = RunKind(stored["kind"]) if "kind" in stored else _kind_in_format_1(stored)
        if values["kind"] is RunKind.MERGE:  # some releases stored a part's label here, which outlives a dropped part
            values["label"] = ""
        values["layout"] = Layout(stored["parameters"], tuple(stored["partition_by"]))
        values["goal"] = Goal(**_known_fields(Goal, stored["goal"])) if "goal" in stored else None
        values["pass_sets"] = [PassSet.from_json(pass_set) for pass_set in stored.get(_PASS_SETS_KEY, ())]
        values["parts"] = [Part(*part) for part in stored.get("parts", ())]
        return cls(**values)


def _kind_in_format_1(stored: Json) -> RunKind:
    """Return the kind of a run that did not record it, by the fields that it has."""
    if "goal" in stored:
        return RunKind.CAMPAIGN
    if "imported" in stored:
        return RunKind.IMPORT
    return RunKind.ADDITION


@dataclass(frozen=True)
class Node:
    """This is the record of one task of a cluster job: where it ran, and how it ended."""

    run_id: str
    task: int
    sweeper: str = ""  # the release that wrote it
    machine: Mapping[str, Any] = field(default_factory=dict)  # provenance
    notes: Sequence[str] = ()  # warnings, for the process that follows the jobs
    finished: bool = False
    error: str | None = None

    def to_json(self) -> Json:
        """Return the record as it is stored, which is without the fields that are empty. Task 0 is not empty."""
        return {name: value for name, value in vars(self).items() if value or name == "task"}

    @classmethod
    def from_json(cls, stored: Json) -> "Node":
        return cls(**_known_fields(cls, stored))


def _known_fields(record_class: Any, stored: Json) -> Json:
    """Return the stored values that a dataclass has fields for. Another release may have stored more."""
    names = [known.name for known in dataclasses.fields(record_class)]
    return {name: stored[name] for name in names if name in stored}


def _pass_to_json(pass_: Pass) -> Json:
    return {
        "name": pass_.name,
        "profiler": pass_.profiler,
        "options": pass_.options,
        "repeats": pass_.repeats,
        "metrics": pass_.metrics,
    }


def _pass_from_json(stored: Json) -> Pass:
    return Pass(
        kind=KINDS[stored["name"]],
        profiler=stored["profiler"],
        options=stored["options"],
        repeats=stored["repeats"],
        metrics=tuple(stored["metrics"]),
    )
