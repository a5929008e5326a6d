"""This module cuts the hidden values of `env` out of what is kept of a launch, in case its program prints one."""

from dataclasses import replace

from sweeper.config.secrets import Secrets
from sweeper.measure.observers.base import Observation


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
    verdict = replace(observation.verdict, message=hide_in_excerpt(observation.verdict.message))
    details = dict(observation.details)
    if "output" in details:
        texts = [secrets.hide(text) for text in details["output"]["text"]]
        details["output"] = {**details["output"], "text": texts}
    if "verdicts" in details:
        messages = list(map(hide_in_excerpt, details["verdicts"]["message"]))
        details["verdicts"] = {**details["verdicts"], "message": messages}
    return Observation(samples=samples, verdict=verdict, details=details)
