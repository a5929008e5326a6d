"""This module makes a campaign again from a run's record, with the overrides that the run was given."""

from dataclasses import replace

from sweeper.config.loading import as_written, load_campaign
from sweeper.config.schema import Campaign
from sweeper.store.runs import Run

# Releases that did not record the campaign's file named a campaign after it, unless the file gave a name.
_SUFFIXES_OF_FILES = (".yaml", ".yml")


def campaign_to_repeat(run: Run) -> Campaign:
    """Return a run's campaign for measuring some of its points now: as no search or shard, and waiting for any jobs."""
    assert run.config
    written = as_written(Campaign(source="", resolved=run.config, hidden=tuple(run.hidden)))
    written["search"] = None
    executor = written.get("executor")
    if isinstance(executor, dict) and "wait" in executor:
        executor["wait"] = True
    campaign = load_campaign(written)

    # Where launches cannot be observed, each file in the campaign's folder counts as their input, but for this one.
    likely_files = [campaign.root / f"{campaign.name}{suffix}" for suffix in _SUFFIXES_OF_FILES]
    likely_file = next((str(path) for path in likely_files if path.is_file()), "")
    return replace(campaign, file=run.campaign_file or likely_file)
