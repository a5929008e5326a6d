"""This module tests the conditions under `where` that name figures of the static pass."""

from collections import defaultdict
from collections.abc import Sequence

from sweeper.config.template import Values
from sweeper.errors import SweeperError, under
from sweeper.model import Sample, Value
from sweeper.profilers.vocabulary.kernel_names import bare_name
from sweeper.space.expression import Expression, names_behind
from sweeper.specs.passes import StaticSpec

_WHY_MISSING = {
    "spill_bytes": "The compiler tells of spills only while it builds, so build with nvcc under `build`.",
    "waves": "It needs a grid under geometry, and a GPU or the key sms.",
}


def unmet_condition(spec: StaticSpec, values: Values, samples: Sequence[Sample]) -> str | None:
    """Return which condition a kernel of a point fails, or None. Raise if no kernel has a figure that one needs.

    A template is ruled out only if all its instances are, as any may be used.
    """
    figures_by_instance: dict[str, dict[str, Value | None]] = defaultdict(dict)
    for sample in samples:
        assert sample.metric
        figures_by_instance[sample.name][sample.metric] = sample.mean if sample.text is None else sample.text
    for figures in figures_by_instance.values():
        if "block_size" in figures:  # a geometry that has none gives no sample for it
            figures.setdefault("dynamic_shared_memory", 0)

    for condition in spec.where:
        needed = sorted(names_behind(condition.names, spec.derive) - {*values, *spec.derive})
        failures_by_kernel: dict[str, list[str | None]] = defaultdict(list)
        for instance, figures in figures_by_instance.items():
            if figures.keys() >= set(needed):
                used = {name: figures[name] for name in needed}
                failures_by_kernel[bare_name(instance)].append(_failure(condition, spec, values, used))
        if not failures_by_kernel:
            raise SweeperError(_describe_missing(condition, needed, has_kernels=bool(samples)))
        for kernel, failures in failures_by_kernel.items():
            if all(failures):
                return f"where '{condition.text}' fails for {kernel}: {failures[0]}"
    return None


def _failure(condition: Expression, spec: StaticSpec, values: Values, figures: Values) -> str | None:
    """Return a kernel's figures in words if a condition does not hold for them."""
    known = {**figures, **values}
    with under("where"):
        for name, expression in spec.derive.items():
            if name not in known and expression.names <= known.keys():
                known[name] = expression.value(known)
        if condition.value(known):
            return None
    return ", ".join(
        f"{name} = {value:g}" if isinstance(value, float) else f"{name} = {value}" for name, value in figures.items()
    )


def _describe_missing(condition: Expression, needed: Sequence[str], *, has_kernels: bool) -> str:
    start = f"where: '{condition.text}' needs {' and '.join(needed)}"
    if not has_kernels:
        return (
            f"{start}, and no CUDA kernel was found in the program. That takes a build with nvcc, or a program that "
            "cuobjdump can read. Check `kernels` too."
        )
    hints = [_WHY_MISSING[name] for name in needed if name in _WHY_MISSING]
    hints = hints or ["Check that geometry covers the kernels, and run `sweeper doctor`."]
    return " ".join([f"{start}, which the static pass has for no kernel.", *hints])
