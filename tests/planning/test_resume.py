"""Running a campaign again launches only what is missing, however the earlier run ended."""

import json
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pandas as pd
import pytest

import sweeper


def test_running_again_launches_only_new_values_and_repeats(cli, program, launches):
    app = program()
    cli("run", "params.n=1,2", "--", app, "{n}")
    assert sorted(launches()) == ["1", "2"]
    assert "Nothing was left" in cli("run", "params.n=1,2", "--", app, "{n}").err
    assert launches() == []
    cli("run", "params.n=1,2,3", "--", app, "{n}")
    assert launches() == ["3"]
    cli("run", "params.n=1,2,3", "repeats=2", "--", app, "{n}")
    assert sorted(launches()) == ["1", "2", "3"]
    assert sweeper.table("outputs/app")["repeats"].tolist() == [2, 2, 2]


def test_a_new_metric_costs_one_launch_for_that_metric_and_repeats_leave_the_counters_alone(cli, program, machine):
    calls = machine()
    app = program("echo KERNEL k 1000")
    cli("run", "repeats=3", "--", app)
    assert [call.counting for call in calls()] == [False, True, False, False]
    cli("run", "repeats=3", "metrics=[achieved_occupancy,ipc]", "--", app)
    assert [call.options["--metrics"] for call in calls()] == ["sm__inst_executed.avg.per_cycle_active"]
    row = sweeper.table("outputs/app").iloc[0]
    assert (row["achieved_occupancy"], row["ipc"]) == (0.5, 1.25)


def test_failures_are_kept_until_retry_and_then_the_latest_attempt_wins(cli, program, launches):
    app = program('[ $1 = 1 ] || [ -e fixed ] || { echo "out of memory"; exit 3; }')
    words = ("params.n=1,2", "ignore=fixed", "--", app, "{n}")
    assert "exited with 3: out of memory" in cli("run", *words, code=1).err
    launches()
    Path("fixed").touch()
    cli("run", *words, code=1)
    assert launches() == []
    assert cli("status", "outputs/app", "--format", "json").json()["failed"] == 1
    cli("run", "retry=true", *words)
    assert launches() == ["2"]
    assert set(sweeper.load("outputs/app")["status"]) == {"ok"}
    assert sorted(pd.read_parquet("outputs/app/results")["status"]) == ["failed", "ok", "ok"]


def test_a_changed_program_is_measured_afresh_and_going_back_costs_nothing(cli, program, launches):
    for version, launched in ((1, 1), (2, 1), (1, 0)):
        cli("run", "capture.v=v(.)", "--", program(f"echo v{version}"))
        assert len(launches()) == launched
        assert sweeper.table("outputs/app")["v"].tolist() == [version]


@pytest.mark.parametrize("override", ["inputs=data{n}.txt", "stdin=data{n}.txt"])
def test_a_changed_input_file_redoes_only_its_own_point(cli, program, launches, override):
    for n in (1, 2):
        Path(f"data{n}.txt").write_text("a")
    words = ("params.n=1,2", override, "--", program(), "{n}")
    cli("run", *words)
    launches()
    Path("data2.txt").write_text("b")
    cli("run", *words)
    assert launches() == ["2"]


def test_an_interpreters_script_is_part_of_the_revision(cli):
    for version in (1, 2):
        Path("go.sh").write_text(f"echo v{version}")
        cli("run", "capture.v=v(.)", "--", "sh", "go.sh")
        assert sweeper.table("outputs/sh")[["name", "v"]].to_numpy().tolist() == [["go.sh", version]]


def test_a_revision_is_the_same_in_another_folder_and_environment(cli, program, launches, here, monkeypatch):
    Path("c.yaml").write_text(f"command: {program()} {{n}}\nparams: {{n: [1, 2]}}")
    cli("run", "c.yaml")
    launches()
    monkeypatch.chdir(shutil.copytree(here, here.parent / "moved"))
    monkeypatch.setenv("UNRELATED", "1")
    cli("run", "c.yaml")
    assert not Path("launches.txt").exists()


