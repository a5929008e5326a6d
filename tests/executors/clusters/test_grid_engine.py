"""These tests submit to a real Grid Engine."""

from pathlib import Path

import pytest

import sweeper
from tests import clusters, grid_engine
from tests.conftest import require
from tests.executors.clusters.every_cluster import EveryCluster
from tests.slurm import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def started():
    require(grid_engine.can_run(), "Grid Engine, with the right to make a network namespace,")
    with clusters.running("sge") as cluster:
        yield cluster


class TestGridEngine(EveryCluster):
    pass


def test_a_request_that_no_node_can_meet_is_warned_of_and_a_sites_defaults_hide_no_task(cli, cluster):
    defaults = Path(cluster.variables["PATH"]).parent / "test/common/sge_qstat"
    defaults.write_text("-s r\n")
    try:
        messages = cli("run", cluster.key, "executor.gpus=9", "executor.wait=false", "--", "true").err
        assert "Cancelled 1 task" in cli("cancel", "outputs/true").out
    finally:
        defaults.unlink()
    assert "may wait for ever. It says: (-l gpu=9) cannot run" in messages
    assert "for ever" not in cli("run", cluster.key, "executor.mem=1M", "executor.wait=false", "--", "true").err


def test_explain_submits_a_job_for_the_counters_from_a_machine_with_no_gpu(cli, program, machine, monkeypatch, cluster):
    machine()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    app = program("echo KERNEL k ${1}000")
    cli("run", cluster.key, "executor.wait=false", "params.n=1,2", "passes=summary", "--", app, "{n}")
    wait_until(lambda: not cluster.tasks(), "the job")
    assert "Submitted 1 point" in cli("explain", "outputs/app", "n=2", "--measure").err
    rows = sweeper.load("outputs/app")
    assert set(rows.loc[rows["pass_name"] == "metrics", "n"]) == {2}
    assert rows.loc[rows["pass_name"] == "summary", "launch_id"].nunique() == 2


def test_a_search_is_one_task(cli, program, machine, cluster):
    machine()
    keys = [cluster.key, "params.n=range(99)", "search.budget=3", "passes=[summary]"]
    app = program("echo KERNEL k 2")
    assert "in 1 task" in cli("run", *keys, "--", app, "{n}").err
    assert sweeper.table("outputs/app")["duration"].tolist() == [2e-9] * 3
