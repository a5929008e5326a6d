"""This module works out the exact commands of a campaign's points for `sweeper plan`, and launches nothing."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sweeper.config.schema import Campaign
from sweeper.errors import under
from sweeper.executors.registry import executor_for
from sweeper.hosts.shipping.shipment import pack
from sweeper.measure import static
from sweeper.measure.command import Launch, launch_for, service_launch_for
from sweeper.measure.contained import inside_of
from sweeper.measure.setup import Setup
from sweeper.measure.static_command import static_launch_for
from sweeper.model import Pass, Status, Value
from sweeper.planning.setups import choose_setup
from sweeper.process.container.container import Inside
from sweeper.specs.launch import PlannedPoint
from sweeper.specs.places import ARCH, BINARY
from sweeper.store.folder import Store

_CONTAINER_NAME = "CONTAINER"  # stands for a name that only a run has
_ON_OTHER_NODES = "Each node chooses its own device, profiler and architecture; these commands are for one with no GPU."
_ON_HOSTS = (
    "Each host chooses its own device, profiler and architecture, and has its own copy of the folder; these commands "
    "are for this machine, as if it had no GPU."
)


@dataclass(frozen=True)
class ListedPoint:
    """A listed point has the shell lines that would measure it."""

    parameters: Mapping[str, Value | None]
    # These are under "define", "build", "service" and each pass's name. Or else "invalid" has why there are none.
    commands: Mapping[str, str]


@dataclass(frozen=True)
class Preview:
    """A preview says what a run of a campaign would do."""

    point_count: int
    listed: Sequence[ListedPoint]  # the first of those points
    batch_script: str | None  # if a scheduler would be given one
    warnings: Sequence[str]


def preview_of(campaign: Campaign, out: str | None, *, max_points: int | None) -> Preview:
    """Return what a run into the folder `out` would do, with the commands of its first `max_points` points."""
    executor = executor_for(campaign, out, strict=False)
    invocation = executor.invocation
    if campaign.hosts:
        pack(campaign, invocation.store)  # which refuses what a run would, and names the files that stay here
    setup = invocation.setup or choose_setup(invocation.specs, [], invocation.experience, strict=False)
    if campaign.shard:
        positions = np.flatnonzero(invocation.is_in_own_shard(invocation.plan()))
    else:
        positions = np.arange(len(campaign.space))

    points = invocation.points(invocation.plan(positions[:max_points]))
    with under(campaign.source):
        listed = [ListedPoint(parameters=point.values, commands=_commands(setup, point)) for point in points]
    return Preview(
        point_count=len(positions),
        listed=listed,
        batch_script=executor.script(),
        warnings=_warnings(campaign, setup, runs_here=executor.runs_here),
    )


def _warnings(campaign: Campaign, setup: Setup, *, runs_here: bool) -> Sequence[str]:
    if campaign.hosts:
        return [_ON_HOSTS]
    return setup.notes if runs_here else [_ON_OTHER_NODES]


def _commands(setup: Setup, point: PlannedPoint) -> dict[str, str]:
    """Return a point's shell lines. The words BUILD, SERVICE and LAUNCH stand for ids that only a run has."""
    why_impossible = static.why_no_kernel_can_launch(setup.static, point.values, setup.arch)
    if why_impossible:
        return {Status.INVALID.value: why_impossible}

    store = Store(setup.folders.store)
    binary = str(store.builds / "BUILD" / setup.name)
    commands = {}
    build = point.spec.host_build if setup.on_host else point.spec.build
    if build and build.defines:
        words = [f"{define.name}={define.value}" for define in build.defines]
        commands["define"] = shlex.join(_filled(setup, words, binary))
    if build:
        commands["build"] = " && ".join(_build_line(setup, step, binary) for step in build.steps)
    if point.spec.service and any(pass_.kind.launches for pass_ in setup.runnable):
        scratch = str(store.scratch / "SERVICE")
        commands["service"] = _shell_line(service_launch_for(point.spec.service, setup, binary, scratch), setup, point)
    for pass_ in setup.runnable:
        if pass_.kind.launches:
            commands[pass_.name] = _launch_line(setup, point, pass_, binary, store)
        elif setup.static_function:
            launch = static_launch_for(point, setup, pass_, str(store.scratch / "LAUNCH"))
            commands[pass_.name] = _shell_line(launch, setup, point)
    return commands


def _filled(setup: Setup, words: Sequence[str], binary: str) -> list[str]:
    return [setup.folders.filled(word, {BINARY: binary, ARCH: setup.arch}) for word in words]


def _build_line(setup: Setup, step: Sequence[str], binary: str) -> str:
    argv = _filled(setup, step, binary)
    if not setup.container:
        return shlex.join(argv)
    root = str(setup.folders.root)
    mounts = setup.container.mounts_for(argv, root)
    inside = Inside(argv=argv, programs=argv[:1], cwd=root, mounts=mounts, gpus=setup.workers[0][:1])
    return shlex.join(setup.container.wrap(inside, _CONTAINER_NAME).argv)


def _launch_line(setup: Setup, point: PlannedPoint, pass_: Pass, binary: str, store: Store) -> str:
    launch = launch_for(point.spec, setup, pass_, binary, str(store.logs / "LAUNCH"), str(store.scratch / "LAUNCH"))
    return _shell_line(launch, setup, point)


def _shell_line(launch: Launch, setup: Setup, point: PlannedPoint) -> str:
    words = [f"{name}={shlex.quote(value)}" for name, value in launch.shown_env.items()]
    argv = launch.argv
    if setup.container:
        gpus = setup.workers[0][: point.spec.gpus]
        argv = setup.container.wrap(inside_of(launch, argv, launch.shown_env, gpus), _CONTAINER_NAME).argv
    words.append(shlex.join(argv))
    if launch.stdin:
        words += ["<", shlex.quote(launch.stdin)]
    return " ".join(words)
