"""These tests submit to the stand-in for PBS."""

import json
import sys
from pathlib import Path

import pytest

import sweeper
from tests import clusters
from tests.executors.clusters.every_cluster import EveryCluster, write_template
from tests.slurm import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def started():
    with clusters.running("pbs") as cluster:
        yield cluster


class TestPbs(EveryCluster):
    pass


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


def test_a_program_changed_in_the_queue_counts_as_done_and_a_refusal_leaves_the_store_alone(cli, program, cluster):
    cli("run", cluster.key, "executor.wait=false", cluster.hold, "--", program())
    program("true")
    cluster.run(cluster.release, *cluster.tasks())
    wait_until(lambda: not cluster.tasks(), "the job")
    cli("run", cluster.key, "executor.partition=nowhere", "repeats=2", "--", "./app", code=2)
    assert "1 done, 0 failed, 0 pending" in cli("status", "outputs/app").out
    assert "nowhere" not in Path("outputs/app/campaign.yaml").read_text()


def test_a_broken_node_is_exit_2(cli, machine, cluster):
    machine(tools=[])
    assert "On a compute node" in cli("run", cluster.key, "profiler=ncu", "--", "true", code=2).err


def test_a_change_to_the_sites_template_measures_again(cli, program, launches, cluster):
    app = program('echo "size=$SIZE"')
    for size, expected_launches in ((1, 1), (1, 0), (2, 1)):
        write_template(f"export SIZE={size}")
        cli("run", cluster.key, "executor.template=site.j2", "capture.size=size=(.)", "--out", "o", "--", app)
        assert len(launches()) == expected_launches
        assert sweeper.table("o")["size"].tolist() == [size]


def test_a_suspect_of_a_history_is_confirmed_by_a_job(cli, cluster):
    Path("bench.py").write_text("print(open('load').read())")
    words = ("capture.c=(.+)", "objective=c", "ignore=load", "--out", "o", "--", sys.executable, "bench.py")
    for label, cost in enumerate((100, 100, 100, 130)):
        Path("load").write_text(str(cost))
        cli("run", cluster.key, f"label=night{label}", *words)
    Path("load").write_text("100")
    assert "0 worse" in cli("history", "o", "--check", "--confirm").out
    assert len(list(Path("o/jobs").iterdir())) > 4
