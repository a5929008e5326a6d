"""This module describes a launch's process as it is to be within a container."""

from collections.abc import Mapping, Sequence

from sweeper.gpu.devices import Gpu
from sweeper.measure.command import Launch
from sweeper.process.container.container import Inside


def inside_of(
    launch: Launch,
    argv: Sequence[str],
    env: Mapping[str, str],
    gpus: Sequence[Gpu],
    trace_file: str | None = None,
) -> Inside:
    """Return one of a launch's commands, with the variables that are added to the image's own."""
    outside = launch.words_outside
    return Inside(
        argv=argv[outside:],
        launcher=argv[:outside],
        programs=launch.programs[-1:] if outside else launch.programs,
        cwd=launch.cwd,
        mounts=launch.mounts,
        env=env,
        gpus=gpus,
        trace_file=trace_file,
        has_stdin=bool(launch.stdin),
        has_terminal=launch.is_service,
        shares_network=launch.is_service or launch.is_served,
    )
