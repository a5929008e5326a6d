"""The records under runs/ and nodes/, and their JSON."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sweeper.model import Goal, Pass
from sweeper.passes import KINDS
from sweeper.store.layout import Layout

Json = dict[str, Any]


@dataclass(frozen=True)
class PassSet:
    """The passes that complete a point on one device or, where that is None, on any."""

    device: str | None
    passes: Sequence[Pass]


@dataclass(frozen=True)
class Run:
    """One invocation of `run` or `import`."""

    run_id: str
    layout: Layout
    name: str = ""
    label: str = ""
    sweeper: str = ""

    config: Mapping[str, Any] | None = None  # the resolved campaign
    goal: Goal | None = None
    options: Mapping[str, str] = field(default_factory=dict)  # by pass
    least_repeats: int = 1
    arch: str | None = None
    pass_sets: Sequence[PassSet] = ()  # any one of them completes a point
    blocked: Sequence[str] = ()  # passes that were wanted, but could not run
    plan: str | None = None  # names a file under plans/
    budget: int | None = None  # of a search, over all its problems
    job_name: str | None = None
    requeues: int | None = None
    machine: Mapping[str, Any] = field(default_factory=dict)  # provenance

    imported: Sequence[str] = ()  # the files
    origins: Mapping[str, str] = field(default_factory=dict)  # by point_id, where its parameters were guessed
    per: Sequence[str] = ()  # of an import: the parameters that define the problem
    merged: bool = False  # its store has been joined with another

    def to_json(self) -> Json:
        found = {name: value for name, value in vars(self).items() if value and name not in ("layout", "pass_sets")}
        found |= {"parameters": self.layout.parameters, "partition_by": self.layout.partition_by}
        if self.goal:
            found |= {"goal": vars(self.goal), "arch": self.arch}
            found["ways"] = [{"device": s.device, "passes": list(map(_pass_json, s.passes))} for s in self.pass_sets]
        return found

    @classmethod
    def from_json(cls, stored: Json) -> "Run":
        pass_sets = [PassSet(each["device"], list(map(_pass, each["passes"]))) for each in stored.get("ways", ())]
        goal = Goal(**_known(Goal, stored["goal"])) if "goal" in stored else None
        layout = Layout(stored["parameters"], tuple(stored["partition_by"]))
        return cls(**{**_known(cls, stored), "layout": layout, "goal": goal, "pass_sets": pass_sets})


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
    return {each.name: stored[each.name] for each in dataclasses.fields(record) if each.name in stored}


def _pass_json(pass_: Pass) -> Json:
    return {"name": pass_.name, **{name: value for name, value in vars(pass_).items() if name != "kind"}}


def _pass(stored: Json) -> Pass:
    return Pass(
        KINDS[stored["name"]], stored["profiler"], stored["options"], stored["repeats"], tuple(stored["metrics"])
    )
