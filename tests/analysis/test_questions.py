"""The results answer what a point is faster than, what it printed, and where its time goes."""

from pathlib import Path

import pandas as pd
import pytest

import sweeper

SOLVERS = ("params.solver=old,new", "params.n=10,20", "per=n", "baseline.solver=old", "passes=[summary]")


@pytest.fixture
def solvers(cli, program, machine):
    """Run two solvers with different kernels. The new one is twice as fast at n=10, and eight times at n=20."""
    machine()
    app = program('[ $1 = old ] && t=800 || t=$(($2 == 10 ? 400 : 100)); echo KERNEL $1 $t; echo "ran $1 $2"')
    return cli("run", *SOLVERS, "repeats=3", "--", app, "{solver}", "{n}").out


def test_each_point_gets_its_speedup_and_verdict_and_compare_agrees(cli, solvers):
    table = sweeper.table("outputs/app")
    assert table["speedup"].tolist() == pytest.approx([2, 8, 1, 1])
    assert table["verdict"].tolist() == ["better", "better", "baseline", "baseline"]
    assert "solver=new: 4x, as the geometric mean over 2 problems" in solvers
    rows = cli("compare", "outputs/app@solver=old", "outputs/app@solver=new", "--format", "json").json()
    assert [(row["n"], row["ratio"], row["verdict"]) for row in rows] == [
        (10, pytest.approx(0.5), "better"),
        (20, pytest.approx(0.125), "better"),
    ]
    cli("compare", "outputs/app@solver=new", "outputs/app@solver=old", code=1)


def test_a_maximised_objective_and_columns_that_move_with_the_baseline(cli, program):
    points = "points=[{way:a,flag:1},{way:b,flag:3}]"
    words = (points, "params.n=1,2", "baseline.way=a", "capture.r=r=(.*)", "objective=r", "maximize=true")
    printed = cli("run", *words, "--", program("[ $1$2 != 12 ] && echo r=$(($1 * $2))"), "{flag}", "{n}", code=1).out
    assert sweeper.table("outputs/app")["speedup"].fillna(0).tolist() == pytest.approx([1, 0, 3, 0])
    assert "No speedup for 1 point" in printed


@pytest.mark.parametrize(
    ("word", "hint"), [("baseline.solvr=old", "Did you mean solver?"), ("baseline.solver=olld", "Did you mean old?")]
)
def test_a_baseline_must_be_among_the_points(cli, word, hint):
    assert hint in cli("run", "params.solver=old,new", word, "--", "true", "{solver}", code=2).err


def test_stores_that_share_no_point_are_told_what_differs(cli):
    for store, solver in (("a", "old"), ("b", "new")):
        cli("run", f"params.solver={solver}", "params.n=1,2", "--out", store, "--", "true", "{solver}", "{n}")
    assert "solver is old in A, and new in B" in cli("compare", "a", "b", code=2).err
    assert len(cli("compare", "a@solver=old", "b@solver=new", "--format", "json").json()) == 2


def test_rows_of_an_old_revision_are_not_credited_to_the_new_one(cli, program):
    words = ("capture.t=t=(.*)", "objective=t", "repeats=3", "--", "./app", "{n}")
    program("echo t=1")
    for store in "ab":
        cli("run", "params.n=1,2", "--out", store, *words)
    program("echo t=0.5")
    cli("run", "params.n=1", "--out", "b", *words)
    result = cli("compare", "a", "b", "--format", "json")
    assert [(row["n"], row["verdict"]) for row in result.json()] == [(1, "better")]
    assert "b: 1 point is stale" in result.err


def test_the_gpu_count_can_be_swept(cli, program, machine):
    machine(gpus=4)
    app = program("echo g=$(echo $CUDA_VISIBLE_DEVICES | tr , ' ' | wc -w)")
    cli("run", "params.ngpu=1,2,4", "gpus={ngpu}", "capture.g=g=(.)", "profiler=none", "--", app)
    assert sweeper.table("outputs/app")["g"].tolist() == [1, 2, 4]
    assert "gives '0'" in cli("run", "params.ngpu=0,1", "gpus={ngpu}", "--", app, code=2).err


