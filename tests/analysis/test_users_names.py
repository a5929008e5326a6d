"""A user may choose any name, even one that sweeper's code has for a column or a key of its own.

The names are harvested from the source, so a new working column is tried as soon as it is written. Each campaign is run
once with all of them and once with neutral ones, and every command must then print the same numbers.
"""

import ast
import csv
import functools
import itertools
import json
import re
import string
from collections import Counter
from pathlib import Path

import pytest

import sweeper
from sweeper.store.layout import COLUMNS

# pandas warns of any frame with over a hundred separate columns.
pytestmark = pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")

# These are made from other names at run time, or are Python's own, so the source does not spell them.
COMPOSED_NAMES = "self total_ duration_min duration_a duration_b summary_command captured_ipc derived_shape param_runs"
REFUSED_FOR_METRICS = {"duration", "gpu_span", "name", "device", "profiler", "status", "message", "flags"}
POINTS = (2, 1, 3)  # the values of `nn`, which the program is given; it fails at 3

# A kernel takes longer at a greater `nn`, and with a greater SLOWNESS.
PROGRAM = """
[ "$1" = 3 ] && exit 1
echo KERNEL big $(($1 * 1000 * SLOWNESS)); echo KERNEL big $(($1 * 1100 * SLOWNESS)) grid=2; echo KERNEL small 70
cat "printed-$1.txt"
"""
NUMBER = re.compile(r"(?<![\w.])[0-9][0-9.]*(?:e[-+]?[0-9]+)?(?!\w)")
RUN_ID = re.compile(r"[0-9]{8}T[0-9]{4}[-.\w]*|\b[0-9a-f]{16}\b")


@functools.cache
def harvested_names(*, everywhere):
    """Return the texts and keywords in the source that could be a user's names: all, or those near a frame."""
    names = set()
    for path in Path(sweeper.__file__).parent.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if everywhere:
            names.update(names_in(ast.parse(source), every_keyword=True))
        elif "pandas" in source and not {"profilers", "importer"} & set(path.parts):
            names.update(names_in(ast.parse(source), every_keyword=False))
    names.update(COMPOSED_NAMES.split())
    # A campaign's names must differ in more than their letter case. Lower case sorts last, and so is kept.
    by_folded_name = {name.casefold(): name for name in sorted(names) if name.isidentifier()}
    return sorted(by_folded_name.values())


def names_in(tree, *, every_keyword):
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, ast.Call) and (every_keyword or getattr(node.func, "attr", "") in ("assign", "agg")):
            yield from (keyword.arg for keyword in node.keywords if keyword.arg)


def neutral_names(count):
    endings = itertools.islice(itertools.product(string.ascii_lowercase, repeat=3), count)
    return ["zz" + "".join(ending) for ending in endings]


def value_of(position, point):
    """Return a value that no other name has, at any point."""
    return 100_000 * point + position


def values_at(point, names):
    return {name: value_of(position, point) for position, name in enumerate(names)}


# ---- Each of these returns the keys of a campaign that uses the names in one way ----


def as_parameters(names):
    return {"points": [{"nn": point, **values_at(point, names)} for point in POINTS], "params": {}}


def as_derived_values(names):
    return {"derive": {name: f"100000 * nn + {position}" for position, name in enumerate(names)}}


def as_derived_metrics(names):
    derive = {name: f"vv + {position}" for position, name in enumerate(names)}
    return {"capture": {"vv": "(?m)^at 0 is (.*)"}, "derive": derive}


def as_captures(names):
    return {"capture": {name: f"(?m)^at {position} is (.*)" for position, name in enumerate(names)}}


def as_captures_of_lines(names):
    return {"capture": {name: f"(?m)^(?P<name>at) {position} is (.*)" for position, name in enumerate(names)}}


PREFIXES = {
    as_parameters: "param_",
    as_derived_values: "derived_",
    as_derived_metrics: "derived_",
    as_captures: "captured_",
    as_captures_of_lines: "captured_",
}

