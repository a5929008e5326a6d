"""These tests read what is asked of Slurm, for clusters that the tests' own one-node Slurm cannot be."""

import os
import re
from pathlib import Path

import pytest


def batch_script(cli, *words):
    return cli("plan", *words, "--format", "json", "--", "true").json()["batch_script"]


def options_in(script, names):
    """Return the values of those #SBATCH options whose names match a pattern."""
    return dict(re.findall(rf"#SBATCH --({names})=(.*)", script))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["gpus=2"], {"gres": "gpu:2", "nodes": "1"}),
        (["gpus=8", "executor.sbatch.nodes=2"], {"gres": "gpu:4", "nodes": "2"}),
        (["gpus=5", "executor.sbatch.nodes=2"], {"gpus": "5", "nodes": "2"}),
        (["gpus=8", "executor.sbatch.ntasks=8"], {"gpus": "8", "ntasks": "8"}),
    ],
)
def test_gpus_are_counted_for_the_launch_and_tasks_may_spread(cli, words, expected):
    script = batch_script(cli, "executor=slurm", *words)
    assert options_in(script, "gres|gpus|nodes|ntasks") == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [([], {"time": "60"}), (["executor.time=1:30:00"], {"time": "1:30:00"}), (["executor.time=null"], {})],
)
def test_the_time_limit_is_an_hour_unless_it_is_set_or_left_to_the_site(cli, words, expected):
    assert options_in(batch_script(cli, "executor=slurm", *words), "time") == expected


def test_a_printed_campaign_gives_the_same_script(cli):
    words = ("executor=slurm", "executor.time=null", "executor.partition=gpu")
    Path("c.yaml").write_text(cli("plan", *words, "--cfg", "job", "--", "true").out)
    assert batch_script(cli, "c.yaml") == batch_script(cli, *words)


def test_a_users_own_choice_can_build_on_slurms(cli):
    Path("executor").mkdir()
    Path("executor/ours.yaml").write_text("defaults: [slurm, _self_]\npartition: gpu")
    Path("c.yaml").write_text("defaults: [executor: ours]")
    assert options_in(batch_script(cli, "c.yaml"), "partition|time") == {"partition": "gpu", "time": "60"}


def test_srun_is_told_the_cpus_for_each_task(cli):
    assert "export SRUN_CPUS_PER_TASK=6\n" in batch_script(cli, "executor=slurm", "executor.cpus_per_task=6")


def test_a_limit_on_jobs_is_refused_with_a_hint_and_only_the_sites_defaults_reach_sbatch(cli, program, monkeypatch):
    refusal = "sbatch: error: QOSMaxSubmitJobPerUserLimit"
    program(f"env | grep ^SBATCH_ > seen; echo '{refusal}' >&2; exit 1", "sbatch")
    for tool in ("squeue", "srun", "scontrol"):
        program("", tool)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    for name in ("JOB_NAME", "TIMELIMIT", "GPUS", "ACCOUNT"):
        monkeypatch.setenv(f"SBATCH_{name}", "7")
    messages = cli("run", "executor=slurm", "executor.time=5", "params.n=range(500)", "--", "true", "{n}", code=2).err
    assert "its 10 tasks" in messages
    assert "executor.chunk" in messages
    assert Path("seen").read_text() == "SBATCH_ACCOUNT=7\n"
