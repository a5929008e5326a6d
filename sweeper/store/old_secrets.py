"""Format 1 stored every value of `env`, and not where it came from. So none of them is passed on or shown."""

from collections.abc import Mapping, Sequence
from typing import Any

from sweeper.config.secrets import HIDDEN, Secrets, has_fixed_text, is_secret_name, reference_to
from sweeper.model import as_text
from sweeper.store.runs import Json, Run

_LONGEST_PLAIN_VALUE = 3  # characters. A count of threads is no secret, and the command needs it


def _doubtful_in(config: Mapping[str, Any] | None) -> dict[str, str]:
    """Return the variables of a campaign of format 1 that may be secrets."""
    variables = {name: as_text(value) for name, value in ((config or {}).get("env") or {}).items()}
    return {
        name: text
        for name, text in variables.items()
        if has_fixed_text(text) and (len(text) > _LONGEST_PLAIN_VALUE or is_secret_name(name))
    }


def doubtful_variables(run: Run) -> dict[str, str]:
    return _doubtful_in(run.config) if run.format == 1 else {}


def secrets_in(runs: Sequence[Run]) -> Secrets:
    return Secrets.among(variable for run in runs for variable in doubtful_variables(run).items())


def config_to_show(run: Run) -> dict[str, Any]:
    config = dict(run.config or {})
    doubtful = doubtful_variables(run)
    if doubtful:
        config["env"] = {**config["env"], **{name: reference_to(name) for name in doubtful}}
    return config


def command_to_show(command: Json, run: Run | None) -> Json:
    """Return a launch's line under commands/. `run` is the one that wrote it."""
    doubtful = doubtful_variables(run) if run else command["env"]
    return {**command, "env": {name: HIDDEN if name in doubtful else value for name, value in command["env"].items()}}
