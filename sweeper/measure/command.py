"""The exact command, environment and folders of one launch."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from sweeper.build.revisions import Revisions
from sweeper.config.schema import MPI_LAUNCHERS, Campaign
from sweeper.config.template import Values
from sweeper.measure import rank
from sweeper.measure.setup import Setup
from sweeper.model import Pass
from sweeper.process import host
from sweeper.profilers import PROFILERS
from sweeper.profilers.base import Request
from sweeper.profilers.metrics import is_open_ended, needs_timeline


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    bare: list[str]  # the same without the profiler
    name: str  # the program's, or its script's
    env: dict[str, str]  # what is added to sweeper's own
    cwd: Path
    stdin: Path | None


def uses_scratch(campaign: Campaign) -> bool:
    parts = campaign.command, campaign.prefix, campaign.cwd, *campaign.env.values()
    return any("scratch" in part.names for part in parts if part)


def request_for(campaign: Campaign, setup: Setup, pass_: Pass, logs: str, stem: str = "") -> Request:
    counting, wanted = pass_.kind.reads_counters, setup.native_metrics.items()
    names = [name for metric, names in wanted if metric in pass_.metrics or is_open_ended(metric) for name in names]
    return Request(
        pass_.kind,
        Path(logs),
        stem or pass_.name,
        metrics=tuple(dict.fromkeys(names)) if counting else (),
        kernels=campaign.kernels.pattern if campaign.kernels else None,
        calls=campaign.calls if counting else None,
        extra=campaign.profiler_args.get(pass_.name, ()),
        keep_report=campaign.keep_reports and counting,
        has_parts=bool(campaign.function),
        each_call=bool(campaign.calls.warmup) or needs_timeline(campaign),
        help=setup.helps.get(pass_.profiler, ""),
    )


def launch_for(
    revisions: Revisions,
    setup: Setup,
    pass_: Pass,
    values: Values,
    binary: str,
    logs: str,
    scratch: str,
    *,
    only_regions: bool = False,
) -> Launch:
    campaign = revisions.specs.campaign
    known = campaign.placeholders(values, binary=binary, scratch=scratch, arch=setup.arch)
    program = campaign.command.render(known)
    name = program[0].replace("\\", "/").rpartition("/")[2]
    if function := campaign.function:
        job = json.dumps({"points": [campaign.arguments(values)], "optional": campaign.optional_arguments})
        name = function.name
        program += ["-u", "-m", host.__name__, str(campaign.root / function.file), name, job]
    elif program[0] != binary:
        if script := revisions.script(program, known):
            at, path = script
            name, program[at] = path.name, str(path) if campaign.cwd else program[at]
        program[0] = revisions.locate(program[0])
    prefix = campaign.prefix.render(known)
    if prefix and Path(prefix[0]).name != prefix[0]:
        prefix[0] = revisions.locate(prefix[0], "prefix")
    env = {name: value.render(known) for name, value in campaign.env.items()}
    tool = []
    if pass_.kind.tool:
        ranked = any(Path(word).name.partition(".")[0] in MPI_LAUNCHERS for word in prefix)
        request = request_for(campaign, setup, pass_, logs, f"{pass_.name}-{rank.PLACEHOLDER}" if ranked else "")
        request = replace(request, only_regions=True) if only_regions else request
        tool = [setup.tools[pass_.profiler], *PROFILERS[pass_.profiler].command(request)]
        env |= PROFILERS[pass_.profiler].environment(tool[0])
        if ranked:
            chosen = ",".join(map(str, campaign.profile_ranks)) if campaign.profile_ranks else "all"
            tool = [sys.executable, "-I", "-S", rank.__file__, chosen, str(len(tool)), *tool]
    cwd = campaign.root / campaign.cwd.render(known) if campaign.cwd else campaign.root
    stdin = campaign.stdin.render(known) if campaign.stdin else ""
    return Launch(
        [*prefix, *tool, *program], [*prefix, *program], name, env, cwd, campaign.root / stdin if stdin else None
    )
