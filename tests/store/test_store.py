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
