"""`--path` and `--command` read a value as a person would, even if it holds the text that separates the fields."""

from pathlib import Path

import pytest

import sweeper
from sweeper.importer.naming import Namer, Naming
from tests.importer.test_import import write


def named(pattern, *names):
    """Return the values that --path gives each of some files that are imported together."""
    namer = Namer(Naming(path=pattern), [(Path(name), None) for name in names])
    return [tuple(namer.values(Path(name), None).values()) for name in names]


def test_a_field_that_is_a_number_in_the_other_files_stays_a_number(cli):
    for name in ("plain_512", "plain_1024", "two_stage_1024"):
        write(f"logs/{name}.csv", "nsys-kernels.csv")
    cli("import", "logs", "--out", "o", "--path", "{variant}_{n}.csv")
    points = sweeper.table("o")[["variant", "n"]].to_numpy().tolist()
    assert points == [["plain", 512], ["plain", 1024], ["two_stage", 1024]]


@pytest.mark.parametrize(
    ("pattern", "name", "values"),
    [
        ("{variant}_{n}.csv", "two_stage_1024.csv", ("two_stage", "1024")),
        ("{variant}_{n}.csv", "tile_16_1024.csv", ("tile_16", "1024")),
        ("{n}-{variant}.csv", "1024-two-stage.csv", ("1024", "two-stage")),
        ("{variant}_{n}_{type}.csv", "two_stage_64_long_double.csv", ("two_stage", "64", "long_double")),
        ("{variant}_b{n}.csv", "two_buffers_b8.csv", ("two_buffers", "8")),
        ("{variant}{n}.csv", "gemm1024.csv", ("gemm", "1024")),
        ("*_{n}.csv", "my_own_run_8.csv", ("8",)),
        ("{variant}_*.csv", "plain_2024_01_01.csv", ("plain",)),
        ("{n}/{variant}_{n}.csv", "runs/8/a_b_8.csv", ("8", "a_b")),
    ],
)
def test_a_lone_file_is_split_as_a_person_would(pattern, name, values):
    assert named(pattern, name) == [values]


def test_the_other_files_say_which_field_is_the_number():
    assert named("{a}_{b}.csv", "16_x_32.csv", "plain_8.csv")[0] == ("16_x", "32")
    assert named("{a}_{b}.csv", "16_x_32.csv", "8_plain.csv")[0] == ("16", "x_32")


@pytest.mark.parametrize(("pattern", "name"), [("{a}_{b}.csv", "1_2_3.csv"), ("scale{s}.*", "scale0.5.csv")])
def test_two_ways_of_reading_a_number_are_not_chosen_between(pattern, name):
    with pytest.raises(sweeper.SweeperError, match="ambiguous"):
        named(pattern, name)


def test_an_ambiguous_file_is_refused_with_both_readings_and_the_rest_are_imported(cli):
    for name in ("plain_float", "two_stage_float"):
        write(f"logs/{name}.csv", "nsys-kernels.csv")
    imported = cli("import", "logs", "--out", "o", "--path", "{variant}_{type}.csv", code=1)
    assert "1 read, 1 failed" in imported.out
    assert "variant=two type=stage_float, or variant=two_stage type=float" in imported.err

    options = ("--path", "two_stage_{type}.csv", "--set", "variant=two_stage")
    cli("import", "logs/two_stage_float.csv", "--out", "o", *options)
    assert sweeper.table("o")["variant"].tolist() == ["plain", "two_stage"]


def test_a_command_is_split_by_the_same_rule():
    command = "./app --case=two-stage-64  fast and loose"
    namer = Namer(Naming(command="app --case={variant}-{n} {*rest}"), [(Path("log"), command)])
    assert namer.values(Path("log"), command) == {"variant": "two-stage", "n": "64", "rest": "fast and loose"}
