"""An edit at home has the effect that it has on a local store, on every host."""

import shutil
from pathlib import Path

import pytest

import sweeper
from sweeper.config.hosts_section import Host
from sweeper.hosts import edits
from sweeper.hosts.gathering import Standing
from sweeper.hosts.known_hosts import known_or_new
from sweeper.store.folder import Store
from tests.hosts.stand_in_hosts import WORKSPACE, Hosts, shown, write_study

ALL = {(1, "cpu at a"): 10, (2, "cpu at a"): 20, (1, "cpu at b"): 99, (2, "cpu at b"): 98}


@pytest.fixture
def hosts(program, tmp_path, monkeypatch):
    write_study(program)
    hosts = Hosts(tmp_path / "hosts", monkeypatch)
    hosts.run(["a", "b"])
    hosts.launches("a")
    hosts.launches("b")
    return hosts


def test_no_host_is_asked_if_there_has_been_no_edit(hosts):
    class NoLink:
        def call(self, *arguments):
            pytest.fail("the host was asked")

    edits.catch_up(NoLink(), Store("out"), WORKSPACE)


def test_launches_are_reused_after_parameters_are_added_and_renamed(cli, hosts):
    cli("edit", "out", "--add", "k=1.10", "--add", "m=x", "--yes")
    cli("edit", "out", "--rename", "k=m", "--rename", "m=k", "--yes")
    hosts.gather()
    assert shown() == (ALL, set())
    hosts.run(["a"], "params.m=1.10", "params.k=x")
    assert hosts.launches("a") == []
    assert shown() == (ALL, set())
    assert set(sweeper.table("out")["k"]) == {"x"}


@pytest.mark.slow
def test_results_that_come_home_after_an_edit_get_it_too(cli, hosts):
    hosts.ask(["a"], "params.n=3")
    hosts.gather()
    hosts.measure("a", "params.n=3")
    cli("edit", "out", "--add", "k=1", "--yes")
    hosts.gather()
    assert shown() == (ALL | {(3, "cpu at a"): 30}, set())
    assert "1 point: 1 done" in cli("status", "out").out
    assert list(hosts.store_of("a").layout.parameters) == ["n"]


@pytest.mark.slow
def test_a_host_whose_store_is_newer_than_an_edit_does_not_get_it(cli, hosts):
    cli("edit", "out", "--add", "k=1", "--yes")
    shutil.rmtree(hosts.store_of("a").path)
    for _ in range(2):
        hosts.run(["a"], "params.k=1")
    assert hosts.launches("a") == ["1", "2"]
    assert shown() == (ALL, set())


@pytest.mark.slow
def test_dropped_points_are_measured_again_unless_they_are_put_back(cli, hosts):
    cli("edit", "out", "--drop", "n == 1", "--yes")
    hosts.gather()
    assert "1 done, 0 failed, 1 pending" in cli("status", "out").out
    hosts.run(["a"], "params.n=2")
    cli("edit", "out", "--restore", "--yes")
    hosts.run(["a", "b"])
    assert hosts.launches("a") == hosts.launches("b") == []

    cli("edit", "out", "--drop", "n == 1 and device == 'cpu at b'", "--yes")
    hosts.run(["a", "b"])
    assert hosts.launches("a") == []
    assert hosts.launches("b") == ["1"]
    assert shown() == (ALL, set())


@pytest.mark.slow
def test_all_that_a_host_has_may_be_dropped(cli, hosts):
    cli("edit", "out", "--drop", "device == 'cpu at b'", "--yes")
    hosts.run(["b"], "params.n=2")
    assert hosts.launches("b") == ["2"]
    cli("edit", "out", "--drop", "device == 'cpu at b'", "--yes")
    cli("edit", "out", "--add", "k=1", "--yes")
    hosts.run(["a", "b"], "params.k=1")
    assert hosts.launches("a") == []
    assert hosts.launches("b") == ["1", "2"]
    assert shown() == (ALL, set())


@pytest.mark.slow
def test_dropping_the_latest_run_goes_back_to_the_one_before(cli, hosts):
    study = Path("study.yaml").read_text()
    Path("study.yaml").write_text(study + "env: {SLOW: 2}\n")
    hosts.run(["a", "b"], others=Standing.STALE)
    hosts.launches("a")
    cli("edit", "out", "--drop-run", hosts.order["gathering"]["run_id"], "--yes")
    hosts.gather()
    assert shown() == (ALL, set())

    hosts.run(["a", "b"], others=Standing.STALE)
    assert hosts.launches("a") == ["1", "2"]
    assert shown() == ({place: 2 * time for place, time in ALL.items()}, set())


def test_no_edit_or_merge_is_made_while_a_host_is_at_work(cli, hosts):
    known_or_new(Store("out"), Host("a")).note_at_work()
    assert "a may still be measuring" in cli("edit", "out", "--add", "k=1", "--yes", code=2).err
    assert "a may still be measuring" in cli("merge", hosts.store_of("b").path, "--out", "out", code=2).err
