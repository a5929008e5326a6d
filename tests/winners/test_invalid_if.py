"""`invalid_if` makes a limit of the space out of what would be a failure, and is a reading of the kept output."""

from pathlib import Path

import pandas as pd
import pytest

import sweeper

# Points 2 and 3 run out of memory, and only the first of them says so by its exit code. Point 4 has another fault.
BODY = """echo "cost=$((10 - $1))"
case $1 in
    1) echo "KERNEL k 5000" ;;
    2) echo "error: out of memory"; exit 1 ;;
    3) echo "out of memory"; echo "KERNEL k 1000" ;;
    4) echo "error: bad luck"; exit 1 ;;
esac"""
INVALID_IF = "invalid_if=out of memory"


@pytest.fixture
def run(program):
    def run_with(*words, out="o"):
        campaign = {"command": f"{program(BODY)} {{n}}", "params": {"n": [1, 2, 3, 4]}}
        table = sweeper.run(campaign, words, out=out)
        return list(zip(table["status"], table["message"].fillna(""), strict=True))

    return run_with


def test_it_is_no_failure_and_gets_no_further_launch(run, cli, launches):
    run(INVALID_IF, "params.n=1,2,3", "repeats=2")
    assert sorted(launches()) == ["1", "1", "2", "3"]
    assert "1 done, 0 failed, 2 invalid" in cli("run", "o", "retry=true", "--out", "o").err
    assert launches() == []
    assert sweeper.best("o")[0]["n"] == 1


@pytest.mark.parametrize("profiler", ["none", "nsys"])
@pytest.mark.parametrize("first", [INVALID_IF, "invalid_if=null"])
def test_a_change_launches_nothing_and_gives_the_answer_of_an_empty_folder(run, launches, machine, profiler, first):
    machine()
    changes = [[INVALID_IF], [], ["invalid_if=bad luck"], [INVALID_IF, "fail_if=cost=[79]"], ["fail_if=cost=7"]]
    run(f"profiler={profiler}", first)
    for number, words in enumerate(changes):
        launches()
        verdicts = run(f"profiler={profiler}", *words)
        assert launches() == []
        assert verdicts == run(f"profiler={profiler}", *words, out=f"empty{number}")
    assert [status for status, _ in run(f"profiler={profiler}", INVALID_IF)] == ["ok", "invalid", "invalid", "failed"]


def test_an_empty_pattern_is_refused(run):
    with pytest.raises(sweeper.SweeperError, match="would match every output"):
        run("invalid_if=")


def test_a_function_that_raises_can_be_invalid():
    Path("bench.py").write_text("def take(n):\n    if n > 1:\n        raise MemoryError('out of memory')\n")
    table = sweeper.run({"function": "bench.py:take", "params": {"n": [1, 2]}}, [INVALID_IF])
    assert table["status"].tolist() == ["ok", "invalid"]


def test_the_verdict_that_is_set_aside_holds_no_secret(program):
    app = program('echo "error: out of memory for $API_TOKEN"; exit 1')
    sweeper.run({"command": app, "env": {"API_TOKEN": "hunter2hunter2"}}, [INVALID_IF], out="o")
    (message,) = pd.read_parquet("o/details/verdicts")["message"]
    assert "out of memory" in message
    assert "hunter2" not in message
