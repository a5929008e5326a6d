"""A campaign, joined to its store and its machine: all that can be checked before anything is written or launched."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sweeper.build.revisions import Revisions
from sweeper.build.specs import BuildSpecs
from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError, under
from sweeper.gpu.devices import visible_gpus
from sweeper.gpu.toolkit import find_tool
from sweeper.measure import provenance, static
from sweeper.measure.options import options_of
from sweeper.measure.setup import Setup, arch_for, choose_setup, possible_passes
from sweeper.measure.tools import Experience
from sweeper.model import Point, Value, point_id
from sweeper.passes import KINDS
from sweeper.planning.earlier import earlier_ranks
from sweeper.planning.goal import goal_of
from sweeper.profilers import metrics
from sweeper.space.space import Indices
from sweeper.store.folder import Store
from sweeper.store.plans import plan_name
from sweeper.store.records import PassSet, Run
from sweeper.store.stored import profilers_used

_AT_ONCE = 50_000


@dataclass(frozen=True)
class Plan:
    """Some points of the space. Their values are left out, since there may be millions."""

    indices: Indices
    ids: list[str]
    revisions: list[str]

    def __len__(self) -> int:
        return len(self.indices)

    def take(self, at: Indices) -> "Plan":
        return Plan(self.indices[at], [self.ids[i] for i in at], [self.revisions[i] for i in at])

    @property
    def revision_by_id(self) -> pd.Series:
        return pd.Series(self.revisions, self.ids, dtype=object)


class Invocation:
    def __init__(self, campaign: Campaign, out: str | Path | None, *, here: bool = True, strict: bool = True) -> None:
        """Unless `here`, other machines do the measuring. Unless `strict`, tools and sources need not be there."""
        self.campaign = campaign
        self.store = Store(Path("outputs", campaign.name) if out is None else out)
        gpus = visible_gpus() if here else []
        self.past = Experience(profilers_used(self.store) if gpus and self.store.runs else {})
        measured_on = {device for device, _ in self.past.used}
        self.gpus = sorted(
            gpus, key=lambda gpu: gpu.model not in measured_on
        )  # among mixed cards, a store keeps its own
        self.specs = BuildSpecs(campaign, arch_for(campaign, self.gpus), strict=strict)
        self.revisions = Revisions(self.specs, with_compilers=here)
        with under(campaign.source):
            metrics.requested(campaign)
            self.setup: Setup | None = choose_setup(self.specs, self.gpus, self.past, strict=strict) if here else None
            self.pass_sets = (
                [PassSet(self.setup.device, self.setup.passes)] if self.setup else possible_passes(campaign)
            )
            earlier_ranks(campaign)
            first = self.values(np.arange(1))[0]
            static.impossible(campaign, first, self.specs.arch)
            if strict:
                self.revisions.of(first)
            if strict and here:
                self._check_prefix(first)
        self.layout = self.store.layout_for(campaign.space.parameters, campaign.partition_by)

    def _check_prefix(self, values: dict[str, Value]) -> None:
        word = self.campaign.prefix.words[0] if self.campaign.prefix.words else None
        if word and word.names <= values.keys() and not word.spliced:
            if Path(name := word.render(values)).name == name and not find_tool(name):
                raise SweeperError(f"prefix: the program '{name}' is not on PATH.")
            self.revisions.locate(name, "prefix")

    def values(self, indices: Indices) -> list[dict[str, Value]]:
        columns = self.campaign.space.columns(indices)
        rows = zip(*columns.values(), strict=True) if columns else [()] * len(indices)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def plan(self, indices: Indices | None = None) -> Plan:
        plan = Plan(np.arange(len(self.campaign.space)) if indices is None else indices, [], [])
        parameters = self.campaign.parameters
        with under(self.campaign.source):
            for start in range(0, len(plan), _AT_ONCE):
                for values in self.values(plan.indices[start : start + _AT_ONCE]):
                    plan.ids.append(point_id({name: values[name] for name in parameters}))
                    plan.revisions.append(self.revisions.of(values))
        return plan

    def points(self, plan: Plan) -> list[Point]:
        return list(map(Point, self.values(plan.indices), plan.ids, plan.revisions))

    def own_share(self, plan: Plan) -> Plan:
        if not self.campaign.shard:
            return plan
        index, count = self.campaign.shard
        return plan.take(np.flatnonzero([int(each, 16) % count == index for each in plan.ids]))

    def record(self, plan: Plan) -> Run:
        """What later commands need to know, since they do not have the campaign."""
        campaign = self.campaign
        return Run(
            self.store.new_run_id(),
            self.layout,
            campaign.name,
            label=campaign.label,
            config=campaign.resolved,
            goal=goal_of(campaign),
            options={name: options_of(campaign, kind) for name, kind in KINDS.items()},
            least_repeats=campaign.repeats.min,
            arch=self.setup.arch if self.setup else None,
            pass_sets=self.pass_sets,
            plan=plan_name(plan.ids, plan.revisions),
            machine=provenance.describe_machine(self.specs, self.setup),
        )
