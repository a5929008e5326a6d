"""These tests run campaigns on hosts as a user would, through a real sshd."""

import json
import shlex
from pathlib import Path

import pytest

import sweeper
from tests.hosts.study import A100, H100, costs, hold_last_point, launches_on, release, wait_for_hold, write_study


@pytest.fixture(autouse=True)
def project(here):
    write_study()


@pytest.mark.slow
def test_two_hosts_give_one_store_that_compares_their_cards_and_only_an_edit_measures_again(cli, ssh_hosts):
    old = ssh_hosts.add("old", gpus=A100, variables={"SPEED": 2})
    new = ssh_hosts.add("new", gpus=H100)
    first = cli("run", "study.yaml", "hosts=[old,new]")
    assert "3 of 3 files" in first.err
    assert costs() == {("A100", n): 20 * n for n in (1, 2, 3)} | {("H100", n): 10 * n for n in (1, 2, 3)}

    second = cli("run", "study.yaml", "hosts=[old,new]")
    assert second.out == first.out
    assert launches_on(old) == launches_on(new) == [1, 2, 3]

    Path("factor").write_text("7\n")
    assert "1 of 3 files" in cli("run", "study.yaml", "hosts=[old,new]", "params.n=1,2").err
    assert costs() == {("A100", 1): 14, ("A100", 2): 28, ("H100", 1): 7, ("H100", 2): 14}


@pytest.mark.slow
def test_a_run_goes_on_when_the_link_is_cut_and_the_same_command_rejoins_it(ssh_hosts, spawn):
    box = ssh_hosts.add("box")
    hold_last_point(box)
    first = spawn("run", "study.yaml", "hosts=box", "--fresh")
    wait_for_hold(box)
    first.kill()
    box.cut_links()

    second = spawn("run", "study.yaml", "hosts=box", "--fresh")
    assert "box: Rejoining" in second.stderr.readline()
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
    assert result.err.count("Connection refused") == 1
    assert set(costs()) == {("A100", n) for n in (1, 2, 3)}
    assert cli("status", "outputs/study", "--format", "json").json()["pending"] == 3


def test_where_no_host_is_reached_nothing_is_left(cli, ssh_hosts):
    assert "nowhere: " in cli("run", "study.yaml", "hosts=nowhere", code=2).err
    assert not Path("outputs").exists()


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


def test_the_doctor_examines_each_host(cli, ssh_hosts):
    ssh_hosts.add("box", gpus=H100)
    checks = json.loads(cli("doctor", "hosts=[box,nowhere]", "--format", "json", code=1).out)
    found = {(check["host"], check["what"]): check for check in checks}
    assert "H100" in found["box", "GPU"]["found"]
    assert "Connection refused" in found["nowhere", "connection"]["remedy"]


@pytest.mark.slow
def test_the_command_that_explain_suggests_measures_on_one_of_two_like_hosts(cli, ssh_hosts):
    first = ssh_hosts.add("first", gpus=A100, tools=["nsys", "ncu"])
    second = ssh_hosts.add("second", gpus=A100, tools=["nsys", "ncu"])
    cli("run", "study.yaml", "hosts=[first,second]", "profiler=auto", "objective=duration", "passes=[summary]")
    launches_before = launches_on(first)
    advice = cli("explain", "outputs/study", "n=2,device=A100 at second").out
    cli(*shlex.split(advice.rpartition("with: sweeper ")[2].splitlines()[0]))
    assert launches_on(first) == launches_before
    assert launches_on(second) == sorted([*launches_before, 2])
