"""`--columns` gives exactly the columns that are named, and no bad number passes for a good one."""

import csv
import io
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import sweeper
from sweeper.cli.commands import run

FOUR = "threads,blocks,achieved_occupancy,duration"
COST = ("capture.cost=cost (.*)", "objective=cost")


@pytest.fixture
def store(cli, program, machine):
    """Give a store with one kernel, which is called twice and takes blocks * threads microseconds on average."""
    machine()
    app = program(
        "echo KERNEL k $(($1 * $2 * 500)) achieved_occupancy=0.$1\n"
        "echo KERNEL k $(($1 * $2 * 1500)) achieved_occupancy=0.$1"
    )
    keys = ("params.blocks=2,5", "params.threads=32,128", "profiler=nvprof", "passes=trace,metrics")
    cli("run", *keys, "--", app, "{blocks}", "{threads}")
    return "outputs/app"


def test_every_format_and_file_has_exactly_the_columns_in_their_order(cli, store):
    names = FOUR.split(",")
    expected = [[32, 2, 0.2, 64e-6], [128, 2, 0.2, 256e-6], [32, 5, 0.5, 160e-6], [128, 5, 0.5, 640e-6]]
    cli("show", store, "--columns", FOUR, "--output", "t.csv")
    printed = cli("show", store, "--columns", FOUR, "--output", "t.parquet").out
    frames = [
        pd.read_csv(io.StringIO(cli("show", store, "--columns", FOUR, "--format", "csv").out)),
        pd.DataFrame(cli("show", store, "--columns", FOUR, "--format", "json").json()),
        pd.read_csv("t.csv"),
        pd.read_parquet("t.parquet"),
        sweeper.table(store, columns=names),
        sweeper.table(store, columns=FOUR),
    ]
    for frame in frames:
        assert list(frame) == names
        assert frame.to_numpy().tolist() == [pytest.approx(row) for row in expected]

    headings = ["threads", "blocks", "achieved_occupancy (%)", "duration (us)"]
    assert re.split("  +", printed.splitlines()[0]) == headings
    markdown = cli("show", store, "--columns", FOUR, "--format", "markdown").out
    assert markdown.splitlines()[0] == f"| {' | '.join(headings)} |"


def test_any_heading_can_be_chosen_and_the_other_options_may_use_the_rest(cli, store):
    whole = cli("show", store, "--minmax", "--percentiles", "50", "--format", "json").json()
    names = list(reversed(whole[0]))
    chosen = cli("show", store, "--percentiles", "50", "--columns", ",".join(names), "--format", "json").json()
    assert chosen == whole
    assert list(chosen[0]) == names

    options = shlex.split("--where 'threads > 32' --sort duration --descending --top 1 --format json")
    rows = cli("show", store, "--columns", "blocks, device", "--columns", "held_back_by", *options).json()
    assert [(row["blocks"], row["device"], len(row)) for row in rows] == [(5, "Card", 3)]
    assert cli("show", store, "--columns", FOUR, "--where", "blocks > 9", "--format", "csv").out == f"{FOUR}\n"

    assert "--percentiles" in cli("show", store, "--columns", "duration_p99", code=2).err
    for name, meant in {"duraton": "duration", "Blocks": "blocks", "time": "duration", "ipcc": "ipc"}.items():
        assert f"Did you mean {meant}?" in cli("show", store, "--columns", name, "--output", "t.csv", code=2).err
    assert "copy_overlap was not measured" in cli("show", store, "--columns", "copy_overlap").out
    ncus_name = "sm__warps_active.avg.pct_of_peak_sustained_active"
    assert "that metric is achieved_occupancy." in cli("show", store, "--columns", ncus_name, code=2).err
    assert "The columns are blocks, threads, name," in cli("show", store, "--columns", "zzz", code=2).err
    assert not Path("t.csv").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--columns", ""], "names no column"),
        (["--columns", "n,duration,n"], "'n' more than once"),
        (["--columns", "n", "--pivot", "n,m"], "cannot be combined"),
        (["--pivot", "n"], "as in --pivot blocks,threads"),
        (["--pivot", "n,m,duration"], "as in --pivot blocks,threads"),
        (["--pivot", "n+,m"], "as in --pivot blocks,threads"),
        (["--metric", "ipc"], "use metrics=NAME"),
        (["--pivot", "n,n"], "'n' more than once"),
    ],
)
def test_a_request_of_the_wrong_form_is_refused_before_any_launch(cli, program, launches, words, cause):
    assert cause in cli("run", *words, "--", program(), code=2).err
    assert not launches()