def test_changed_options_are_measured_again_and_never_averaged_with_the_old(cli, program, machine):
    calls = machine()
    app = program("echo KERNEL a 1000; echo KERNEL b 2000")
    for words, names, launched in (([], ["b", "a"], 2), (["kernels=a"], ["a"], 2), ([], ["b", "a"], 0)):
        cli("run", *words, "--", app)
        assert sweeper.table("outputs/app")["name"].tolist() == names
        assert len(calls()) == launched


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("params.m=1", "has no parameter 'm'"),
        ("params.n=0.5", "0.5 is float"),
        ("params.n=3000000000", "names its folders"),
    ],
)
def test_a_new_parameter_or_type_is_refused_with_the_fix(cli, program, override, cause):
    app = program()
    cli("run", "params.n=1", "--", app, "{n}")
    error = cli("run", "params.n=1", override, "--", app, "{n}", code=2).err
    assert cause in error
    assert "another --out" in error


@pytest.mark.slow
def test_a_run_killed_at_many_random_moments_loses_and_doubles_nothing(cli, spawn, program):
    app = program("[ -e hurry ] || sleep 0.03")
    words = ("run", "params.a=range(8)", "params.b=range(25)", "ignore=hurry", "--", app, "{a}", "{b}")
    chance = random.Random(1)
    kept_launches = set()
    for _ in range(8):
        Path("launches.txt").unlink(missing_ok=True)
        process = spawn(*words)
        while not Path("launches.txt").exists() and process.poll() is None:
            time.sleep(0.01)
        time.sleep(chance.uniform(0, 1.4))
        process.kill()
        process.wait()
        if list(Path("outputs/app/results").rglob("*.parquet")):
            stored_launches = set(pd.read_parquet("outputs/app/results")["launch_id"])
            assert kept_launches <= stored_launches
            kept_launches = stored_launches
    assert kept_launches
    Path("hurry").touch()
    cli(*words)
    rows = pd.read_parquet("outputs/app/results")
    assert sorted(zip(rows["a"], rows["b"], strict=True)) == [(a, b) for a in range(8) for b in range(25)]
    assert kept_launches <= set(rows["launch_id"])


