"""This module loads the campaign that the arguments of `run` or `plan` describe."""

from argparse import Namespace
from pathlib import Path

from sweeper.config.compose import HYDRA_ADVICE
from sweeper.config.loading import as_written, load_campaign
from sweeper.config.overrides import is_override
from sweeper.config.schema import Campaign
from sweeper.config.yaml_file import dump_yaml
from sweeper.errors import SweeperError


def campaign_from(arguments: Namespace) -> Campaign:
    """Return the campaign that is named, or the default one, with the overrides and the program after --."""
    names = [word for word in arguments.campaign_words if _names_a_campaign(word)]
    overrides = [word for word in arguments.campaign_words if word not in names]
    if len(names) > 1:
        raise SweeperError(
            f"'{names[1]}' is neither key=value nor the only campaign. Put a program and its arguments after --, "
            "and quotes round a value that has spaces."
        )
    for override in overrides:
        if override.lstrip("+").startswith(("hydra.", "hydra/")):
            raise SweeperError(f"{override}: {HYDRA_ADVICE}")
    return load_campaign(names[0] if names else None, overrides, getattr(arguments, "program", []))


def _names_a_campaign(word: str) -> bool:
    """Return whether a word is no override. A file such as n=64.yaml only looks like one."""
    return not is_override(word) or (word.endswith(".yaml") and Path(word).is_file())


def print_composed(campaign: Campaign) -> None:
    """Print a campaign as YAML, as --cfg asks."""
    print(dump_yaml(as_written(campaign)), end="")