def test_one_run_writes_the_four_columns_as_show_does_even_with_no_counters(cli, program):
    words = ("params.blocks=1,2", "params.threads=32", "--", program(), "{blocks}", "{threads}")
    result = cli("run", "--columns", FOUR, "--output", "run.csv", *words)
    cli("show", "outputs/app", "--columns", FOUR, "--output", "show.csv")
    assert Path("run.csv").read_bytes() == Path("show.csv").read_bytes()
    assert pd.read_csv("run.csv").count().to_dict() == {
        "threads": 2,
        "blocks": 2,
        "achieved_occupancy": 0,
        "duration": 2,
    }
    assert "achieved_occupancy was not measured" in result.out


def test_a_misspelt_column_costs_a_run_none_of_its_results(cli, program, launches):
    words = ("params.n=1,2", "--output", "t.csv", "--", program(), "{n}")
    messages = cli("run", "--columns", "n,duraton", *words, code=2).err
    assert "Did you mean duration?" in messages
    assert "sweeper show outputs/app --columns n,duraton --output t.csv" in messages
    cli("run", "--columns", "n,duration", *words)
    assert launches() == ["1", "2"]


def test_a_long_run_prints_its_best_rows_and_writes_all(cli, program, monkeypatch):
    monkeypatch.setattr(run, "_MAX_PRINTED_ROWS", 2)
    words = ("params.n=1,2,3", *COST, "--", program("echo cost $((10 - $1))"), "{n}")
    lines = cli("run", "--columns", "n,cost", "--output", "t.csv", *words).out.splitlines()
    assert [line.split() for line in lines[2:5]] == [["3", "7"], ["2", "8"], ["1", "9"]]
    assert pd.read_csv("t.csv")["n"].tolist() == [1, 2, 3]


def test_a_point_that_is_wrong_failed_or_stale_has_no_number_unless_a_column_says_what_it_is(cli, program):
    cli("run", "params.n=9", *COST, "--", program("echo cost 1"), "{n}")
    app = program("echo cost $1; [ $1 != 3 ]")
    cli("run", "params.n=1,2,3", *COST, "check=[cost > 1]", "--", app, "{n}", code=1)

    def costs(columns):
        return [row["cost"] for row in cli("show", "outputs/app", "--columns", columns, "--format", "json").json()]

    assert costs("n,cost") == [None, 2, None, None]
    assert costs("n,cost,status")[::3] == [1, None]
    assert costs("n,cost,flags")[::3] == [None, 1]

    result = cli("show", "outputs/app", "--columns", "n,cost", "--output", "t.csv")
    assert [line.split() for line in result.out.splitlines()[2:6]] == [
        ["1", "wrong"],
        ["2", "2"],
        ["3", "failed"],
        ["9", "stale"],
    ]
    assert pd.read_csv("t.csv")["cost"].notna().tolist() == [False, True, False, False]
    cheapest = cli("show", "outputs/app", "--columns", "n", "--sort", "cost", "--top", "1", "--format", "csv")
    assert "1 point marked wrong: n=1." in cheapest.err


def test_a_flagged_number_is_kept_and_marked_but_one_that_cannot_be_ranked_is_not(cli, program, machine):
    machine()
    app = program("echo KERNEL k 1000; [ $1 = 1 ] || echo KERNEL j 9000; [ $1 = 3 ] || echo r=1")
    cli("run", "params.n=1,2,3", "capture.r=r=(.*)", "profiler=nvprof", "passes=summary", "--", app, "{n}")
    words = ("show", "outputs/app", "--columns", "n,duration", "--kernel", "k")
    cells = [line.split() for line in cli(*words).out.splitlines()[2:5]]
    assert cells == [["1", "missing_kernel"], ["2", "1"], ["3", "!1"]]
    result = cli(*words, "--format", "json")
    assert [row["duration"] for row in result.json()] == [None, 1e-6, 1e-6]
    assert "Flagged missing_capture, 1 point: n=3." in result.err

    assert "also differ" not in result.err
    assert "The rows also differ in name," in cli("show", "outputs/app", "--columns", "n,duration").out


def test_a_parameter_that_is_named_like_a_column_is_chosen_by_its_heading(cli, program):
    cli("run", "params.name=x", "params.label=y", "params.total=3", "--", program(), "{name}", "{label}", "{total}")
    out = cli("show", "outputs/app", "--columns", "name,param_name,label,total", "--format", "csv").out
    assert list(csv.reader(io.StringIO(out))) == [["name", "param_name", "label", "total"], ["app", "x", "y", "3"]]
