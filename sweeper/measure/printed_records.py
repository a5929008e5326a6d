"""This module reads a launch's records by the key `records`, and makes the samples that are stored of them."""

from collections.abc import Sequence

from sweeper.measure.records_source import RecordsSource
from sweeper.model import RowKind, Sample
from sweeper.records import keys
from sweeper.records.cells import starts_as_number, tells_of_failure
from sweeper.records.finding import lacks_field
from sweeper.records.reading import Record, read_records
from sweeper.records.tables import Unreadable, Wanted
from sweeper.specs.passes import ReadingSpec


def records_in(source: RecordsSource, spec: ReadingSpec) -> list[Record]:
    """Return the records of a launch, or raise Unreadable."""
    section = spec.records
    assert section
    if source.problem:
        raise Unreadable(source.problem)
    wanted = Wanted(keys=section.keys, metrics=spec.returned)
    return read_records(source.text, wanted, at=section.at, pattern=section.pattern, decimal=section.decimal)


def fields_of(records: Sequence[Record]) -> list[str]:
    """Return the names of the metrics that at least one record has."""
    return list(dict.fromkeys(name for record in records for name in record.metrics))


def word_in_place_of_numbers(name: str, records: Sequence[Record]) -> str | None:
    """Return a field's first value if no record has a number for it, and all have a text such as OOM or <0.1."""
    values = [record.metrics[name] for record in records if name in record.metrics]
    words = [value for value in values if isinstance(value, str)]
    if words and len(words) == len(values) and all(tells_of_failure(word) or starts_as_number(word) for word in words):
        return words[0]
    return None


def message_on(source: RecordsSource, clause: str) -> str:
    return f"records: {source} {clause}"


def message_on_missing_field(source: RecordsSource, name: str, records: Sequence[Record]) -> str:
    return message_on(source, lacks_field(name, fields_of(records)))


def samples_of(records: Sequence[Record], program: str) -> list[Sample]:
    """Return a sample for each value of each record. One with no values has a sample too, so that it is not lost."""
    samples = []
    for record in records:
        shape = keys.as_stored(record.keys)
        for metric, value in record.metrics.items():
            if isinstance(value, str):
                samples.append(Sample(RowKind.RECORD, program, metric, unit="", text=value, shape=shape))
            else:
                samples.append(Sample.single(RowKind.RECORD, program, metric, value.unit, value.value, shape=shape))
        if not record.metrics:
            samples.append(Sample(RowKind.RECORD, program, metric=None, shape=shape))
    return samples
