"""These tests use a real Slurm whose MaxArraySize is 4, in a folder whose name has spaces and quotes."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pandas as pd
import psutil
import pytest

import sweeper
from tests import slurm
from tests.slurm import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def conf(real):
    real("slurmctld")
    with slurm.running() as path:
        yield path


@pytest.fixture(autouse=True)
def cluster(conf, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", conf)
    yield
    subprocess.run(["scancel", "--partition=main"], check=True)
    wait_until(lambda: not queued_tasks(), "an empty queue")


def queued_tasks():
    states = "PENDING,RUNNING,COMPLETING"
    return subprocess.check_output(["squeue", "-h", "-r", "-t", states, "-o", "%i"], text=True).split()


def busy_task(besides=()):
    """Wait for a task that is in the middle of its launches, and return its id and its process."""

    def find():
        for process in psutil.process_iter(["cmdline", "environ"]):
            env = process.info["environ"] or {}
            is_task = "sweeper.executors.slurm.task" in (process.info["cmdline"] or [])
            if not is_task or env.get("SLURM_CONF") != os.environ["SLURM_CONF"]:
                continue
            task = f"{env['SLURM_ARRAY_JOB_ID']}_{env['SLURM_ARRAY_TASK_ID']}"
            if task not in besides and Path(f"seen{task}").exists():
                return task, process
        return None

    return wait_until(find, "a busy task")


def test_500_points_survive_scancel_requeue_and_kill_and_are_each_stored_once(
    cli, spawn, program, machine, monkeypatch
):
    machine(gpus=[{"name": "Card", "cc": [8, 0]}, {"name": "Other", "cc": [8, 0]}])
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    app = program(
        "touch seen${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID; [ -e hurry ] || sleep 0.5; echo KERNEL k $(($1 + 1))"
    )
    words = (
        "run",
        "executor=slurm",
        "params.a=range(20)",
        "params.b=range(25)",
        "passes=[summary]",
        "--",
        app,
        "{a}",
        "{b}",
    )
    submitter = spawn(*words)
    cancelled, _ = busy_task()
    submitter.kill()
    assert "still in the queue" in cli(*words[:2], "executor.wait=false", *words[2:]).err
    assert len(queued_tasks()) == 4
    subprocess.run(["scancel", cancelled], check=True)
    requeued, _ = busy_task([cancelled])
    subprocess.run(["scontrol", "requeue", requeued], check=True)
    killed, process = busy_task([cancelled, requeued])
    process.kill()
    Path("hurry").touch()
    wait_until(lambda: not queued_tasks(), "the other tasks", 400)
    status = cli("status", "outputs/app", "--format", "json").json()
    assert status["failed"] == 0
    assert 0 < status["pending"] <= 250
    assert {Path(path).stem for path in status["task_logs"]} == {cancelled, killed}

    assert "500 done, 0 failed, 0 pending" in cli(*words).err
    rows = pd.read_parquet("outputs/app/results").query("metric == 'duration'")
    assert sorted(zip(rows["a"], rows["b"], strict=True)) == [(a, b) for a in range(20) for b in range(25)]
    assert set(zip(rows["device"], rows["gpu_uuid"], strict=True)) == {
        ("Card", "GPU-0000-feed"),
        ("Other", "GPU-1000-feed"),
    }
    assert set(pd.read_parquet("outputs/app/results")["status"]) == {"ok"}
    assert "Nothing was left to submit" in cli(*words).err


def test_ctrl_c_leaves_the_jobs_running_and_cancel_ends_only_this_campaigns(cli, spawn, program):
    app = program("touch seen${SLURM_ARRAY_JOB_ID}_0; sleep 600")
    follower = spawn(
        "run", "executor=slurm", "--", app, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    ours, _ = busy_task()
    follower.send_signal(signal.SIGINT)
    assert "sweeper cancel outputs/app" in follower.communicate()[1]
    assert follower.returncode == 130
    cli("run", "executor=slurm", "executor.wait=false", "--out", "other", "--", app)
    assert "1 running" in cli("status", "outputs/app").out
    assert "Cancelled 1 task" in cli("cancel", "outputs/app").out
    wait_until(lambda: ours not in queued_tasks(), "the cancelled task")
    assert len(queued_tasks()) == 1
    assert "0 failed, 1 pending" in cli("status", "outputs/app").out


def test_a_task_near_its_time_limit_requeues_itself_a_bounded_number_of_times(cli, program, launches):
    words = ("executor=slurm", "executor.time=1", "executor.requeues=1")
    messages = cli("run", *words, "--", program("sleep 600"), code=1).err
    assert len(launches()) == 2
    assert "0 failed, 1 pending" in messages
    assert "Its log is" in messages


def test_tasks_share_a_build_and_the_login_node_needs_no_compiler(cli, program):
    Path("modules").mkdir()
    program('cp /bin/true "$1"', "modules/nodecc")
    executor = {"name": "slurm", "chunk": 1, "gpus": 0, "setup": ['PATH="$PWD/modules:$PATH"']}
    Path("c.yaml").write_text(
        json.dumps(
            {"build": "nodecc {binary}", "command": "{binary} {n}", "params": {"n": "range(4)"}, "executor": executor}
        )
    )
    assert "4 done" in cli("run", "c.yaml").err
    assert "Nothing was left to submit" in cli("run", "c.yaml").err
    nodes = [json.loads(path.read_text())["machine"] for path in Path("outputs/c/nodes").iterdir()]
    assert sorted(node["scheduler"]["SLURM_ARRAY_TASK_ID"] for node in nodes) == list("0123")


def test_a_search_is_one_job_and_srun_can_be_the_prefix(cli, program, machine):
    machine()
    words = (
        "executor=slurm",
        "executor.sbatch.ntasks=2",
        "prefix=srun",
        "params.n=range(99)",
        "search.budget=3",
        "passes=[summary]",
    )
    assert "in 1 task" in cli("run", *words, "--", program("echo KERNEL k $((1 + SLURM_PROCID))"), "{n}").err
    assert sweeper.table("outputs/app")["duration"].tolist() == [2e-9] * 3


def test_a_refused_job_and_a_broken_node_are_each_exit_2(cli, program, machine):
    refused = cli("run", "executor=slurm", "executor.partition=nowhere", "--", "true", code=2)
    assert "Slurm refused the job" in refused.err
    assert not Path("outputs").exists()
    machine(tools=[])
    assert "On a compute node" in cli("run", "executor=slurm", "profiler=ncu", "--", "true", code=2).err


def test_a_program_changed_in_the_queue_counts_as_done_and_a_refusal_leaves_the_store_alone(cli, program):
    cli("run", "executor=slurm", "executor.wait=false", "executor.sbatch.hold=true", "--", program())
    program("true")
    subprocess.run(["scontrol", "release", *queued_tasks()], check=True)
    wait_until(lambda: not queued_tasks(), "the job")
    cli("run", "executor=slurm", "executor.partition=nowhere", "repeats=2", "--", "./app", code=2)
    assert "1 done, 0 failed, 0 pending" in cli("status", "outputs/app").out
    assert "nowhere" not in Path("outputs/app/campaign.yaml").read_text()


def test_each_gpu_count_is_an_array_that_asks_for_just_that_many(cli, program, machine):
    machine(gpus=2)
    app = program("echo asked=$SLURM_GPUS_ON_NODE seen=$(echo $CUDA_VISIBLE_DEVICES | tr , ' ' | wc -w)")
    words = ("params.g=1,2", "params.n=1,2", "gpus={g}", "capture.asked=asked=(.)", "capture.seen=seen=(.)")
    messages = cli("run", "executor=slurm", "executor.chunk=1", "profiler=none", *words, "--", app, "{n}").err
    assert "in 4 tasks" in messages
    table = sweeper.table("outputs/app")
    assert table["asked"].tolist() == table["seen"].tolist() == [1, 1, 2, 2]


def test_a_function_is_swept_by_the_tasks_and_a_crash_costs_one_point(cli):
    Path("bench.py").write_text("import os\n\ndef twice(n):\n    return os.abort() if n == 2 else 2 * n\n")
    words = ("function=bench.py:twice", "params.n=range(6)", "profiler=none", "executor=slurm", "executor.gpus=0")
    messages = cli("run", *words, "executor.chunk=3", "--out", "o", code=1).err
    assert "in 2 tasks" in messages
    assert "5 done, 1 failed" in messages
    assert sweeper.table("o")["result"].dropna().tolist() == [0, 2, 6, 8, 10]


def test_a_function_that_cannot_be_imported_reaches_the_nodes():
    factor = 3
    campaign = {"function": lambda n: factor * n, "params": {"n": range(4)}, "profiler": "none"}
    table = sweeper.run(campaign | {"executor": {"name": "slurm", "gpus": 0, "chunk": 2}}, out="o")
    assert table["result"].tolist() == [0, 3, 6, 9]
    assert len(list(Path("o/nodes").iterdir())) == 2


@pytest.mark.usefixtures("sanitizer")
def test_tasks_verify_race_and_sanitize_and_a_tool_can_be_added_afterwards(cli, program, launches):
    app = program(
        'seq $((8 / $1 * $1)) > out.txt; echo "cost=$((100 / $1))"\n'
        'if [ "$1 $STANDIN_SANITIZER" = "4 racecheck" ]; then echo FAULT; fi'
    )
    keys = ["params.tile=1,2,4,5", r"capture.cost=cost=(\d+)", "objective=cost", "repeats=race", "executor=slurm"]
    keys += ["executor.chunk=2", "verify={file: out.txt, against: {tile: 1}}"]
    for tools, winner in (("memcheck", 4), ("memcheck,racecheck", 2)):
        cli("run", *keys, f"sanitize={tools}", "--out", "o", "--", app, "{tile}", code=1)
        assert [(best["tile"], best["passed"]) for best in sweeper.best("o")] == [(winner, f"verify,{tools}")]
    assert sweeper.table("o")["status"].tolist() == ["ok", "ok", "wrong", "wrong"]
    assert launches()[0] == "1"
    assert "Nothing was left to submit" in cli("run", "o", "--out", "o", code=1).err
