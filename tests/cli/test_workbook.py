"""A workbook names its units, holds numbers as numbers, and marks the cells that cannot be trusted."""

import openpyxl
import pandas as pd
import pytest


def _values(worksheet):
    return [list(row) for row in worksheet.iter_rows(values_only=True)]


def test_headings_name_the_units_of_the_numbers_under_them(cli, program, machine):
    machine()
    app = program("echo KERNEL k 12500 achieved_occupancy=0.625")
    columns = ("--columns", "seed,duration,achieved_occupancy")
    keys = ("params.seed=12345678901234567", "profiler=nvprof", "passes=trace,metrics")
    cli("run", *keys, *columns, "--output", "t.xlsx", "--", app, "{seed}")
    book = openpyxl.load_workbook("t.xlsx")
    assert _values(book["notes"]) == [["note"], ["All rows have name=k device=Card."]]
    assert _values(book.active) == [
        ["seed", "duration (s)", "achieved_occupancy (ratio)"],
        ["12345678901234567", pytest.approx(12.5e-6), 0.625],
    ]
    assert [cell.number_format for cell in book.active[2][1:]] == ["0.00000000", "0.0%"]


@pytest.mark.parametrize("command", ["show", "calls"])
def test_a_whole_table_displays_its_units_and_a_program_finds_its_columns_by_name(cli, program, machine, command):
    machine()
    cli("run", "passes=summary", "--", program("echo KERNEL k 12500"))
    cli(command, "outputs/app", "--output", "t.xlsx")
    cli(command, "outputs/app", "--output", "t.csv")
    table = pd.read_excel("t.xlsx")
    assert list(table) == list(pd.read_csv("t.csv"))
    assert table["duration"][0] == pytest.approx(12.5e-6)
    formats = {cell.value: cell.number_format for cell in openpyxl.load_workbook("t.xlsx").active[1]}
    assert formats["duration"] == '@" (s)"'
    assert formats["name"] == "General"


def test_a_grid_says_what_it_holds_and_why_a_cell_is_empty_or_doubtful(cli, program):
    app = program("echo took $(($1 * $2)) ms; [ $2 = 64 ] || echo r=1")
    keys = ("params.blocks=1,2", "params.threads=32,64", "capture.t=took (.*)", "capture.r=r=(.*)", "objective=t")
    options = ("--pivot", "blocks,threads", "--output", "t.xlsx")
    cli("run", *keys, "check=[t > 0.04]", *options, "--", app, "{blocks}", "{threads}", code=1)
    book = openpyxl.load_workbook("t.xlsx")
    results = book.active
    assert _values(results) == [["blocks \\ threads: t (s)", 32, 64], [1, None, 0.064], [2, 0.064, 0.128]]
    assert results["B2"].comment.text.startswith("wrong\ncheck 't > 0.04' fails")
    assert results["C2"].comment.text == "missing_capture"
    assert results["B3"].comment is None
    assert len({results[cell].fill.fgColor.rgb for cell in ("B2", "C2", "B3")}) == 3
    assert ["No numbers are given for 1 point marked wrong: blocks=1 threads=32."] in _values(book["notes"])


def test_no_format_hides_a_small_ratio_or_runs_a_large_quantity_together(cli, program, machine):
    machine()
    app = program("echo KERNEL k 1000; echo KERNEL j 4998100; echo rate 96 GB/s")  # with its copy, that makes 5 ms
    keys = ("capture.rate=rate (.*)", "profiler=nvprof", "passes=summary")
    cli("run", *keys, "--columns", "share,rate", "--output", "t.xlsx", "--", app)
    results = openpyxl.load_workbook("t.xlsx").active
    assert sorted(_values(results)[1:]) == [[pytest.approx(0.0002), 96e9], [pytest.approx(0.99962), 96e9]]
    assert [cell.number_format for cell in results[2]] == ["0.000%", "#,##0"]


@pytest.mark.parametrize("file", ["t.xlsx", "t.csv", "t.parquet"])
def test_a_filter_that_leaves_no_row_still_writes_a_file(cli, program, file):
    cli("run", "params.a=1", "params.b=2", "--", program(), "{a}", "{b}")
    read = {"t.xlsx": pd.read_excel, "t.csv": pd.read_csv, "t.parquet": pd.read_parquet}[file]
    for options, column_count in ((("--pivot", "a,b"), 1), (("--columns", "a,duration"), 2)):
        cli("show", "outputs/app", *options, "--where", "a > 1", "--output", file)
        assert read(file).shape == (0, column_count)
