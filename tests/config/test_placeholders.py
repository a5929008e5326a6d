"""A placeholder is filled or refused, and braces that are the user's own text stay as they are."""

import json
from pathlib import Path

import pytest

import sweeper
from sweeper import bundled


@pytest.fixture
def arguments(program, launches):
    """Return a function that runs a campaign, and gives the arguments of each launch with a bar after each."""
    app = program('printf "%s|" "$@" >> arguments; echo >> arguments')

    def run(words, **keys):
        Path("arguments").write_text("")
        sweeper.run({"command": f"{app} {words}", **keys})
        return sorted(Path("arguments").read_text().splitlines())

    return run


def test_a_value_of_points_takes_the_other_values_of_its_point(arguments):
    points = [{"options": "--size {n:03d} --twice={m}"}, {"options": "-f {bundled}/x"}]
    assert arguments("{*options}", points=points, params={"n": [7]}, derive={"m": "2 * n"}) == [
        "--size|007|--twice=14|",
        f"-f|{bundled.KERNELS}/x|",
    ]


def test_a_value_within_a_value_does_not_change_how_it_splits(arguments):
    params = {"options": ["-f {file} {*more}"], "file": ["it's mine"], "more": ["-a '{file}'"]}
    assert arguments("{*options} {options}", params=params) == [
        "-f|it's mine|-a|it's mine|-f it's mine -a 'it's mine'|"
    ]


def test_a_file_of_points_and_derived_text_are_filled_too(arguments):
    Path("p.csv").write_text("N,file\n1,in{n}.bin\n2,other.bin\n")
    assert arguments("{file} {log}", points="p.csv", derive={"log": "'{n}.log'"}) == [
        "in1.bin|1.log|",
        "other.bin|2.log|",
    ]


@pytest.mark.parametrize(
    ("value", "passed_on"),
    [
        ('{"a": {"n": 1}}', '{"a": {"n": 1}}'),
        ('{"size": {n}}', '{"size": 5}'),
        ("{n:1}", "{n:1}"),
        ("{other} {} {{other}} a{2}", "{other} {} {{other}} a{2}"),
        ("{{n}} {{binary}}", "{n} {binary}"),
    ],
)
def test_other_braces_in_a_value_stay_text(arguments, value, passed_on):
    assert arguments("{v}", points=[{"v": value, "n": 5}]) == [f"{passed_on}|"]
    assert sweeper.table("outputs/app")["v"].tolist() == [value]


def test_a_point_is_measured_again_when_what_its_value_holds_changes(arguments):
    keys = {"points": [{"v": "{m}", "n": 5}]}
    assert arguments("{v}", derive={"m": "n + 1"}, **keys) == ["6|"]
    assert arguments("{v}", derive={"m": "n + 2"}, **keys) == ["7|"]
    assert arguments("{v}", derive={"m": "n + 1"}, **keys) == []


def test_a_build_a_variable_and_a_function_get_the_filled_value(cli):
    Path("bench.py").write_text("def work(flags):\n    return {'got': flags}")
    params = {"flags": ["-DN={n}"], "n": [3]}
    assert sweeper.run({"function": "bench.py:work", "params": params})["got"].tolist() == ["-DN=3"]
    campaign = {"build": "cc {*flags} -o {binary}", "env": {"F": "{flags}"}, "command": "{binary}", "params": params}
    Path("c.yaml").write_text(json.dumps(campaign))
    planned = cli("plan", "c.yaml", "params.n=3,4")
    assert "cc -DN=4 -o" in planned.out
    assert "F=-DN=4 " in planned.out
    assert "unused" not in planned.err


@pytest.mark.parametrize(
    ("value", "warning"), [("{thread}", "Did you mean {threads}?"), ("{v}", "a value cannot hold itself")]
)
def test_what_looks_like_a_placeholder_in_a_value_is_not_passed_on_in_silence(cli, value, warning):
    assert warning in cli("plan", f"params.v=['{value}']", "params.threads=1", "--", "echo", "{v}").err


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"label": "{n}"}, "label has {n}"),
        ({"name": "run{n}"}, "name has {n}"),
        ({"root": "v{n}"}, "use cwd"),
        ({"ignore": ["log{n}.txt"]}, "Write * in its place"),
        ({"capture": {"t": r"size {n}: (\d+)"}}, "capture has {n}"),
        ({"capture": {"t": {"pattern": r"{n}: (\d+)"}}}, "capture has {n}"),
        ({"fail_if": "bad {n}"}, "fail_if has {n}"),
        ({"where": "'a' != '{n}'"}, "no braces"),
        ({"geometry": {"k{n}": {"block": 32}}}, "geometry has {n}"),
        ({"executor": {"name": "slurm", "gres": "gpu:{n}"}}, "executor has {n}"),
        ({"executor": {"name": "slurm", "partition": {"n": None}}}, "executor has {n}"),
        ({"points": [{"v": "{scratch}/x"}]}, "Write {scratch} in command"),
        ({"points": [{"a": "{b}", "b": "{a}"}]}, "each other's placeholders"),
    ],
)
def test_a_placeholder_that_cannot_be_filled_is_refused(program, launches, keys, message):
    with pytest.raises(sweeper.SweeperError) as refusal:
        sweeper.run({"command": f"{program()} {{n}}", "params": {"n": [1]}, **keys})
    assert message in str(refusal.value)
    assert not launches()


def test_a_pattern_keeps_its_counts_and_its_escaped_braces():
    capture = {"t": r"\{n\} (\d{2,3})"}
    table = sweeper.run({"command": "echo {{n}} 1234 {n}", "params": {"n": [1]}, "capture": capture, "fail_if": "x{2}"})
    assert table["t"].tolist() == [123]


def test_a_parameter_that_a_stored_value_refers_to_is_not_renamed():
    sweeper.run({"command": "echo {v}", "points": [{"v": "--n {n}", "n": 1}]}, out="o")
    with pytest.raises(sweeper.SweeperError, match="has its placeholder"):
        sweeper.edit("o", rename={"n": "size"})
