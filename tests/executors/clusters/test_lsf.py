"""These tests submit to the stand-in for LSF."""

from pathlib import Path

import pytest

import sweeper
from tests import clusters
from tests.executors.clusters.every_cluster import EveryCluster

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def started():
    with clusters.running("lsf") as cluster:
        yield cluster


class TestLsf(EveryCluster):
    pass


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
