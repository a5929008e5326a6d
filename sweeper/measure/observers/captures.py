"""This module searches a launch's output as it streams past, so that its size does not matter."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sweeper.config.template import Values
from sweeper.gpu.devices import Gpu
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.measure.observers.kept_output import STORED_BYTES
from sweeper.measure.printed_values import Matches
from sweeper.measure.records_source import LARGEST_SOURCE_BYTES, RecordsSource, source_in_file, source_in_output
from sweeper.specs.passes import PassSpec, ReadingSpec

# Both are by judgement.
BLOCK_CHARACTERS = 1 << 20  # so much output is gathered before it is searched
_OVERLAP_CHARACTERS = 4096  # a match of up to this length is found whole, even where it spans two blocks


class Captures(Observer):
    """This observer reads a launch's captures, its records and its function's result, and applies the checks."""

    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._matches = Matches(launch.spec.reading)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unsearched = ""
        self._whole_output = bytearray()  # only where the records are in it
        self._written: RecordsSource | None = None

    @staticmethod
    def is_wanted(spec: PassSpec, gpus: Sequence[Gpu]) -> bool:
        return spec.reading.reads_output

    def printed(self, data: bytes) -> None:
        has_records = self.launch.spec.reading.records and not self.launch.records_file
        if has_records and len(self._whole_output) <= LARGEST_SOURCE_BYTES:
            self._whole_output += data
        self._unsearched += self._decoder.decode(data)
        if len(self._unsearched) > BLOCK_CHARACTERS:
            text = self._unsearched.replace("\r\n", "\n")
            next_start = self._matches.search(text, until=_end_of_block(text))
            self._unsearched = text[next_start:]

    def program_ended(self) -> None:
        if self.launch.records_file:  # the next launch may write the same file
            self._written = source_in_file(self.launch.records_file)

    def ended(self) -> Observation:
        spec = self.launch.spec.reading
        self._matches.search(self._unsearched.replace("\r\n", "\n"))
        source = self._records_source() if spec.records else None
        observation = observation_of_matches(
            self._matches, spec, self.launch.point.values, self.launch.name, records=source
        )
        is_kept_as_output = not self.launch.records_file and len(self._whole_output) <= 2 * STORED_BYTES
        if not source or is_kept_as_output:
            return observation
        return replace(observation, details={**observation.details, **source.details})

    def _records_source(self) -> RecordsSource:
        if self.launch.records_file:
            return self._written or source_in_file(self.launch.records_file)
        return source_in_output(bytes(self._whole_output))


def _end_of_block(text: str) -> int:
    """Return where to cut a text before its overlap. That is at a line's end, if its second half has one."""
    latest = len(text) - _OVERLAP_CHARACTERS
    newline = text.rfind("\n", len(text) // 2, latest)
    return newline + 1 if newline >= 0 else latest


def observation_of_matches(
    matches: Matches,
    spec: ReadingSpec,
    values: Values,
    program: str,
    decimals: Mapping[str, str] | None = None,
    *,
    records: RecordsSource | None = None,
) -> Observation:
    """Return what a launch printed at a point with these values. `decimals` are the marks that others have shown."""
    reading = matches.read(decimals, records)
    return Observation(
        samples=reading.samples(program) if spec.keeps_numbers else (),
        verdict=matches.verdict(reading, values),
        details={"decimals": reading.decimals} if reading.decimals else {},
        why_invalid=matches.why_invalid,
    )
