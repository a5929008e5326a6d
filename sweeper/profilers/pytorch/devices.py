"""This module reads which GPUs a trace was recorded on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sweeper.profilers.pytorch.events import whole_number

DEVICE_LISTS = ("deviceProperties", "computeProperties")  # the earliest releases use the second key

# Kineto gives AMD's GPUs a compute capability too, so that an MI250 would pass for sm_90.
_AMD_MODEL = re.compile(r"AMD|Radeon|Instinct")
_AMD_PROPERTY = "maxSharedMemoryPerMultiProcessor"
_AMD_WARP_SIZE = 64


@dataclass(frozen=True)
class Gpu:
    """This is a GPU as far as a trace describes it. Only NVIDIA's have an `arch`."""

    model: str | None = None
    arch: str | None = None


class Gpus:
    """This knows the GPUs that a trace's header lists, which are all that the process could see."""

    def __init__(self, header: Mapping[str, Any]) -> None:
        self._by_number: dict[int | None, Gpu] = {}
        for key in DEVICE_LISTS:
            listed = header.get(key)
            if not isinstance(listed, list):
                continue
            for properties in listed:
                if isinstance(properties, dict):
                    self._by_number[whole_number(properties.get("id"))] = _gpu_with(properties)

    def numbered(self, number: int | None) -> Gpu:
        """Return a GPU by its number. A number that the header lacks is no loss if all the GPUs are alike."""
        if number in self._by_number:
            return self._by_number[number]
        distinct = set(self._by_number.values())
        return distinct.pop() if len(distinct) == 1 else Gpu()


def _gpu_with(properties: Mapping[str, Any]) -> Gpu:
    model = str(properties.get("name") or "")
    major = whole_number(properties.get("computeMajor", properties.get("major")))
    minor = whole_number(properties.get("computeMinor", properties.get("minor")))
    is_amd = _AMD_MODEL.search(model) or _AMD_PROPERTY in properties or properties.get("warpSize") == _AMD_WARP_SIZE
    if is_amd or major is None or minor is None:
        return Gpu(model=model or None)
    return Gpu(model=model or None, arch=f"sm_{major}{minor}")
