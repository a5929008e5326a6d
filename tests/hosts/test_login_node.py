"""In these tests the host is the login node of a real Slurm, which home knows nothing of."""

from pathlib import Path

import pytest

import sweeper
from tests import clusters
from tests.slurm import wait_until

pytestmark = pytest.mark.slow

APP = """#!/bin/sh
echo "$1 $SLURM_JOB_ID" >> "$HOME/launches"
while [ -e "$HOME/hold" ]; do sleep 0.1; done
echo "KERNEL work ${1}000"
"""
WORDS = ("hosts=login", "executor=slurm", "params.n=1,2", "passes=summary")
COMMAND = ("--", "./app", "{n}")


@pytest.fixture(scope="module")
def slurm(real):
    real("slurmctld")
    with clusters.running("slurm") as cluster:
        yield cluster


@pytest.fixture
def login(ssh_hosts, slurm):
    Path("app").write_text(APP)
    Path("app").chmod(0o755)
    cards = [{"name": "A100", "cc": [8, 0]}] * 2
    # The login node has no GPU of its own. Slurm gives each task one.
    variables = {**slurm.variables, "CUDA_VISIBLE_DEVICES": ""}
    return ssh_hosts.add("login", gpus=cards, tools=["nsys", "ncu"], variables=variables)


def launches_on(host):
    ledger = host.home / "launches"
    return [line.split() for line in ledger.read_text().splitlines()] if ledger.exists() else []


def test_jobs_that_are_not_waited_for_come_home_by_status_and_explain_submits_one_more(cli, login):
    (login.home / "hold").touch()
    assert "login: Submitted 2 points" in cli("run", *WORDS, "executor.wait=false", *COMMAND).err
    assert "login: Slurm tasks: 1 " in cli("status", "outputs/app").out
    (login.home / "hold").unlink()
    wait_until(lambda: "Slurm" not in cli("status", "outputs/app").out, "the end of the job")
    assert "2 done" in cli("status", "outputs/app").out
    assert "Nothing was left to submit" in cli("run", *WORDS, *COMMAND).err

    cli("explain", "outputs/app", "n=2", "--measure")
    rows = sweeper.load("outputs/app")
    assert set(rows.loc[rows["pass_name"] == "metrics", "n"]) == {2}
    assert rows.loc[rows["pass_name"] == "summary", "launch_id"].nunique() == 2
    assert len({job_id for _, job_id in launches_on(login)}) == 2


def test_tasks_outlive_a_run_that_is_killed_on_the_login_node_and_cancel_still_reaches_them(cli, spawn, login):
    (login.home / "hold").touch()
    run = spawn("run", *WORDS, *COMMAND)
    wait_until(lambda: launches_on(login), "the first launch")
    login.process_of("sweeper.hosts.job_process").kill()
    run.communicate(timeout=60)
    assert "Cancelled the run on login" in cli("cancel", "outputs/app").out
    wait_until(lambda: not login.processes(), "the end of the tasks")


def test_each_fresh_run_that_is_not_waited_for_measures_again(cli, login):
    for launch_count in (2, 4):
        assert "Submitted 2 points" in cli("run", *WORDS, "executor.wait=false", "--fresh", *COMMAND).err
        wait_until(lambda count=launch_count: len(launches_on(login)) == count, "the launches")
        wait_until(lambda: not login.processes(), "the end of the job")


def test_cancel_ends_the_run_that_follows_the_queue_and_its_tasks(cli, spawn, login):
    (login.home / "hold").touch()
    run = spawn("run", *WORDS, *COMMAND)
    wait_until(lambda: launches_on(login), "the first launch")
    assert "Cancelled the run on login" in cli("cancel", "outputs/app").out
    _, err = run.communicate(timeout=60)
    assert run.returncode == 1
    assert "login: the run was cancelled" in err
    wait_until(lambda: not login.processes(), "the end of the tasks")
