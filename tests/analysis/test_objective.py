"""One objective: the table, the best point, search, repeats and compare all agree."""

from pathlib import Path

import pytest

import sweeper

OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"


def test_a_search_steers_by_the_tables_value_for_a_kernel_of_several_shapes(cli, program, machine):
    machine()
    # Three calls of one shape rise with n, and the last call, of another, falls. Pooled, they rise.
    calls = "".join(f"echo KERNEL k 5 grid=1 {OCCUPANCY}=$((2 * $1));" for _ in range(3))
    app = program(f"{calls} echo KERNEL k 5 grid=2 {OCCUPANCY}=$((50 - $1))")
    words = (
        "params.n=range(1,41)",
        "profiler=ncu",
        "objective=achieved_occupancy",
        "maximize=true",
        "search.budget=12",
    )
    assert "Best on Card: n=40, with achieved_occupancy 62.5%" in cli("run", *words, "--", app, "{n}").out


def test_auto_repeats_judge_a_derived_objective_as_the_table_does(cli, program, machine):
    machine()
    # The last shape's registers are 0, which would make the objective 0 in every repeat, and so without noise.
    app = program(
        "t=$(wc -l < launches.txt)000; echo KERNEL k $t grid=1; echo KERNEL k $t launch__registers_per_thread=0"
    )
    cli(
        "run",
        "profiler=ncu",
        "passes=[summary]",
        "derive.c=registers * duration",
        "objective=c",
        "repeats.max=7",
        "--",
        app,
    )
    assert sweeper.table("outputs/app")["repeats"].tolist() == [7]


def test_a_search_keeps_a_problem_that_runs_fewer_kernels_than_the_others(cli, program, machine):
    machine()
    app = program("echo KERNEL main $2; [ $1 = 3 ] || echo KERNEL tail 1")
    words = ("params.n=1,2,3", "params.t=range(1,9)", "per=[n]", "search.budget=4", "repeats=2", "profiler=nvprof")
    result = cli("run", *words, "--", app, "{n}", "{t}")
    assert "12 done, 0 failed, 0 pending" in result.err
    assert "Best for n=3" in result.out
    assert sweeper.table("outputs/app").query("n == 3")["achieved_occupancy"].count() == 3


@pytest.mark.parametrize("words", [["objective=wall_time"], ["derive.cost=2 * wall_time", "objective=cost"]])
def test_wall_time_is_an_objective_with_no_profiler(cli, program, words):
    printed = cli("run", "params.s=0.3,0", *words, "--", program("sleep $1"), "{s}").out
    assert "Best on cpu: s=0" in printed
    assert len(cli("show", "outputs/app", "--where", "wall_time > 0.29", "--format", "json").json()) == 1


def test_an_objective_that_nothing_measured_is_said_to_be_so(cli):
    assert "There is no best point" in cli("run", "profiler=none", "objective=ipc", "--", "true", code=1).out
    assert "There is no best point" in cli("run", "objective=ipc", "--", "true").out  # auto, with no GPU


@pytest.mark.parametrize("name", ["arch", "shape", "point_id", "ipc"])
def test_a_capture_may_have_the_name_of_another_column(cli, program, machine, name):
    machine()
    words = ("params.n=1,2", f"capture.{name}=v=(.)", f"derive.twice=2 * {name}", f"objective={name}", "metrics=ipc")
    assert "Best on Card: n=2" in cli("run", *words, "--", program("echo KERNEL k 5; echo v=$((9 - $1))"), "{n}").out
    table = sweeper.table("outputs/app")
    assert table[[f"captured_{name}", "twice", "arch", "ipc"]].to_numpy().tolist() == [
        [8, 16, "sm_80", 1.25],
        [7, 14, "sm_80", 1.25],
    ]
    assert cli("report", "outputs/app").out


def test_a_capture_called_wall_time_is_not_averaged_with_the_measured_one(cli, program, machine):
    machine()
    app = program("echo KERNEL k 5; echo took 9000")
    words = ("capture.wall_time=took (.*)", "objective=wall_time", "passes=plain,summary", "--format", "json")
    (row,) = cli("run", *words, "--", app).json()
    assert row["captured_wall_time"] == 9000
    assert row["objective"] == 9000
    assert row["wall_time"] < 1000


def test_a_derived_metric_may_have_the_name_of_another_column(cli):
    (row,) = cli("run", "capture.v=(.)", "derive.shape=2 * v", "--format", "json", "--", "echo", "4").json()
    assert (row["derived_shape"], row["shape"]) == (8, None)


def test_one_slow_repeat_changes_neither_the_winner_nor_the_verdict(cli, program):
    words = ("params.n=10,11", "capture.t=t=(.*)", "objective=t", "repeats=5", "--")
    cli("run", "--out", "steady", *words, program("echo t=$1"), "{n}")
    Path("launches.txt").unlink()
    once = program('[ "$1 $(grep -c "^$1$" launches.txt)" = "10 2" ] && echo t=100 || echo t=$1')
    assert "Best on cpu: n=10, with t 10 " in cli("run", "--out", "upset", *words, once, "{n}").out
    assert sweeper.table("upset")[["t", "objective"]].to_numpy().tolist() == [[28, 10], [11, 11]]
    compared = cli("compare", "steady", "upset", "--format", "json").json()
    assert [(row["t_b"], row["verdict"]) for row in compared] == [(10, "same"), (11, "same")]


@pytest.mark.parametrize("profiler", ["none", "nvprof"])
def test_the_time_that_a_point_has_had_counts_after_a_resume(cli, program, launches, machine, profiler):
    machine()
    app = program("sleep 0.3; echo KERNEL k $((1 << $(wc -l < all))); echo >> all; sleep 0.$(wc -l < all)")
    Path("all").touch()
    words = ("run", f"profiler={profiler}", "passes=[summary]", "repeats={min:2,seconds:0.8}", "--", app)
    cli(*words)
    assert len(launches()) == 2
    cli(*words)
    assert launches() == []
