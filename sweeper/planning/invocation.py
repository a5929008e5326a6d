"""A campaign, joined to its store and its machine: all that can be checked before anything is written or launched."""

import os
from functools import cached_property
from pathlib import Path

import numpy as np

from sweeper.build.steps import Workshop
from sweeper.config import secrets
from sweeper.config.schema import Campaign
from sweeper.config.template import Values
from sweeper.dependencies.dependency import Vantage
from sweeper.dependencies.files import ABSENT, content_hash
from sweeper.dependencies.places import Places
from sweeper.dependencies.present import Present, Surroundings
from sweeper.dependencies.variables import ambient_variables
from sweeper.dependencies.watcher import Watcher
from sweeper.errors import SweeperError, under
from sweeper.frames import Mask
from sweeper.gpu.devices import visible_gpus
from sweeper.gpu.toolkit import find_tool
from sweeper.measure import static
from sweeper.measure.function_worker import SEARCH_PATH, search_path_in_words
from sweeper.measure.setup import Setup
from sweeper.model import digest
from sweeper.planning import metrics, provenance
from sweeper.planning.goal import goal_of
from sweeper.planning.guidance import earlier_ranks
from sweeper.planning.launch_specs import LaunchSpecs
from sweeper.planning.pass_specs import static_spec
from sweeper.planning.points import Plan, PointColumns
from sweeper.planning.setups import arch_for, choose_setup, possible_passes, secrets_of
from sweeper.planning.tools import Experience
from sweeper.planning.wrappers.campaigns import check_wrappers
from sweeper.planning.wrappers.retyping import Request
from sweeper.space.space import Indices
from sweeper.specs.launch import PlannedPoint, keys_of
from sweeper.specs.places import Folders
from sweeper.store.entries import ENTRY_COLUMNS, Stored
from sweeper.store.folder import Store
from sweeper.store.runs import PassSet, Run
from sweeper.store.work import profilers_used

_SPECS_AT_ONCE = 50_000


def store_for(campaign: Campaign, out: str | Path | None) -> Store:
    return Store(Path("outputs", campaign.name)) if out is None else Store.at_out(out)


def _job_settings(campaign: Campaign) -> dict[str, str]:
    """Return a hash of the lines that a job runs before sweeper, and of the files that they name."""
    lines = campaign.executor.get("setup")
    if not lines:
        return {}
    text = "\n".join(map(str, lines)) if isinstance(lines, list) else str(lines)
    paths = [campaign.root / os.path.expanduser(word.strip("'\";")) for word in text.split()]  # noqa: PTH111
    return {"executor.setup": digest(text, *map(content_hash, filter(os.path.isfile, paths)))}


