"""These tests run campaigns on hosts as a user would, through a real sshd."""

import json
import shutil
import signal
from pathlib import Path

import pytest

import sweeper
from sweeper.hosts import visit
from sweeper.store.folder import Store
from tests.slurm import wait_until

A100 = [{"name": "A100", "cc": [8, 0]}]
H100 = [{"name": "H100", "cc": [9, 0]}]

# It notes each launch in the host's home. There, the file `hold-N` keeps the point N waiting.
APP = """#!/bin/sh
echo "$1" >> "$HOME/launches"
while [ -e "$HOME/hold-$1" ]; do sleep 0.05; done
read factor < factor
echo "cost=$(( $1 * factor * ${SPEED:-1} ))"
echo "KERNEL work $(( $1 * factor * ${SPEED:-1} ))000"
"""
STUDY = """
command: ./app {n}
params: {n: [1, 2, 3]}
capture: {cost: 'cost=(\\d+)'}
objective: cost
profiler: none
seed: 1
"""


@pytest.fixture(autouse=True)
def project(here, monkeypatch):
    Path("app").write_text(APP)
    Path("app").chmod(0o755)
    Path("factor").write_text("10\n")
    Path("study.yaml").write_text(STUDY)
    monkeypatch.setattr(visit, "PAUSES_BEFORE_RECONNECTING", (0.1,))


def launches_on(host):
    ledger = host.home / "launches"
    return sorted(map(int, ledger.read_text().split())) if ledger.exists() else []


def costs(store="outputs/study"):
    """Return the ranked costs by device and point."""
    table = sweeper.table(store)
    live = table[~table["flags"].fillna("").str.contains("stale")]
    return {(row["device"], row["n"]): row["cost"] for row in live.to_dict("records")}


def hold_last_point(host):
    """Have a host wait within the launch of n=3, which is the last in the order that the seed gives."""
    (host.home / "hold-3").touch()


def release(host):
    (host.home / "hold-3").unlink()


def wait_for_hold(host):
    wait_until(lambda: 3 in launches_on(host), "the launch that waits")


def test_two_hosts_give_one_store_that_compares_their_cards_and_only_an_edit_measures_again(cli, ssh_hosts):
    old = ssh_hosts.add("old", gpus=A100, variables={"SPEED": 2})
    new = ssh_hosts.add("new", gpus=H100)
    first = cli("run", "study.yaml", "hosts=[old,new]")
    assert "old: sent 3 of 3 files" in first.err
    assert costs() == {("A100", n): 20 * n for n in (1, 2, 3)} | {("H100", n): 10 * n for n in (1, 2, 3)}

    second = cli("run", "study.yaml", "hosts=[old,new]")
    assert second.out == first.out
    assert launches_on(old) == launches_on(new) == [1, 2, 3]

    Path("factor").write_text("7\n")
    assert "new: sent 1 of 3 files" in cli("run", "study.yaml", "hosts=[old,new]", "params.n=1,2").err
    assert costs() == {("A100", 1): 14, ("A100", 2): 28, ("H100", 1): 7, ("H100", 2): 14}


def test_a_run_goes_on_when_the_link_is_cut_and_the_same_command_rejoins_it(ssh_hosts, spawn):
    box = ssh_hosts.add("box")
    hold_last_point(box)
    first = spawn("run", "study.yaml", "hosts=box", "--fresh")
    wait_for_hold(box)
    first.kill()
    box.cut_links()

    second = spawn("run", "study.yaml", "hosts=box", "--fresh")
    assert "box: rejoining" in second.stderr.readline()
    box.cut_links()  # this time the command is alive, and connects again by itself
    release(box)
    _, err = second.communicate(timeout=60)
    assert second.returncode == 0, err
    assert launches_on(box) == [1, 2, 3]
    assert costs() == {("cpu", n): 10 * n for n in (1, 2, 3)}


def test_a_dead_host_does_not_stop_the_rest_and_its_points_are_pending(cli, ssh_hosts):
    ssh_hosts.add("alive", gpus=A100)
    ssh_hosts.add("dead", gpus=H100).stop()
    result = cli("run", "study.yaml", "hosts=[dead,alive]", code=1)
    assert "dead: " in result.err
    assert "Connection refused" in result.err
    assert set(costs()) == {("A100", n) for n in (1, 2, 3)}
    assert cli("status", "outputs/study", "--format", "json").json()["pending"] == 3


def test_where_no_host_is_reached_nothing_is_left(cli, ssh_hosts):
    assert "nowhere: " in cli("run", "study.yaml", "hosts=nowhere", code=2).err
    assert not Path("outputs").exists()


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_an_edit_during_a_run_waits_for_that_run_and_is_then_measured(ssh_hosts, spawn):
    box = ssh_hosts.add("box")
    hold_last_point(box)
    first = spawn("run", "study.yaml", "hosts=box")
    wait_for_hold(box)
    first.kill()

    Path("factor").write_text("7\n")
    second = spawn("run", "study.yaml", "hosts=box")
    assert "an earlier run is going on" in second.stderr.readline()
    release(box)
    second.communicate(timeout=60)
    assert costs() == {("cpu", n): 7 * n for n in (1, 2, 3)}