RUN = "run c.yaml --out o --format csv"
TABLE_COMMANDS = [RUN, "show o --minmax --percentiles --format csv", "explain o best worst --format json"]
MAIN_COMMANDS = [
    RUN,
    "best o --format json",
    "compare o o --format csv",
    "history o --format csv",
    "calls o best worst --format csv",
]
ALL_COMMANDS = [
    "run c.yaml --out o env.SLOWNESS=2 --format csv",
    *TABLE_COMMANDS,
    *MAIN_COMMANDS[1:],
    "plan c.yaml --format csv",
    "show o --metrics all --format markdown",
    "show o --by-shape --format json",
    "show o --warmup 1 --kind all --format json",
    "show o --where nn>1 --sort nn --format csv --output table.csv",
    "status o --format csv",
    "best o --format env",
    "best o --format header",
    "compare o@previous o --format markdown",
    "history o --format json",
    "history o --format markdown",
    "history o --check --format markdown",
    "explain o --format markdown",
    "calls o --format markdown",
    "output o worst",
    "run c.yaml --out o capture.read_anew=KERNEL.small.(.*) --format csv",
    "run c.yaml --out searched search.budget=3 --format csv",
    "run c.yaml --out shards shard=0/2 --format csv",
    "run c.yaml --out shards shard=1/2 --format csv",
    "show shards --format csv",
    "merge o shards --out merged",
    "history o shards --format csv",
    "edit merged --add added=1 --rename nn=mm --yes",
    "edit merged --drop mm==1 --yes",
    "show merged --format csv",
]


def numbers_by_line(text):
    """Return each line's numbers. They are sorted, since a metric with a well-known name comes before the others."""
    return [sorted(NUMBER.findall(line)) for line in RUN_ID.sub("", text).splitlines()]


def data_of_report(store):
    """Return the text of each part of what a report's scripts draw."""
    data = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', sweeper.view(store).html, re.DOTALL)[1])
    del data["filter"]["names"]  # a user's name takes the place of a metric's there, and a column may have two names
    return {f"report's {part}": json.dumps(content) for part, content in data.items()}


@pytest.fixture
def answers(capsys, here, monkeypatch):
    """Give a function that runs commands in a folder of their own, and returns what each printed."""

    def run_in(folder, commands):
        monkeypatch.chdir(here / folder)
        by_command = {}
        for command in commands:
            capsys.readouterr()
            status = sweeper.cli.main(command.split())
            out, err = capsys.readouterr()
            assert status in (0, 1), f"{command}: {err}"
            if "shard=" not in command:  # points go to shards by their ids, which are hashes of the names too
                by_command[command] = f"{out}exit status {status}"
        return by_command

    return run_in


def assert_same(printed, expected):
    """Check that each answer has the expected numbers, and show the first line of each that does not."""
    differences = {}
    for key in expected:
        lines = itertools.zip_longest(numbers_by_line(printed[key]), numbers_by_line(expected[key]), fillvalue=[])
        for number, (numbers, expected_numbers) in enumerate(lines):
            if numbers != expected_numbers:
                extra = list(Counter(numbers) - Counter(expected_numbers))
                missing = list(Counter(expected_numbers) - Counter(numbers))
                differences.setdefault(key, f"{key}: line {number} has {extra}, and lacks {missing}")
    assert not differences, "\n".join(differences.values())


def rows_in(answer):
    return list(csv.DictReader(answer.splitlines()[:-1]))  # the last line has the exit status


def assert_each_has_its_column(rows, names, prefix, taken):
    """Check that each name's value at the first point is under that name, or has the prefix only if it is taken."""
    heading_of_value = {float(value): heading for row in rows for heading, value in row.items() if is_number(value)}
    for name, value in values_at(1, names).items():
        allowed = [name, prefix + name] if name.lower() in taken else [name]
        assert heading_of_value.get(value, "").rstrip("_") in [heading.rstrip("_") for heading in allowed], name


def is_number(text):
    return bool(NUMBER.fullmatch(text))


