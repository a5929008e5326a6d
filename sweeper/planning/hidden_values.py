"""A campaign may hide the values of some variables under `env`. This module keeps them out of keys and output."""

from sweeper.config import secrets
from sweeper.config.schema import Campaign
from sweeper.config.secrets import Secrets
from sweeper.config.template import Template, Values
from sweeper.specs.values import Hidden


def hidden_value(name: str, template: Template, values: Values) -> Hidden:
    """Return a hidden variable's value at one point, with the fingerprint that stands for it in a key.

    A fingerprint is slow to make. So it is made of the template, which is the same at every point, and the values of
    the placeholders are added to it as they are.
    """
    placeholders = [f"{placeholder}={values[placeholder]!a}" for placeholder in sorted(template.names)]
    value = template.render(values)
    fingerprint = " ".join([secrets.fingerprint(name, template.text), *placeholders])
    return Hidden(value, fingerprint)


def fingerprints_of(campaign: Campaign) -> dict[str, str]:
    """Return what stands for each hidden value in a run's record, by its variable's name."""
    return {name: secrets.fingerprint(name, campaign.env[name].text) for name in campaign.hidden}


def secrets_of(campaign: Campaign) -> Secrets:
    """Return the texts that must never be stored or shown: each hidden value, or its parts between placeholders."""
    named_texts = []
    for name in campaign.hidden:
        template = campaign.env[name]
        if template.names:
            named_texts += [(name, part) for part in template.parts if isinstance(part, str)]
        else:
            named_texts.append((name, template.render({})))
    return Secrets.among(named_texts)
