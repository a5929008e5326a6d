"""Searches a launch's output as it streams past, so that its size does not matter."""

import codecs
from collections.abc import Mapping, Sequence

from sweeper.config.template import Values
from sweeper.gpu.devices import Gpu
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.measure.printed import Matches
from sweeper.specs.passes import PassSpec, ReadingSpec

BLOCK = 1 << 20  # characters that are searched at a time
_OVERLAP = 4096  # so that a match may span two blocks


class Captures(Observer):
    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._matches, self._unsearched = Matches(launch.spec.reading), ""
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    @staticmethod
    def is_wanted(spec: PassSpec, gpus: Sequence[Gpu]) -> bool:
        return spec.reading.reads_output

    def printed(self, data: bytes) -> None:
        self._unsearched += self._decode(data)
        if len(self._unsearched) > BLOCK:
            text = self._unsearched.replace("\r\n", "\n")
            end = text.rfind("\n", len(text) // 2, -_OVERLAP) + 1 or len(text) - _OVERLAP
            self._unsearched = text[self._matches.search(text, end) :]

    def ended(self) -> Observation:
        self._matches.search(self._unsearched.replace("\r\n", "\n"))
        return observation(self._matches, self.launch.spec.reading, self.launch.point.values, self.launch.name)


def observation(
    matches: Matches, spec: ReadingSpec, values: Values, program: str, decimals: Mapping[str, str] | None = None
) -> Observation:
    """Return what a launch printed at a point with these values. `decimals` are the marks that others have shown."""
    reading = matches.read(decimals)
    details = {"decimals": reading.decimals} if reading.decimals else {}
    return Observation(
        reading.samples(program) if spec.keeps_numbers else (), matches.verdict(reading, values), details
    )
