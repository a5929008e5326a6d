"""What is asked of Slurm, for clusters that the tests' own one-node Slurm cannot be."""

import os
import re
from pathlib import Path

import pytest


def options(cli, *words):
    script = cli("plan", "executor=slurm", *words, "--format", "json", "--", "true").json()["batch_script"]
    return dict(re.findall(r"#SBATCH --(gres|gpus|nodes|ntasks)=(.*)", script)), script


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
    assert options(cli, *words)[0] == expected


def test_srun_is_told_the_cpus_for_each_task(cli):
    assert "export SRUN_CPUS_PER_TASK=6\n" in options(cli, "executor.cpus_per_task=6")[1]


def test_a_limit_on_jobs_is_refused_with_a_hint_and_only_the_sites_defaults_reach_sbatch(cli, program, monkeypatch):
    refusal = "sbatch: error: QOSMaxSubmitJobPerUserLimit"
    program(f"env | grep ^SBATCH_ > seen; echo '{refusal}' >&2; exit 1", "sbatch")
    for tool in ("squeue", "srun", "scontrol"):
        program("", tool)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    for name in ("JOB_NAME", "TIMELIMIT", "GPUS", "ACCOUNT"):
        monkeypatch.setenv(f"SBATCH_{name}", "7")
    said = cli("run", "executor=slurm", "executor.time=5", "params.n=range(500)", "--", "true", "{n}", code=2).err
    assert "its 10 tasks" in said and "executor.chunk" in said
    assert Path("seen").read_text() == "SBATCH_ACCOUNT=7\n"
