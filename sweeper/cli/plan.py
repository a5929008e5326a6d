"""plan, and reading a campaign from the command line."""

import json
import logging
import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from sweeper.config.compose import HYDRA_ADVICE
from sweeper.config.overrides import is_override
from sweeper.config.schema import Campaign
from sweeper.config.validate import as_written, load_campaign
from sweeper.config.yaml_file import dump_yaml
from sweeper.errors import SweeperError, counted, under
from sweeper.executors import executor_for
from sweeper.measure import static
from sweeper.measure.command import launch_for
from sweeper.measure.setup import Setup
from sweeper.planning.setups import choose_setup
from sweeper.specs.launch import PlannedPoint
from sweeper.specs.places import ARCH, BINARY
from sweeper.store.folder import Store
from sweeper.text.display import describe, printable

log = logging.getLogger("sweeper")


def campaign_from(arguments: Namespace) -> Campaign | None:
    """None if it was only to be printed."""
    names = [
        word for word in arguments.words if not is_override(word) or (word.endswith(".yaml") and Path(word).is_file())
    ]
    overrides = [word for word in arguments.words if word not in names]
    if arguments.config_name:
        names.append(str(Path(arguments.config_path, arguments.config_name)))
    if len(names) > 1:
        raise SweeperError(
            f"'{names[1]}' is neither key=value nor the only campaign. Put a program and its arguments after --, "
            "and quotes round a value that has spaces."
        )
    for word in overrides:
        if word.lstrip("+").startswith(("hydra.", "hydra/")):
            raise SweeperError(f"{word}: {HYDRA_ADVICE}")
    campaign = load_campaign(names[0] if names else None, overrides, arguments.program)
    if arguments.cfg:
        print(dump_yaml(as_written(campaign)), end="")
        return None
    return campaign


def _commands(setup: Setup, point: PlannedPoint) -> dict[str, Any]:
    reason = static.impossible(setup.static, point.values, setup.arch)
    if reason:
        return {"invalid": reason}
    store = Store(setup.folders.store)
    binary = str(store.builds / "BUILD" / setup.name)
    commands: dict[str, Any] = {}
    build = point.spec.host_build if setup.on_host else point.spec.build
    if build:
        steps = [
            [setup.folders.filled(word, {BINARY: binary, ARCH: setup.arch}) for word in step] for step in build.steps
        ]
        commands["build"] = " && ".join(map(shlex.join, steps))
    for pass_ in setup.runnable:
        if pass_.kind.launches:
            launch = launch_for(
                point.spec, setup, pass_, binary, str(store.logs / "LAUNCH"), str(store.scratch / "LAUNCH")
            )
            words = [
                *(f"{name}={shlex.quote(value)}" for name, value in launch.shown_env.items()),
                shlex.join(launch.argv),
            ]
            commands[pass_.name] = " ".join([*words, "<", shlex.quote(launch.stdin)] if launch.stdin else words)
    return commands


def plan(arguments: Namespace) -> int:
    if not (campaign := campaign_from(arguments)):
        return 0
    executor = executor_for(campaign, arguments.out, strict=False)
    invocation, space = executor.invocation, campaign.space
    setup = invocation.setup or choose_setup(invocation.specs, [], invocation.past, strict=False)
    indices = np.flatnonzero(invocation.is_in_own_shard(invocation.plan())) if campaign.shard else np.arange(len(space))
    points = invocation.points(invocation.plan(indices[: arguments.limit or None]))
    listed: list[dict[str, Any]] = []
    with under(campaign.source):
        for point in points:
            listed.append({"parameters": point.values, "commands": _commands(setup, point)})
    script = executor.script()
    if not executor.runs_here:
        log.info("Each node chooses its own device, profiler and architecture; these commands are for one with no GPU.")
    for note in setup.notes if executor.runs_here else ():
        log.warning(note)

    summary = {"points": len(indices), "excluded": space.excluded, "excluded_by": dict(space.excluded_by)}
    if arguments.format == "json":
        print(json.dumps({**summary, "listed": listed, "batch_script": script}, indent=1))
        return 0
    lines = [f"{campaign.name}: {counted(len(indices), 'point')}, {space.excluded:,} excluded."]
    lines += [f"  {count:,} by '{condition}'" for condition, count in space.excluded_by.items() if count]
    if campaign.search:
        lines.append(
            f"A search measures at most {campaign.search.budget:,}{' for each problem' if campaign.per else ''}."
        )
    unlisted = len(indices) - len(listed)
    more = [f"... and {unlisted:,} more; --limit 0 lists them all."] if unlisted else []
    if arguments.format == "table":
        for shown in listed:
            lines += ["", describe(shown["parameters"]) or "(no parameters)"]
            lines += [f"  {name}: {printable(command)}" for name, command in shown["commands"].items()]
        print("\n".join([*lines, *more, *(["", "The batch script:", script] if script else [])]))
    else:
        import pandas as pd

        from sweeper.cli import output

        rows = [
            {**p["parameters"], **{f"{name}_command": text for name, text in p["commands"].items()}} for p in listed
        ]
        output.print_frame(pd.DataFrame(rows), arguments.format)
        output.print_notes([*lines, *more], arguments.format)
    return 0
