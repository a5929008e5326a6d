"""A stand-in for NVML. STANDIN_GPUS is JSON for each card, and an empty list stands for no NVML at all.

A card has a name and a cc. It may have a uuid, mig, throttle, clock, max_clock, default_clock, power_limit, display,
processes, windows (those processes that draw), listing (the suffix of the only process list that its driver has), lacks
(the functions that its driver does not have, less nvmlDeviceGet), watts and lost_if.

A process holds a context from when it first uses the GPU until it ends. Here it uses the GPU by making a file in the
folder `contexts`, named by its number. With `in_container`, NVML lists it under the host's number, which is another.
"""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

NVML_CLOCK_SM, NVML_CLOCK_MEM, NVML_ERROR_GPU_IS_LOST = 1, 2, 15
HOSTS_NUMBERS = 5_000_000  # past any that Linux gives


class NVMLError(Exception):
    def __init__(self, value=3):
        self.value = value


def _cards():
    return [
        {"uuid": f"GPU-{index}000-feed", **card} for index, card in enumerate(json.loads(os.environ["STANDIN_GPUS"]))
    ]


def _require(card, function):
    if function in card.get("lacks", ()):
        raise NVMLError(13)  # the function is not in the driver


def nvmlInit():
    if not _cards():
        raise NVMLError(12)


def nvmlDeviceGetCount():
    return len(_cards())


def nvmlDeviceGetHandleByIndex(index):
    return _cards()[index]


def nvmlDeviceGetUUID(card):
    return card["uuid"]


def nvmlDeviceGetName(card):
    return card["name"]


def nvmlDeviceGetCudaComputeCapability(card):
    return card["cc"]


def nvmlDeviceGetMigMode(card):
    return [int("mig" in card), 0]


def nvmlDeviceGetMaxMigDeviceCount(card):
    return 7


def nvmlDeviceGetMigDeviceHandleByIndex(card, slot):
    if slot >= card["mig"]:
        raise NVMLError
    return {"uuid": f"MIG-{slot}000-feed", "name": f"{card['name']} MIG"}


def nvmlSystemGetDriverVersion():
    return os.environ.get("STANDIN_DRIVER", "555.1")


def nvmlDeviceGetClockInfo(card, clock):
    return card.get("clock", 1000 * clock)


def nvmlDeviceGetMaxClockInfo(card, clock):
    return card.get("max_clock", 1590)


def nvmlDeviceGetDefaultApplicationsClock(card, clock):
    _require(card, "DefaultApplicationsClock")
    return card.get("default_clock", 585)


def nvmlDeviceGetDisplayActive(card):
    return card.get("display", 0)


def nvmlDeviceGetEnforcedPowerLimit(card):
    return 1000 * card.get("power_limit", 250)


def nvmlDeviceGetCurrentClocksEventReasons(card):
    _require(card, "CurrentClocksEventReasons")
    return card.get("throttle", 1)


def nvmlDeviceGetCurrentClocksThrottleReasons(card):
    _require(card, "CurrentClocksThrottleReasons")
    return card.get("throttle", 1)  # 1 is merely idle


def nvmlDeviceGetTotalEnergyConsumption(card):
    if "watts" not in card:
        raise NVMLError
    return int(time.monotonic() * 20) * card["watts"] * 50  # in steps of 50 ms


def nvmlDeviceGetTemperature(card, sensor):
    _require(card, "Temperature")
    return 61


def nvmlDeviceGetTemperatureV(card, sensor):
    _require(card, "TemperatureV")
    return 61


def _with_contexts(card):
    pids = [int(path.name) for path in Path(card["contexts"]).iterdir()] if "contexts" in card else []
    living = [pid for pid in pids if Path(f"/proc/{pid}/cwd").exists()]
    return [pid + HOSTS_NUMBERS for pid in living] if card.get("in_container") else living


def _processes(card, version, key):
    if card.get("listing", version) != version:
        raise NVMLError(13)  # the function is not in the driver
    pids = [*card.get(key, []), *(_with_contexts(card) if key == "processes" else [])]
    return [SimpleNamespace(pid=pid) for pid in pids]


def nvmlDeviceGetComputeRunningProcesses(card):
    return _processes(card, "_v3", "processes")


def nvmlDeviceGetComputeRunningProcesses_v2(card):
    return _processes(card, "_v2", "processes")


def nvmlDeviceGetGraphicsRunningProcesses(card):
    return _processes(card, "_v3", "windows")


def nvmlDeviceGetMemoryInfo(card):
    if os.path.exists(card.get("lost_if", "")):  # noqa: PTH110
        raise NVMLError(NVML_ERROR_GPU_IS_LOST)
