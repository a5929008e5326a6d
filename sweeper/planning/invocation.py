"""This module joins a campaign to its store and its machine, and checks all it can before anything is written."""

import contextlib
import os
from functools import cached_property
from pathlib import Path

import numpy as np

from sweeper.build.steps import Workshop
from sweeper.config.schema import Campaign
from sweeper.config.template import Values
from sweeper.dependencies.dependency import Vantage
from sweeper.dependencies.files import ABSENT, content_hash
from sweeper.dependencies.jit_caches import LOCATION_VARIABLES
from sweeper.dependencies.places import Places
from sweeper.dependencies.todays_state import Surroundings, TodaysState
from sweeper.dependencies.variables import ambient_variables
from sweeper.dependencies.watcher import Watcher
from sweeper.errors import SweeperError, under
from sweeper.frames import Mask
from sweeper.gpu.devices import Gpu, visible_gpus
from sweeper.gpu.toolkit import find_tool
from sweeper.hashing import digest
from sweeper.measure import static
from sweeper.measure.compiling_worker import TRITON, triton_release
from sweeper.measure.function_worker import SEARCH_PATH, search_path_in_words
from sweeper.measure.setup import Setup
from sweeper.planning import metrics, provenance
from sweeper.planning.containers import runtimes_variables
from sweeper.planning.goal import goal_of
from sweeper.planning.hidden_values import fingerprints_of, secrets_of
from sweeper.planning.launch_specs import LaunchSpecs
from sweeper.planning.pass_specs import static_spec
from sweeper.planning.points import Plan, PointColumns
from sweeper.planning.profiler_choice import Experience
from sweeper.planning.program_finder import is_bare_name
from sweeper.planning.search_prior import earlier_ranks
from sweeper.planning.setups import arch_for, choose_setup, possible_passes
from sweeper.planning.shards import is_in_shard
from sweeper.planning.wrappers.campaigns import check_wrappers
from sweeper.planning.wrappers.typed_request import Request
from sweeper.space.space import Indices
from sweeper.specs.launch import PlannedPoint, keys_of
from sweeper.specs.places import Folders
from sweeper.store.completed_work import profilers_used
from sweeper.store.entries import ENTRY_COLUMNS, Stored
from sweeper.store.folder import Store
from sweeper.store.runs import PassSet, Run

# A plan keeps only the keys, so the specs of this many points are in memory at a time. The figure is a judgement.
_POINTS_PER_BATCH = 50_000


def store_for(campaign: Campaign, out: str | Path | None) -> Store:
    """Return the store that `--out` names, or by default the one under outputs/ that has the campaign's name."""
    if out is None:
        return Store(Path("outputs", campaign.name))
    return Store.at_out(out)


