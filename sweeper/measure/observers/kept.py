"""Keeps the two ends of what a launch prints, for `sweeper output` and for captures that are written later."""

from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.process.output import Output

KEPT = 1 << 17  # bytes at each end


class KeptOutput(Observer):
    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._output = Output(kept=KEPT)

    def printed(self, data: bytes) -> None:
        self._output.feed(data)

    def ended(self) -> Observation:
        name, text, left_out = self.launch.name, self._output.text, self._output.left_out
        return Observation(details={"output": {"program": [name], "text": [text], "left_out": [left_out]}})