@pytest.mark.slow
def test_a_run_that_was_killed_on_the_host_says_so_and_is_resumed(cli, ssh_hosts, spawn):
    box = ssh_hosts.add("box")
    hold_last_point(box)
    run = spawn("run", "study.yaml", "hosts=box")
    wait_for_hold(box)
    next(process for process in box.processes() if "sweeper.hosts.job_process" in process.cmdline()).kill()
    _, err = run.communicate(timeout=60)
    assert run.returncode != 0
    assert "It was killed, or the host has restarted" in err
    release(box)
    cli("run", "study.yaml", "hosts=box")
    assert len(costs()) == 3


@pytest.mark.slow
def test_a_host_that_is_left_out_counts_until_a_file_changes(cli, ssh_hosts):
    ssh_hosts.add("old", gpus=A100)
    ssh_hosts.add("new", gpus=H100)
    cli("run", "study.yaml", "hosts=old", "params.n=1")
    cli("run", "study.yaml", "hosts=new", "params.n=1")
    assert costs() == {("A100", 1): 10, ("H100", 1): 10}
    Path("factor").write_text("7\n")
    cli("run", "study.yaml", "hosts=new", "params.n=1")
    assert costs() == {("H100", 1): 7}


@pytest.mark.slow
def test_a_run_that_the_host_refuses_leaves_the_results_as_they_were(cli, ssh_hosts):
    ssh_hosts.add("box")
    cli("run", "study.yaml", "hosts=box")
    before = costs()
    assert "box: " in cli("run", "study.yaml", "hosts=box", "command=no-such-program {n}", code=2).err
    assert costs() == before


@pytest.mark.slow
def test_a_host_whose_folder_was_removed_measures_again_and_home_keeps_the_history(cli, ssh_hosts):
    box = ssh_hosts.add("box")
    cli("run", "study.yaml", "hosts=box")
    shutil.rmtree(box.private_folder / "workspaces")
    cli("run", "study.yaml", "hosts=box")
    assert launches_on(box) == [1, 1, 2, 2, 3, 3]
    assert [len(series["runs"]) for series in sweeper.history("outputs/study")] == [2, 2, 2]


@pytest.mark.slow
def test_text_stays_text_and_a_secret_is_in_no_file(cli, ssh_hosts, monkeypatch):
    box = ssh_hosts.add("box")
    monkeypatch.setenv("MY_TOKEN", "correct horse battery")
    text = "a b'c\"$(touch hit); `touch hit` * é"
    campaign = {
        "command": ["sh", "-c", 'echo "got=$1|${#API_TOKEN}"'.replace("${", "\\${{").replace("N}", "N}}"), "-", "{x}"],
        "params": {"x": [text]},
        "env": {"API_TOKEN": "${oc.env:MY_TOKEN}"},
        "hosts": ["box"],
    }
    sweeper.run(campaign, out="my results")
    assert sweeper.output("my results").strip() == f"got={text}|21"
    for folder in (box.private_folder / "workspaces", Path("my results")):
        assert not list(folder.rglob("hit"))
        assert not [path for path in folder.rglob("*") if path.is_file() and b"correct horse" in path.read_bytes()]


@pytest.mark.slow
def test_explain_measures_on_the_host_that_timed_the_point(cli, ssh_hosts, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "correct horse battery")
    box = ssh_hosts.add("box", gpus=A100, tools=["nsys", "ncu"])
    words = ["profiler=auto", "objective=duration", "passes=[summary]", "env.API_TOKEN=${oc.env:MY_TOKEN}"]
    cli("run", "study.yaml", "hosts=box", *words)
    cli("explain", "outputs/study", "n=2", "--measure")
    assert launches_on(box).count(2) > launches_on(box).count(1)
    rows = sweeper.load("outputs/study")
    assert set(rows.loc[rows["pass_name"] == "metrics", "n"]) == {2}


@pytest.mark.slow
def test_the_gate_confirms_a_suspect_on_its_host(cli, ssh_hosts):
    box = ssh_hosts.add("box")
    for night, factor in enumerate([100, 100, 100, 130]):
        Path("factor").write_text(f"{factor}\n")
        cli("run", "study.yaml", "hosts=box", "params.n=1", f"label=night{night}")
    assert "1 worse" in cli("history", "outputs/study", "--check", "--confirm", code=1).out
    assert launches_on(box) == [1] * 5


def test_the_doctor_examines_each_host(cli, ssh_hosts):
    ssh_hosts.add("box", gpus=H100)
    checks = json.loads(cli("doctor", "hosts=[box,nowhere]", "--format", "json", code=1).out)
    found = {(check["host"], check["what"]): check for check in checks}
    assert "H100" in found["box", "GPU"]["found"]
    assert "Connection refused" in found["nowhere", "connection"]["remedy"]
