"""This module keeps what a launch prints, for `sweeper output` and for captures that are written later."""

from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.model import Details
from sweeper.process.output import Output

STORED_BYTES = 1 << 17  # of each end. It is a judgement, since every launch of a sweep may store twice this.


class KeptOutput(Observer):
    """This observer puts the two ends of a launch's output in the side table `output`."""

    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._output = Output(kept_bytes=STORED_BYTES)

    def printed(self, data: bytes) -> None:
        self._output.feed(data)

    def ended(self) -> Observation:
        return Observation(details=output_details(self.launch.name, self._output))


def output_details(program: str, output: Output) -> Details:
    """Return a launch's row of the side table `output`."""
    return {"output": {"program": [program], "text": [output.text], "left_out": [output.left_out]}}
