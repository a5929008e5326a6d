"""`--pivot` shows one metric as a grid, in which a cell never stands for two values."""

import csv
import io
import json
import shlex
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import sweeper

COST = ("capture.cost=cost (.*)", "objective=cost")


@pytest.fixture
def grid(cli):
    """Give a function that returns the rows of a grid of outputs/app, as CSV has them."""

    def rows(pivot, *options):
        out = cli("show", "outputs/app", "--pivot", pivot, *options, "--format", "csv").out
        headings, *body = csv.reader(io.StringIO(out))
        return [headings, *([_number_or_text(cell) for cell in row] for row in body)]

    return rows


def _number_or_text(cell):
    try:
        return float(f"{float(cell):.6g}")
    except ValueError:
        return cell


def test_the_objective_is_laid_out_in_numeric_order_with_gaps_in_every_format(cli, program, grid, monkeypatch):
    app = program("echo cost $(($1 + $2))")
    words = ("params.blocks=1000,20", "params.threads=128,32,4", "where=[blocks + threads != 24]", *COST)
    printed = cli("run", "--pivot", "blocks,threads", "--output", "t.csv", *words, "--", app, "{blocks}", "{threads}")
    assert printed.out.splitlines()[:6] == [
        "The cells hold cost, with blocks down and threads across.",
        "",
        "blocks     4    32   128",
        "------  ----  ----  ----",
        "    20          52   148",
        "  1000  1004  1032  1128",
    ]
    assert grid("blocks,threads") == [["blocks", "4", "32", "128"], [20, "", 52, 148], [1000, 1004, 1032, 1128]]
    assert grid("threads,blocks", "--where", "threads > 4") == [
        ["threads", "20", "1000"],
        [32, 52, 1032],
        [128, 148, 1128],
    ]
    assert grid("blocks,threads", "--sort=-threads")[:2] == [["blocks", "128", "32", "4"], [20, 148, 52, ""]]
    assert [row[0] for row in grid("blocks,threads", "--sort", "blocks", "--descending")] == ["blocks", 1000, 20]
    assert grid("blocks,threads", "--sort", "cost", "--top", "2") == [["blocks", "32", "128"], [20, 52, 148]]
    assert grid("blocks,threads", "--where", "cost < 0") == [["blocks"]]

    show = ("show", "outputs/app", "--pivot", "blocks,threads")
    assert cli(*show, "--format", "json").json()[0] == {"blocks": 20, "4": None, "32": 52, "128": 148}
    assert "|     20 |      |   52 |  148 |" in cli(*show, "--format", "markdown", "--output", "t.parquet").out
    pd.testing.assert_frame_equal(pd.read_parquet("t.parquet"), pd.read_csv("t.csv"))
    frame = sweeper.table("outputs/app", pivot=("blocks", "threads"))
    assert (frame.index.name, frame.columns.name, frame.loc[1000, 32]) == ("blocks", "threads", 1032)

    monkeypatch.setenv("COLUMNS", "19")
    lines = [line.split() for line in cli(*show).out.splitlines()]
    assert ["blocks", "128"] in lines
    assert ["1000", "1128"] in lines


def test_a_run_can_name_the_metric_of_its_grid(cli, program):
    words = ("params.a=1,2", "params.b=3", "capture.r=r=(.*)", "--", program("echo r=$1$2"), "{a}", "{b}")
    rows = cli("run", "--pivot", "a,b", "--metric", "r", "--format", "json", *words).json()
    assert rows == [{"a": 1, "3": 13}, {"a": 2, "3": 23}]


