"""The static pass tells what the compiler used, what the GPU could hold, and whether a point can launch at all."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sweeper.config.sections import Geometry
from sweeper.config.template import Values
from sweeper.errors import SweeperError, did_you_mean
from sweeper.gpu.architectures import (
    DEFAULT_ARCH,
    TENSOR_COLUMNS,
    Architecture,
    architecture,
    is_built_for,
    known_architecture,
)
from sweeper.gpu.occupancy import occupancy_on, why_invalid
from sweeper.gpu.resources import JitResources, Resources, for_arch
from sweeper.model import RowKind, Sample
from sweeper.profilers.vocabulary.kernel_names import bare_name, demangle, shape_of
from sweeper.space.expression import Expression
from sweeper.specs.passes import StaticSpec
from sweeper.text.display import describe

_UNLIMITED_SHARED_KIB = 2**20  # for a GPU that is newer than the table, so that no point is ruled out by a guess


@dataclass(frozen=True)
class _Shape:
    """A shape is a geometry with one point's values filled in."""

    grid: tuple[int, ...]
    block: tuple[int, ...]
    dynamic_shared_bytes: int


def why_no_kernel_can_launch(spec: StaticSpec, values: Values, arch: str) -> str | None:
    """Return why no kernel at all could launch with a point's geometry, if none could. This needs no build."""
    for name, geometry in spec.geometry.items():
        if not _is_surely_chosen(spec, name):
            continue
        reason = _why_past_limits(_shape_at(geometry, values), arch)
        if reason:
            return reason
    return None


def _is_surely_chosen(spec: StaticSpec, name: str | None) -> bool:
    """Return whether a geometry under this name is for a chosen kernel. With full names, only the build can tell."""
    if name is None or not spec.kernels:
        return True
    return not spec.kernels.is_full and spec.kernels.takes(name)


def _why_past_limits(shape: _Shape, arch: str) -> str | None:
    """Return why even a kernel with no registers could not launch with this shape, if it could not."""
    gpu = known_architecture(arch)
    if not gpu:
        gpu = replace(architecture(DEFAULT_ARCH), shared_kib=_UNLIMITED_SHARED_KIB)
    return why_invalid(gpu, shape.grid, shape.block, 0, shape.dynamic_shared_bytes)


def analyse(
    spec: StaticSpec, values: Values, compiled: Sequence[Resources], arch: str, sms: int | None
) -> tuple[list[Sample], str | None]:
    """Return the samples of a point's kernels, and the reason why the point is invalid, if it is."""
    kernels = _chosen_kernels(spec, compiled, arch)
    gpu = known_architecture(arch)
    unnamed_geometry = _unnamed_geometry(spec, kernels)

    samples = []
    reasons_by_kernel: dict[str, list[str | None]] = defaultdict(list)
    for name, kernel in kernels.items():
        kernel_samples = _compiled_samples(name, kernel, arch)
        geometry = spec.geometry.get(bare_name(name), unnamed_geometry)
        if not geometry:
            samples += kernel_samples
            continue
        shape = _shape_at(geometry, values)
        if not gpu:
            reasons_by_kernel[bare_name(name)].append(_why_past_limits(shape, arch))
            samples += kernel_samples
            continue
        shared_bytes = kernel.shared + shape.dynamic_shared_bytes
        reason = why_invalid(gpu, shape.grid, shape.block, kernel.registers, shared_bytes)
        reasons_by_kernel[bare_name(name)].append(reason)
        if not reason:
            kernel_samples += _predicted_samples(name, kernel, shape, gpu, sms)
        samples += [replace(sample, shape=shape_of(shape.grid, shape.block)) for sample in kernel_samples]
    return samples, _why_point_is_invalid(reasons_by_kernel)


def analyse_jitted(
    spec: StaticSpec, values: Values, compiled: Sequence[JitResources], arch: str, sms: int | None
) -> tuple[list[Sample], str | None]:
    """Do as `analyse` does for the kernels of a static function. The point needs them all, whichever are chosen."""
    gpu = known_architecture(arch)
    chosen = {kernel.kernel for kernel in compiled if not spec.kernels or spec.kernels.takes(kernel.kernel)}
    unnamed_geometry = _unnamed_geometry(spec, chosen)

    samples = []
    reasons = []
    for name, kernel in _by_distinct_names(compiled).items():
        is_chosen = kernel.kernel in chosen
        geometry = spec.geometry.get(kernel.kernel, unnamed_geometry) if is_chosen else None
        shape = _shape_of_jitted(kernel, geometry, values)
        reason = _why_jitted_cannot_launch(kernel, shape, arch)
        if reason:
            reasons.append(f"{name}: {reason}")
        if not is_chosen:
            continue
        kernel_samples = _compiled_samples(name, kernel, arch)
        if gpu and not reason:
            kernel_samples += _predicted_samples(name, kernel, shape, gpu, sms)
        else:
            kernel_samples += _launch_samples(name, shape)
        samples += [replace(sample, shape=shape_of(shape.grid, shape.block)) for sample in kernel_samples]
    return samples, next(iter(reasons), None)


def _by_distinct_names(compiled: Sequence[JitResources]) -> dict[str, JitResources]:
    """Return each distinct kernel by its name. Further versions of one kernel are numbered, as in matmul#2."""
    kernels: dict[str, JitResources] = {}
    versions: Counter[str] = Counter()
    for kernel in compiled:
        if kernel in kernels.values():
            continue
        versions[kernel.kernel] += 1
        number = versions[kernel.kernel]
        kernels[kernel.kernel if number == 1 else f"{kernel.kernel}#{number}"] = kernel
    return kernels


