"""This module finds the GPUs that this process may use, and knows each by its UUID. NVML is only ever read."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pynvml

from sweeper.gpu import driver
from sweeper.gpu.architectures import arch_name
from sweeper.gpu.toolkit import output_of
from sweeper.model import TextEnum


@dataclass(frozen=True)
class Gpu:
    """A GPU is what CUDA counts as one device: a whole card, or one MIG instance of a card."""

    uuid: str
    model: str
    capability: tuple[int, int]
    selector: str  # names it in CUDA_VISIBLE_DEVICES
    handle: Any = field(compare=False, repr=False)  # NVML's, if there is NVML
    # These are the processes that NVML listed on it when it was found, which is before anything is launched.
    earlier_processes: frozenset[int] = field(default=frozenset(), compare=False, repr=False)

    @property
    def arch(self) -> str:
        return arch_name(self.capability)


@dataclass(frozen=True)
class _Card:
    """A card is one physical device, which MIG may have split into instances."""

    whole: Gpu
    instances: list[Gpu]

    @property
    def usable(self) -> list[Gpu]:
        """Return what CUDA can use of it. Of a card that is split, those are only the instances."""
        return self.instances or [self.whole]


class ProcessKind(TextEnum):
    """NVML lists a GPU's processes by kind. The text is the kind's part of the function's name."""

    COMPUTE = "Compute"
    GRAPHICS = "Graphics"


def optional(query: Callable[[], Any]) -> Any:
    """Return an NVML reading, or None where this GPU, driver or binding does not offer it."""
    try:
        return query()
    except (pynvml.NVMLError, AttributeError):
        return None


def running_processes(handle: Any, kind: ProcessKind) -> set[int] | None:
    """Return the ids of a GPU's processes of one kind, or None where NVML cannot list them."""
    for version in ("", "_v2"):  # the unsuffixed function is _v3, which drivers before R510 lack
        with contextlib.suppress(pynvml.NVMLError, AttributeError):
            query = getattr(pynvml, f"nvmlDeviceGet{kind}RunningProcesses{version}")
            return {process.pid for process in query(handle)}
    return None


def visible_gpus() -> list[Gpu]:
    """Return the GPUs that a CUDA program would see, in CUDA's order."""
    cards = _cards()
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if not cards:
        return _gpus_without_nvml(setting)
    if setting is None:
        return _all_gpus(cards)

    entries = [entry.strip() for entry in setting.split(",")]
    if _may_be_reordered(cards) and any(map(str.isdigit, entries)):
        by_driver = _in_order_of_driver(cards)
        if by_driver:  # the driver has read the variable itself
            entries = [gpu.uuid for gpu in by_driver]
    return _gpus_named_by(entries, cards)


def sm_count(gpu: Gpu) -> int | None:
    """Return how many SMs a GPU has, or None if the driver does not list it."""
    return next((device["sms"] for device in ask_driver() if gpu.uuid.endswith(device["uuid"])), None)


def ask_driver() -> list[dict[str, Any]]:
    """Return the devices that `driver.py` prints. Where there is no driver, there are none."""
    lines = output_of([sys.executable, "-I", "-S", driver.__file__]).strip().splitlines()
    return list(json.loads(lines[-1])) if lines else []


def _cards() -> list[_Card]:
    """Return the cards that NVML lists, in the order of the bus."""
    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError:
        return []
    cards = [optional(partial(_card, index)) for index in range(count)]
    return [card for card in cards if card]  # CUDA does not count a card that this process may not open


def _card(index: int) -> _Card:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    mig_modes = optional(lambda: pynvml.nvmlDeviceGetMigMode(handle))  # the current one, and that after a reset
    is_split = mig_modes and mig_modes[0]
    slots = pynvml.nvmlDeviceGetMaxMigDeviceCount(handle) if is_split else 0

    def instance_in(slot: int) -> Gpu:
        return _gpu(pynvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, slot), handle, index)

    instances = [optional(partial(instance_in, slot)) for slot in range(slots)]  # None for an empty slot
    return _Card(whole=_gpu(handle, handle, index), instances=list(filter(None, instances)))


def _gpu(handle: Any, card_handle: Any, card_index: int) -> Gpu:
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(card_handle)
    uuid = pynvml.nvmlDeviceGetUUID(handle)
    return Gpu(
        uuid=uuid,
        model=pynvml.nvmlDeviceGetName(handle),
        capability=(major, minor),
        selector=uuid if uuid.startswith(("GPU-", "MIG-")) else str(card_index),  # a Jetson's UUID has no prefix
        handle=handle,
        earlier_processes=frozenset(running_processes(handle, ProcessKind.COMPUTE) or ()),
    )


def _gpus_without_nvml(setting: str | None) -> list[Gpu]:
    """Return the GPUs as the CUDA driver lists them. `setting` is the value of CUDA_VISIBLE_DEVICES."""
    if setting == "":
        return []
    devices = ask_driver()
    gpus = []
    for device in devices:
        uuid = f"GPU-{device['uuid']}"
        # A lone GPU keeps the selector that it has now, since a Jetson's cannot be chosen by its UUID.
        selector = (setting or "0") if len(devices) == 1 else uuid
        capability = (device["major"], device["minor"])
        gpus.append(Gpu(uuid=uuid, model=device["model"], capability=capability, selector=selector, handle=None))
    return gpus


def _may_be_reordered(cards: Sequence[_Card]) -> bool:
    """Return whether CUDA may number the cards otherwise than NVML. It puts the fastest first, and NVML goes by bus."""
    has_several_models = len({card.whole.model for card in cards}) > 1
    return has_several_models and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID"


def _cards_and_instances(cards: Sequence[_Card]) -> list[Gpu]:
    return [gpu for card in cards for gpu in (card.whole, *card.instances)]


def _in_order_of_driver(cards: Sequence[_Card]) -> list[Gpu]:
    gpus = _cards_and_instances(cards)
    return [gpu for device in ask_driver() for gpu in gpus if gpu.uuid.endswith(device["uuid"])]


def _all_gpus(cards: Sequence[_Card]) -> list[Gpu]:
    """Return every usable GPU, beginning with those of the model that CUDA numbers first."""
    usable = [gpu for card in cards for gpu in card.usable]
    first = usable[0]
    if _may_be_reordered(cards):
        by_driver = _in_order_of_driver(cards)
        first = by_driver[0] if by_driver else max(usable, key=lambda gpu: gpu.capability)
    return sorted(usable, key=lambda gpu: gpu.model != first.model)


def _gpus_named_by(entries: Sequence[str], cards: Sequence[_Card]) -> list[Gpu]:
    """Read CUDA_VISIBLE_DEVICES as CUDA does: the list ends at the first entry that does not name exactly one GPU."""
    chosen = []
    for entry in entries:
        gpu = _gpu_named_by(entry, cards)
        if not gpu:
            break
        chosen.append(gpu)
    return list(dict.fromkeys(chosen))


def _gpu_named_by(entry: str, cards: Sequence[_Card]) -> Gpu | None:
    """Return the GPU that a card's number or the start of a UUID stands for."""
    if entry.isdigit():
        return cards[int(entry)].usable[0] if int(entry) < len(cards) else None
    matches = [gpu for gpu in _cards_and_instances(cards) if entry and gpu.uuid.startswith(entry)]
    return matches[0] if len(matches) == 1 else None
