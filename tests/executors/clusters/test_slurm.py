"""These tests submit to a real Slurm."""

import json
from pathlib import Path

import pytest

import sweeper
from tests import clusters
from tests.executors.clusters.every_cluster import EveryCluster
from tests.slurm import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def started(real):
    real("slurmctld")
    with clusters.running("slurm") as cluster:
        yield cluster


class TestSlurm(EveryCluster):
    pass


def test_the_slower_of_two_ranks_counts_in_a_search(cli, program, machine, cluster):
    machine()
    keys = (cluster.key, "params.n=range(99)", "search.budget=3", "passes=[summary]", "executor.sbatch.ntasks=2")
    app = program("echo KERNEL k $((1 + SLURM_PROCID))")
    assert "in 1 task" in cli("run", *keys, "prefix=srun", "--", app, "{n}").err
    assert sweeper.table("outputs/app")["duration"].tolist() == [2e-9] * 3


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
