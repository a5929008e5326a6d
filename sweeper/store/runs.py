"""The records under runs/ and nodes/, and their JSON."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from sweeper.model import Goal, Pass
from sweeper.passes import KINDS
from sweeper.store.layout import FORMAT, Layout

Json = dict[str, Any]


@dataclass(frozen=True)
class PassSet:
    """The passes that complete a point on one device or, where that is None, on any."""

    device: str | None
    passes: Sequence[Pass]


class RunKind(str, Enum):
    """What made a run. The values are stored."""

    CAMPAIGN = "campaign"
    IMPORT = "import"
    MERGE = "merge"
    SUITE_FILE = "suite_file"  # one dated file within an import, which is a run of its own in the history
    ADDITION = "addition"  # counters that `explain --measure` has added to another run

    @property
    def decides(self) -> bool:
        """Return whether such a run says what counts in its store from then on."""
        return self not in (RunKind.SUITE_FILE, RunKind.ADDITION)


class Part(NamedTuple):
    """A run's record as it stood when its store was merged with another. The last two name files under plans/."""

    run_id: str
    plan: str | None
    launches: str | None


@dataclass(frozen=True)
class Run:
    """One invocation of `run`, `import`, `merge` or `explain --measure`."""

    run_id: str
    layout: Layout
    name: str = ""
    label: str = ""
    sweeper: str = ""
    format: int = FORMAT
    kind: RunKind = RunKind.CAMPAIGN

    plan: str | None = None  # names the file of its points, under plans/
    launches: str | None = None  # names the file of the stored launches that it counts
    differences: Sequence[str] = ()  # between the parts that it has taken over

    config: Mapping[str, Any] | None = None  # the resolved campaign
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
    requeues: int | None = None

    adds_to: str | None = None  # of an addition: the run that it belongs to
    parts: Sequence[Part] = ()  # of a merge
    merged: bool = False  # a merge has brought it from another store; in format 1, a merge has touched its store

    imported: Sequence[str] = ()  # the files
    origins: Mapping[str, str] = field(default_factory=dict)  # by point_id, where its parameters were guessed
    per: Sequence[str] = ()  # of an import: the parameters that define the problem
    former_names: Mapping[str, str] | None = None  # of an import that has been edited: what each parameter was called

    options: Mapping[str, str] = field(default_factory=dict)  # format 1: what it asked of each pass
    folder_at_upgrade: Sequence[str] = ()  # the sets of dependencies that stand in for those of format 1's launches

    @property
    def passes(self) -> list[Pass]:
        return [pass_ for pass_set in self.pass_sets for pass_ in pass_set.passes]

    def to_json(self) -> Json:
        stored = {name: value for name, value in vars(self).items() if value and name not in ("layout", "pass_sets")}
        stored |= {"parameters": self.layout.parameters, "partition_by": self.layout.partition_by}
        if self.former_names is not None:
            stored["former_names"] = self.former_names
        if self.goal:
            stored["goal"] = vars(self.goal)
        if self.pass_sets:
            stored["ways"] = [{"device": s.device, "passes": list(map(_pass_json, s.passes))} for s in self.pass_sets]
        return stored

    @classmethod
    def from_json(cls, stored: Json) -> "Run":
        values = _known(cls, stored)
        values["format"] = stored.get("format", 1)  # format 1 left it out of the runs that an edit had dropped
        values["kind"] = RunKind(stored["kind"]) if "kind" in stored else _kind_in_format_1(stored)
        values["layout"] = Layout(stored["parameters"], tuple(stored["partition_by"]))
        values["goal"] = Goal(**_known(Goal, stored["goal"])) if "goal" in stored else None
        values["pass_sets"] = [
            PassSet(way["device"], list(map(_pass, way["passes"]))) for way in stored.get("ways", ())
        ]
        values["parts"] = [Part(*part) for part in stored.get("parts", ())]
        return cls(**values)


def _kind_in_format_1(stored: Json) -> RunKind:
    if "goal" in stored:
        return RunKind.CAMPAIGN
    return RunKind.IMPORT if "imported" in stored else RunKind.ADDITION


@dataclass(frozen=True)
class Node:
    """One task of a cluster job."""

    run_id: str
    task: int
    sweeper: str = ""
    machine: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()  # warnings, for the process that follows the jobs
    finished: bool = False
    error: str | None = None

    def to_json(self) -> Json:
        return {name: value for name, value in vars(self).items() if value or name == "task"}

    @classmethod
    def from_json(cls, stored: Json) -> "Node":
        return cls(**_known(cls, stored))


def _known(record: Any, stored: Json) -> Json:
    return {key.name: stored[key.name] for key in dataclasses.fields(record) if key.name in stored}


def _pass_json(pass_: Pass) -> Json:
    return {"name": pass_.name, **{name: value for name, value in vars(pass_).items() if name != "kind"}}


def _pass(stored: Json) -> Pass:
    return Pass(
        KINDS[stored["name"]], stored["profiler"], stored["options"], stored["repeats"], tuple(stored["metrics"])
    )
