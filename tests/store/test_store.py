import shutil
from pathlib import Path

import duckdb
import pandas as pd
import polars
import pytest

import sweeper
from sweeper.model import Pass, Point, Result, Sample, point_id
from sweeper.passes import PLAIN
from sweeper.store import results
from sweeper.store.folder import Store
from sweeper.store.layout import Layout
from sweeper.store.runs import Run

FIXTURE = Path(__file__).parents[1] / "fixtures" / "store-v1"


@pytest.mark.parametrize(
    ("values", "keys"),
    [
        ({"a": range(8), "b": range(8), "c": range(2)}, ("a", "b")),
        ({"a": range(65), "b": [1]}, ()),
        (
            {"f": [0.5], "big": [3_000_000_000], "flag": [True], "digits": ["007"], "word": ["x", "y"], "n": [-1]},
            ("word", "n"),
        ),
        ({"a": ["x", "X"], "b": ["null"], "_c": [1], "d": [1, "auto"]}, ()),
    ],
)
def test_partition_keys_are_the_leading_parameters_that_survive_as_folder_names(values, keys):
    assert Layout.choose(values).partition_by == keys


def test_every_reader_gets_every_value_right(cli):
    values = {
        "n": [32, 1024],
        "f": [0.5],
        "big": [3_000_000_000],
        "flag": [True],
        "digits": ["007"],
        "word": ["x"],
        "Name": ["k"],
    }
    cli("run", *(f"params.{name}={','.join(map(str, each)).lower()}" for name, each in values.items()), "--", "true")
    expected = [
        {"n": n, "f": 0.5, "big": 3_000_000_000, "flag": True, "digits": "007", "word": "x", "param_Name": "k"}
        for n in (32, 1024)
    ]
    columns = list(expected[0])
    for rows in (
        sweeper.load("outputs/true")[columns].to_dict("records"),
        pd.read_parquet("outputs/true/results")[columns].to_dict("records"),
        polars.read_parquet("outputs/true/results").select(columns).to_dicts(),
        duckdb.sql(f"select {', '.join(columns)} from 'outputs/true/results/**/*.parquet'").df().to_dict("records"),
    ):
        assert sorted(rows, key=lambda row: row["n"]) == expected
    assert sweeper.load("outputs/true")["n"].dtype == "int64"


@pytest.mark.parametrize("step", range(8))
def test_a_merge_cut_short_at_any_step_doubles_nothing_and_the_next_finishes_it(monkeypatch, step):
    store, layout = Store("s"), Layout.choose({"a": [0, 1], "b": [0.5]})
    store.record_run(Run(run_id := store.new_run_id(), layout))
    for n in range(6):
        values = {"a": n % 2, "b": n + 0.5}
        result = Result(
            Point(values, point_id(values), "r"),
            str(n),
            0,
            Pass(PLAIN, "none"),
            (Sample.single("process", "p", "duration", "s", n),),
        )
        results.write(store, layout, results.as_table([result], run_id, layout))
    steps = iter(range(99))

    def cut(action):
        def act(*arguments):
            if next(steps) == step:
                raise KeyboardInterrupt
            return action(*arguments)

        return act

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        for name in ("unlink", "replace"):
            patched.setattr(Path, name, cut(getattr(Path, name)))
        results.merge(store)
    assert set(pd.read_parquet("s/results")["mean"]) == set(range(6))
    assert sorted(sweeper.load("s")["mean"]) == list(range(6))
    results.merge(store)
    assert sorted(pd.read_parquet("s/results")["mean"]) == list(range(6))
    assert len(list(store.results.rglob("*.parquet"))) == 2


def test_the_first_releases_store_opens_whole(cli):
    shutil.copytree(FIXTURE, "old")
    assert (len(pd.read_parquet("old/results")), len(sweeper.load("old"))) == (48, 24)
    table = sweeper.table("old")
    assert table[["threads", "label", "status"]].to_numpy().tolist() == [
        [32, "a b", "ok"],
        [64, "a b", "ok"],
        [96, "a b", "failed"],
        [2048, "a b", "invalid"],
    ]
    assert table[["duration", "achieved_occupancy", "error", "rate"]][:2].to_numpy().ravel() == pytest.approx(
        [64e-9, 0.5, 0.25, 5e8, 128e-9, 0.5, 0.25, 5e8]
    )
    assert "4 points: 2 done, 1 failed, 1 invalid, 0 pending" in cli("status", "old").out
    assert [row["ratio"] for row in cli("compare", "old", "--format", "json", code=1).json()] == pytest.approx([2, 2])
    assert cli("report", "old").out
