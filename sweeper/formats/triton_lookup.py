"""This module is the lookup that `triton_module.py` copies into what it writes, from the imports on.

It runs in the user's program, so it may use only Python's own library and Triton.
"""

import copy
import math
import sys
import warnings
from typing import Any, NamedTuple


class _Result(NamedTuple):
    """A result is the outcome of one problem on one device."""

    problem: list[Any]
    device: str  # empty if it is not known
    arch: int  # 86 for sm_86, or 0 if it is not known
    config: Any  # None if no point worked
    constants: dict[str, Any]  # the winner's values that are in neither its problem nor its config


class _Gpu(NamedTuple):
    """This is the GPU that a config is wanted for. As in a result, either part may be unknown."""

    device: str
    arch: int


class _Tuning:
    """A tuning finds a campaign's winner for a problem and a GPU."""

    def __init__(self, names: list[str], results: list[_Result]) -> None:
        self._names = names
        self._results = results
        self._known: dict[Any, Any] = {}  # since a lookup may come before every launch

    def lookup(self, problem: list[Any], device: str | None, arch: int | None, nearest: bool) -> Any:
        gpu = _Gpu(device or "", arch or 0) if device or arch else _current_gpu()
        question = (*problem, gpu, nearest)
        if question not in self._known:
            self._known[question] = self._find(problem, gpu, nearest).config
        return self._known[question]

    def autotune(self, kernel: Any, configs: list[Any]) -> Any:
        missing = [name for name in self._names if name not in kernel.arg_names]
        if missing:
            raise LookupError(f"The problem has {', '.join(missing)}, but the kernel has no such argument. Use lookup.")

        def leave_winner(_configs: list[Any], positional: dict[str, Any], /, **keywords: Any) -> list[Any]:
            return [self._config_for_call(kernel, {**positional, **keywords})]

        decorate = sys.modules["triton"].autotune(
            configs * 2,  # Triton never prunes a list of one, and would launch that config for any problem
            self._names,
            prune_configs_by={"early_config_prune": leave_winner},
            do_bench=_without_timing,
        )
        return decorate(kernel)

    def _config_for_call(self, kernel: Any, arguments: dict[str, Any]) -> Any:
        """Return the winner of a call's problem, with each constant that the kernel takes and the call leaves out."""
        missing = [name for name in self._names if name not in arguments]
        if missing:
            raise LookupError(f"The problem has {', '.join(missing)}, so the call must give that.")
        winner = self._find([arguments[name] for name in self._names], _current_gpu(), nearest=False)
        config = copy.copy(winner.config)
        config.kwargs = dict(config.kwargs)
        for name, value in winner.constants.items():
            if name in kernel.arg_names and name not in arguments:
                config.kwargs[name] = value
        return config

    def _find(self, problem: list[Any], gpu: _Gpu, nearest: bool) -> _Result:
        results = [result for result in self._results if _is_for(result, problem)]
        winners = [result for result in results if result.config is not None]
        # A failure on this very GPU counts for more than a winner on another.
        on_this_gpu = [result for result in results if _is_on(result, gpu)]
        if results and all(result.config is None for result in on_this_gpu or results):
            raise LookupError(f"There is no config for {self._describe(problem)}: none of its points worked.")
        if not winners and nearest:
            winners = self._nearest_winners(problem)
        if not winners:
            raise LookupError(
                f"The problem {self._describe(problem)} was not measured. Measure it too. If the winners are right at "
                "any size, you may also use lookup with nearest=True, or triton.autotune(configs, key)."
            )

        if gpu == _Gpu("", 0):
            devices = sorted({result.device or f"sm_{result.arch}" for result in winners})
            if len(devices) > 1:
                raise LookupError(f"There is no GPU to choose by. Give device or arch, for one of {devices}.")
            return winners[0]
        winner = min(winners, key=lambda result: _preference(result, gpu))
        if not _is_on(winner, gpu):
            measured_on = winner.device or f"sm_{winner.arch}"
            wanted = gpu.device or f"sm_{gpu.arch}"
            warnings.warn(f"This config was tuned on {measured_on}, and not on {wanted}.", stacklevel=4)
        return winner

    def _nearest_winners(self, problem: list[Any]) -> list[_Result]:
        """Return the winners that differ from a problem only in size, the nearest first."""
        winners = [result for result in self._results if result.config is not None]
        winners.sort(key=lambda result: _distance(result.problem, problem))
        return [result for result in winners if _distance(result.problem, problem) < math.inf]

    def _describe(self, problem: list[Any]) -> str:
        return " ".join(f"{name}={value!r}" for name, value in zip(self._names, problem, strict=True)) or "this GPU"


def _without_timing(_call: Any, quantiles: tuple[float, ...]) -> list[float]:
    """Stand in for do_bench, since some releases of Triton time even the only config that is left."""
    return [0.0 for _ in quantiles]


def _current_gpu() -> _Gpu:
    """Return the GPU that Triton would launch on. Only PyTorch knows its name."""
    torch = sys.modules.get("torch")
    if torch:
        if not torch.cuda.is_available():
            return _Gpu("", 0)
        properties = torch.cuda.get_device_properties(torch.cuda.current_device())
        return _Gpu(properties.name, 10 * properties.major + properties.minor)
    try:
        arch = sys.modules["triton"].runtime.driver.active.get_current_target().arch
    except RuntimeError:  # Triton has found no driver
        return _Gpu("", 0)
    return _Gpu("", arch if isinstance(arch, int) else 0)


def _is_on(result: _Result, gpu: _Gpu) -> bool:
    if result.device and gpu.device:
        return result.device == gpu.device
    return bool(gpu.arch) and result.arch == gpu.arch


def _preference(result: _Result, gpu: _Gpu) -> tuple[bool, bool, int]:
    """Put this GPU first, then its architecture, then the nearest older one, and then the nearest newer."""
    is_older_or_same = 0 < result.arch <= gpu.arch
    return not _is_on(result, gpu), not is_older_or_same, abs(result.arch - gpu.arch) if result.arch else sys.maxsize


def _is_for(result: _Result, problem: list[Any]) -> bool:
    """Return whether a result is of a problem. A launch that failed may have had no chance to report some values."""
    for measured, wanted in zip(result.problem, problem, strict=True):
        is_unreported = measured is None and result.config is None
        if not is_unreported and not _matches(measured, wanted):
            return False
    return True


def _matches(measured: Any, wanted: Any) -> bool:
    """Return whether a value is the measured one. torch.float16 is "float16", and None was measured as empty text."""
    if isinstance(measured, str):
        return measured in (str(wanted), str(wanted).removeprefix("torch."), "" if wanted is None else wanted)
    return bool(measured == wanted)


def _distance(measured: list[Any], wanted: list[Any]) -> float:
    """Return how many times larger one problem is than the other, or infinity if they differ in more than size."""
    distance = 1.0
    for one, other in zip(measured, wanted, strict=True):
        if _matches(one, other):
            continue
        if isinstance(one, str | bool | None) or isinstance(other, str | bool | None):
            return math.inf
        distance *= max(one / other, other / one) if one > 0 and other > 0 else 1 + abs(one - other)
    return distance
