"""Cuts the hidden values of `env` out of what is kept of a launch, in case its program prints one."""

from dataclasses import replace

from sweeper.config.secrets import Secrets
from sweeper.measure.observers.base import Observation


def without_secrets(observation: Observation, secrets: Secrets) -> Observation:
    if not secrets.values:
        return observation
    samples = [
        replace(sample, name=secrets.hide(sample.name), text=sample.text and secrets.hide_in_excerpt(sample.text))
        for sample in observation.samples
    ]
    verdict = observation.verdict
    verdict = replace(verdict, message=verdict.message and secrets.hide_in_excerpt(verdict.message))
    details = dict(observation.details)
    if "output" in details:
        details["output"] = {**details["output"], "text": list(map(secrets.hide, details["output"]["text"]))}
    return Observation(samples, verdict, details)
