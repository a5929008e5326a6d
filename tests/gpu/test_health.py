"""These tests use a stand-in for NVML to show what counts as a disturbance of a GPU."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from sweeper.gpu import health
from sweeper.gpu.devices import visible_gpus
from sweeper.measure.observers import other_processes
from sweeper.measure.observers.health import GpuHealth
from sweeper.store.writer import Writer
from tests.slurm import wait_until

POWER_CAP = 0x04
TOO_HOT = 0x20
H100 = {"max_clock": 1980, "default_clock": 1980, "power_limit": 700}
T4 = {"max_clock": 1590, "default_clock": 585, "power_limit": 70}
# These are the functions of NVML that each driver lacks.
DRIVERS = {
    "R470": ["CurrentClocksEventReasons", "TemperatureV"],
    "CUDA 14": ["CurrentClocksThrottleReasons", "Temperature", "DefaultApplicationsClock"],
}
FUNCTIONS = """
import atexit, os, subprocess, time
from pathlib import Path

children = []

@atexit.register
def keep_the_context_until_the_last_look():
    deadline = time.monotonic() + 30
    while not Path("looked-after-2").exists() and time.monotonic() < deadline:
        time.sleep(0.01)

def use_gpu(pid):
    Path("contexts", str(pid)).touch()

def alone(n):
    use_gpu(os.getpid())
    time.sleep(0.25 if n == 2 else 0)  # long enough to be looked at while it runs

def with_child(n):
    if not children:
        quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        children.append(subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env={}, **quiet))
        use_gpu(children[0].pid)
    alone(n)

def joined_at_two(n):
    if n == 2:
        use_gpu(os.environ["STRANGER"])
    alone(n)
"""


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize(
    ("card", "reasons", "clock", "is_throttled"),
    [
        (H100, POWER_CAP, 1755, False),
        (H100, POWER_CAP, 800, True),
        (H100, TOO_HOT, 1755, True),
        (T4, POWER_CAP, 585, False),
        (T4, POWER_CAP, 300, True),
    ],
)
def test_a_power_cap_counts_only_at_a_low_clock_on_any_driver(machine, driver, card, reasons, clock, is_throttled):
    machine(**card, throttle=reasons, clock=clock, lacks=DRIVERS[driver])
    (gpu,) = visible_gpus()
    assert health.is_throttled(gpu) is is_throttled
    assert health.clock_and_temperature(gpu) == {"sm_clock": clock * 1e6, "temperature": 61}


@pytest.fixture(params=[False, True], ids=["host", "container"])
def flags_of(request, cli, machine, here, monkeypatch):
    """Return a function that sweeps one of FUNCTIONS, and gives the flags of its two points.

    A file marks the look at the GPU after each point. The function's process outlives the last, however late that is.
    """
    Path("contexts").mkdir()
    Path("bench.py").write_text(FUNCTIONS)
    ended = GpuHealth.ended

    def look_and_leave_a_mark(observer):
        observation = ended(observer)
        Path(f"looked-after-{observer.launch.point.values['n']}").touch()
        return observation

    monkeypatch.setattr(GpuHealth, "ended", look_and_leave_a_mark)

    def sweep(function):
        machine(contexts=str(here / "contexts"), in_container=request.param)
        words = (f"function=bench.py:{function}", "profiler=none", "params.n=1,2", "passes=[summary]")
        rows = cli("run", *words, "ignore=['looked-after-*']", "--format", "json").json()
        return [row["flags"] for row in rows]

    return sweep


@pytest.fixture
def stranger(monkeypatch):
    """Start a process that looks like a launch of another run of sweeper, and give its id."""
    env = {**os.environ, "SWEEPER_LAUNCH": "0.0.0"}
    with subprocess.Popen([sys.executable, "-S", "-c", "open(0).read()"], stdin=subprocess.PIPE, env=env) as process:
        monkeypatch.setenv("STRANGER", str(process.pid))
        yield process.pid


@pytest.mark.parametrize("function", ["alone", "with_child"])
def test_a_functions_own_processes_do_not_share_its_gpu(flags_of, function):
    assert flags_of(function) == [None, None]


def test_a_stranger_that_was_there_before_a_function_is_flagged(flags_of, stranger):
    Path("contexts", str(stranger)).touch()
    assert flags_of("with_child") == ["shared_gpu", "shared_gpu"]


def test_a_stranger_that_joins_a_function_is_flagged(flags_of, stranger):
    assert flags_of("joined_at_two")[1] == "shared_gpu"


def test_a_functions_next_point_is_watched_while_the_one_before_is_being_stored(flags_of, stranger, monkeypatch):
    add = Writer.add

    def add_only_after_the_last_look(writer, *arguments):
        wait_until(Path("looked-after-2").exists, "the look at the GPU after the second point")
        add(writer, *arguments)

    monkeypatch.setattr(Writer, "add", add_only_after_the_last_look)
    assert flags_of("joined_at_two")[1] == "shared_gpu"


def test_a_launch_that_is_ending_while_the_driver_frees_its_context_is_no_stranger(machine):
    with subprocess.Popen(["true"]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        machine(processes=[process.pid])
        gpu = replace(visible_gpus()[0], earlier_processes=frozenset())
        assert not other_processes.beside_command(gpu)
        assert not other_processes.beside_function(gpu)
