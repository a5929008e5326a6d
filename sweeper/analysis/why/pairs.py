"""Why one kernel takes longer than another: the factors of their ratio, and the causes of the extra time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sweeper.analysis.why.kernels import Kernel
from sweeper.profilers.names import bare_name, normalised, without_arguments

SAME = 1.02  # a ratio of times below which there is no difference to speak of
_NAMES: tuple[Callable[[str], str], ...] = (
    normalised,
    lambda name: normalised(without_arguments(name)),
    bare_name,
    lambda _: "",
)


@dataclass(frozen=True)
class Pair:
    """`first` or `second` is None where only the other point runs such a kernel."""

    first: Kernel | None
    second: Kernel | None

    @property
    def ratio(self) -> float:
        return self.second.time / self.first.time if self.first and self.second and self.first.time else math.nan

    @property
    def slower_first(self) -> tuple[Kernel, Kernel | None]:
        slower, faster = (self.first, self.second) if self.ratio < 1 or not self.second else (self.second, self.first)
        assert slower
        return slower, faster

    @property
    def extra(self) -> float:
        slower, faster = self.slower_first
        return slower.time - (faster.time if faster else 0)


def paired(first: Sequence[Kernel], second: Sequence[Kernel]) -> list[Pair]:
    """By name, by looser forms of it, and then in order of time. The greatest difference comes first."""
    left, right, pairs = list(first), list(second), []
    for spelling in _NAMES:
        for kernel in list(left):
            if other := next((each for each in right if spelling(each.name) == spelling(kernel.name)), None):
                pairs.append(Pair(kernel, other))
                left, right = [k for k in left if k is not kernel], [k for k in right if k is not other]
    pairs += [*(Pair(each, None) for each in left), *(Pair(None, each) for each in right)]
    return sorted(pairs, key=lambda pair: 0 if math.isnan(pair.extra) else -pair.extra)


def factors(kernel: Kernel, other: Kernel) -> dict[str, float]:
    """Those that are known of `other`'s time over `kernel`'s. They multiply to it, with `rest`.

    time = calls x instructions x cycles for each / (SMs x the share of the time in which they have work x clock)
    """

    def ratio(signal: str) -> float:
        return (
            other.signals[signal] / kernel.signals[signal]
            if kernel.signals[signal] and other.signals[signal]
            else math.nan
        )

    found = {"calls": other.calls / kernel.calls, "work": ratio("instructions"), "cycles": 1 / ratio("ipc")}
    found |= {"busy": 1 / ratio("sms_active"), "sms": 1 / ratio("sms"), "clock": 1 / ratio("clock")}
    found = {name: value for name, value in found.items() if value > 0 and (value != 1 or name not in ("calls", "sms"))}
    return (
        found | {"rest": other.time / kernel.time / math.prod(found.values())} if found and kernel.time > 0 else found
    )


def causes_of_extra(slower: Kernel, faster: Kernel | None) -> dict[str, float]:
    """For each cause, the time that it costs the slower kernel beyond what it costs the faster; NaN if not measured."""
    if not faster:
        return {"more_work": slower.time}
    extra, moved = slower.time - faster.time, factors(faster, slower)
    found = {}
    for cause in slower.named:
        if math.isnan(slower.weights[cause] * extra):
            if cause not in faster.named:
                found[cause] = math.nan
        else:
            found[cause] = slower.weights[cause] * slower.time - _or_zero(faster.weights.get(cause, 0)) * faster.time

    def cost(factor: float) -> float:
        return min(extra, slower.time * (1 - 1 / factor))

    # Divergence and spills show as instructions too, and are then the deeper cause.
    deeper = any(found.get(cause, 0) > 0.25 * extra for cause in ("divergence", "local_memory"))
    if (work := moved.get("calls", 1) * moved.get("work", 1)) > 1.05 and extra > 0:
        found["more_work"] = cost(work) * (0.2 if deeper else 1)
        found |= {cause: each / work for cause, each in found.items() if cause in faster.named}
    if moved.get("clock", 1) > 1.03 and extra > 0:
        found["clocks"] = cost(moved["clock"])
        found |= {cause: each * 0.5 for cause, each in found.items() if cause in faster.named}
    kept = {cause: each for cause, each in found.items() if not each < max(0.1 * extra, (SAME - 1) * slower.time)}
    return dict(sorted(kept.items(), key=lambda item: -_or_zero(item[1])))


def _or_zero(value: float) -> float:
    return 0 if math.isnan(value) else value
