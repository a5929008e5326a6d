"""The GPUs that this process may use, known by UUID. NVML is only ever read."""

import contextlib
import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pynvml

from sweeper.gpu import driver
from sweeper.gpu.architectures import arch_name
from sweeper.gpu.toolkit import ask


@dataclass(frozen=True)
class Gpu:
    uuid: str
    model: str
    capability: tuple[int, int]
    selector: str  # names it in CUDA_VISIBLE_DEVICES
    handle: Any = field(compare=False, repr=False)  # NVML's, if there is NVML
    # What NVML listed on it when it was found, which is before anything is launched.
    earlier_processes: frozenset[int] = field(default=frozenset(), compare=False, repr=False)

    @property
    def arch(self) -> str:
        return arch_name(self.capability)


def optional(query: Callable[[], Any]) -> Any:
    """An NVML reading, or None where this GPU, driver or binding does not offer it."""
    try:
        return query()
    except (pynvml.NVMLError, AttributeError):
        return None


def running_processes(handle: Any, kind: str) -> set[int] | None:
    """Return a GPU's Compute or Graphics processes, or None where NVML cannot list them."""
    for version in ("", "_v2"):  # the unsuffixed function is _v3, which drivers before R510 lack
        with contextlib.suppress(pynvml.NVMLError, AttributeError):
            query = getattr(pynvml, f"nvmlDeviceGet{kind}RunningProcesses{version}")
            return {process.pid for process in query(handle)}
    return None


def _gpu(handle: Any, parent: Any, index: int) -> Gpu:
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(parent)
    uuid = pynvml.nvmlDeviceGetUUID(handle)
    selector = uuid if uuid.startswith(("GPU-", "MIG-")) else str(index)  # a Jetson's UUID has no prefix
    processes = frozenset(running_processes(handle, "Compute") or ())
    return Gpu(uuid, pynvml.nvmlDeviceGetName(handle), (major, minor), selector, handle, processes)


def _card(index: int) -> list[Gpu]:
    """The card itself, then its MIG instances."""
    card = pynvml.nvmlDeviceGetHandleByIndex(index)

    def instance(slot: int) -> Any:
        return optional(lambda: _gpu(pynvml.nvmlDeviceGetMigDeviceHandleByIndex(card, slot), card, index))

    split = (optional(lambda: pynvml.nvmlDeviceGetMigMode(card)) or [0])[0]
    slots = range(pynvml.nvmlDeviceGetMaxMigDeviceCount(card) if split else 0)
    return [_gpu(card, card, index), *filter(None, map(instance, slots))]


def _cards() -> list[list[Gpu]]:
    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError:
        return []
    cards = [optional(lambda index=index: _card(index)) for index in range(count)]  # type: ignore[misc]
    return [card for card in cards if card]  # CUDA does not count a card that this process may not open


def ask_driver() -> list[dict[str, Any]]:
    """What `driver.py` prints; empty where there is no driver."""
    answer = ask([sys.executable, "-I", "-S", driver.__file__]).strip().splitlines()
    return list(json.loads(answer[-1])) if answer else []


def _without_nvml(setting: str | None) -> list[Gpu]:
    found = ask_driver() if setting != "" else []
    only = (setting or "0") if len(found) == 1 else None  # a Jetson's GPU cannot be chosen by its UUID
    return [
        Gpu(f"GPU-{f['uuid']}", f["model"], (f["major"], f["minor"]), only or f"GPU-{f['uuid']}", None) for f in found
    ]


def visible_gpus() -> list[Gpu]:
    """In CUDA's order, and by its reading of CUDA_VISIBLE_DEVICES: the list ends at an entry that names no GPU."""
    cards, setting = _cards(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if not cards:
        return _without_nvml(setting)
    entries = [entry.strip() for entry in (setting or "").split(",")]
    everything = [gpu for card in cards for gpu in card]
    # CUDA numbers the fastest card first and NVML goes by bus, so among mixed cards only the driver knows the order.
    reordered = len({card[0].model for card in cards}) > 1 and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID"
    asked = ask_driver() if reordered and (setting is None or any(map(str.isdigit, entries))) else []
    by_driver = [gpu for each in asked for gpu in everything if gpu.uuid.endswith(each["uuid"])]
    if setting is None:
        usable = [gpu for card in cards for gpu in card[1:] or card]
        first = by_driver[0] if by_driver else max(usable, key=lambda gpu: gpu.capability) if reordered else usable[0]
        return sorted(usable, key=lambda gpu: gpu.model != first.model)
    entries = [gpu.uuid for gpu in by_driver] or entries
    chosen: list[Gpu] = []
    for entry in entries:
        if entry.isdigit():
            matches = [(card[1:] or card)[0] for card in cards[int(entry) : int(entry) + 1]]
        else:
            matches = [gpu for gpu in everything if entry and gpu.uuid.startswith(entry)]
        if len(matches) != 1:
            break
        chosen += matches
    return list(dict.fromkeys(chosen))


def sm_count(gpu: Gpu) -> int | None:
    return next((each["sms"] for each in ask_driver() if gpu.uuid.endswith(each["uuid"])), None)