def test_output_prints_what_a_point_printed(cli, solvers):
    assert cli("output", "outputs/app", "solver=old,n=10").out == "KERNEL old 800\nran old 10\n"
    assert sweeper.output("outputs/app", "worst,n=20").endswith("ran old 20\n")
    assert cli("output", "outputs/app").out.endswith("ran new 20\n")
    for point, complaint in {"n=10": "Add solver", "n=7": "No point has n=7", "size=1": "not a parameter"}.items():
        assert complaint in cli("output", "outputs/app", point, code=2).err
    assert len(list(Path("outputs/app/details/output").iterdir())) == 1


def test_where_names_the_best_of_the_rows_that_it_shows(cli, solvers):
    assert "for n=10 on Card: solver=old" in cli("show", "outputs/app", "--where", "solver!=new").out


@pytest.mark.parametrize("with_kernels", [False, True])
def test_each_printed_line_gets_a_row_and_a_point_that_lacks_one_cannot_win(cli, program, machine, with_kernels):
    machine(gpus=int(with_kernels))
    app = program("echo KERNEL k 5; echo copy $1 ms; echo copy 9 ms; [ $1 = 1 ] || echo add 500 us")
    capture = "capture.t={pattern: '^(?P<name>[a-z]+) ([0-9]+) (?P<unit>.s)$', take: min}"
    printed = cli("run", "params.n=1,2,3", capture, "objective=t", "passes=[summary]", "--", app, "{n}").out
    rows = sweeper.table("outputs/app").query("n == 2").set_index("name")
    assert rows["t"].dropna().to_dict() == {"copy": 2e-3, "add": 5e-4}
    assert ("k" in rows.index) == with_kernels
    assert "n=2, with total t 2.5 ms" in printed
    assert "missing_line (1 point)" in printed


def test_spread_and_outliers_are_the_objectives(cli, program):
    app = program("n=$(grep -c $1 launches.txt); [ $n != 3 ] || sleep 0.3; [ $1$n = b2 ] && echo t=9 || echo t=4")
    cli("run", "params.v=a,b", "capture.t=t=(.)", "objective=t", "repeats=5", "--", app, "{v}")
    table = sweeper.table("outputs/app")
    assert table["spread"].tolist() == pytest.approx([0, 5**0.5 / 5])
    assert table["flags"].fillna("").tolist() == ["", "outlier"]


def test_derived_values_are_columns_of_show_and_its_exports(cli):
    derive = ("derive.grid=ceil(100 / n)", "derive.half=n / 2", "derive.name='big' if n > 4 else 'small'")
    cli("run", "params.n=3,8", *derive, "--", "true", "{grid}")
    assert "grid" in cli("show", "outputs/true", "--output", "t.csv").out
    assert pd.read_csv("t.csv")[["grid", "half", "derived_name"]].to_numpy().tolist() == [
        [34, 1.5, "small"],
        [13, 4, "big"],
    ]


def test_calls_total_and_share_are_nvprofs(cli, corpus):
    cli("import", corpus / "nvprof/summary_csv_unified_memory.csv", "--out", "o")
    first = cli("show", "o", "--format", "json").json()[0]
    assert (first["name"][:17], first["calls"]) == ("cuda_compute_flux", 6000)
    assert (first["total"], first["share"]) == pytest.approx((0.26835, 0.687), rel=1e-3)
    all_rows = cli("show", "o", "--kind", "all", "--format", "json").json()
    assert sum(row["share"] for row in all_rows if row["share"]) == pytest.approx(1)
    printed = cli("show", "o").out
    assert "[CUDA memcpy DtoD]: 2,000 calls, 19.1 ms, 4.9%" in printed
    assert "Best" not in printed


def test_the_objective_is_the_kernels_whatever_kinds_are_shown(cli, program, machine):
    machine(cc=(6, 1))
    cli("run", "passes=[plain,summary]", "--", program("echo KERNEL k 5"))
    all_rows = cli("show", "outputs/app", "--kind", "all", "--format", "json").json()
    assert len(all_rows) > 1
    assert {row["objective"] for row in all_rows} == {5e-9}


def test_a_report_is_not_written_under_a_pictures_name(cli, solvers):
    assert "PNG or SVG button" in cli("report", "outputs/app", "--output", "x.png", code=2).err
    assert not Path("x.png").exists()
