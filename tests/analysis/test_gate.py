"""The gate fails on what is missing as well as on what is worse, and it knows which way is better."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

WORDS = ("profiler=none", "params.n=range(1,7)", "capture.c=c=(.*)", "objective=c", "--out", "o")


@pytest.fixture
def night(cli, program, machine):
    """Run three sound nights on a GPU, and give a function that runs the next."""
    machine(tools=())
    app = program("echo c=$1")

    def run(label, *words, code=0):
        cli("run", f"label={label}", *words, *WORDS, "--", app, "{n}", code=code)

    for label in "abc":
        run(label)
    cli("history", "o", "--check", "--label", "c")
    return run


def gate_fails(cli, *words):
    """Assert that the check fails, in JUnit XML too, and return what it prints for people."""
    output = cli("history", "o", "--check", *words, code=1)
    junit = cli("history", "o", "--check", "--format", "junit", *words, code=1).out
    assert ElementTree.fromstring(junit).findall(".//failure")
    return output.out + output.err


def test_a_runner_that_has_lost_its_gpu_fails(cli, night, machine):
    machine(gpus=0, tools=())
    night("d")
    assert "with no GPU" in gate_fails(cli)


def test_pending_points_fail_and_every_output_says_so(cli, night):
    night("d", "shard=0/2")
    pending = cli("status", "o", "--format", "json").json()["pending"]
    warning = f"{pending} of 6 points {'is' if pending == 1 else 'are'} pending"
    assert 0 < pending < 6
    assert warning in gate_fails(cli)
    assert warning in cli("best", "o").err
    assert warning in cli("show", "o").out
    assert warning in cli("show", "o", "--format", "csv").err
    cli("report", "o")
    assert warning in Path("o/report.html").read_text()


def test_a_label_that_stored_nothing_fails(cli, night):
    night("d", "stdin=absent", code=2)
    assert "labelled d could not start" in gate_fails(cli)
    night("d")
    cli("history", "o", "--check")
    night("e", "no_such_key=1", code=2)
    assert "not labelled e" in gate_fails(cli, "--label", "e")


def test_a_label_whose_build_failed_fails(cli, night):
    night("d", "build=false {binary}", code=1)
    gate_fails(cli)


@pytest.fixture
def two_stores(cli, program):
    """Give a function that makes the stores a and b, of which b is the worse in each of three captures."""

    def make(*words):
        for out, printed in (("a", "tp=100 miss=5% bw=8 GB/s"), ("b", "tp=50 miss=50% bw=4 GB/s")):
            captures = ["capture.tp=tp=(\\S+)", "capture.miss=miss=(\\S+)", "capture.bw=bw=(.*)"]
            cli("run", *captures, "repeats=2", *words, "--out", out, "--", program(f"echo {printed}"))

    return make


def verdict(cli, metric, *words, code=1):
    return cli("compare", "a", "b", "--metric", metric, "--format", "json", *words, code=code).json()[0]["verdict"]


def test_a_direction_comes_from_the_campaign_or_the_unit(cli, two_stores):
    two_stores("objective=tp", "maximize=true", "better.miss=lower")
    assert [verdict(cli, metric) for metric in ("tp", "miss", "bw")] == ["worse"] * 3


def test_an_unknown_direction_is_asked_for(cli, two_stores):
    two_stores()
    for words in (("compare", "a", "b"), ("history", "a", "b", "--check")):
        assert "--better" in cli(*words, "--metric", "miss", code=2).err
    assert verdict(cli, "miss", "--better", "lower") == "worse"
    assert verdict(cli, "tp", "--better", "lower", code=0) == "better"


@pytest.fixture
def priced(cli, program):
    """Give a function that runs four points under a label, which each print n times a price."""
    app = program("echo setup 1 c=$(($1 * $(cat price)))")

    def run(price, label, *words, out="o"):
        Path("price").write_text(str(price))
        campaign = ("params.n=1,2,3,4", "capture.c=c=(.*)", "objective=c", f"label={label}")
        cli("run", *campaign, *words, "--out", out, "--", app, "{n}")

    return run


def test_every_invocation_with_the_latest_label_is_judged(cli, priced):
    for label in "abc":
        priced(10, label)
    priced(20, "d", "params.n=3,4")
    priced(10, "d", "params.n=1,2")
    assert "2 worse, 0 better, 2 same" in gate_fails(cli, "--label", "d")


def test_a_search_that_was_given_more_budget_under_its_label_is_whole(cli, priced):
    for budget in (2, 3):
        priced(10, "a", f"search.budget={budget}")
    assert "3 undecided" in cli("history", "o", "--check").out


def test_an_earlier_nights_shard_does_not_stand_in_for_tonights(cli, priced):
    priced(10, "a")
    priced(10, "b", "shard=1/2", out="one")
    priced(10, "b", "shard=0/2", out="zero")
    cli("history", "o", "one", "zero", "--check", "--label", "b")
    cli("merge", "one", "--out", "o")
    assert "of 4 points are pending" in gate_fails(cli, "--label", "b")
    cli("merge", "zero", "--out", "o")
    assert "4 undecided" in cli("history", "o", "--check", "--label", "b").out


def test_a_label_in_a_merged_store_has_all_its_parts(cli, priced):
    for out, price, label, values in (
        ("a", 10, 1, "1,2"),
        ("b", 10, 1, "3,4"),
        ("c", 20, 2, "1,2"),
        ("d", 10, 2, "3,4"),
    ):
        priced(price, f"v{label}", f"params.n={values}", "repeats=2", out=out)
    cli("merge", *"abcd", "--out", "o")
    rows = cli("compare", "o@v1", "o@v2", "--format", "json", code=1).json()
    assert [row["verdict"] for row in rows] == ["worse", "worse", "same", "same"]


def test_two_stores_are_compared_by_one_capture(cli, priced):
    priced(10, "", "repeats=2", out="a")
    priced(10, "", "repeats=2", r"capture.c=setup (\d)", out="b")
    assert {row["verdict"] for row in cli("compare", "a", "b", "--format", "json").json()} == {"same"}


@pytest.mark.parametrize(("last_time", "code"), [(100, 0), (200, 1)])
def test_an_imported_suite_that_only_ever_had_wall_times_has_lost_no_profiler(cli, last_time, code):
    files = []
    for day, time in enumerate([100, 100, 100, last_time], 1):
        result = {"name": "BM_copy/8", "iterations": 10, "real_time": time, "cpu_time": time, "time_unit": "ns"}
        suite = {"context": {"date": f"2026-01-0{day}T00:00:00"}, "benchmarks": [result]}
        files.append(f"night{day}.json")
        Path(files[-1]).write_text(json.dumps(suite))
    cli("import", *files, "--out", "o")
    assert "not judged" not in cli("history", "o", "--check", code=code).out


def test_a_runner_that_has_lost_its_profiler_fails(cli, program, machine):
    app = program("echo KERNEL k 1000")
    machine()
    for label in "abc":
        cli("run", f"label={label}", "--out", "o", "--", app)
    machine(tools=())
    cli("run", "label=d", "--out", "o", "--", app, code=1)  # its counters stay pending
    assert "had no profiler to time the kernels" in gate_fails(cli)