def _shape_of_jitted(kernel: JitResources, geometry: Geometry | None, values: Values) -> _Shape:
    """Return the shape in which a kernel is launched. Only its grid is left to the geometry."""
    grid = [_whole_number(size, values) for size in geometry.grid] if geometry else []
    if grid:
        grid[0] *= kernel.blocks_per_program
    return _Shape(grid=tuple(grid), block=(kernel.threads,), dynamic_shared_bytes=kernel.dynamic_shared)


def _why_jitted_cannot_launch(kernel: JitResources, shape: _Shape, arch: str) -> str | None:
    gpu = known_architecture(arch)
    if not gpu:
        return _why_past_limits(shape, arch)
    if kernel.tensor_columns > TENSOR_COLUMNS:
        return f"{kernel.tensor_columns} columns of tensor memory, past the limit of {TENSOR_COLUMNS} on {gpu.name}"
    return why_invalid(gpu, shape.grid, shape.block, kernel.registers, kernel.shared + shape.dynamic_shared_bytes)


def _unnamed_geometry(spec: StaticSpec, kernel_names: Iterable[str]) -> Geometry | None:
    """Return the geometry that names no kernel, if it is clear which of the chosen kernels it is meant for."""
    is_clear = bool(spec.kernels) or len(set(map(bare_name, kernel_names))) == 1
    return spec.geometry.get(None) if is_clear else None


def _why_point_is_invalid(reasons_by_kernel: Mapping[str, Sequence[str | None]]) -> str | None:
    """Return why a kernel cannot launch. A template is ruled out only if all its instances are, as any may be used."""
    for name, reasons in reasons_by_kernel.items():
        if all(reasons):
            return f"{name}: {reasons[0]}"
    return None


def _chosen_kernels(spec: StaticSpec, compiled: Sequence[Resources], arch: str) -> dict[str, Resources]:
    """Return the kernels that `kernels` matches, by their demangled names. Raise if `geometry` names another."""
    kernels = {demangle(kernel.kernel): kernel for kernel in for_arch(list(compiled), arch)}
    if not kernels:
        return {}
    bare_names = [bare_name(name) for name in kernels]
    for name in spec.geometry:
        if name is not None and name not in bare_names:
            raise SweeperError(f"geometry: the program has no kernel '{name}'.{did_you_mean(name, bare_names)}")
    if not spec.kernels:
        return kernels
    return {name: kernel for name, kernel in kernels.items() if spec.kernels.takes(name)}


def _shape_at(geometry: Geometry, values: Values) -> _Shape:
    return _Shape(
        grid=tuple(_whole_number(size, values) for size in geometry.grid),
        block=tuple(_whole_number(size, values) for size in geometry.block),
        dynamic_shared_bytes=_whole_number(geometry.shared, values),
    )


def _whole_number(expression: Expression, values: Values) -> int:
    value = expression.value(values)
    if not isinstance(value, int | float) or value != int(value):
        shown = "undefined" if value is None else repr(value)
        raise SweeperError(f"geometry: '{expression.text}' is {shown} at {describe(values)}. Use ceil() or //.")
    return int(value)


def _compiled_samples(name: str, kernel: Resources, arch: str) -> list[Sample]:
    """Return what the compiler says of a kernel, whatever it is launched with."""
    samples = [
        _sample(name, "registers", kernel.registers),
        _sample(name, "static_shared_memory", kernel.shared, unit="B"),
        _sample(name, "stack_bytes", kernel.stack, unit="B"),
    ]
    if kernel.spills is not None:
        samples.append(_sample(name, "spill_bytes", kernel.spills, unit="B"))
    for metric, value in kernel.instructions.items():
        samples.append(_sample(name, metric, value, unit="B" if metric.endswith("bytes") else ""))
    if not is_built_for(kernel.arch, arch):
        samples.append(_sample(name, "compiled_for", kernel.arch))
    return samples


def _predicted_samples(name: str, kernel: Resources, shape: _Shape, gpu: Architecture, sms: int | None) -> list[Sample]:
    """Return how well a kernel would fill a GPU when it is launched with this shape."""
    block_size = math.prod(shape.block)
    occupancy = occupancy_on(gpu, block_size, kernel.registers, kernel.shared + shape.dynamic_shared_bytes)
    samples = [
        _sample(name, "theoretical_occupancy", occupancy.occupancy, unit="ratio"),
        _sample(name, "blocks_per_sm", occupancy.blocks_per_sm),
        *_launch_samples(name, shape),
    ]
    if sms and shape.grid:
        samples.append(_sample(name, "waves", math.prod(shape.grid) / (sms * occupancy.blocks_per_sm)))
    samples.append(_sample(name, "limiter", occupancy.limiter))
    return samples


def _launch_samples(name: str, shape: _Shape) -> list[Sample]:
    """Return what each block of a kernel is given."""
    samples = [_sample(name, "block_size", math.prod(shape.block))]
    if shape.dynamic_shared_bytes:
        samples.append(_sample(name, "dynamic_shared_memory", shape.dynamic_shared_bytes, unit="B"))
    return samples


def _sample(kernel: str, metric: str, value: float | str, unit: str = "") -> Sample:
    """Return a kernel's sample of a number or a text."""
    if isinstance(value, str):
        return Sample(RowKind.KERNEL, kernel, metric, unit="", text=value)
    return Sample.single(RowKind.KERNEL, kernel, metric, unit, value)
