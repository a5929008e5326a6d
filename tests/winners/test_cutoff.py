"""`cutoff` ends a launch that is far slower than the best, and never costs a problem its true winner.

A slow point waits for as long as a file says, so that no test rests on how fast the machine is.
"""

from pathlib import Path

import pytest

import sweeper

# Point 1 is the best, and point 2 is slow.
BODY = """echo "cost=$(($1 == 1 ? 1 : 5 + $1))"; echo "KERNEL k $(($1 == 1 ? 1 : 5 + $1))000"
if [ "$1" = 2 ]; then sleep "$(cat wait)"; fi
if [ "$1" = 1 ] && [ "$STANDIN_SANITIZER" ]; then echo FAULT; fi"""


@pytest.fixture
def run(program):
    """Return a function that measures some points, and gives the status of each that counts."""

    def run_points(points, *words, wait=600, body=BODY):
        Path("wait").write_text(str(wait))
        campaign = {
            "command": f"{program(body)} {{n}}",
            "params": {"n": points},
            "capture": {"cost": r"cost=(\d+)"},
            "objective": "cost",
            "cutoff": 3,
            "ignore": "wait",
        }
        return sweeper.run(campaign, words, out="o").set_index("n")["status"].to_dict()

    return run_points


@pytest.mark.parametrize("words", [(), ("profiler=nsys_ncu", "objective=duration", "capture=null")])
def test_a_slow_launch_is_cut_off_and_is_no_failure(run, cli, launches, machine, words):
    if words:
        machine()
    run([1], "repeats=2", *words)
    launches()
    assert run([1, 2], "repeats=2", *words) == {1: "ok", 2: "cut"}
    assert launches() == ["2"]
    assert "1 point ran past the cutoff" in cli("best", "o").err
    assert "takes at least" in sweeper.table("o")["message"].iloc[1]
    assert "1 done, 0 failed, 1 cut off, 0 pending" in cli("run", "o", "retry=true", "--out", "o").err
    assert launches() == []


def test_each_problem_has_its_own_limit(run):
    run([1], "per=n")
    assert run([2], "per=n", wait=1) == {1: "ok", 2: "ok"}


def test_the_counters_pass_is_never_cut_off(run, machine):
    machine()
    slow_when_replayed = 'echo "KERNEL k 1000"; [ $(grep -c "^$1$" launches.txt) = 1 ] || sleep 3'
    words = ("profiler=nsys_ncu", "objective=duration", "capture=null", "ignore=launches.txt", "cutoff=1.01")
    assert run([1], *words, body=slow_when_replayed) == {1: "ok"}
    assert sweeper.table("o")["achieved_occupancy"].notna().all()


@pytest.mark.parametrize("change", ["cutoff=null", "cutoff=100000", "where=n != 1", "baseline.n=2"])
def test_it_is_measured_after_all_when_the_limit_no_longer_holds(run, change):
    run([1])
    assert run([1, 2])[2] == "cut"
    assert run([1, 2], change, wait=0)[2] == "ok"


@pytest.mark.usefixtures("sanitizer")
def test_a_point_that_a_wrong_winner_has_cut_off_wins_in_the_end(run, cli):
    run([1])
    run([1, 2])
    assert "1 point may be better" in cli("show", "o", "--where", "n == 2").out
    assert run([1, 2], "sanitize=memcheck", "repeats=2", wait=0) == {1: "wrong", 2: "ok"}
    assert [(best["n"], best["passed"]) for best in sweeper.best("o")] == [(2, "memcheck")]
    assert sweeper.table("o")["repeats"].tolist() == [2, 2]


def test_a_wrong_point_sets_no_limit(run):
    run([1], "check=cost > 1")
    assert run([2], "check=cost > 1", wait=1) == {1: "wrong", 2: "ok"}


def test_a_timeout_that_comes_first_is_still_a_failure(run):
    run([1], "cutoff=100000", "timeout=2")
    assert run([2], "cutoff=100000", "timeout=2")[2] == "timeout"


def test_a_function_is_cut_off_within_its_shared_process_but_not_in_its_warm_up():
    Path("bench.py").write_text(
        "import time\n"
        "calls = []\n"
        "def wait(n):\n"
        "    calls.append(n)\n"
        "    time.sleep({(2, 2): 600, (3, 1): 1}.get((n, calls.count(n)), 0))\n"
        "    return {'cost': n}\n"
    )
    campaign = {"function": "bench.py:wait", "objective": "cost", "cutoff": 3, "warmup": 1}
    sweeper.run(campaign, ["params.n=1"], out="o")
    table = sweeper.run(campaign, ["params.n=1,2,3"], out="o")
    assert table["status"].tolist() == ["ok", "cut", "ok"]


def test_the_gate_does_not_pass_a_point_that_is_cut_off_now(run, cli):
    for night in range(4):
        run([1, 2], f"label=night{night}", "cutoff=null", wait=0)
    run([1], "label=today")
    run([1, 2], "label=today")
    printed = cli("history", "o", "--check", code=1)
    assert "can no longer finish" in printed.out + printed.err


def test_a_factor_of_one_is_refused(run):
    with pytest.raises(sweeper.SweeperError, match="above 1"):
        run([1], "cutoff=1")
