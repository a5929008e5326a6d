"""A service that fails says why, takes only its own points with it, and never outlives sweeper."""

import contextlib
import signal
from pathlib import Path

import psutil
import pytest

from tests.slurm import wait_until


def is_gone(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def started_pids():
    path = Path("starts.txt")
    lines = path.read_text().splitlines() if path.exists() else []
    return [int(pid) for line in lines for pid in line.split()[1:]]


def test_a_service_that_ends_early_is_tried_once_and_fails_only_its_points(study, run, starts):
    result = run(study(model=["a", "huge"]), code=1)
    assert sorted(starts()) == ["a", "huge"]
    assert [result.rows["a", request]["status"] for request in (1, 2)] == ["ok", "ok"]
    message = "the service exited with 1 before it was ready: error: out of memory"
    assert [result.rows["huge", request]["message"] for request in (1, 2)] == [message, message]
    assert "The service for model=huge has failed" in result.err
    assert "ends with:\n  loading huge \n  error: out of memory\n" in result.err


def test_one_that_goes_into_the_background_is_ended_and_told_not_to(study, run):
    daemon = ["sh", "-c", "sleep 300 & echo {model} $! >> starts.txt"]
    row = run(study(model=["a"], request=[1], service={"command": daemon}), code=1).rows["a", 1]
    assert row["message"] == "the service exited with 0 before it was ready. It must stay in the foreground"
    assert [is_gone(pid) for pid in started_pids()] == [True]


def test_one_that_lacked_a_file_is_tried_again_once_that_is_there(study, run):
    campaign = study(model=["new"], request=[1])
    assert "new.weights" in run(campaign, code=1).rows["new", 1]["message"]
    Path("new.weights").write_text("9")
    assert run(campaign).rows["new", 1]["weights"] == 9


@pytest.mark.slow
def test_one_that_is_not_ready_in_time_is_ended_and_is_tried_again_only_with_more_time(study, run, starts):
    campaign = study(model=["slow"], request=[1], service={"timeout": 0.5})
    row = run(campaign, code=1).rows["slow", 1]
    assert row["status"] == "timeout"
    assert row["message"] == (
        "the service did not print a match of 'listening on {port}' within service.timeout, 0.5 s. "
        "Its last line was: loading slow"
    )
    assert all(map(is_gone, started_pids()))
    run(campaign, code=1)
    assert starts() == ["slow"]
    assert run(campaign, "service.timeout=60").rows["slow", 1]["weights"] == 4


@pytest.mark.parametrize(
    ("fatal", "message"),
    [
        ("crash", "the service exited with 1 during the launch: error: an illegal memory access"),
        ("vanish", "the service exited with 7 during the launch"),
    ],
)
def test_the_point_that_a_service_dies_at_fails_and_it_starts_again(study, run, starts, fatal, message):
    result = run(study(model=["a"], request=["x", fatal, "y"], repeats=2), code=1)
    assert [result.rows["a", request]["status"] for request in ("x", fatal, "y")] == ["ok", "failed", "ok"]
    assert result.rows["a", fatal]["message"] == message
    assert f"failed at request={fatal} model=a: {message}" in result.err
    assert starts() == ["a", "a"]


def test_a_client_that_does_not_notice_the_death_has_no_result(study, run):
    careless = ["sh", "-c", "python3 -S client.py {port} {request}; echo weights=0"]
    row = run(study(model=["a"], request=["crash"], command=careless), code=1).rows["a", "crash"]
    assert row["status"] == "failed"
    assert row.get("weights") is None


@pytest.mark.slow
def test_a_failing_client_leaves_the_service_running_and_a_timeout_does_not(study, run, starts):
    fails_at_one = ["sh", "-c", "test {request} != 1"]
    run(study(model=["a"], request=[1, 2], command=fails_at_one, capture={}, repeats=2), code=1)
    assert starts() == ["a"]

    rows = run(study(model=["a"], request=["hang", "x"], timeout=1.5, repeats=2), "--out", "other", code=1).rows
    assert [rows["a", request]["status"] for request in ("hang", "x")] == ["timeout", "ok"]
    assert starts() == ["a", "a"]


def test_the_log_is_kept_without_colours_or_secrets(study, run):
    result = run(study(model=["a", "huge"], request=["crash"], env={"HF_TOKEN": "hf_sesame"}), code=1)
    log = result.err.partition("The service for model=a is starting. Its log is ")[2].split("\n")[0]
    assert Path(log).read_text().startswith("loading a [hidden]\nlistening on ")
    assert "sesame" not in result.out + result.err
    assert not any(b"sesame" in path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file())


@pytest.mark.slow
@pytest.mark.parametrize("stop", [None, signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("ready", ["listening", "never"])
def test_a_service_and_its_children_are_ended_on_any_exit(study, spawn, stop, ready):
    service = {"ready": ready, "timeout": 300 if stop else 1}
    sweeper = spawn("run", study(model=["family"], request=["hang" if stop else 1], service=service))
    pids = wait_until(started_pids, "the service's start")
    assert len(pids) == 2
    if stop:
        sweeper.send_signal(stop)
    _, err = sweeper.communicate(timeout=60)
    assert "Traceback" not in err
    if stop == signal.SIGKILL:
        wait_until(lambda: all(map(is_gone, pids)), "the guardian", seconds=20)
    assert all(map(is_gone, pids))


@pytest.mark.parametrize(
    ("service", "error"),
    [
        ({"command": None}, "service: command is missing"),
        ({"command": "./srver"}, "service.command: the program './srver' does not exist"),
        ({"command": "sleep {modle}"}, "service uses {modle}, which is not a parameter. Did you mean {model}?"),
        ({"command": "sleep {model}", "ready": None}, "ready is missing, and the service is given no {port}"),
        ({"command": "sleep 1 > log"}, "nothing runs through a shell"),
        ({"ready": "up ("}, "is not a regular expression"),
        ({"timeout": 0}, "timeout"),
    ],
)
def test_a_mistake_is_refused_before_anything_starts(study, cli, service, error):
    assert error in cli("run", study(service=service), code=2).err
    assert not Path("outputs").exists()
