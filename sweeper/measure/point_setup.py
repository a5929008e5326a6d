"""A machine's set-up as one point has it, with its own `kernels` and `profiler_args`."""

from dataclasses import replace

from sweeper.config import fields
from sweeper.measure.setup import Setup
from sweeper.specs.launch import LaunchSpec


def setup_for(setup: Setup, launch: LaunchSpec) -> Setup:
    """Return the set-up with what a point's placeholders give in the spec of each pass."""
    if not launch.profiling:
        return setup
    kernels = setup.static.kernels if launch.profiling.kernels is None else fields.pattern(launch.profiling.kernels)
    args = dict(launch.profiling.args)
    specs = {
        kind: replace(spec, kernels=kernels, args=args.get(kind.name, spec.args)) if kind.tool else spec
        for kind, spec in setup.specs.items()
    }
    return replace(setup, specs=specs, static=replace(setup.static, kernels=kernels))
