"""A parameter's name may have dots, as the keys of a Hydra program do."""

from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest

import sweeper
from sweeper.config.loading import load_campaign
from sweeper.space.expression import Expression

CAMPAIGN = """
command: ./app model={model} model.lr={model.lr} ${params.data.size}
params: {model: [a], model.lr: [1, 2], data: {size: [10, 20]}}
profiler: none
capture: {loss: 'loss (\\d+)'}
objective: loss
per: data.size
"""


@pytest.fixture(autouse=True)
def campaign(program):
    program("echo loss $(( $3 * (5 - ${2#*=}) ))")
    Path("c.yaml").write_text(CAMPAIGN)


def test_the_program_gets_each_value_and_the_table_has_each_name(cli, launches):
    cli("run", "c.yaml", "--out", "o", "baseline.model.lr=1", "derive.per_step=loss / model.lr")
    assert sorted(launches()) == [f"model=a model.lr={rate} {size}" for rate in (1, 2) for size in (10, 20)]
    table = sweeper.table("o").sort_values(["model.lr", "data.size"])
    assert table[["model.lr", "data.size", "loss", "per_step"]].to_numpy().tolist() == [
        [1, 10, 40, 40],
        [1, 20, 80, 80],
        [2, 10, 30, 15],
        [2, 20, 60, 30],
    ]
    assert list(table["speedup"]) == pytest.approx([1, 1, 4 / 3, 4 / 3])

    winners = cli("best", "o", "--format", "json").json()
    assert [(winner["data.size"], winner["model.lr"]) for winner in winners] == [(10, 2), (20, 2)]
    assert "BEST_2_DATA_SIZE=20" in cli("best", "o", "--format", "env").out
    assert "long long model_lr;" in cli("best", "o", "--format", "header").out
    cli("run", "o", "--out", "o")
    assert not launches()


@pytest.mark.parametrize(
    ("overrides", "changed"),
    [
        (["params.model.lr=3,4"], {"model.lr": [3, 4]}),
        (["+params.data.size=5"], {"data.size": [5]}),
        (["params.model=b"], {"model": ["b"]}),
        (["params.layers.0.width=8"], {"layers.0.width": [8]}),
        (["params={model:c,model.lr:1,data:{size:2}}"], {"model": ["c"], "model.lr": [1], "data.size": [2]}),
        (["params.x.y=1", "params.x.z=1", "~params.x.y"], {"x.z": [1]}),
    ],
)
def test_an_override_changes_one_name_however_the_file_spells_it(overrides, changed):
    expected = {"model": ["a"], "model.lr": [1, 2], "data.size": [10, 20]} | changed
    assert load_campaign("c.yaml", overrides).space.parameters == expected


def test_a_nested_mapping_is_deleted_whole():
    campaign = load_campaign("c.yaml", ["~params.data", "~per"], ["./app", "{model.lr}"])
    assert campaign.parameters == ["model", "model.lr"]


def test_a_reference_point_is_named_with_dots():
    campaign = load_campaign("c.yaml", ["verify.file=out", "verify.against.model.lr=2"])
    assert campaign.verify.against == {"model.lr": 2}


@pytest.mark.parametrize("points", ["[{o: {lr: 3}}]", "[{o.lr: 3}]", "points.csv"])
def test_rows_of_points_have_such_names_too(points):
    Path("points.csv").write_text("O.LR\n3\n")
    Path("p.yaml").write_text(f"command: ./app {{o.lr:02d}}\npoints: {points}")
    campaign = load_campaign("p.yaml")
    assert campaign.command.render(campaign.points[0]) == ["./app", "03"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("model.lr * 1.e1 + .5", 20.5),
        ("loss.lambda + layers.0.in", 7),
        ("model == 'model.lr' and model.lr in [2]", True),
    ],
)
def test_an_expression_takes_the_whole_name_for_one(text, expected):
    values = {"model": "model.lr", "model.lr": 2, "loss.lambda": 3, "layers.0.in": 4}
    assert Expression.parse(text).value(values) == expected


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("command=./app {model.lrr}", "Did you mean {model.lr}?"),
        ("where=model.rl > 1", "Did you mean model.lr?"),
        ("where=math.sqrt(model.lr) > 1", "calls math.sqrt"),
        ("data.size=1,2", "Did you mean params.data.size?"),
        ("params.model..lr=1", "cannot name a parameter"),
        ("params={a.b:1,a:{b:2}}", "'a.b' is given twice"),
        ("~params.model.depth", "no such key"),
    ],
)
def test_a_mistake_is_named(cli, override, message):
    assert message in cli("plan", "c.yaml", override, code=2).err


