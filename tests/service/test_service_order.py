"""A service starts once for all the points that share it, however the work is shared out."""

import shutil
from pathlib import Path

import pytest

import sweeper
from tests.gpu.test_health import stranger  # noqa: F401

GPUS = {"gpu": {"pattern": r"gpu=(.*?)\.", "take": "text"}, "client": {"pattern": r"client=(.*?)\.", "take": "text"}}


def test_each_service_starts_once_for_all_repeats_and_not_at_all_when_they_are_reused(study, run, starts):
    campaign = study(repeats=2)
    first = run(campaign)
    assert "Made 8 launches" in first.err
    assert sorted(starts()) == ["a", "b"]
    weights = {point: row["weights"] for point, row in first.rows.items()}
    assert weights == {("a", 1): 1, ("a", 2): 1, ("b", 1): 2, ("b", 2): 2}

    assert "Nothing was left to launch" in run(campaign).err
    assert starts() == []


@pytest.mark.slow
def test_a_variable_that_differs_makes_another_service(study, run, starts):
    run(study(model=["a"], request=[1, 2], env={"THREADS": "{request}"}))
    assert starts() == ["a", "a"]


def test_a_service_has_one_worker_and_its_gpu_and_the_client_is_not_profiled(study, run, starts, machine):
    profiler_calls = machine(gpus=2)
    rows = run(study(model=["a", "b", "c"], repeats=2, capture=GPUS)).rows
    assert sorted(starts()) == ["a", "b", "c"]
    assert all(row["gpu"] == row["client"] for row in rows.values())
    assert len({row["gpu"] for row in rows.values()}) == 2
    assert profiler_calls() == []


def test_services_with_no_free_port_do_not_run_side_by_side(study, run, machine):
    machine(gpus=2)
    service = {"command": ["sh", "-c", "echo up {model}; sleep 300"], "ready": "up"}
    assert "on 1 worker" in run(study(service=service, command="echo {request}", capture={})).err


@pytest.mark.slow
def test_a_named_profiler_has_the_client_and_all_passes_share_one_start(study, run, starts, machine):
    profiler_calls = machine()
    command = ["sh", "-c", "python3 -S client.py {port} {request}; echo KERNEL _Z2piPf 1000"]
    run(study(model=["a"], profiler="ncu", command=command))
    assert starts() == ["a"]
    calls = [str(call) for call in profiler_calls()]
    assert len([call for call in calls if "client.py" in call]) == 4
    assert not any("server.py" in call for call in calls)


def test_a_client_with_no_profiler_may_capture_a_profilers_metric_and_is_not_told_to_use_auto(study, run, cli):
    campaign = study(model=["a"], request=[1], capture={"gpu_span": r"weights=(\d+)"})
    assert run(campaign).rows["a", 1]["gpu_span"] == 1
    assert "a profiler gives" in cli("run", campaign, "profiler=nsys", code=2).err
    assert "run with profiler=ncu metrics=explain" in cli("explain", "outputs/study").out
    assert "run with profiler=ncu metrics=explain" in cli("explain", "outputs/study", "--measure", code=2).err


@pytest.mark.slow
@pytest.mark.parametrize(("strategy", "budget", "most_starts"), [("random", 12, 2), ("model", 8, 2), ("model", 12, 3)])
def test_a_search_sorts_its_points_by_service(study, run, starts, strategy, budget, most_starts):
    rows = run(study(request=list(range(10)), search={"budget": budget, "strategy": strategy})).rows
    assert len(rows) == budget
    assert 2 <= len(starts()) <= most_starts


@pytest.mark.slow
def test_a_search_on_several_workers_spends_its_whole_budget(study, run, machine):
    machine(gpus=3)
    for models in (["a"], ["a", "b"]):
        campaign = study(model=models, request=list(range(30)), search={"budget": 20}, repeats=2)
        assert "Made 40 launches" in run(campaign, "--out", len(models)).err


@pytest.mark.slow
def test_a_close_race_does_not_change_services_with_each_round(study, run, starts):
    # Each point has its own seeded noise, which is so great that the lead changes often.
    Path("noisy.py").write_text(
        "import random, sys\n"
        "with open(f'{sys.argv[1]}.count', 'a') as count:\n"
        "    count.write('x')\n"
        "    print(f'cost={random.Random(f\"{sys.argv[1]} {count.tell()}\").randint(100, 140)}')\n"
    )
    campaign = study(
        model=["a", "b", "c"],
        service={"command": ["sh", "-c", "sleep 1; exec python3 -S server.py {port} {model}"]},
        command="python3 -S noisy.py {model}{request}",
        capture={"cost": r"cost=(\d+)"},
        objective="cost",
        repeats={"mode": "race", "max": 15, "precision": 0.02},
    )
    rows = run(campaign).rows
    assert len({model for (model, _), row in rows.items() if row["repeats"] >= 10}) == 3
    assert len(starts()) <= 9  # each for the sweep, and no more than twice for the race and its final repeats


def test_a_function_gets_the_port_and_its_points_share_the_service(study, run, starts):
    rows = run(study(request=["x", "crash"], model=["a"], command=None, function="client.py:ask"), code=1).rows
    assert rows["a", "x"]["weights"] == 1
    assert rows["a", "crash"]["message"].startswith("the service exited with 1 during the launch")
    starts()
    run(study(model=["b"], command=None, function="client.py:ask", repeats=2), "--out", "other")
    assert starts() == ["b"]


@pytest.mark.slow
def test_shards_keep_a_service_together_and_merge(study, cli, starts):
    campaign = study(model=["a", "b", "c"], request=[1, 2, 3])
    for number in range(2):
        cli("run", campaign, f"shard={number}/2", "--out", f"part{number}")
    assert sorted(starts()) == ["a", "b", "c"]
    cli("merge", "part0", "part1", "--out", "whole")
    shutil.rmtree("part0")
    shutil.rmtree("part1")
    assert sweeper.table("whole")["status"].tolist() == ["ok"] * 9
    first_lines = {path.read_text().split("\n")[0].strip() for path in Path("whole/logs").glob("*/service.txt")}
    assert first_lines == {"loading a", "loading b", "loading c"}


@pytest.mark.slow
def test_a_schedulers_tasks_keep_a_service_together(study, run, starts, toy_scheduler):
    run(study(request=[1, 2, 3]), "executor=toy", "executor.chunk=1")
    assert sorted(starts()) == ["a", "b"]
    assert len(list(Path("outputs/study/nodes").iterdir())) == 2


def test_the_plan_shows_the_service_and_starts_nothing(study, cli, starts):
    plan = cli("plan", study()).out
    assert "2 services in all" in plan
    assert "server.py '{port}' b\n" in plan
    assert starts() == []


@pytest.mark.parametrize("in_container", [False, True], ids=["host", "container"])
def test_only_a_stranger_beside_a_service_shares_its_gpu(study, run, machine, here, stranger, in_container):  # noqa: F811
    Path("contexts").mkdir()
    machine(contexts=str(here / "contexts"), in_container=in_container)
    campaign = study(request=[1], env={"CONTEXTS": "contexts"})
    assert [row["flags"] for row in run(campaign).rows.values()] == [None, None]

    campaign = study(
        model=["a"], request=[1], env={"CONTEXTS": "contexts"}, capture={}, command=f"touch contexts/{stranger}"
    )
    assert run(campaign, "--out", "joined").rows["a", 1]["flags"] == "shared_gpu"