class Invocation:
    """One use of a campaign, on this machine and with one store."""

    def __init__(self, campaign: Campaign, out: str | Path | None, *, here: bool = True, strict: bool = True) -> None:
        """Unless `here`, other machines do the measuring. Unless `strict`, tools and sources need not be there."""
        self.campaign = campaign
        self.store = store_for(campaign, out)
        self.variables = ambient_variables(campaign.env)
        self.job_settings = {} if here else _job_settings(campaign)
        gpus = visible_gpus() if here else []
        with under(campaign.source):
            check_wrappers(campaign, Request.of(campaign, "run" if strict else "plan", out), gpus, here=here)
        has_past = bool(gpus and self.store.runs)
        self.past = Experience(profilers_used(Stored.read(self.store, ENTRY_COLUMNS)) if has_past else {})
        measured_on = {device for device, _ in self.past.used}
        self.gpus = sorted(
            gpus, key=lambda gpu: gpu.model not in measured_on
        )  # among mixed cards, a store keeps its own
        self.specs = LaunchSpecs(
            campaign, Folders(campaign.root, self.store.path), arch_for(campaign, self.gpus), strict=strict
        )
        with under(campaign.source):
            metrics.requested(campaign)
            self.setup: Setup | None = choose_setup(self.specs, self.gpus, self.past, strict=strict) if here else None
            self._possible_passes = [] if self.setup else possible_passes(campaign)
            earlier_ranks(campaign)
            first = PointColumns.in_space(campaign, np.arange(1))
            static.impossible(static_spec(campaign), first.values()[0], self.specs.arch)
            if strict and here:
                self._check_prefix(first.spelt_values()[0])
            if strict:
                self.specs.of(first)
        self.layout = self.store.layout_for(campaign.space.parameters, campaign.partition_by)

    def _check_prefix(self, values: Values) -> None:
        word = self.campaign.prefix.words[0] if self.campaign.prefix.words else None
        if word and word.names <= values.keys() and not word.spliced:
            name = word.render(values)
            if Path(name).name == name and not find_tool(name):
                raise SweeperError(f"prefix: the program '{name}' is not on PATH.")

    @property
    def pass_sets(self) -> list[PassSet]:
        """Return the ways in which a point can be completed: one on this machine, and several on a cluster."""
        return [PassSet(self.setup.device, self.setup.passes)] if self.setup else self._possible_passes

    # ---- What its launches inherit ----

    @property
    def vantage(self) -> Vantage:
        return Vantage.SAME_MACHINE if self.setup else Vantage.LOGIN_NODE

    @cached_property
    def watcher(self) -> Watcher:
        campaign = self.campaign
        surroundings = Surroundings(
            places=Places(campaign.root, self.store.path, campaign.ignore),
            variables=self.variables,
            search_path=self.specs.search_path,
            tool_version=self._tool_version,
            secrets=secrets_of(campaign),
            campaign_file=campaign.file,
            settings=self.job_settings,
        )
        return Watcher(self.store, Present(self.store, surroundings))

    def _tool_version(self, name: str) -> str:
        return search_path_in_words() if name == SEARCH_PATH else self.specs.builds.compilers.versions.get(name, ABSENT)

    @cached_property
    def workshop(self) -> Workshop:
        specs = self.specs
        campaign = self.campaign
        return Workshop(
            specs.folders, specs.arch, campaign.name, specs.sources, specs.builds.compilers, secrets_of(campaign)
        )

    # ---- Its points ----

    def plan(self, indices: Indices | None = None) -> Plan:
        """Return some points of the space; by default, all."""
        indices = np.arange(len(self.campaign.space)) if indices is None else indices
        return self.plan_of(PointColumns.in_space(self.campaign, indices), indices)

    def plan_of(self, columns: PointColumns, indices: Indices) -> Plan:
        keys = []
        with under(self.campaign.source):
            for start in range(0, columns.size, _SPECS_AT_ONCE):
                keys += keys_of(self.specs.of(columns.between(start, start + _SPECS_AT_ONCE)))
        return Plan(columns, indices, columns.ids(), keys)

    def points(self, plan: Plan) -> list[PlannedPoint]:
        return list(map(PlannedPoint, plan.columns.values(), plan.ids, plan.keys, self.specs.of(plan.columns)))

    def is_in_own_shard(self, plan: Plan) -> Mask:
        if not self.campaign.shard:
            return np.ones(len(plan), dtype=bool)
        number, count = self.campaign.shard
        return np.array([int(point_id, 16) % count == number for point_id in plan.ids], dtype=bool)

    def new_run(self) -> Run:
        """Return what later commands need to know of this invocation, since they do not have the campaign."""
        campaign = self.campaign
        return Run(
            self.store.new_run_id(),
            self.layout,
            campaign.name,
            label=campaign.label,
            config=campaign.resolved,
            hidden={name: secrets.fingerprint(name, campaign.env[name].text) for name in campaign.hidden},
            goal=goal_of(campaign),
            least_repeats=campaign.repeats.min,
            arch=self.setup.arch if self.setup else None,
            pass_sets=self.pass_sets,
            shard=campaign.shard or (),
            machine=provenance.describe_machine(self.specs, self.setup),
        )