def test_braces_round_an_attribute_are_text_where_no_name_has_a_dot(cli, program, launches):
    words = [program(), "{n}", "f'{x.shape:>3}'", '{"a":{"b":{x.y}}}']
    answer = cli("run", "profiler=none", "params.n=1", "--", *words)
    assert launches() == ["""1 f'{x.shape:>3}' {"a":{"b":{x.y}}}"""]
    assert "{x.shape} is passed on as text" in answer.err


def test_other_readers_find_the_partitions(cli):
    cli("run", "c.yaml", "--out", "o", "partition_by=model,model.lr")
    assert Path("o/results/model=a/model.lr=2").is_dir()
    files = "o/results/**/*.parquet"
    assert set(pd.read_parquet("o/results")["model.lr"]) == {1, 2}
    assert set(pl.read_parquet(files, hive_partitioning=True)["model.lr"]) == {1, 2}
    assert duckdb.sql(f"""select distinct "model.lr" from '{files}' order by 1""").fetchall() == [(1,), (2,)]


def test_shards_merge_and_a_renamed_parameter_keeps_its_launches(cli, launches):
    for shard in range(2):
        cli("run", "c.yaml", f"shard={shard}/2", "--out", f"part{shard}", "where=model.lr > 0 and model == 'a'")
    cli("merge", "part0", "part1", "--out", "o")
    cli("edit", "o", "--rename", "model=net", "--rename", "data.size=batch.rows", "--yes")
    launches()
    cli("run", "o", "--out", "o")
    assert not launches()
    assert list(sweeper.table("o").columns[:3]) == ["net", "model.lr", "batch.rows"]


def test_a_search_finds_the_best(cli):
    cli("run", "c.yaml", "--out", "o", "params.data.size=10", "search.budget=2")
    assert [winner["model.lr"] for winner in cli("best", "o", "--format", "json").json()] == [2]


@pytest.mark.parametrize(("signature", "value"), [("model_lr", "model_lr"), ("**values", "values['model.lr']")])
def test_a_function_gets_the_value(signature, value):
    Path("f.py").write_text(f"def f({signature}):\n    return {{'twice': 2 * {value}}}\n")
    table = sweeper.run({"function": "f.py:f", "params": {"model.lr": [4]}, "profiler": "none"})
    assert list(table["twice"]) == [8]


def test_init_names_parameters_as_the_program_does(cli):
    cli("init", "--", "./app", "model.lr=0.5", "+steps=3")
    (written,) = set(Path().glob("*.yaml")) - {Path("c.yaml")}
    assert load_campaign(written).space.parameters == {"model.lr": [0.5], "steps": [3]}


@pytest.mark.parametrize(
    "condition", ["model.lr == 2 and data.size < 15", "model.lr=2 data.size=10", "s.scaled=20 s.word=a.b"]
)
def test_a_condition_on_the_table_takes_such_names(cli, condition):
    cli("run", "c.yaml", "--out", "o", "derive.s.scaled=model.lr * data.size + 5 * (2 - model.lr)", "params.s.word=a.b")
    assert [row["loss"] for row in cli("show", "o", "--where", condition, "--format", "json").json()] == [30]


def test_a_point_is_picked_by_such_names(cli):
    cli("run", "c.yaml", "--out", "o")
    assert "loss 60" in cli("output", "o", "model.lr=2,data.size=20").out