def write_campaign(folder, use, names):
    folder.mkdir()
    for point in POINTS:
        lines = [f"at {position} is {value}\n" for position, value in enumerate(values_at(point, names).values())]
        (folder / f"printed-{point}.txt").write_text("".join(lines))
    (folder / "app.sh").write_text(PROGRAM)
    campaign = {
        "command": ["sh", "app.sh", "{nn}"],
        "params": {"nn": list(POINTS)},
        "env": {"SLOWNESS": "1"},
        "profiler": "ncu",
        "passes": ["summary"],
        **use(names),
    }
    (folder / "c.yaml").write_text(json.dumps(campaign))


@pytest.mark.parametrize(
    ("use", "commands", "everywhere"),
    [
        pytest.param(as_parameters, MAIN_COMMANDS, False, id="parameters"),
        pytest.param(as_captures, TABLE_COMMANDS, False, id="captures"),
        pytest.param(as_derived_values, ALL_COMMANDS, False, id="derived_values", marks=pytest.mark.slow),
        pytest.param(as_derived_metrics, ALL_COMMANDS, False, id="derived_metrics", marks=pytest.mark.slow),
        pytest.param(as_captures_of_lines, TABLE_COMMANDS, False, id="captures_of_lines", marks=pytest.mark.slow),
        pytest.param(as_parameters, ALL_COMMANDS, False, id="parameters-all_commands", marks=pytest.mark.slow),
        pytest.param(as_captures, ALL_COMMANDS, False, id="captures-all_commands", marks=pytest.mark.slow),
        pytest.param(as_parameters, MAIN_COMMANDS, True, id="parameters-all_names", marks=pytest.mark.slow),
        pytest.param(as_captures, TABLE_COMMANDS, True, id="captures-all_names", marks=pytest.mark.slow),
    ],
)
def test_no_name_changes_an_answer(answers, here, machine, use, commands, everywhere):
    machine()
    names = harvested_names(everywhere=everywhere)
    if use not in (as_parameters, as_derived_values):
        names = [name for name in names if name not in REFUSED_FOR_METRICS]

    printed = {}
    for folder, its_names in {"neutral": neutral_names(len(names)), "harvested": names}.items():
        write_campaign(here / folder, use, its_names)
        printed[folder] = answers(folder, commands)
        if commands is ALL_COMMANDS:
            printed[folder] |= data_of_report("o")
    assert_same(printed["harvested"], printed["neutral"])

    own_columns = {*rows_in(printed["neutral"][RUN])[0], *COLUMNS, "compiled_registers"}
    if use is as_derived_values:  # these give way even to the columns that only some tables have
        own_columns |= {"pareto", "verdict", "speedup", "speedup_low", "speedup_high"}
    assert_each_has_its_column(rows_in(printed["harvested"][RUN]), names, PREFIXES[use], own_columns)


@pytest.mark.slow
def test_no_name_of_a_functions_result_changes_an_answer(answers, here):
    names = [*harvested_names(everywhere=False), "parameter:nn", "captured:ipc", "two words"]
    printed = {}
    for folder, its_names in {"neutral": neutral_names(len(names)), "harvested": names}.items():
        (here / folder).mkdir()
        results = {point: {"vv": point, **values_at(point, its_names)} for point in POINTS}
        (here / folder / "f.py").write_text(f"def f(nn):\n    return {results!r}[nn]\n")
        answers(folder, ["run function=f.py:f params.nn=2,1,3 profiler=none objective=vv --out o --format csv"])
        printed[folder] = answers(folder, ["best o --format json", "history o --format csv"])
        table = sweeper.table("o").select_dtypes("number")
        printed[folder]["table"] = table.where(table >= value_of(0, 1)).to_csv(header=False)  # without the times
    assert_same(printed["harvested"], printed["neutral"])


def nvbench_state(point, axes, counters):
    summaries = {"nv/cold/time/gpu/mean": point / 1000, **counters}
    return {
        "axis_values": [{"name": name, "value": str(value)} for name, value in axes.items()],
        "summaries": [
            {"tag": tag, "data": [{"name": "value", "type": "float64", "value": value}]}
            for tag, value in summaries.items()
        ],
    }


