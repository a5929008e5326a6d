"""This module applies one point's own `kernels` and `profiler_args` to a machine's set-up."""

from dataclasses import replace

from sweeper.measure.setup import Setup
from sweeper.specs.launch import LaunchSpec


def setup_for(setup: Setup, launch: LaunchSpec) -> Setup:
    """Return the set-up with what a point's placeholders give in the spec of each pass."""
    profiling = launch.profiling
    if not profiling:
        return setup
    kernels = setup.static.kernels
    if kernels and profiling.kernels is not None:
        kernels = replace(kernels, pattern=profiling.kernels)
    args_by_pass = dict(profiling.args)
    specs = dict(setup.specs)
    for kind, spec in setup.specs.items():
        if kind.tool:
            specs[kind] = replace(spec, kernels=kernels, args=args_by_pass.get(kind.name, spec.args))
        elif kind.sanitizes:
            specs[kind] = replace(spec, args=args_by_pass.get(kind.name, spec.args))
    return replace(setup, specs=specs, static=replace(setup.static, kernels=kernels))
