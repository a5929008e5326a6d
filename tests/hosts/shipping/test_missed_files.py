"""These tests check the warning about files that a host has looked for, and that stayed at home."""

import pytest

from sweeper.config.loading import load_campaign
from sweeper.hosts.shipping.missed_files import missed_files, note_missed_files
from sweeper.hosts.shipping.shipment import pack
from sweeper.runner import run_campaign
from sweeper.store.folder import Store
from tests.hosts.stand_in_hosts import Hosts, write_study


@pytest.fixture
def missed_by(host, write):
    """Return a function that runs a script on the host, and gives the files that it has missed."""
    write({".gitignore": "data\n", "data/a": "", "../beside": ""})

    def run(script, *words):
        write({"app": f"#!/bin/sh\n{script}\n"})
        campaign = load_campaign(None, ["command=./app", "profiler=none", *words])
        run_campaign(host.load(campaign), host.workspace.store)
        return "; ".join(missed_files(campaign, Store(host.workspace.store), host.shipment.selection))

    return run


@pytest.mark.parametrize("ending", ["exit 0", "exit 1"])
def test_a_file_that_a_launch_missed_is_named_with_the_cause(missed_by, ending):
    missed = missed_by(f"cat data/a data/nowhere ../beside ../nowhere; {ending}")
    assert missed == "../beside, since it is outside the campaign's folder; data/a, since data is ignored by git"


def test_the_warning_ends_once_the_file_is_sent_or_no_longer_matters(missed_by):
    assert "data/a" in missed_by("cat data/a")
    assert not missed_by("cat data/a", "ignore=[data]")
    assert not missed_by("true")
    assert not missed_by("test -e data/a || (mkdir -p data; echo > data/a)")
    assert not missed_by("cat data/a", "inputs=[data]")


def test_every_reader_of_the_results_is_told_and_so_is_a_reader_of_a_merge(cli, write, program, tmp_path, monkeypatch):
    write({".gitignore": "data\n", "data/a": "1"})
    write_study(program)
    program('echo "t: $(cat data/a || echo 0)"')
    Hosts(tmp_path / "hosts", monkeypatch).run(["a"])
    campaign = load_campaign("study.yaml")
    note_missed_files(campaign, Store("out"), pack(campaign, Store("out")).selection)
    assert "data/a, since data is ignored by git" in cli("best", "out").err
    cli("merge", "out", "--out", "merged")
    assert "data/a, since data is ignored by git" in cli("show", "merged").out
