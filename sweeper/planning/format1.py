"""Lets a run reuse the launches that format 1 stored, by working out the revision and options that they need."""

import json
import logging
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from sweeper import bundled
from sweeper.config import fields, sections
from sweeper.config.sections import Build
from sweeper.config.template import Values
from sweeper.dependencies import folder
from sweeper.dependencies.files import status_of
from sweeper.dependencies.places import paths_named_in
from sweeper.dependencies.variables import can_matter, steers
from sweeper.model import digest
from sweeper.passes import PassKind
from sweeper.planning.build_specs import open_built_ins
from sweeper.planning.invocation import Invocation
from sweeper.planning.launch_specs import arguments_of
from sweeper.planning.pass_specs import derived_behind, keeps_numbers
from sweeper.planning.points import Plan
from sweeper.planning.provenance import ENVIRONMENT
from sweeper.profilers import PROFILERS
from sweeper.space.expression import Expression, names_behind
from sweeper.specs.passes import READING_SETTINGS, ReadingSpec, StaticSpec, as_options
from sweeper.store.entries import settings_in
from sweeper.store.runs import Run
from sweeper.text.display import listed

log = logging.getLogger("sweeper")

_LIBRARY = re.compile(r".*\.(so(\.[0-9.]+)?|dll|cubin|fatbin|sif)")
_NAMED_FILES = 5


class OldRevisions:
    """Computes revisions exactly as format 1 did. Nothing here may change, or its stores would be measured again."""

    def __init__(self, invocation: Invocation) -> None:
        self._campaign = invocation.campaign
        self._specs = invocation.specs
        self._sources = invocation.specs.sources
        self._builds: dict[object, str] = {}
        self._programs: dict[str, str] = {}

    @property
    def compilers(self) -> str:
        """Return what followed the dash in a revision with a build."""
        return digest(*self._specs.builds.compilers.versions.values(), length=4)

    def of(self, plan: Plan) -> list[str]:
        """Return each point's revision, without its compilers."""
        return [self._revision(values) for values in plan.columns.spelt_values()]

    def _portable(self, text: str) -> str:
        for path in (bundled.KERNELS, self._campaign.root):
            text = text.replace(str(path), "") if path != path.parent else text
        return text

    def _revision(self, values: Values) -> str:
        known = {**open_built_ins(self._campaign), **values}
        builds = [self._build(build, known) for build in self._campaign.builds]
        text = "\0".join([*self._command(values, known), *self._surroundings(values, known), *builds])
        return digest(self._portable(text), length=12)

    def _command(self, values: Values, known: Values) -> list[str]:
        campaign = self._campaign
        if campaign.function:
            file = campaign.root / campaign.function.file
            content = file.stem if file.suffix == ".pickle" else self._sources.hash(file)
            return [content, campaign.function.name, json.dumps(arguments_of(values), sort_keys=True)]
        parts = campaign.command.render(known) or [""]
        if parts[0] == "{binary}":
            return parts
        # Format 1 took no notice of a point's own PATH. What it measured of another program must not be reused.
        program = self._specs.on_points_path(parts[0].replace("{arch}", self._specs.arch), values)
        if self._specs.is_interpreter(program):
            cwd = campaign.root / campaign.cwd.render(known) if campaign.cwd else campaign.root
            script = self._specs.script(parts, str(cwd))
            if script:
                parts[script[0]] = self._sources.hash(script[1])
        if program not in self._programs:
            self._programs[program] = self._sources.hash(Path(self._specs.locate(program)))
        return [self._programs[program], *parts[1:]]

    def _surroundings(self, values: Values, known: Values) -> list[str]:
        campaign = self._campaign
        parts = [f"{name}={value.render(known)}" for name, value in sorted(campaign.env.items())]
        if campaign.prefix.words:
            parts += ["prefix", *campaign.prefix.render(known)]
        if not isinstance(campaign.gpus, int):
            parts += ["gpus", str(campaign.gpus_at(values))]
        if campaign.cwd:
            parts += ["cwd", campaign.cwd.render(known)]
        if campaign.stdin and campaign.stdin.render(known):
            parts += ["stdin", self._sources.hash(campaign.root / campaign.stdin.render(known))]
        for pattern in campaign.inputs:
            parts += [
                f"{path.name}={self._sources.hash(path)}" for path in self._sources.matching(pattern.render(known))
            ]
        return parts

    def _build(self, build: Build, known: Values) -> str:
        distinct = id(build), *(repr(known[name]) for name in build.names)
        if distinct not in self._builds:
            hashed = self._sources.hash
            named = self._specs.builds.named_sources(build, known)
            env = {name: value.render({}) for name, value in self._specs.builds.env.items()}
            parts = [self._portable("\0".join(step.render(known))) for step in build.run] + [repr(sorted(env.items()))]
            if named.copied_folder:
                copied = [
                    f"{path.relative_to(named.copied_folder).as_posix()}={hashed(path)}" for path, _ in named.by_step
                ]
                parts.append(digest(*copied))
            else:
                parts += [hashed(path) for path, _ in named.by_step]
            if build.output:
                parts.append(build.output.render(known))
            self._builds[distinct] = digest(*parts, *(f"{path.name}={hashed(path)}" for path in named.inputs))
        return self._builds[distinct]


