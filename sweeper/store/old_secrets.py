"""Format 1 stored every value of `env`, and not where it came from. So none of them is passed on or shown."""

from collections.abc import Sequence
from typing import Any

from sweeper.config.secrets import HIDDEN, Secrets, has_fixed_text, is_secret_name, reference_to
from sweeper.model import as_text
from sweeper.store.runs import Json, Run

_LONGEST_PLAIN_CHARACTERS = 3  # a count of threads is no secret, and the command needs it


def secrets_in(runs: Sequence[Run]) -> Secrets:
    """Return the values in some runs' records that are to be hidden wherever they appear."""
    return Secrets.among(variable for run in runs for variable in _possible_secrets(run).items())


def config_to_show(run: Run) -> dict[str, Any]:
    """Return a run's campaign, with a reference to the environment in place of each possible secret."""
    config = dict(run.config or {})
    references = {name: reference_to(name) for name in _possible_secrets(run)}
    if references:
        config["env"] = {**config["env"], **references}
    return config


def command_to_show(command: Json, run: Run | None) -> Json:
    """Return a launch's line under commands/ with possible secrets hidden. If its run is lost, every value may be."""
    variables = command["env"]
    hidden_names = _possible_secrets(run) if run else variables
    return {**command, "env": {name: HIDDEN if name in hidden_names else value for name, value in variables.items()}}


def _possible_secrets(run: Run) -> dict[str, str]:
    """Return the variables of a run's campaign that may be secrets. Only a run of format 1 has any."""
    if run.format != 1 or not run.config:
        return {}
    secrets = {}
    for name, value in (run.config.get("env") or {}).items():
        text = as_text(value)
        if has_fixed_text(text) and (len(text) > _LONGEST_PLAIN_CHARACTERS or is_secret_name(name)):
            secrets[name] = text
    return secrets
