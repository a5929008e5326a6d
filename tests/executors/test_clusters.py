"""These tests run against every cluster in `tests/clusters.py`, in a folder whose name has spaces and quotes."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

import sweeper
from tests import clusters, grid_engine
from tests.conftest import require
from tests.slurm import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=list(clusters.CLUSTERS))
def started(request, real):
    if request.param == "slurm":
        real("slurmctld")
    if request.param == "sge":
        require(grid_engine.can_run(), "Grid Engine, with the right to make a network namespace,")
    with clusters.running(request.param) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def cluster(started, monkeypatch):
    with started.in_use(monkeypatch):
        yield started


@pytest.fixture(autouse=True)
def folder_for_notes(here):
    Path("seen").mkdir()


def numbers_in(task):
    return re.findall("[0-9]+", task)


def note_task(cluster):
    """Return the shell line by which a program tells `busy_task` that it runs."""
    return f'touch "seen/{cluster.task_in_job}"'


def busy_task(besides=()):
    """Wait for a task that is in the middle of its launches, and return its id."""
    return wait_until(lambda: next((p.name for p in Path("seen").iterdir() if p.name not in besides), None), "a task")


def process_of(cluster, task):
    for process in psutil.process_iter(["cmdline", "environ", "cwd"]):
        is_task = any(word.endswith(".task") for word in process.info["cmdline"] or [])
        if is_task and process.info["cwd"] == str(Path.cwd()):
            argv = ["/bin/sh", "-c", f'echo "{cluster.task_in_job}"']
            if subprocess.check_output(argv, env=process.info["environ"], text=True).strip() == task:
                return process
    raise AssertionError(f"{task} has no process")


def test_200_points_survive_a_deletion_and_a_kill_and_are_each_stored_once(
    cli, spawn, program, machine, monkeypatch, cluster
):
    machine(gpus=[{"name": "Card", "cc": [8, 0]}, {"name": "Other", "cc": [8, 0]}])
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    app = program(f"{note_task(cluster)}; [ -e hurry ] || sleep 1; echo KERNEL k $(($1 + 1))")
    keys = (
        cluster.key,
        "executor.chunk=20",
        "params.a=range(8)",
        "params.b=range(25)",
        "passes=summary",
        "ignore=hurry",
    )
    command = ("--", app, "{a}", "{b}")
    submitter = spawn("run", *keys, *command)
    deleted = busy_task()
    submitter.kill()
    assert "still in the queue" in cli("run", *keys, "executor.wait=false", *command).err
    assert len(cluster.tasks()) == 4
    cluster.run(cluster.delete, deleted)
    survivor = busy_task([deleted])
    if cluster.name == "slurm":
        cluster.run("scontrol requeue", survivor)
    killed = busy_task([deleted, survivor])
    process_of(cluster, killed).kill()
    Path("hurry").touch()
    wait_until(lambda: not cluster.tasks(), "the other tasks", 400)
    status = cli("status", "outputs/app", "--format", "json").json()
    assert status["failed"] == 0
    assert 0 < status["pending"] <= 100
    logs = [numbers_in(Path(path).stem) for path in status["task_logs"]]
    assert sorted(logs) == sorted(map(numbers_in, (deleted, killed)))

    assert "200 done, 0 failed, 0 pending" in cli("run", *keys, *command).err
    rows = pd.read_parquet("outputs/app/results").query("metric == 'duration'")
    assert sorted(zip(rows["a"], rows["b"], strict=True)) == [(a, b) for a in range(8) for b in range(25)]
    gpus = set(zip(rows["device"], rows["gpu_uuid"], strict=True))
    assert gpus == {("Card", "GPU-0000-feed"), ("Other", "GPU-1000-feed")}
    assert set(pd.read_parquet("outputs/app/results")["status"]) == {"ok"}
    assert "Nothing was left to submit" in cli("run", *keys, *command).err


def test_ctrl_c_leaves_the_jobs_running_and_cancel_ends_only_this_campaigns(cli, spawn, program, cluster):
    app = program(f"{note_task(cluster)}; sleep 600")
    follower = spawn("run", cluster.key, "--", app, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    ours = busy_task()
    follower.send_signal(signal.SIGINT)
    assert "sweeper cancel outputs/app" in follower.communicate()[1]
    assert follower.returncode == 130
    cli("run", cluster.key, "executor.wait=false", "--out", "other", "--", app)
    assert f"{cluster.title} tasks: 1 running" in cli("status", "outputs/app").out
    assert "in a scheduler's queue" in cli("run", "--", app, code=2).err
    assert "Cancelled 1 task" in cli("cancel", "outputs/app").out
    wait_until(lambda: ours not in cluster.tasks(), "the cancelled task")
    assert len(cluster.tasks()) == 1
    status = cli("status", "outputs/app", "--format", "json").json()
    assert (status["failed"], status["pending"]) == (0, 1)
    assert "counts as not yet run" in Path(status["task_logs"][0]).read_text()


def test_a_task_stops_at_its_time_limit_and_requeues_itself_a_bounded_number_of_times(cli, program, launches, cluster):
    requeues = 0 if cluster.name == "pbs" else 1
    time = "1" if cluster.name == "slurm" else "0:00:20"
    keys = (cluster.key, f"executor.time={time}", f"executor.requeues={requeues}")
    messages = cli("run", *keys, "--", program("sleep 600"), code=1).err
    assert len(launches()) == 1 + requeues
    assert "0 failed, 1 pending" in messages
    assert "counts as not yet run" in Path(re.search("Its log is (.*)", messages)[1]).read_text()


def test_tasks_share_a_build_and_the_login_node_needs_no_compiler(cli, program, cluster):
    Path("modules").mkdir()
    program('cp /bin/true "$1"', "modules/nodecc")
    executor = {"name": cluster.name, "chunk": 1, "gpus": 0, "setup": ['PATH="$PWD/modules:$PATH"']}
    Path("c.yaml").write_text(
        json.dumps(
            {"build": "nodecc {binary}", "command": "{binary} {n}", "params": {"n": "range(4)"}, "executor": executor}
        )
    )
    assert "4 done" in cli("run", "c.yaml").err
    assert "Nothing was left to submit" in cli("run", "c.yaml").err
    nodes = [json.loads(path.read_text())["machine"] for path in Path("outputs/c/nodes").iterdir()]
    assert len({json.dumps(node["scheduler"]) for node in nodes}) == 4


def test_a_search_is_one_task(cli, program, machine, cluster):
    machine()
    keys = [cluster.key, "params.n=range(99)", "search.budget=3", "passes=[summary]"]
    app = program("echo KERNEL k $((1 + ${SLURM_PROCID:-1}))")
    if cluster.name == "slurm":  # the slower of two ranks counts
        keys += ["executor.sbatch.ntasks=2", "prefix=srun"]
    assert "in 1 task" in cli("run", *keys, "--", app, "{n}").err
    assert sweeper.table("outputs/app")["duration"].tolist() == [2e-9] * 3


def test_a_refused_job_and_a_broken_node_are_each_exit_2(cli, program, machine, cluster):
    refused = cli("run", cluster.key, "executor.partition=nowhere", "--", "true", code=2)
    assert f"{cluster.title} refused the job" in refused.err
    assert not Path("outputs").exists()
    machine(tools=[])
    assert "On a compute node" in cli("run", cluster.key, "profiler=ncu", "--", "true", code=2).err


def test_a_program_changed_in_the_queue_counts_as_done_and_a_refusal_leaves_the_store_alone(cli, program, cluster):
    cli("run", cluster.key, "executor.wait=false", cluster.hold, "--", program())
    program("true")
    cluster.run(cluster.release, *cluster.tasks())
    wait_until(lambda: not cluster.tasks(), "the job")
    cli("run", cluster.key, "executor.partition=nowhere", "repeats=2", "--", "./app", code=2)
    assert "1 done, 0 failed, 0 pending" in cli("status", "outputs/app").out
    assert "nowhere" not in Path("outputs/app/campaign.yaml").read_text()


@pytest.mark.parametrize("started", ["slurm"], indirect=True)
def test_a_job_whose_run_names_no_scheduler_is_slurms(cli, program, cluster):
    cli("run", cluster.key, "executor.wait=false", cluster.hold, "--", program())
    for path in Path("outputs/app/runs").iterdir():
        run = json.loads(path.read_text())
        del run["scheduler"]
        path.write_text(json.dumps(run))
    assert "Slurm tasks: 1 pending" in cli("status", "outputs/app").out
    cluster.run(cluster.release, *cluster.tasks())
    wait_until(lambda: not cluster.tasks(), "the job")
    assert "1 done" in cli("status", "outputs/app").out


def test_each_gpu_count_is_an_array_that_asks_for_just_that_many(cli, program, machine, cluster):
    machine(gpus=2)
    app = program("n=$(echo $CUDA_VISIBLE_DEVICES | tr , ' ' | wc -w); echo asked=${SLURM_GPUS_ON_NODE:-$n} seen=$n")
    words = ("params.g=1,2", "params.n=1,2", "gpus={g}", "capture.asked=asked=(.)", "capture.seen=seen=(.)")
    messages = cli("run", cluster.key, "executor.chunk=1", "profiler=none", *words, "--", app, "{n}").err
    assert "in 4 tasks" in messages
    table = sweeper.table("outputs/app")
    assert table["asked"].tolist() == table["seen"].tolist() == [1, 1, 2, 2]


def test_a_function_is_swept_by_the_tasks_and_a_crash_costs_one_point(cli, cluster):
    Path("bench.py").write_text("import os\n\ndef twice(n):\n    return os.abort() if n == 2 else 2 * n\n")
    words = ("function=bench.py:twice", "params.n=range(6)", "profiler=none", cluster.key, "executor.gpus=0")
    messages = cli("run", *words, "executor.chunk=3", "--out", "o", code=1).err
    assert "in 2 tasks" in messages
    assert "5 done, 1 failed" in messages
    assert sweeper.table("o")["result"].dropna().tolist() == [0, 2, 6, 8, 10]


def test_a_function_that_cannot_be_imported_reaches_the_nodes(cluster):
    factor = 3
    campaign = {"function": lambda n: factor * n, "params": {"n": range(4)}, "profiler": "none"}
    table = sweeper.run(campaign | {"executor": {"name": cluster.name, "gpus": 0, "chunk": 2}}, out="o")
    assert table["result"].tolist() == [0, 3, 6, 9]
    assert len(list(Path("o/nodes").iterdir())) == 2


@pytest.mark.usefixtures("sanitizer")
def test_tasks_verify_race_and_sanitize_and_a_tool_can_be_added_afterwards(cli, program, launches, cluster):
    app = program(
        'seq $((8 / $1 * $1)) > out.txt; echo "cost=$((100 / $1))"\n'
        'if [ "$1 $STANDIN_SANITIZER" = "4 racecheck" ]; then echo FAULT; fi'
    )
    keys = ["params.tile=1,2,4,5", r"capture.cost=cost=(\d+)", "objective=cost", "repeats=race", cluster.key]
    keys += ["executor.chunk=2", "verify={file: out.txt, against: {tile: 1}}"]
    for tools, winner in (("memcheck", 4), ("memcheck,racecheck", 2)):
        cli("run", *keys, f"sanitize={tools}", "--out", "o", "--", app, "{tile}", code=1)
        assert [(best["tile"], best["passed"]) for best in sweeper.best("o")] == [(winner, f"verify,{tools}")]
    assert sweeper.table("o")["status"].tolist() == ["ok", "ok", "wrong", "wrong"]
    assert launches()[0] == "1"
    assert "Nothing was left to submit" in cli("run", "o", "--out", "o", code=1).err


def test_two_tasks_on_a_node_never_have_the_same_gpu(cli, program, machine, cluster):
    machine(gpus=2)
    # Each launch waits until two tasks have begun, so they are sure to run at the same time.
    app = program(
        f'mkdir "$CUDA_VISIBLE_DEVICES" || exit 9; {note_task(cluster)}\n'
        'while [ $(ls seen | wc -l) -lt 2 ]; do sleep 0.1; done; rmdir "$CUDA_VISIBLE_DEVICES"'
    )
    keys = (cluster.key, "executor.chunk=2", "params.n=range(6)", "profiler=none", "timeout=60")
    assert "6 done" in cli("run", *keys, "--", app, "{n}").err
    assert set(pd.read_parquet("outputs/app/results")["gpu_uuid"]) == {"GPU-0000-feed", "GPU-1000-feed"}


def test_max_parallel_has_the_tasks_take_turns_and_any_name_will_do(cli, program, cluster):
    app = program("mkdir busy || exit 9; sleep 1; rmdir busy")
    keys = (cluster.key, "executor.gpus=0", "executor.chunk=1", "executor.max_parallel=1", "name=3d (a)")
    assert "3 done" in cli("run", *keys, "params.n=1,2,3", "--out", "o $HOME:1,#", "--", app, "{n}").err


def test_a_task_has_the_submitters_environment_and_no_file_or_listing_has_a_secret(cli, program, monkeypatch, cluster):
    secret = 'it\'s, a\n"$ecret" ' + "9" * 12_000
    monkeypatch.setenv("FROM_HERE", secret)
    monkeypatch.setenv("SITE_TOKEN", "hunter2hunter2")
    monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/site/lib")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/opt/site/bin")
    Path("c.yaml").write_text("env: {API_KEY: '${oc.env:FROM_HERE}'}")
    app = program('printf "%s|" "$API_KEY" "$SITE_TOKEN" "$LD_LIBRARY_PATH" "${PATH##*:}" > got')
    cli("run", "c.yaml", cluster.key, cluster.hold, "executor.wait=false", "--out", "o", "--", app)

    shown = [path.read_bytes() for path in Path("o").rglob("*") if path.is_file()]
    details = {"sge": ["qstat", "-j", "*"], "pbs": cluster.listing}.get(cluster.name)
    if details:
        shown.append(subprocess.check_output(details).replace(b"\n\t", b""))
        assert b"COLUMNS=1000" in shown[-1]
    assert not [text for text in shown if b"hunter2" in text or b"9" * 40 in text]

    cluster.run(cluster.release, *cluster.tasks())
    wait_until(lambda: not cluster.tasks(), "the job")
    assert Path("got").read_text() == f"{secret}|hunter2hunter2|/opt/site/lib|/opt/site/bin|"


def test_a_sites_template_is_used_and_a_change_to_it_measures_again(cli, program, launches, cluster, tmp_path):
    app = program('echo "size=$SIZE"')
    keys = (cluster.key, "executor.template=site.j2", "capture.size=size=(.)")
    for size, expected_launches in ((1, 1), (1, 0), (2, 1)):
        lines = ["#!/bin/bash", "{{ directives }}", "{{ setup }}", f"export SIZE={size}", "{{ command }}"]
        Path("site.j2").write_text("\r\n".join(lines))
        cli("run", *keys, "--out", tmp_path / "plain", "--", app)
        assert len(launches()) == expected_launches
        assert sweeper.table(tmp_path / "plain")["size"].tolist() == [size]


def test_a_suspect_of_a_history_is_confirmed_by_a_job(cli, cluster):
    Path("bench.py").write_text("print(open('load').read())")
    words = ("capture.c=(.+)", "objective=c", "ignore=load", "--out", "o", "--", sys.executable, "bench.py")
    for label, cost in enumerate((100, 100, 100, 130)):
        Path("load").write_text(str(cost))
        cli("run", cluster.key, f"label=night{label}", *words)
    Path("load").write_text("100")
    assert "0 worse" in cli("history", "o", "--check", "--confirm").out
    assert len(list(Path("o/jobs").iterdir())) > 4