def test_a_third_parameter_is_refused_with_a_command_that_shows_every_value(cli, program, grid):
    app = program("echo cost $1; [ $1 = 1 ]")
    cli("run", "params.n=1,2", "params.a=5", "params.b=7", *COST, "--", app, "{n}", "{a}", "{b}", code=1)
    refusal = cli("show", "outputs/app", "--pivot", "a,b", "--output", "t.csv", code=2).err
    assert "2 rows would share the cell a=5 b=7, since the rows also differ in n (1; 2)." in refusal
    assert "Choose with show's --where 'n == 1'," in refusal
    assert not Path("t.csv").exists()
    assert grid(refusal.split()[-1]) == [["n", "a", "7"], [1, 5, 1], [2, 5, ""]]
    assert grid("a,b", "--where", "n=1") == [["a", "7"], [5, 1]]
    assert grid("n,b", "--metric", "status") == [["n", "7"], [1, "ok"], [2, "failed"]]


@pytest.mark.slow
def test_kernels_add_up_only_in_the_objective_and_shapes_and_devices_stay_apart(cli, program, machine, grid):
    app = program("echo KERNEL k ${1}000 grid=1; echo KERNEL k ${1}000 grid=2; echo KERNEL j 7000; echo r=4")
    words = ("params.a=1,2", "params.b=8", "capture.r=r=(.*)", "profiler=nvprof", "passes=summary,trace")
    machine()
    cli("run", *words, "--", app, "{a}", "{b}")
    assert grid("a,b") == [["a", "8"], [1, 9e-6], [2, 11e-6]]
    printed = cli("show", "outputs/app", "--pivot", "a,b").out
    assert "total kernel time (us)" in printed
    assert "Flagged mixed_shapes, 2 points" in printed
    assert grid("a,b", "--kernel", "k") == [["a", "8"], [1, 2e-6], [2, 4e-6]]
    assert grid("a,b", "--kernel", "k", "--metric", "duration") == [["a", "8"], [1, 1e-6], [2, 2e-6]]
    assert grid("a,name") == [["a", "j", "k"], [1, 7e-6, 2e-6], [2, 7e-6, 4e-6]]
    assert grid("a,b", "--metric", "r") == [["a", "8"], [1, 4], [2, 4]]
    refusal = cli("show", "outputs/app", "--pivot", "a,b", "--metric", "duration", code=2).err
    assert "differ in name (k; j). Choose with show's --kernel REGEX" in refusal

    by_shape = grid("a,shape", "--by-shape", "--kernel", "k")
    assert by_shape[1:] == [[1, 1e-6, 1e-6], [2, 2e-6, 2e-6]]

    machine([{"name": "Other", "cc": (8, 0)}])
    cli("run", *words, "--out", "other", "--", app, "{a}", "{b}")
    cli("merge", "outputs/app", "other", "--out", "both")
    refusal = cli("show", "both", "--pivot", "a,b", code=2).err
    assert """differ in device (Card; Other). Choose with show's --where 'device == "Card"',""" in refusal
    assert len(cli("show", "both", "--pivot", "a,b", "--where", 'device == "Card"', "--format", "json").json()) == 2
    assert list(cli("show", "both", "--pivot", "a,device", "--format", "json").json()[0]) == ["a", "Card", "Other"]


def test_wrong_and_stale_points_show_no_number_and_a_stale_one_displaces_none(cli, program, grid):
    names = ("{a}", "{b}", "{n}")
    cli("run", "params.a=1,9", "params.b=1", "params.n=1", *COST, "--", program("echo cost 2"), *names)
    app = program("echo cost $(($1 * $2))")
    cli("run", "params.a=1,2", "params.b=1,3", "params.n=2", "check=[cost != 2]", *COST, "--", app, *names, code=1)
    assert grid("a,b") == [["a", "1", "3"], [1, 1, 3], [2, "", 6], [9, "", ""]]
    printed = cli("show", "outputs/app", "--pivot", "a,b", "--metric", "cost").out
    assert [line.split() for line in printed.splitlines()[4:7]] == [
        ["1", "1", "3"],
        ["2", "wrong", "6"],
        ["9", "stale"],
    ]
    assert "1 point marked wrong: a=2 b=1 n=2." in printed


