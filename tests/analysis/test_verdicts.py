"""`compare` and `show` say whether a difference is real, and what else is worth knowing of a result."""

from pathlib import Path

import pytest

# Each launch is 0.1% slower than the point's last, which is noise enough for an interval.
TIMES = 'echo KERNEL k $(( ({}) * (1000 + $(grep -c "^$1$" launches.txt)) ))'


@pytest.fixture
def measure(cli, program, machine, launches):
    """Give a function that runs three points into a store. `times` is shell arithmetic for the kernel's time."""
    machine()

    def run(out, times, *words):
        app = program(TIMES.format(times))
        campaign = ("params.n=1,2,3", "passes=[summary]", "profiler=nsys", "repeats=3", "--out", out)
        result = cli("run", *campaign, *words, "--", app, "{n}")
        launches()
        return result

    return run


def test_each_point_gets_a_ratio_and_a_verdict_and_any_worse_exits_1(cli, measure, monkeypatch):
    measure("a", "100")
    monkeypatch.setenv("STANDIN_DRIVER", "600.1")
    measure("b", "80 + 10 * $1", "params.n=1,2,3,4")
    result = cli("compare", "a", "b", "--format", "json", code=1)
    assert [(row["n"], row["name"], row["verdict"]) for row in result.json()] == [
        (1, "k", "better"),
        (2, "k", "same"),
        (3, "k", "worse"),
    ]
    assert [row["ratio"] for row in result.json()] == pytest.approx([0.9, 1, 1.1])
    assert "Only in b (1 row): n=4" in result.err
    assert "driver differs" in result.err
    assert "mean of B / A is 0.9967" in result.err
    assert cli("compare", "a", "b", "--threshold", "15%", "--format", "markdown").out.count("| same") == 3


def test_two_revisions_in_one_store_and_one_repeat_is_undecided(cli, measure):
    measure("a", "100", "repeats=1")
    assert "one revision only" in cli("compare", "a", code=2).err
    measure("a", "200", "repeats=1")
    first = min(Path("a/runs").iterdir()).stem
    for sides in (["a"], ["a@previous", "a"], [f"a@{first}", "a@current"]):
        result = cli("compare", *sides, "--format", "json")
        assert [(row["ratio"], row["verdict"]) for row in result.json()] == [(pytest.approx(2), "undecided")] * 3
        assert "repeats=10" in result.err


def test_a_maximised_objective_is_worse_when_it_falls(cli, measure):
    words = ("derive.rate=n / duration", "objective=rate", "maximize=true", "params.n=1")
    measure("a", "100", *words)
    measure("b", "125", *words)
    rows = cli("compare", "a", "b", "--format", "json", code=1).json()
    assert [(row["ratio"], row["verdict"]) for row in rows] == [(pytest.approx(0.8), "worse")]


def test_show_gives_the_spread_the_repeats_and_the_ties(measure):
    printed = measure("a", "$1 == 3 ? 20000 : 10000 + $1").out
    assert "spread (%)" in printed
    assert "repeats 3" in printed
    assert "Best on Card: n=1," in printed
    assert "ties with 1 point: n=2." in printed
    assert "provisional" not in printed


def test_each_problem_has_its_own_best_point(cli, program):
    words = ("params.n=1,2", "params.t=1,2,3", "per=[n]", "capture.c=c=(.*)", "objective=c")
    printed = cli("run", *words, "--", program("echo c=$((1 + ($1 - $2) * ($1 - $2)))"), "{n}", "{t}").out
    assert "Best for n=1 on cpu: t=1," in printed
    assert "Best for n=2 on cpu: t=2," in printed
    assert "provisional" in printed


def test_an_outlier_is_flagged_and_kept_in_the_average(cli, program, machine):
    machine()
    app = program("echo KERNEL k $(($(wc -l < launches.txt) == 1 ? 6000 : 1000))")
    (row,) = cli("run", "passes=[summary]", "repeats=5", "--format", "json", "--", app).json()
    assert (row["duration"], row["flags"]) == (pytest.approx(2e-6), "outlier")


def test_findings_about_shape_and_occupancy(cli, program, machine):
    machine()
    facts = (
        "launch__waves_per_multiprocessor=$3 sm__maximum_warps_per_active_cycle_pct=100 "
        "sm__warps_active.avg.pct_of_peak_sustained_active=$4"
    )
    points = "points=[{t:1,block:100,waves:0.25,occupancy:20},{t:2,block:128,waves:2.1,occupancy:90}]"
    words = (
        points,
        "profiler_args.summary=--metrics launch__waves_per_multiprocessor,sm__maximum_warps_per_active_cycle_pct",
    )
    printed = cli(
        "run", *words, "--", program(f"echo KERNEL k $1 block=$2 {facts}"), "{t}", "{block}", "{waves}", "{occupancy}"
    ).out
    for finding in (
        "too small to fill the GPU (0.25",
        "tail wave leaves 90%",
        "100 threads is not a multiple of 32",
        "(20%) is far below",
        "not the one with the highest occupancy",
    ):
        assert printed.count(finding) == 1, printed


def test_more_calls_are_worse_and_so_is_a_new_failure(cli, measure):
    measure("a", "100")
    measure("b", "100) * 1000)); echo KERNEL k $(((100")  # this closes one call's arithmetic, and starts a second call
    by_total = cli("compare", "a", "b", "--format", "json", code=1).json()
    assert {row["verdict"] for row in by_total} == {"worse"}
    by_call = cli("compare", "a", "b", "--metric", "duration", "--format", "json").json()
    assert {row["verdict"] for row in by_call} == {"same"}
    measure("c", "100", "geometry.block=512*n")
    assert "Now invalid in c: n=3" in cli("compare", "a", "c", code=1).out


def test_a_capture_or_a_parameter_may_share_a_metrics_name(cli, program, machine):
    machine()
    words = ("params.duration=9007199254740993,0.5", "capture.ipc=i=(.)", "metrics=ipc", "--format", "json")
    row = cli("run", *words, "--", program("echo KERNEL k 5; echo i=7"), "{duration}").json()[0]
    assert [row[key] for key in ("param_duration", "duration", "ipc", "captured_ipc")] == ["0.5", 5e-9, 1.25, 7]
