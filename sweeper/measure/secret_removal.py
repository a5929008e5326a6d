"""This module cuts the hidden values of `env` out of what is kept of a launch, in case its program prints one."""

from dataclasses import replace

from sweeper.config.secrets import Secrets
from sweeper.measure.observers.base import Observation
from sweeper.model import RowKind, Sample, as_text
from sweeper.records import keys
from sweeper.store.details import SideTable


def without_secrets(observation: Observation, secrets: Secrets) -> Observation:
    """Return an observation with no secret in its samples, its verdict or its kept output."""
    if not secrets.values:
        return observation

    def hide_in_excerpt(text: str | None) -> str | None:
        return secrets.hide_in_excerpt(text) if text else text

    samples = [
        replace(sample, name=secrets.hide(sample.name), text=hide_in_excerpt(sample.text))
        for sample in observation.samples
    ]
    samples = [
        _record_without_secrets(sample, secrets) if sample.kind is RowKind.RECORD else sample for sample in samples
    ]
    verdict = replace(observation.verdict, message=hide_in_excerpt(observation.verdict.message))
    details = dict(observation.details)
    for kind in details.keys() & {SideTable.OUTPUT, SideTable.RECORDS}:
        texts = [secrets.hide(text) for text in details[kind]["text"]]
        details[kind] = {**details[kind], "text": texts}
    if "verdicts" in details:
        messages = list(map(hide_in_excerpt, details["verdicts"]["message"]))
        details["verdicts"] = {**details["verdicts"], "message": messages}
    return Observation(samples=samples, verdict=verdict, details=details)


def _record_without_secrets(sample: Sample, secrets: Secrets) -> Sample:
    """Return a record's sample with no secret in its keys, or in the heading that has named its metric."""
    assert sample.shape
    record_keys = keys.from_stored(sample.shape)
    for name, value in record_keys.items():
        if value is not None and secrets.hide(as_text(value)) != as_text(value):
            record_keys[name] = secrets.hide(as_text(value))
    metric = secrets.hide(sample.metric) if sample.metric else None
    return replace(sample, metric=metric, shape=keys.as_stored(record_keys))
