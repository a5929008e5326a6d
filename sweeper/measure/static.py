"""The static pass: what the compiler used, what the GPU could hold, and whether the point can launch at all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sweeper.config.sections import Geometry
from sweeper.config.template import Values
from sweeper.errors import SweeperError, did_you_mean
from sweeper.gpu.architectures import DEFAULT_ARCH, Architecture, architecture, is_built_for, known_architecture
from sweeper.gpu.occupancy import occupancy_on, why_invalid
from sweeper.gpu.resources import Resources, for_arch
from sweeper.model import Sample
from sweeper.profilers.names import bare_name, demangle, shape_of
from sweeper.space.expression import Expression
from sweeper.specs.passes import StaticSpec
from sweeper.text.display import describe


@dataclass(frozen=True)
class Shape:
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared: int


def _shape(geometry: Geometry, values: Values) -> Shape:
    def size(expression: Expression) -> int:
        value = expression.value(values)
        if not isinstance(value, int | float) or value != int(value):
            found = "undefined" if value is None else repr(value)
            raise SweeperError(f"geometry: '{expression.text}' is {found} at {describe(values)}. Use ceil() or //.")
        return int(value)

    return Shape(tuple(map(size, geometry.grid)), tuple(map(size, geometry.block)), size(geometry.shared))


def impossible(spec: StaticSpec, values: Values, arch: str) -> str | None:
    """Why no kernel at all could launch with this point's geometry. It needs no build."""
    gpu = known_architecture(arch) or replace(architecture(DEFAULT_ARCH), shared_kib=2**20)  # one newer than the table
    shapes = (_shape(geometry, values) for geometry in spec.geometry.values())
    return next(filter(None, (why_invalid(gpu, shape.grid, shape.block, 0, shape.shared) for shape in shapes)), None)


def analyse(
    spec: StaticSpec, values: Values, compiled: Sequence[Resources], arch: str, sms: int | None
) -> tuple[list[Sample], str | None]:
    """The samples, and the reason if the point is invalid."""
    kernels = {demangle(kernel.kernel): kernel for kernel in for_arch(list(compiled), arch)}
    names = [bare_name(name) for name in kernels]
    for named in spec.geometry.keys() - {None, *names} if kernels else ():
        raise SweeperError(f"geometry: the program has no kernel '{named}'.{did_you_mean(str(named), names)}")
    if spec.kernels:
        kernels = {name: kernel for name, kernel in kernels.items() if spec.kernels.fullmatch(bare_name(name))}
    gpu, samples = known_architecture(arch), []
    reasons: dict[str, list[str | None]] = {}
    for name, kernel in kernels.items():
        facts = {"registers": kernel.registers, "static_shared_memory": kernel.shared}
        facts |= {"stack_bytes": kernel.stack} | ({} if kernel.spills is None else {"spill_bytes": kernel.spills})
        found = [
            Sample.single("kernel", name, metric, "" if metric == "registers" else "B", value)
            for metric, value in facts.items()
        ]
        for metric, value in kernel.instructions.items():
            if isinstance(value, str):
                found.append(Sample("kernel", name, metric, unit="", text=value))
            else:
                found.append(Sample.single("kernel", name, metric, "B" if metric.endswith("bytes") else "", value))
        if not is_built_for(kernel.arch, arch):
            found.append(Sample("kernel", name, "compiled_for", unit="", text=kernel.arch))
        clear = len(set(map(bare_name, kernels))) == 1 or spec.kernels
        geometry = spec.geometry.get(bare_name(name)) or (spec.geometry.get(None) if clear else None)
        if geometry and gpu:
            shape = _shape(geometry, values)
            reason = why_invalid(gpu, shape.grid, shape.block, kernel.registers, kernel.shared + shape.shared)
            reasons.setdefault(bare_name(name), []).append(reason)
            found += _predicted(gpu, name, kernel, shape, sms) if not reason else []
            found = [replace(sample, shape=shape_of(shape.grid, shape.block)) for sample in found]
        samples += found
    # Of a template's instances, a launch may use any one.
    return samples, next((f"{name}: {each[0]}" for name, each in reasons.items() if all(each)), None)


def _predicted(gpu: Architecture, name: str, kernel: Resources, shape: Shape, sms: int | None) -> list[Sample]:
    found = occupancy_on(gpu, math.prod(shape.block), kernel.registers, kernel.shared + shape.shared)
    numbers = {"theoretical_occupancy": (found.occupancy, "ratio"), "blocks_per_sm": (found.blocks_per_sm, "")}
    numbers["block_size"] = math.prod(shape.block), ""
    if shape.shared:
        numbers["dynamic_shared_memory"] = shape.shared, "B"
    if sms and shape.grid:
        numbers["waves"] = math.prod(shape.grid) / (sms * found.blocks_per_sm), ""
    samples = [Sample.single("kernel", name, metric, unit, value) for metric, (value, unit) in numbers.items()]
    return [*samples, Sample("kernel", name, "limiter", unit="", text=found.limiter)]