def test_ctrl_c_ends_the_whole_tree_exits_130_and_stores_no_failure(cli, spawn, program):
    app = program("[ -e again ] || { setsid sleep 600 & echo $! > child.tmp; mv child.tmp child; wait; }")
    process = spawn("run", "--", app, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while not Path("child").exists():
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 130
    stat = Path(f"/proc/{Path('child').read_text().strip()}/stat")
    assert not stat.exists() or ") Z" in stat.read_text()
    assert cli("status", "outputs/app", "--format", "json").json()["pending"] == 1


@pytest.mark.slow
def test_eight_simultaneous_shards_lose_nothing(cli, spawn, program, launches):
    words = ("params.a=range(4)", "params.b=range(30)", "--", program(), "{a}", "{b}")
    shards = [spawn("run", f"shard={index}/8", *words) for index in range(8)]
    for shard in shards:
        _, messages = shard.communicate()
        assert shard.returncode == 0, messages
    launched = launches()
    assert len(launched) == len(set(launched)) == 120
    rows = pd.read_parquet("outputs/app/results")
    assert len(rows) == rows["point_id"].nunique() == 120
    assert cli("status", "outputs/app", "--format", "json").json()["done"] == 120


def test_copying_one_store_into_another_joins_them_even_with_other_partitions(cli, program, launches):
    words = ("params.a=1,2", "params.b=range(5)", "--", program(), "{a}", "{b}")
    cli("run", "shard=0/2", "--out", "one", *words)
    cli("run", "shard=1/2", "partition_by=[b]", "--out", "two", *words)
    launches()
    shutil.copytree("two", "one", dirs_exist_ok=True)
    assert len(sweeper.table("one")) == 10
    cli("run", "--out", "one", *words)
    assert launches() == []
    assert len(pd.read_parquet("one/results").dropna(subset=["a", "b"])) == 10


def test_the_stored_campaign_runs_again_from_anywhere_and_says_what_differs(cli, program, here, monkeypatch):
    Path("points.csv").write_text("n,label\n1,${HOME}\n2,010\n")
    cli("run", "points=points.csv", "--", program(), "{n}", "{label}")
    Path("points.csv").unlink()
    program("true")
    monkeypatch.chdir(here.parent)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    messages = cli("run", here / "outputs/app/campaign.yaml", "--out", "other").err
    assert "app has changed" in messages
    assert "OMP_NUM_THREADS was" in messages
    assert sweeper.table("other")["label"].tolist() == ["${HOME}", "010"]


def test_provenance_has_the_machine_and_commands_but_not_the_whole_environment(
    cli, program, machine, monkeypatch, real
):
    machine()
    monkeypatch.setenv("MY_TOKEN", "hunter2")
    app = program("echo KERNEL k 5")
    os.system(
        "git init -q . && git add app && git -c user.name=t -c user.email=t@example.com commit -qm first && echo >> app"
    )
    cli("run", "profiler=nsys_ncu", "--", app)
    facts = json.loads(next(Path("outputs/app/runs").iterdir()).read_text())["machine"]
    assert facts["driver"] == "555.1"
    assert facts["git"]["dirty"] is True
    assert facts["gpus"][0]["power_limit_w"] == 250
    assert facts["modes"] == {"metrics": {"clock": "none", "cache": "all"}}
    assert "app" in facts["files"]
    assert len(next(Path("outputs/app/commands").iterdir()).read_text().splitlines()) == 2
    assert not any(b"hunter2" in path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file())


def test_repeats_are_interleaved_in_a_seeded_random_order_after_their_warmup(cli, program, launches):
    orders = []
    for out, seed in (("a", 0), ("b", 0), ("c", 1)):
        cli("run", "params.n=range(8)", "repeats=2", "warmup=1", f"seed={seed}", "--out", out, "--", program(), "{n}")
        orders.append(launches())
    # In the first round, each of the 8 points has its warm-up just before its first repeat.
    warmups = orders[0][0:16:2]
    first_repeats = orders[0][1:16:2]
    second_repeats = orders[0][16:]
    assert warmups == first_repeats
    assert first_repeats != sorted(first_repeats)
    assert sorted(second_repeats) == sorted(first_repeats)
    assert second_repeats != first_repeats
    assert orders[0] == orders[1] != orders[2]
    assert len(sweeper.load("a")) == 16


def test_auto_repeats_stop_a_quiet_point_at_the_minimum_and_give_a_noisy_one_more(cli, program, launches):
    app = program('echo "t=$((1000 + $1 * $(grep -c "^$1$" launches.txt)))"')
    keys = ("params.noise=0,1,300", "capture.t=t=(.*)", "objective=t", "repeats=auto", "repeats.max=12")
    words = ("run", *keys, "--", app, "{noise}")
    cli(*words)
    assert sweeper.table("outputs/app")["repeats"].tolist() == [5, 5, 12]
    launches()
    cli(*words)
    assert launches() == []


@pytest.mark.parametrize(
    ("first_keys", "first_code", "later_keys"),
    [(["profiler=none"], 1, []), (["repeats=1", "geometry.block=2048*n"], 0, ["geometry.block=n"])],
)
def test_a_failure_that_the_campaign_no_longer_asks_for_does_not_count(
    cli, program, machine, first_keys, first_code, later_keys
):
    machine()
    words = ("params.n=1,2", "--format", "json", "--", program("[ -e fixed ] && echo KERNEL k $1"), "{n}")
    cli("run", *first_keys, *words, code=first_code)
    Path("fixed").touch()
    rows = cli("run", *later_keys, *words).json()
    assert [(row["status"], row["message"]) for row in rows] == [("ok", None)] * 2


def test_a_point_measured_before_the_program_changed_is_marked_and_not_ranked(cli, program):
    words = ("capture.c=c=(.*)", "objective=c", "--")
    cli("run", "params.n=1,2", *words, program("echo c=$1"), "{n}")
    assert "Best on cpu: n=1" in cli("run", "params.n=3", *words, "./app", "{n}").out
    output = cli("run", "params.n=2,3", *words, program("echo c=${1}0"), "{n}").out
    assert "Best on cpu: n=2" in output
    assert "stale (1 point)" in output
