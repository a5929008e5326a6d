"""These are the tests of what can differ between schedulers. They run in a folder whose name has spaces and quotes.

Each scheduler has a file that inherits them, so that two can run side by side. What all four share is tested once, in
one of those files.
"""

import os
import re
import signal
import subprocess
from pathlib import Path

import pandas as pd
import psutil

import sweeper
from tests.slurm import wait_until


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


def write_template(own_line):
    """Write a site's template, with the line ends of Windows."""
    lines = ["#!/bin/bash", "{{ directives }}", "{{ setup }}", own_line, "{{ command }}"]
    Path("site.j2").write_text("\r\n".join(lines))


class EveryCluster:
    def test_points_survive_a_deletion_and_a_kill_and_are_each_stored_once(
        self, cli, spawn, program, machine, monkeypatch, cluster
    ):
        machine(gpus=[{"name": "Card", "cc": [8, 0]}, {"name": "Other", "cc": [8, 0]}])
        monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
        # Each task measures one point, and then waits in its second until it may go on.
        app = program(
            f'mkdir "began-{cluster.task_in_job}" || {note_task(cluster)}\n'
            f'while [ -e "seen/{cluster.task_in_job}" -a ! -e hurry ]; do sleep 0.2; done\n'
            "echo KERNEL k $(($1 + 1))"
        )
        keys = (cluster.key, "executor.chunk=2", "params.a=range(4)", "params.b=range(3)", "passes=summary")
        words = (*keys, "ignore=[hurry,began*,seen]")
        command = ("--", app, "{a}", "{b}")
        submitter = spawn("run", *words, *command)
        deleted = busy_task()
        submitter.kill()
        assert "still in the queue" in cli("run", *words, "executor.wait=false", *command).err
        assert len(cluster.tasks()) == 4
        cluster.run(cluster.delete, deleted)
        survivor = busy_task([deleted])
        if cluster.name == "slurm":
            cluster.run("scontrol requeue", survivor)
        killed = busy_task([deleted, survivor])
        process_of(cluster, killed).kill()
        Path("hurry").touch()
        wait_until(lambda: not cluster.tasks(), "the other tasks")
        status = cli("status", "outputs/app", "--format", "json").json()
        assert status["failed"] == 0
        assert 4 <= status["pending"] <= 6  # a task that is killed may not have stored its first point yet
        logs = [numbers_in(Path(path).stem) for path in status["task_logs"]]
        assert sorted(logs) == sorted(map(numbers_in, (deleted, killed)))

        assert "12 done, 0 failed, 0 pending" in cli("run", *words, *command).err
        rows = pd.read_parquet("outputs/app/results").query("metric == 'duration'")
        assert sorted(zip(rows["a"], rows["b"], strict=True)) == [(a, b) for a in range(4) for b in range(3)]
        gpus = set(zip(rows["device"], rows["gpu_uuid"], strict=True))
        assert gpus == {("Card", "GPU-0000-feed"), ("Other", "GPU-1000-feed")}
        assert set(pd.read_parquet("outputs/app/results")["status"]) == {"ok"}
        assert "Nothing was left to submit" in cli("run", *words, *command).err

    def test_ctrl_c_leaves_the_jobs_running_and_cancel_ends_only_this_campaigns(self, cli, spawn, program, cluster):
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
        assert not list(Path("outputs/app/jobs").glob("*/environment"))

    def test_a_task_stops_at_its_time_limit_and_requeues_itself_a_bounded_number_of_times(
        self, cli, program, launches, cluster
    ):
        requeues = 0 if cluster.name == "pbs" else 1
        time = "1" if cluster.name == "slurm" else "0:00:16"
        keys = (cluster.key, f"executor.time={time}", f"executor.requeues={requeues}")
        messages = cli("run", *keys, "--", program("sleep 600"), code=1).err
        assert len(launches()) == 1 + requeues
        assert "0 failed, 1 pending" in messages
        assert "counts as not yet run" in Path(re.search("Its log is (.*)", messages)[1]).read_text()

    def test_a_refused_job_is_exit_2(self, cli, cluster):
        refused = cli("run", cluster.key, "executor.partition=nowhere", "--", "true", code=2)
        assert f"{cluster.title} refused the job" in refused.err
        assert not Path("outputs").exists()

    def test_each_gpu_count_is_an_array_that_asks_for_just_that_many(self, cli, program, machine, cluster):
        machine(gpus=2)
        app = program(
            "n=$(echo $CUDA_VISIBLE_DEVICES | tr , ' ' | wc -w); echo asked=${SLURM_GPUS_ON_NODE:-$n} seen=$n"
        )
        words = (
            "params.g=1,2",
            "params.n=1,2",
            "where=[g == 2 or n == 1]",
            "gpus={g}",
            "capture.asked=asked=(.)",
            "capture.seen=seen=(.)",
        )
        messages = cli("run", cluster.key, "executor.chunk=1", "profiler=none", *words, "--", app, "{n}").err
        assert "in 3 tasks" in messages
        table = sweeper.table("outputs/app")
        assert table["asked"].tolist() == table["seen"].tolist() == [1, 2, 2]

    def test_two_tasks_on_a_node_never_have_the_same_gpu(self, cli, program, machine, cluster):
        machine(gpus=2)
        # Each launch waits until two tasks have begun, so they are sure to run at the same time.
        app = program(
            f'mkdir "$CUDA_VISIBLE_DEVICES" || exit 9; {note_task(cluster)}\n'
            'while [ $(ls seen | wc -l) -lt 2 ]; do sleep 0.1; done; rmdir "$CUDA_VISIBLE_DEVICES"'
        )
        keys = (cluster.key, "executor.chunk=1", "params.n=range(3)", "profiler=none", "timeout=60")
        assert "3 done" in cli("run", *keys, "--", app, "{n}").err
        assert set(pd.read_parquet("outputs/app/results")["gpu_uuid"]) == {"GPU-0000-feed", "GPU-1000-feed"}

    def test_max_parallel_has_the_tasks_take_turns_and_any_name_will_do(self, cli, program, cluster):
        app = program("mkdir busy || exit 9; sleep 2; rmdir busy")
        keys = (cluster.key, "executor.gpus=0", "executor.chunk=1", "executor.max_parallel=1", "name=3d (a)")
        assert "2 done" in cli("run", *keys, "params.n=1,2", "--out", "o $HOME:1,#", "--", app, "{n}").err

    def test_a_task_has_the_submitters_environment_and_no_file_or_listing_has_a_secret(
        self, cli, program, monkeypatch, cluster
    ):
        secret = 'it\'s, a\n"$ecret" ' + "9" * 12_000
        monkeypatch.setenv("FROM_HERE", secret)
        monkeypatch.setenv("SITE_TOKEN", "hunter2hunter2")
        monkeypatch.setenv("DATABASE", "db://me:hunter2@site/all")
        monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/site/lib")
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/opt/site/bin")
        Path("c.yaml").write_text("env: {API_KEY: '${oc.env:FROM_HERE}'}")
        app = program('printf "%s|" "$API_KEY" "$SITE_TOKEN" "$DATABASE" "$LD_LIBRARY_PATH" "${PATH##*:}" > got')
        cli("run", "c.yaml", cluster.key, cluster.hold, "executor.wait=false", "--out", "o", "--", app)

        shown = [path.read_bytes() for path in Path("o").rglob("*") if path.is_file()]
        details = {"sge": ["qstat", "-j", "*"], "pbs": cluster.listing}.get(cluster.name)
        if details:
            shown.append(subprocess.check_output(details).replace(b"\n\t", b""))
            assert b"COLUMNS=1000" in shown[-1]
        assert not [text for text in shown if b"hunter2" in text or b"9" * 40 in text]

        cluster.run(cluster.release, *cluster.tasks())
        wait_until(lambda: not cluster.tasks(), "the job")
        assert (
            Path("got").read_text() == f"{secret}|hunter2hunter2|db://me:hunter2@site/all|/opt/site/lib|/opt/site/bin|"
        )
        cli("run", "c.yaml", cluster.key, "--out", "o", "--", app)
        assert not list(Path("o/jobs").glob("*/environment"))

    def test_a_sites_template_and_the_lines_of_setup_prepare_a_task(self, cli, program, cluster, tmp_path):
        write_template("export SIZE=$HALF$HALF")
        Path("modules").mkdir()
        program('echo "size=$SIZE"', "modules/app")
        Path("c.yaml").write_text("""executor: {template: site.j2, setup: [HALF=4, 'PATH="$PWD/modules:$PATH"']}""")
        # Only in a plain path does the scheduler itself write to the log.
        cli(
            "run",
            "c.yaml",
            f"executor.name={cluster.name}",
            "capture.size=size=(.*)",
            "--out",
            tmp_path / "plain",
            "--",
            "sh",
            "-c",
            "app",
        )
        assert sweeper.table(tmp_path / "plain")["size"].tolist() == [44]