def test_values_stay_text_and_keep_a_natural_order_even_as_headings(cli, program, grid):
    values = ["v10", "128", "=1+1", "v2", "a|b", "32", "k"]
    campaign = {"command": program() + " {v} {k}", "name": "app", "params": {"v": values, "k": [-1]}}
    Path("c.yaml").write_text(json.dumps(campaign))
    cli("run", "c.yaml")
    in_order = ["32", "128", "=1+1", "a|b", "k", "v2", "v10"]
    assert grid("k,v")[0] == ["k", "32", "128", "=1+1", "a|b", "k_", "v2", "v10"]

    assert r"a\|b" in cli("show", "outputs/app", "--pivot", "k,v", "--output", "t.xlsx", "--format", "markdown").out
    headings = openpyxl.load_workbook("t.xlsx").active[1][1:]
    assert [(cell.value, cell.data_type) for cell in headings] == [(value, "s") for value in in_order]
    cli("show", "outputs/app", "--pivot", "k,v", "--output", "t.csv")
    assert ",'=1+1," in Path("t.csv").read_text()
    cli("show", "outputs/app", "--pivot", "v,k", "--output", "t.csv")
    assert Path("t.csv").read_text(encoding="utf-8-sig").startswith("v,-1\n")
    assert "\n'=1+1," in Path("t.csv").read_text()


def test_a_name_that_cannot_be_used_is_refused_with_the_reason(cli, program):
    cli("run", "params.blocks=1", "params.threads=1", "--", program(), "{blocks}", "{threads}")
    causes = {
        "--pivot block,threads": "Did you mean blocks?",
        "--pivot blocks,duration": "--metric duration",
        "--pivot blocks,threads --metric duraton": "Did you mean duration?",
        "--pivot blocks,threads --metric ipc": "no point has a value of ipc",
        "--pivot blocks,threads --metrics duration,ipc": "one metric",
        "--columns 'blocks,duration (ms)'": "Leave out the unit, as in duration.",
        "--columns 'blocks threads'": "as in blocks,threads.",
        "--columns blocks --metrics duration": "cannot be combined",
    }
    for options, cause in causes.items():
        assert cause in cli("show", "outputs/app", *shlex.split(options), code=2).err


def test_a_point_that_failed_before_the_chosen_kernel_keeps_its_cell(cli, program, machine):
    machine()
    app = program("[ $2 = 64 ] && exit 1; echo KERNEL main 2000; echo KERNEL side 500")
    cli("run", "params.a=1", "params.b=32,64", "passes=summary", "--", app, "{a}", "{b}", code=1)
    show = ("show", "outputs/app", "--pivot", "a,b")
    printed = cli(*show, "--kernel", "main").out
    assert printed.splitlines()[4].split() == ["1", "2", "failed"]
    assert "1 point marked failed: b=64" in printed
    assert "No row is left" in cli(*show, "--kernel", "absent").err


def test_the_kernels_beside_records_add_no_empty_row_or_column(cli, program, machine, grid):
    machine()
    app = program("echo KERNEL main 2000; echo size,rate; echo 8,$1; echo 16,$(($1 * 2))")
    cli("run", "params.n=3,5", "records.keys=size", "objective=rate", "passes=summary", "--", app, "{n}")
    assert grid("n,size") == [["n", "8", "16"], [3, 3, 6], [5, 5, 10]]
    assert grid("size,n") == [["size", "3", "5"], [8, 3, 5], [16, 6, 10]]


def test_a_grid_of_statuses_has_no_sign_for_a_flag(cli, program):
    cli("run", "params.a=1", "params.b=2", *COST, "--", program("exit 1"), "{a}", "{b}", code=1)
    printed = cli("show", "outputs/app", "--pivot", "a,b", "--metric", "status").out
    assert printed.splitlines()[4].split() == ["1", "failed"]
