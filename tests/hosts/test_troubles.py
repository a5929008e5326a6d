"""In these tests a run on hosts loses its link, its command at home, its process or its folder."""

import fcntl
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

import sweeper
from sweeper.store.folder import Store
from tests.hosts.study import A100, APP, H100, costs, hold_last_point, launches_on, release, wait_for_hold, write_study
from tests.slurm import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def project(here):
    write_study()


def test_results_arrive_during_the_run_and_status_and_cancel_reach_the_host_after_ctrl_c(cli, ssh_hosts, spawn):
    box = ssh_hosts.add("box")
    hold_last_point(box)
    run = spawn("run", "study.yaml", "hosts=box")
    wait_for_hold(box)
    done_before = len(launches_on(box)) - 1
    assert done_before
    wait_until(lambda: Store("outputs/study").results.exists() and len(costs()) == done_before, "the first results")

    run.send_signal(signal.SIGINT)
    _, err = run.communicate(timeout=60)
    assert run.returncode == 130
    assert "sweeper cancel outputs/study" in err
    assert "box is measuring" in cli("status", "outputs/study").out
    assert "box may still be measuring" in cli("run", "study.yaml", code=2).err
    assert "box may still be measuring" in cli("edit", "outputs/study", "--add", "tile=1", "--yes", code=2).err

    assert "Cancelled the run on box" in cli("cancel", "outputs/study").out
    wait_until(lambda: not box.processes(), "the end of all that ran on the host")
    logins = box.logins()
    assert cli("status", "outputs/study", "--format", "json").json()["pending"] == 3 - done_before
    assert box.logins() == logins

    release(box)
    cli("run", "study.yaml", "hosts=box")
    assert launches_on(box) == [1, 2, 3, 3]


@pytest.mark.parametrize("fetches_by_status", [False, True])
def test_what_a_host_finishes_while_home_is_away_is_not_measured_again(cli, ssh_hosts, spawn, fetches_by_status):
    box = ssh_hosts.add("box")
    hold_last_point(box)
    run = spawn("run", "study.yaml", "hosts=box", "--fresh")
    wait_for_hold(box)
    box.stop()
    _, err = run.communicate(timeout=60)
    assert "The run goes on there" in err
    release(box)
    wait_until(lambda: not box.processes(), "the end of the run")

    box.start()
    if fetches_by_status:
        assert "3 done" in cli("status", "outputs/study").out
    else:
        cli("run", "study.yaml", "hosts=box", "--fresh")
    assert launches_on(box) == [1, 2, 3]
    assert len(costs()) == 3
    cli("run", "study.yaml", "hosts=box", "--fresh")
    assert launches_on(box) == [1, 1, 2, 2, 3, 3]


def test_an_edit_during_a_run_waits_for_that_run_and_is_then_measured(ssh_hosts, spawn):
    box = ssh_hosts.add("box")
    hold_last_point(box)
    first = spawn("run", "study.yaml", "hosts=box")
    wait_for_hold(box)
    first.kill()

    Path("factor").write_text("7\n")
    second = spawn("run", "study.yaml", "hosts=box")
    assert "An earlier run is going on" in second.stderr.readline()
    release(box)
    second.communicate(timeout=60)
    assert costs() == {("cpu", n): 7 * n for n in (1, 2, 3)}


def test_a_run_that_was_killed_on_the_host_says_so_and_is_resumed(cli, ssh_hosts, spawn):
    box = ssh_hosts.add("box")
    hold_last_point(box)
    run = spawn("run", "study.yaml", "hosts=box")
    wait_for_hold(box)
    job = box.process_of("sweeper.hosts.job_process")
    # Where `ssh` is a script that stays on this machine, hanging up ends all that descends from the link.
    assert box.process_of("sweeper.hosts.serving") not in job.parents()
    job.kill()
    _, err = run.communicate(timeout=60)
    assert run.returncode != 0
    assert "It was killed, or the host has restarted" in err
    release(box)
    cli("run", "study.yaml", "hosts=box")
    assert len(costs()) == 3


def test_a_host_whose_folder_was_removed_measures_again_and_home_keeps_the_history(cli, ssh_hosts):
    box = ssh_hosts.add("box")
    cli("run", "study.yaml", "hosts=box")
    shutil.rmtree(box.private_folder / "workspaces")
    cli("run", "study.yaml", "hosts=box")
    assert launches_on(box) == [1, 1, 2, 2, 3, 3]
    assert [len(series["runs"]) for series in sweeper.history("outputs/study")] == [2, 2, 2]


def test_a_fresh_run_that_is_taken_up_launches_nothing_again_on_the_host_that_had_finished(cli, ssh_hosts, spawn):
    quick = ssh_hosts.add("quick", gpus=H100)
    slow = ssh_hosts.add("slow", gpus=A100)
    hold_last_point(slow)
    words = ["run", "study.yaml", "hosts=[quick,slow]", "--fresh"]
    run = spawn(*words)
    wait_for_hold(slow)
    wait_until(lambda: launches_on(quick) == [1, 2, 3] and not quick.processes(), "the end of the quick host")
    run.send_signal(signal.SIGHUP)
    _, err = run.communicate(timeout=60)
    assert run.returncode == 130
    assert "The run is still going on at slow." in err
    assert "Newer results may come from slow." in cli("show", "outputs/study").out

    release(slow)
    assert "Newer results" not in cli(*words).out
    assert launches_on(quick) == launches_on(slow) == [1, 2, 3]
    assert len(costs()) == 6


def test_a_run_waits_for_that_of_a_deleted_store_and_ends_once_its_own_folder_is_removed(ssh_hosts, spawn):
    box = ssh_hosts.add("box")
    hold_last_point(box)
    first = spawn("run", "study.yaml", "hosts=box")
    wait_for_hold(box)
    first.kill()
    first.wait()
    shutil.rmtree("outputs")

    second = spawn("run", "study.yaml", "hosts=box")
    advice = re.search(r"deleted or moved.* kill process (\d+)", second.stderr.readline())
    assert launches_on(box).count(3) == 1
    os.kill(int(advice[1]), signal.SIGTERM)
    wait_until(lambda: launches_on(box).count(3) == 2, "the second run")

    (box.private_folder / "workspaces").rename(box.home / "removed")
    _, err = second.communicate(timeout=60)
    assert "folder for this run has been removed" in err
    wait_until(lambda: not box.processes(), "the end of a launch that nobody could cancel")


def test_an_interrupted_confirmation_goes_on_and_the_same_command_takes_it_up(cli, ssh_hosts, spawn):
    box = ssh_hosts.add("box")
    # A file that appears would be a change of what the launch reads, so here a lock keeps it waiting.
    gate = box.home / "gate"
    gate.touch()
    Path("app").write_text(APP + 'flock 3 3< "$HOME/gate"\n')
    for night, factor in enumerate([100, 100, 100, 130]):
        Path("factor").write_text(f"{factor}\n")
        cli("run", "study.yaml", "hosts=box", "params.n=1", f"label=night{night}")

    words = ["history", "outputs/study", "--check", "--confirm"]
    with gate.open() as closed_gate:
        fcntl.flock(closed_gate, fcntl.LOCK_EX)
        first = spawn(*words)
        wait_until(lambda: len(launches_on(box)) == 5 or first.poll(), "the launch that confirms")
        first.send_signal(signal.SIGINT)
        assert "still going on at box" in first.communicate(timeout=60)[1]
    wait_until(lambda: not box.processes(), "the end of the confirmation")
    assert "1 worse" in cli(*words, code=1).out
    assert launches_on(box) == [1] * 5