def options_today(options: str, kind: PassKind, profiler: str, run: Run | None, gpus: int) -> str:
    """Return a launch's options in today's form. What format 1 left out of them is taken from its run's record.

    `gpus` is the fixed number that the campaign asks for now, which today is part of the key instead.
    """
    settings: dict[str, Any] = dict(settings_in(options))
    config = (run and run.config) or {}
    derive = {name: Expression.parse(text) for name, text in (run.goal.derive if run and run.goal else {}).items()}
    if not kind.launches:
        geometry = sections.geometry(settings["geometry"]) if settings.get("geometry") else {}
        sizes = [size for shape in geometry.values() for size in (*shape.grid, *shape.block, shape.shared)]
        kernels = fields.pattern(settings["kernels"]) if settings.get("kernels") else None
        return StaticSpec(geometry, derived_behind(sizes, derive), kernels, settings.get("sms")).options

    if settings.get("gpus", 1) == gpus:
        settings.pop("gpus", None)
    else:
        settings["gpus"] = settings.get("gpus", 1)
    settings.setdefault("warmup", config.get("warmup"))
    if kind.tool and PROFILERS[profiler].reports_timing:
        settings["keep_reports"] = config.get("keep_reports")
    launch = {name: value for name, value in settings.items() if name not in READING_SETTINGS}
    return as_options({**launch, **_reading(settings, kind, run, derive).settings})


def _reading(
    settings: Mapping[str, Any], kind: PassKind, run: Run | None, derive: Mapping[str, Expression]
) -> ReadingSpec:
    config = (run and run.config) or {}
    reading = ReadingSpec.from_settings({"fail_if": config.get("fail_if"), **settings})
    is_function = bool(config.get("function"))
    pass_sets = run.pass_sets if run and run.goal else ()
    keepers = [keeps_numbers([pass_.kind for pass_ in pass_set.passes]) for pass_set in pass_sets]
    keeps = any(keeper is kind for keeper in keepers) if pass_sets else kind.is_timed
    if not (kind.is_timed or keeps):
        return replace(reading, of_function=is_function and bool(reading.fail_if))

    objectives = run.goal.objectives if run and run.goal else ()
    needed = names_behind(objectives, derive).union(*(check.names for check in reading.check))
    return replace(
        reading,
        derive=derived_behind(reading.check, derive),
        required=tuple(sorted(needed & {*reading.capture, *reading.returned})),
        of_function=is_function,
        keeps_numbers=keeps and (is_function or bool(reading.capture)),
    )


def changed_variables(run: Run | None, invocation: Invocation) -> list[str]:
    """Return those of the few variables that format 1 recorded which differ today."""
    if not run or "environment" not in run.machine or not invocation.setup:
        return []
    names = [name for name in ENVIRONMENT if steers(name) and can_matter(name) and name != "CUDA_HOME"]
    names = [name for name in names if name not in invocation.campaign.env]
    return [name for name in names if run.machine["environment"].get(name) != os.environ.get(name)]


def stand_in_dependencies(invocation: Invocation, plan: Plan, launches: pd.DataFrame, latest: Run) -> tuple[str, ...]:
    """Return the sets that count for format 1's launches: the campaign's folder, and the files in its command.

    What they read was not observed. Of files that were edited since, a library or one on the command line is taken to
    have been read. The others are named.
    """
    campaign = invocation.campaign
    places = invocation.watcher.present.places
    filled = invocation.specs.folders.filled
    named = set()
    for spec in invocation.specs.of(plan.columns):
        named |= paths_named_in(map(filled, (*spec.prefix, *spec.argv)), filled(spec.cwd))
    declared = {str(campaign.root / path) for path in invocation.specs.sources.seen}
    files = {*folder.files_under(str(campaign.root), places, campaign.file), *filter(places.counts, named)} - declared

    last_launch = launches["started"].max().timestamp()
    last_write = max(path.stat().st_mtime for path in invocation.store.results.rglob("*.parquet"))
    edited = sorted(path for path in files if _modified(path) > max(last_launch, last_write))
    is_in_place = (latest.config or {}).get("root") == str(campaign.root)
    if not is_in_place or any(_modified(path) > last_launch for path in declared):  # copying has given them new times
        edited = []
    certain = [path for path in edited if path in named or _LIBRARY.fullmatch(path)]
    if edited and not certain:
        log.warning(
            f"An earlier release made some of these results, and did not note which files they depend on. These have "
            f"changed since: {listed(list(map(places.shown, edited)), _NAMED_FILES)}. If the program reads one, run "
            "again with --fresh."
        )
    unknowable = [f"{places.shown(path)} has changed" for path in certain]
    return invocation.watcher.set_of_files(files, unknowable).set_ids


def _modified(path: str) -> float:
    status = status_of(path)
    return status.st_mtime if status else 0.0
