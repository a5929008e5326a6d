"""Searches a launch's output as it streams past, so that its size does not matter."""

import codecs
from collections.abc import Sequence

from sweeper.config.schema import Campaign
from sweeper.gpu.devices import Gpu
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.measure.printed import Matches

BLOCK = 1 << 20  # characters that are searched at a time
_OVERLAP = 4096  # so that a match may span two blocks


class Captures(Observer):
    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._matches, self._unsearched = Matches(launch.campaign), ""
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    @staticmethod
    def is_wanted(campaign: Campaign, gpus: Sequence[Gpu]) -> bool:
        return bool(campaign.function or campaign.capture or campaign.check or campaign.fail_if)

    def printed(self, data: bytes) -> None:
        self._unsearched += self._decode(data)
        if len(self._unsearched) > BLOCK:
            text = self._unsearched.replace("\r\n", "\n")
            end = text.rfind("\n", len(text) // 2, -_OVERLAP) + 1 or len(text) - _OVERLAP
            self._unsearched = text[self._matches.search(text, end) :]

    def ended(self) -> Observation:
        self._matches.search(self._unsearched.replace("\r\n", "\n"))
        return observation(self._matches, self.launch)


def observation(matches: Matches, launch: Observed, decimals: dict[str, str] | None = None) -> Observation:
    reading, speaks = matches.read(decimals), launch.speaks_for_process
    verdict = matches.verdict(reading, launch.point.values, checked=speaks or launch.pass_.kind.is_timed)
    details = {"decimals": reading.decimals} if reading.decimals else {}
    return Observation(reading.samples(launch.name) if speaks else (), verdict, details)
