"""This module makes a campaign again from a run's record, with the overrides that the run was given."""

import os
from contextlib import suppress
from dataclasses import replace

from sweeper.config import secrets
from sweeper.config.loading import as_written, load_campaign
from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError
from sweeper.planning.moved_paths import with_names_at_home
from sweeper.store.runs import Run

# Releases that did not record the campaign's file named a campaign after it, unless the file gave a name.
_SUFFIXES_OF_FILES = (".yaml", ".yml")


def campaign_to_repeat(run: Run) -> Campaign:
    """Return a run's campaign for measuring some of its points now: as no search or shard, and waiting for any jobs."""
    assert run.config
    config = dict(run.config)
    from_environment = []
    for name in run.hidden:
        if config["env"][name] == secrets.reference_to(name) and name not in os.environ:
            config["env"] = {**config["env"], name: _hidden_value_in_file(run, name)}
        else:
            from_environment.append(name)
    written = as_written(Campaign(source="", resolved=config, hidden=tuple(from_environment)))
    written["search"] = None
    executor = written.get("executor")
    if isinstance(executor, dict) and "wait" in executor:
        executor["wait"] = True
    campaign = with_names_at_home(load_campaign(written), run)

    # Where launches cannot be observed, each file in the campaign's folder counts as their input, but for this one.
    likely_files = [campaign.root / f"{campaign.name}{suffix}" for suffix in _SUFFIXES_OF_FILES]
    likely_file = next((str(path) for path in likely_files if path.is_file()), "")
    return replace(campaign, file=run.campaign_file or likely_file)


def _hidden_value_in_file(run: Run, name: str) -> str:
    """Return a value of `env` that a run did not store, if the campaign's file still gives the same."""
    if run.campaign_file:
        with suppress(SweeperError):  # the file may be gone, or may need the overrides that the run was given
            value = load_campaign(run.campaign_file).env.get(name)
            if value is not None and secrets.fingerprint(name, value.text) == run.hidden[name]:
                return value.text
    raise SweeperError(f"the value of env.{name} is hidden, so it was not stored. Set the variable {name} to it.")
