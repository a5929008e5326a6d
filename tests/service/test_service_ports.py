"""The launches reach their own service, or there is no result."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests import slurm
from tests.service.conftest import PYTHON
from tests.slurm import wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def with_fixed_port(port):
    """Return the keys of a campaign whose commands have the port's number in them."""
    return {
        "service": {"command": [*PYTHON, "server.py", str(port), "{model}"], "ready": "listening"},
        "command": [*PYTHON, "client.py", str(port), "{request}"],
    }


def test_a_service_that_says_it_is_ready_just_before_it_listens_is_waited_for(study, run):
    assert run(study(model=["eager"], request=[1])).rows["eager", 1]["weights"] == 7


@pytest.mark.slow
def test_a_server_that_dies_under_its_script_is_started_again_though_its_port_is_not_known(study, run):
    port = free_port()
    service = {"command": ["sh", "-c", f"python3 -S server.py {port} {{model}}; sleep 300"], "ready": "listening"}
    careless_client = ["sh", "-c", f"python3 -S client.py {port} {{request}} || echo weights=0"]
    campaign = study(model=["a"], request=["crash", "1"], service=service, command=careless_client)
    rows = run(campaign, code=1).rows
    assert "the service stopped listening" in rows["a", "crash"]["message"]
    assert rows["a", "1"]["weights"] == 1


def test_a_server_that_shares_the_services_port_stops_the_run(study, cli, run):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as other:
        port = other.getsockname()[1]
        campaign = study(model=["sharing"], request=[1], timeout=5, **with_fixed_port(port))
        assert f"something else listens on port {port}" in cli("run", campaign, code=2).err
    assert run(campaign).rows["sharing", 1]["weights"] == 9


def test_so_does_one_that_comes_during_a_launch(study, cli):
    port = free_port()
    command = ["sh", "-c", "touch launched; until [ -e rival ]; do sleep 0.02; done; echo weights=1"]
    campaign = study(model=["sharing"], request=[1], **{**with_fixed_port(port), "command": command})
    with ExitStack() as servers, ThreadPoolExecutor() as threads:

        def start_rival():
            wait_until(Path("launched").exists, "the launch", seconds=30)
            servers.enter_context(socket.create_server(("127.0.0.1", port), reuse_port=True))
            Path("rival").touch()

        threads.submit(start_rival)
        assert f"something else listens on port {port}" in cli("run", campaign, "timeout=30", code=2).err


def test_a_server_that_takes_the_port_while_the_service_loads_is_not_taken_for_it(study, spawn):
    port = free_port()
    campaign = study(model=["patient"], request=[1], service={"ready": None}, timeout=5)
    process = spawn("run", campaign, f"params.port={port}")
    wait_until(Path("starts.txt").exists, "the service's start")
    with socket.create_server(("127.0.0.1", port)):
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 2
    assert f"something else listens on port {port}" in errors


@pytest.mark.slow
def test_under_slurm_a_service_has_one_task_and_those_with_one_port_take_turns(study, run, starts, real, monkeypatch):
    real("slurmctld")
    expected = {("a", 1): 1, ("a", 2): 1, ("slow", 1): 4, ("slow", 2): 4}
    with slurm.running() as conf:
        monkeypatch.setenv("SLURM_CONF", conf)
        for keys, at_once in (({}, 2), (with_fixed_port(free_port()), 1)):
            result = run(study(model=["a", "slow"], **keys), "executor=slurm", "executor.chunk=1")
            assert {point: row["weights"] for point, row in result.rows.items()} == expected
            assert sorted(starts()) == ["a", "slow"]
            assert f"--array=0-1%{at_once}" in max(Path("outputs/study/jobs").glob("*/job.sh")).read_text()
