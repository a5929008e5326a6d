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
from sweeper.measure.setup import Setup, choose_setup
from sweeper.model import Value
from sweeper.planning.invocation import Invocation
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


def _commands(invocation: Invocation, setup: Setup, values: dict[str, Value]) -> dict[str, Any]:
    campaign, store = invocation.campaign, invocation.store
    if reason := static.impossible(campaign, values, setup.arch):
        return {"invalid": reason}
    found: dict[str, Any] = {}
    binary = str(store.builds / "BUILD" / campaign.name)
    if build := campaign.host_build if setup.on_host else campaign.build:
        known = campaign.placeholders(values, binary=binary, arch=setup.arch)
        found["build"] = " && ".join(shlex.join(step.render(known)) for step in build.run)
    invocation.revisions.of(values)
    for each in setup.runnable:
        if each.kind.launches:
            folders = str(store.logs / "LAUNCH"), str(store.scratch / "LAUNCH")
            launch = launch_for(invocation.revisions, setup, each, values, binary, *folders)
            env = [f"{name}={shlex.quote(value)}" for name, value in launch.env.items()]
            found[each.name] = " ".join(
                [*env, shlex.join(launch.argv), *([f"< {shlex.quote(str(launch.stdin))}"] if launch.stdin else [])]
            )
    return found


def plan(arguments: Namespace) -> int:
    if not (campaign := campaign_from(arguments)):
        return 0
    executor = executor_for(campaign, arguments.out, strict=False)
    invocation, space = executor.invocation, campaign.space
    setup = invocation.setup or choose_setup(invocation.specs, [], invocation.past, strict=False)
    indices = invocation.own_share(invocation.plan()).indices if campaign.shard else np.arange(len(space))
    listed = []
    with under(campaign.source):
        for values in invocation.values(indices[: arguments.limit or None]):
            listed.append({"parameters": values, "commands": _commands(invocation, setup, values)})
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
        for point in listed:
            lines += ["", describe(point["parameters"]) or "(no parameters)"]
            lines += [f"  {name}: {printable(command)}" for name, command in point["commands"].items()]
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
