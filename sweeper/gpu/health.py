"""The state of a GPU: its settings for the record, and what may disturb a measurement."""

from collections.abc import Sequence
from typing import Any

import pynvml

from sweeper.gpu.devices import Gpu, optional, running_processes

# From nvml.h: hardware slowdown, software and hardware thermal slowdown, and the power brake; the software power cap.
_SLOWDOWN, _POWER_CAP = 0x08 | 0x20 | 0x40 | 0x80, 0x04
_DIE = 0  # NVML_TEMPERATURE_GPU
# NVML does not give a card's base clock, so a share of its highest clock stands for it. A card that draws all its power
# from its slot is at its cap whenever it works, and its base is low: on a T4, 585 MHz of 1,590.
_BASE_SHARE = 1 / 2
_SLOT_POWERED_BASE_SHARE = 1 / 3
_SLOT_MILLIWATTS = 75_000


def _read(gpu: Gpu, query: str, *arguments: object) -> Any:
    """One of NVML's nvmlDeviceGet functions; None where there is no answer."""
    return (
        None
        if gpu.handle is None
        else optional(lambda: getattr(pynvml, f"nvmlDeviceGet{query}")(gpu.handle, *arguments))
    )


def _read_renamed(gpu: Gpu, query: str, former_query: str, *arguments: object) -> Any:
    """Read what NVML has two names for. Old drivers have only the former, which CUDA 14 is to remove."""
    answer = _read(gpu, query, *arguments)
    return _read(gpu, former_query, *arguments) if answer is None else answer


def settings(gpu: Gpu) -> dict[str, Any]:
    milliwatts = _read(gpu, "EnforcedPowerLimit")
    return {
        "model": gpu.model,
        "uuid": gpu.uuid,
        "arch": gpu.arch,
        "sm_clock_mhz": _read(gpu, "ClockInfo", pynvml.NVML_CLOCK_SM),
        "max_sm_clock_mhz": _read(gpu, "MaxClockInfo", pynvml.NVML_CLOCK_SM),
        "memory_clock_mhz": _read(gpu, "ClockInfo", pynvml.NVML_CLOCK_MEM),
        "power_limit_w": milliwatts and milliwatts / 1000,
        "ecc": (ecc := _read(gpu, "EccMode")) and bool(ecc[0]),
    }


def driver_version() -> str | None:
    version: str | None = optional(lambda: pynvml.nvmlSystemGetDriverVersion())
    return version


def is_throttled(gpu: Gpu) -> bool:
    """Return whether a GPU is held back. Any card may meet its power cap, which counts only at a low clock."""
    reasons = _read_renamed(gpu, "CurrentClocksEventReasons", "CurrentClocksThrottleReasons") or 0
    if reasons & _SLOWDOWN:
        return True
    if not reasons & _POWER_CAP:
        return False
    clock = _read(gpu, "ClockInfo", pynvml.NVML_CLOCK_SM)
    highest = _read(gpu, "MaxClockInfo", pynvml.NVML_CLOCK_SM)
    milliwatts = _read(gpu, "EnforcedPowerLimit")
    share = _SLOT_POWERED_BASE_SHARE if milliwatts and milliwatts <= _SLOT_MILLIWATTS else _BASE_SHARE
    return bool(clock and highest and clock < share * highest)


def _processes(gpu: Gpu, kind: str) -> set[int] | None:
    return None if gpu.handle is None else running_processes(gpu.handle, kind)


def compute_processes(gpu: Gpu) -> set[int]:
    """Windows also lists every program that draws a window, and those are left out."""
    found = _processes(gpu, "Compute") or set()
    return found and found - (_processes(gpu, "Graphics") or set())


def drives_display(gpu: Gpu) -> bool:
    return bool(_read(gpu, "DisplayActive"))


def caveats(gpus: Sequence[Gpu]) -> list[str]:
    found = []
    if any(map(drives_display, gpus)):
        found.append(
            f"The {gpus[0].model} drives a display, whose work adds noise to times and traffic to memory counters."
        )
    if any(_processes(gpu, "Compute") is None for gpu in gpus):
        found.append(
            "NVML cannot list this GPU's processes here, so launches that share it with others are not flagged."
        )
    return found


def is_lost(gpu: Gpu) -> bool:
    if gpu.handle is None:
        return False
    try:
        pynvml.nvmlDeviceGetMemoryInfo(gpu.handle)
    except pynvml.NVMLError as error:
        return bool(error.value == pynvml.NVML_ERROR_GPU_IS_LOST)
    return False


def joules(gpu: Gpu) -> float | None:
    """Since the driver was loaded. Only Volta and later have this counter."""
    millijoules = _read(gpu, "TotalEnergyConsumption")
    return None if millijoules is None else millijoules / 1000


def clock_and_temperature(gpu: Gpu) -> dict[str, float]:
    """In Hz and degrees Celsius."""
    megahertz = _read(gpu, "ClockInfo", pynvml.NVML_CLOCK_SM)
    degrees = _read_renamed(gpu, "TemperatureV", "Temperature", _DIE)
    found = {"sm_clock": megahertz and megahertz * 1e6, "temperature": degrees}
    return {name: float(value) for name, value in found.items() if value is not None}
