"""What counts as a disturbance of a GPU, by a stand-in for NVML."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from sweeper.gpu import health
from sweeper.gpu.devices import visible_gpus
from sweeper.measure.observers import strangers

POWER_CAP = 0x04
TOO_HOT = 0x20
H100 = {"max_clock": 1980, "default_clock": 1980, "power_limit": 700}
T4 = {"max_clock": 1590, "default_clock": 585, "power_limit": 70}
DRIVERS = {
    "R470": ["CurrentClocksEventReasons", "TemperatureV"],
    "CUDA 14": ["CurrentClocksThrottleReasons", "Temperature", "DefaultApplicationsClock"],
}
FUNCTIONS = """
import os, subprocess, time
from pathlib import Path

children = []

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
def flags_of(request, cli, machine, here):
    """Sweeps one of the functions, and returns the flags of its two points."""
    Path("contexts").mkdir()
    Path("bench.py").write_text(FUNCTIONS)

    def sweep(function):
        machine(contexts=str(here / "contexts"), in_container=request.param)
        words = (f"function=bench.py:{function}", "profiler=none", "params.n=1,2", "passes=[summary]")
        return [row["flags"] for row in cli("run", *words, "--format", "json").json()]

    return sweep


@pytest.fixture
def stranger(monkeypatch):
    """A launch of another run of sweeper."""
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


def test_a_launch_that_is_ending_while_the_driver_frees_its_context_is_no_stranger(machine):
    with subprocess.Popen(["true"]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        machine(processes=[process.pid])
        gpu = replace(visible_gpus()[0], earlier_processes=frozenset())
        assert not strangers.beside_command(gpu) and not strangers.beside_function(gpu)