class Invocation:
    """An invocation is a campaign on this machine and with one store. Making one writes and launches nothing."""

    def __init__(self, campaign: Campaign, out: str | Path | None, *, here: bool = True, strict: bool = True) -> None:
        """Raise if the campaign cannot be run.

        With `here` false, other machines do the measuring, and `setup` is None. With `strict` false, as for
        `sweeper plan`, tools and sources need not be there.
        """
        self.campaign = campaign
        self.store = store_for(campaign, out)
        self.variables = ambient_variables(campaign.env)
        self.job_settings = runtimes_variables(campaign) | ({} if here else _job_settings(campaign))

        gpus = visible_gpus() if here else []
        with under(campaign.source):
            check_wrappers(campaign, Request.of(campaign, "run" if strict else "plan", out), gpus, here=here)
        self.experience = _experience_in(self.store) if gpus else Experience()
        self.gpus = _familiar_first(gpus, self.experience)
        folders = Folders(campaign.root, self.store.path)
        self.specs = LaunchSpecs(campaign, folders, arch_for(campaign, self.gpus), strict=strict)

        with under(campaign.source):
            metrics.requested(campaign)  # which raises if a metric is unknown
            self.setup: Setup | None = (
                choose_setup(self.specs, self.gpus, self.experience, strict=strict) if here else None
            )
            self._possible_passes = [] if here else possible_passes(campaign)
            earlier_ranks(campaign)  # which raises if `search.from` is of no use
            self._check_first_point(here=here, strict=strict)
        self.layout = self.store.layout_for(campaign.space.parameters, campaign.partition_by)

    def _check_first_point(self, *, here: bool, strict: bool) -> None:
        """Work out all that the first point is given, so that a mistake which every point shares shows at once."""
        first = PointColumns.in_space(self.campaign, np.arange(1))
        static.why_no_kernel_can_launch(static_spec(self.campaign), first.values()[0], self.specs.arch)
        if strict and here:
            self._check_prefix(first.program_values()[0])
        if strict:
            self.specs.of(first)

    def _check_prefix(self, values: Values) -> None:
        """Raise if the prefix starts a program that is not on PATH. One with a path is checked with the specs."""
        if not self.campaign.prefix.words or self.campaign.container:  # a container looks for it as it starts
            return
        first_word = self.campaign.prefix.words[0]
        if first_word.spliced or not first_word.names <= values.keys():
            return
        name = first_word.render(values)
        if is_bare_name(name) and not find_tool(name):
            raise SweeperError(f"prefix: the program '{name}' is not on PATH.")

    @property
    def pass_sets(self) -> list[PassSet]:
        """Return the ways in which a point can be completed: one on this machine, and several on a cluster."""
        if self.setup:
            return [PassSet(self.setup.device, self.setup.passes)]
        return self._possible_passes

    # ---- What its launches inherit ----

    @property
    def vantage(self) -> Vantage:
        """Return where this process stands, which decides how much it can check of what a launch depended on."""
        return Vantage.SAME_MACHINE if self.setup else Vantage.LOGIN_NODE

    @cached_property
    def watcher(self) -> Watcher:
        """Return the watcher that notes what launches depend on, and that knows the state of those things today."""
        campaign = self.campaign
        ignored = [*campaign.ignore, *LOCATION_VARIABLES] if campaign.function else campaign.ignore
        surroundings = Surroundings(
            places=Places(campaign.root, self.store.path, ignored),
            variables=self.variables,
            search_path=self.specs.finder.search_path,
            tool_version=self._tool_version,
            secrets=secrets_of(campaign),
            campaign_file=campaign.file,
            settings=self.job_settings,
        )
        return Watcher(self.store, TodaysState(self.store, surroundings))

    def _tool_version(self, name: str) -> str:
        if name == SEARCH_PATH:
            return search_path_in_words()
        if name == TRITON:
            return triton_release()
        return self.specs.builds.compilers.versions.get(name, ABSENT)

    @cached_property
    def workshop(self) -> Workshop:
        """Return what every build needs of this machine, besides its spec."""
        return Workshop(
            folders=self.specs.folders,
            arch=self.specs.arch,
            program_name=self.campaign.name,
            sources=self.specs.sources,
            compilers=self.specs.builds.compilers,
            secrets=secrets_of(self.campaign),
        )

    # ---- Its points ----

    def plan(self, indices: Indices | None = None) -> Plan:
        """Return the points that have these indices in the space, or by default all of its points."""
        if indices is None:
            indices = np.arange(len(self.campaign.space))
        return self.plan_of(PointColumns.in_space(self.campaign, indices), indices)

    def empty_plan(self) -> Plan:
        return self.plan(np.arange(0))

    def plan_of(self, columns: PointColumns, indices: Indices) -> Plan:
        """Return the points that have these values, which need not lie in the space."""
        keys = []
        with under(self.campaign.source):
            for start in range(0, columns.size, _POINTS_PER_BATCH):
                keys += keys_of(self.specs.of(columns.between(start, start + _POINTS_PER_BATCH)))
        return Plan(columns=columns, indices=indices, ids=columns.ids(), keys=keys)

    def references_of(self, plan: Plan) -> Plan:
        """Return the reference of each of a plan's points, in the same order."""
        return self.plan_of(*self.specs.references.as_references(plan.columns))

    def points(self, plan: Plan) -> list[PlannedPoint]:
        """Return a plan's points one by one, each with its spec."""
        return list(map(PlannedPoint, plan.columns.values(), plan.ids, plan.keys, self.specs.of(plan.columns)))

    def is_in_own_shard(self, plan: Plan) -> Mask:
        """Return which points belong to the campaign's shard."""
        return is_in_shard(self.campaign, plan)

    def new_run(self) -> Run:
        """Return what later commands need to know of this invocation, since they do not have the campaign."""
        campaign = self.campaign
        return Run(
            run_id=self.store.new_run_id(),
            layout=self.layout,
            name=campaign.name,
            label=campaign.label,
            config=campaign.resolved,
            campaign_file=campaign.file,
            hidden=fingerprints_of(campaign),
            goal=goal_of(campaign),
            least_repeats=campaign.repeats.min,
            arch=self.setup.arch if self.setup else None,
            pass_sets=self.pass_sets,
            shard=campaign.shard or (),
            machine=provenance.describe_machine(self.specs, self.setup),
        )


def _job_settings(campaign: Campaign) -> dict[str, str]:
    """Return a hash of the lines that a job runs before sweeper, and one of the template of its script."""
    settings = {}
    lines = campaign.executor.get("setup")
    if lines:
        text = "\n".join(map(str, lines)) if isinstance(lines, list) else str(lines)
        settings["executor.setup"] = _hash_of_shell_text(text, campaign.root)
    template = campaign.executor.get("template")
    if template:
        with contextlib.suppress(OSError, ValueError):  # the executor says why it cannot be read
            text = (campaign.root / os.path.expanduser(str(template))).read_text("utf-8-sig")  # noqa: PTH111
            settings["executor.template"] = _hash_of_shell_text(text, campaign.root)
    return settings


def _hash_of_shell_text(text: str, root: Path) -> str:
    """Return a hash of some lines of a script, and of the files that they name."""
    words = [word.strip("'\";") for word in text.split()]
    # Path.expanduser would raise at a word that starts with a tilde and names no user.
    paths = [root / os.path.expanduser(word) for word in words]  # noqa: PTH111
    file_hashes = map(content_hash, filter(os.path.isfile, paths))
    return digest(text, *file_hashes)


def _experience_in(store: Store) -> Experience:
    """Return which profilers made the results that a store has."""
    if not store.runs:
        return Experience()
    return Experience(used=profilers_used(Stored.read(store, ENTRY_COLUMNS)))


def _familiar_first(gpus: list[Gpu], experience: Experience) -> list[Gpu]:
    """Return the GPUs with the models that the store has results of first, so that among mixed cards it resumes."""
    familiar_models = {device for device, _ in experience.used}
    return sorted(gpus, key=lambda gpu: gpu.model not in familiar_models)
