"""`make gpu-check` fails where `sweeper.bench` and do_bench disagree, and says what it could not try."""

import pytest

from tests import gpu_check_bench

PLAYED_FUNCTIONS = """
import sweeper

def ours(elements):
    sweeper.bench(lambda: print("KERNEL double", elements))

def theirs(elements):
    return {"seconds": elements / 1e9}
"""


@pytest.mark.parametrize(
    ("ours", "theirs", "agrees"),
    [(1090, 1000, True), (1120, 1000, False), (880, 1000, False), (7, 10, True), (4, 10, False), (30, 10, False)],
)
def test_the_two_must_agree_within_a_tenth_and_the_cost_of_events(ours, theirs, agrees):
    row = {"elements": 1024, "status": "ok", "duration": ours * 1e-6}
    line = f"bench with profiler=nsys, 1,024 elements: {ours:.1f} us, and {theirs:.1f} us by do_bench"
    assert gpu_check_bench.judged("nsys", row, theirs * 1e-6) == (agrees, line)


def test_a_point_that_failed_fails_the_check():
    agrees, line = gpu_check_bench.judged("none", {"elements": 1, "status": "failed", "message": "no room"}, 1.0)
    assert not agrees
    assert line.endswith("no room")


def test_it_names_the_package_that_it_lacks(here, monkeypatch, capsys):
    monkeypatch.setattr(gpu_check_bench, "NEEDED_PACKAGES", ("numpy", "no_such_package"))
    gpu_check_bench.check_bench(here, check=None)
    assert "skipped holding sweeper.bench against do_bench, which needs no_such_package to" in capsys.readouterr().out


@pytest.mark.slow
def test_each_profiler_that_is_there_is_judged(here, machine, monkeypatch, capsys):
    machine(tools=["nsys"])
    monkeypatch.setattr(gpu_check_bench, "NEEDED_PACKAGES", ())
    monkeypatch.setattr(gpu_check_bench, "TIMERS", ("none", "nsys", "ncu"))
    monkeypatch.setattr(gpu_check_bench, "FUNCTIONS", PLAYED_FUNCTIONS)
    verdicts = []
    gpu_check_bench.check_bench(here, lambda holds, _line: verdicts.append(holds))
    assert verdicts == [False, False, True, True]  # with no profiler, nothing takes the time that is printed
    assert "skipped sweeper.bench under ncu, which is not installed" in capsys.readouterr().out