def write_nvbench_file(path, states):
    document = {"meta": {"version": {"nvbench": {}}}, "devices": [], "benchmarks": [{"name": "b", "states": states}]}
    path.write_text(json.dumps(document))


@pytest.mark.slow
def test_no_name_of_an_imported_axis_changes_an_answer(answers, here):
    names = [name for name in harvested_names(everywhere=False) if name == name.strip("_")]
    commands = ["import b.json --out o", "show o --format csv", "best o --format json", "history o --format csv"]
    printed = {}
    for folder, its_names in {"neutral": neutral_names(len(names)), "harvested": names}.items():
        (here / folder).mkdir()
        states = [nvbench_state(point, values_at(point, its_names), counters={}) for point in POINTS]
        write_nvbench_file(here / folder / "b.json", states)
        printed[folder] = answers(folder, commands)
    assert_same(printed["harvested"], printed["neutral"])


def test_an_imported_counter_may_have_the_name_of_a_fixed_column(cli, here):
    write_nvbench_file(here / "b.json", [nvbench_state(1, {"n": 1}, counters={"shape": 7, "name": 8})])
    cli("import", "b.json", "--out", "o")
    (row,) = cli("show", "o", "--format", "json").json()
    assert [row[key] for key in ("captured_shape", "captured_name", "name")] == [7, 8, "b"]


def test_the_best_point_and_the_long_rows_have_the_users_values(cli):
    words = ("params.level=3,7", "params.count=5", "params._x=4", "capture.arch=(.)", "objective=arch", "profiler=none")
    assert "level=3 count=5 _x=4" in cli("run", *words, "--out", "o", "--", "echo", "{level}").out
    assert sweeper.best("o")[0].items() >= {"level": 3, "param_count": 5, "_x": 4, "captured_arch": 3}.items()
    rows = sweeper.load("o")
    assert list(rows) == ["level", "param_count", "_x", *COLUMNS]
    assert set(rows["level"]) == {3, 7}


def test_a_condition_takes_a_name_or_a_heading_and_follows_a_renamed_capture(cli):
    words = ("params.self=1,2", "params.count=5", "capture.shape=(.)", "derive.twice=2 * shape", "profiler=none")
    cli("run", *words, "--out", "o", "--", "echo", "{self}")
    condition = "self > 0 and count == 5 and param_count == 5 and twice == 4"
    (row,) = cli("show", "o", "--where", condition, "--format", "json").json()
    assert row["self"] == 2


def test_a_capture_with_the_name_of_a_figure_of_the_timeline_is_read_again(cli):
    for pattern, expected in {"a=(.)": 1, "b=(.)": 5}.items():
        words = (f"capture.gpu_span={pattern}", "profiler=none", "--format", "json")
        (row,) = cli("run", *words, "--", "echo", "a=1 b=5").json()
        assert row["gpu_span"] == expected


def test_compare_follows_a_capture_that_only_one_side_has_renamed(cli, program, machine):
    machine()
    words = ("params.n=2", "capture.ipc=r=(.)", "objective=ipc", "--", program("echo KERNEL k 5; echo r=$1"), "{n}")
    cli("run", "--out", "a", "metrics=ipc", *words)
    cli("run", "--out", "b", "passes=summary", *words)
    (row,) = cli("compare", "a", "b", "--format", "json").json()
    assert (row["ipc_a"], row["ipc_b"]) == (2, 2)


def test_a_derived_metric_keeps_its_name_where_an_earlier_run_captured_one_so_called(cli):
    words = ("objective=speed", "profiler=none", "--out", "o", "--", "echo", "4")
    cli("run", "label=a", "capture.speed=(.)", *words)
    cli("run", "label=b", "capture.half=(.)", "derive.speed=2 * half", *words)
    (series,) = sweeper.history("o")
    assert (series["metric"], series["runs"][-1]["value"]) == ("speed", 8)
