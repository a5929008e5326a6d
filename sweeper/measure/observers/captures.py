"""The numbers that a program prints, and the checks on them: `capture`, `check` and `fail_if`."""

import math
from collections.abc import Sequence

from sweeper.config.schema import Campaign
from sweeper.gpu.devices import Gpu
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.model import Sample, Verdict
from sweeper.text.numbers import Numbers

BLOCK = 1 << 20  # bytes that are searched at a time
_OVERLAP = 4096  # so that a match may span two blocks


def _number(printed: str) -> float | None:
    text = printed.strip().rstrip(",;")
    try:
        value: float | None = float(text.lower().replace("d", "e"))  # Fortran writes 1.0D-6
    except ValueError:
        value = Numbers(".").read(text.rstrip("."))
    return value if value is not None and math.isfinite(value) else None


class Captures(Observer):
    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._campaign, self._unsearched = launch.campaign, bytearray()
        self._matches: dict[str, str] = {}  # the last for each capture
        self._failure: str | None = None

    @staticmethod
    def is_wanted(campaign: Campaign, gpus: Sequence[Gpu]) -> bool:
        return bool(campaign.capture or campaign.check or campaign.fail_if)

    def printed(self, data: bytes) -> None:
        self._unsearched += data
        if len(self._unsearched) > BLOCK:
            end = self._unsearched.rfind(b"\n", BLOCK // 2) + 1 or len(self._unsearched)
            self._search(self._unsearched[:end])
            del self._unsearched[: self._unsearched.find(b"\n", end - _OVERLAP, end) + 1 or end - _OVERLAP]

    def _search(self, block: bytearray) -> None:
        text = block.decode(errors="replace").replace("\r\n", "\n")
        for name, pattern in self._campaign.capture.items():
            for match in pattern.finditer(text):
                self._matches[name] = match[pattern.groups] or match[0]
        if self._campaign.fail_if and (failure := self._campaign.fail_if.search(text)):
            self._failure = failure[0]

    def ended(self) -> Observation:
        self._search(self._unsearched)
        read = {name: _number(self._matches.get(name, "")) for name in self._campaign.capture}
        numbers = {name: value for name, value in read.items() if value is not None}
        stored = numbers.items() if self.launch.speaks_for_process else ()
        samples = [Sample.single("process", self.launch.name, name, "", value) for name, value in stored]
        return Observation(samples, self._verdict(numbers))

    def _verdict(self, numbers: dict[str, float]) -> Verdict:
        campaign = self._campaign
        if self._failure is not None:
            return Verdict("wrong", f"the output matches fail_if: {' '.join(self._failure.split())[:200]}")
        if not (self.launch.pass_.kind.is_timed or self.launch.speaks_for_process):
            return Verdict()
        missing = [name for name in campaign.capture if name not in numbers]
        needed = campaign.objective_needs.union(*(check.names for check in campaign.check))
        for name in filter(needed.__contains__, missing):
            return Verdict("wrong", self._why_missing(name))
        for check in campaign.check:
            if not check.value({**self.launch.point.values, **numbers}):
                shown = ", ".join(f"{name} = {numbers[name]:.9g}" for name in sorted(check.names & numbers.keys()))
                return Verdict("wrong", f"check '{check.text}' fails{': ' + shown if shown else ''}")
        return Verdict("ok", self._why_missing(missing[0]), ("missing_capture",)) if missing else Verdict()

    def _why_missing(self, name: str) -> str:
        if printed := self._matches.get(name):
            return f"{name} is '{printed[:50]}', not a finite number"
        return f"the output does not match capture.{name}"
