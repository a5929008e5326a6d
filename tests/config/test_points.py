"""A value reaches the program as it was written, or its row is named."""

from pathlib import Path

import pytest

import sweeper


@pytest.fixture
def run(cli, program):
    """Return a function that runs a program with the columns a and b of a file of points."""

    def with_rows(text, *words, code=0):
        Path("p.csv").write_text(text)
        return cli("run", "points=p.csv", *words, "--", program(), "{a}", "{b}", code=code)

    return with_rows


@pytest.mark.parametrize(
    ("text", "received"),
    [
        ('a,b\n"16,16",1\n"32,8",2\n', ["16,16 1", "32,8 2"]),
        ("a;b\n0,5;1\n16,16;2\n", ["0.5 1", "16.16 2"]),
        ("a,b\n100,1\n100.0,2\n0.5,3\n0.50,4\n", ["0.5 3", "0.50 4", "100 1", "100.0 2"]),
        ("a,b\n9007199254740993,1\n0.5,2\n", ["0.5 2", "9007199254740993 1"]),
    ],
)
def test_each_cell_reaches_the_program_unchanged(run, launches, text, received):
    run(text)
    assert sorted(launches()) == received


def test_two_spellings_in_a_column_leave_it_a_number(run):
    run("a,b\n0.5,1\n0.50,2\n1.5,3\n", "where=a < 1")
    assert sweeper.table("outputs/app")["a"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nthreads,KB\n32,1\n64,2\n", "row 1 below the header, 'threads,KB', looks like units"),
        ("a,b\n32,1\n64,2\nTotal,3\n", "row 3 below the header, 'Total,3', looks like a total"),
        ("a,b\n32,1\n64,#DIV/0!\n96,3\n", "row 2 below the header, '64,#DIV/0!', has the spreadsheet error"),
    ],
)
def test_a_row_that_is_not_a_point_is_named(run, launches, text, message):
    assert message in run(text, code=2).err
    assert launches() == []


def test_a_large_whole_number_beside_a_fraction_is_stored_exactly(cli):
    cli("run", "params.a=9007199254740993,0.5", "--", "true", "{a}")
    assert set(sweeper.table("outputs/true")["a"]) == {"9007199254740993", "0.5"}


def test_rows_can_be_referred_to_and_replaced_by_a_file(cli, program, launches):
    program()
    Path("c.yaml").write_text("command: ./app {a} ${points[0].a}\npoints: [{a: 1}, {a: 2}]")
    cli("run", "c.yaml")
    Path("rows").write_text("a\n7\n")
    Path("c.yaml").write_text("command: ./app {a}\npoints: [{a: 1}, {a: 2}]")
    cli("run", "c.yaml", "points=rows")
    assert sorted(launches()) == ["1 1", "2 1", "7"]
