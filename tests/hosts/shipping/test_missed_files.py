"""These tests check the warning about files that a host has looked for, and that stayed at home."""

import pytest

from sweeper.config.loading import load_campaign
from sweeper.hosts.shipping.missed_files import warn_of_missed_files
from sweeper.runner import run_campaign
from sweeper.store.folder import Store


@pytest.fixture
def warning_after(host, write, caplog):
    """Return a function that runs a script on the host, and gives the warning that follows."""
    write({".gitignore": "data\n", "data/a": "", "../beside": ""})

    def run(script, *words):
        write({"app": f"#!/bin/sh\n{script}\n"})
        campaign = load_campaign(None, ["command=./app", "profiler=none", *words])
        run_campaign(host.load(campaign), host.workspace.store)
        caplog.clear()
        warn_of_missed_files(campaign, Store(host.workspace.store), host.shipment.selection)
        return caplog.text

    return run


@pytest.mark.parametrize("ending", ["exit 0", "exit 1"])
def test_a_file_that_a_launch_missed_is_named_with_the_cause(warning_after, ending):
    warning = warning_after(f"cat data/a data/nowhere ../beside ../nowhere; {ending}")
    assert "../beside, since it is outside the campaign's folder; data/a, since data is ignored by git." in warning


def test_the_warning_ends_once_the_file_is_sent_or_no_longer_matters(warning_after):
    assert "data/a" in warning_after("cat data/a")
    assert not warning_after("cat data/a", "ignore=[data]")
    assert not warning_after("true")
    assert not warning_after("cat data/a", "inputs=[data]")
