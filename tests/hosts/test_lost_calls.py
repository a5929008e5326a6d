"""The link drops during a call to a host, so that home cannot tell whether the host has carried it out."""

import subprocess
import sys

import pytest

from sweeper.confirmer import confirm_for_home
from sweeper.errors import SweeperError
from sweeper.hosts import jobs, visit
from sweeper.hosts.errands import run_errands
from sweeper.hosts.link import Link, Unreachable
from sweeper.store.folder import Store
from tests.hosts.study import costs, hold_last_point, launches_on, release, wait_for_hold, write_study
from tests.slurm import wait_until

pytestmark = pytest.mark.slow
EITHER_WAY = pytest.mark.parametrize("arrives", [True, False], ids=["answer_lost", "call_lost"])


@pytest.fixture(autouse=True)
def project(here):
    write_study()


@pytest.fixture
def drop_link(monkeypatch):
    """Return a function that has the link drop at the first call of a function. It returns a list of the drops."""
    monkeypatch.setattr(visit, "PAUSES_BEFORE_RECONNECTING", (0.0,))
    call = Link.call

    def arrange(at_function, *, arrives, meanwhile):
        drops = []

        def unsteady_call(link, function, *arguments, **keywords):
            if drops or function is not at_function:
                return call(link, function, *arguments, **keywords)
            drops.append(function)
            if arrives:
                call(link, function, *arguments, **keywords)
            link.close()
            meanwhile()
            raise Unreachable("the link has dropped.")

        monkeypatch.setattr(Link, "call", unsteady_call)
        return drops

    return arrange


def wait_for_rest(host):
    wait_until(lambda: not host.processes(), "the end of all that runs on the host")


@EITHER_WAY
def test_a_fresh_run_measures_once_if_the_link_drops_as_it_starts(cli, ssh_hosts, drop_link, arrives):
    box = ssh_hosts.add("box")
    drops = drop_link(jobs.start, arrives=arrives, meanwhile=lambda: wait_for_rest(box))
    cli("run", "study.yaml", "hosts=box", "--fresh")
    assert drops
    assert launches_on(box) == [1, 2, 3]
    assert len(costs()) == 3


@EITHER_WAY
def test_a_fresh_run_measures_once_if_the_link_drops_as_it_is_rejoined(cli, ssh_hosts, spawn, drop_link, arrives):
    box = ssh_hosts.add("box")
    words = ["run", "study.yaml", "hosts=box", "--fresh"]
    hold_last_point(box)
    first = spawn(*words)
    wait_for_hold(box)
    first.kill()
    first.wait()
    box.cut_links()

    def let_run_end():
        release(box)
        wait_for_rest(box)

    drops = drop_link(jobs.rejoin, arrives=arrives, meanwhile=let_run_end)
    cli(*words)
    assert drops
    assert launches_on(box) == [1, 2, 3]
    assert len(costs()) == 3


def test_a_run_that_is_cancelled_while_the_link_is_down_is_not_started_again(cli, ssh_hosts, drop_link):
    box = ssh_hosts.add("box")
    hold_last_point(box)

    def cancel():
        wait_for_hold(box)
        subprocess.run([sys.executable, "-m", "sweeper", "cancel", "outputs/study"], check=True)
        release(box)

    drop_link(jobs.start, arrives=True, meanwhile=cancel)
    assert "the run was cancelled" in cli("run", "study.yaml", "hosts=box", code=1).err
    assert launches_on(box) == [1, 2, 3]


@pytest.fixture
def errand(cli, ssh_hosts):
    """Return a host that has made a run, and a function that has it confirm some launches of that."""
    box = ssh_hosts.add("box")
    cli("run", "study.yaml", "hosts=box", "params.n=1")
    return box, lambda launches: run_errands(Store.open("outputs/study"), confirm_for_home, {"box": [launches]})


def process_of_latest_job(host):
    (process_file,) = host.private_folder.glob("workspaces/*/job/process.json")
    return process_file.read_text()


def test_an_errand_that_has_failed_while_the_link_was_down_is_not_started_again(errand, drop_link):
    box, confirm = errand
    processes = []

    def let_errand_end():
        wait_for_rest(box)
        processes.append(process_of_latest_job(box))

    drop_link(jobs.start, arrives=True, meanwhile=let_errand_end)
    with pytest.raises(SweeperError, match="no longer has that run"):
        confirm({"unknown": []})
    assert processes == [process_of_latest_job(box)]


def test_an_errand_whose_start_is_lost_does_not_take_the_answer_of_an_earlier_one(errand, drop_link):
    box, confirm = errand
    confirm({})
    earlier = process_of_latest_job(box)
    drops = drop_link(jobs.start, arrives=False, meanwhile=lambda: None)
    confirm({})
    assert drops
    assert process_of_latest_job(box) != earlier
