"""Any reader gets a store's values right, and merging its files loses and doubles nothing."""

import itertools
from pathlib import Path

import duckdb
import pandas as pd
import polars
import pytest

import sweeper
from sweeper.errors import SweeperError
from sweeper.hashing import point_id
from sweeper.model import Pass, Point, Result, RowKind, Sample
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


@pytest.mark.parametrize("values", [[1, -2], ["a b/c", "007"], ["x", "X"]])
def test_the_user_may_partition_by_small_integers_or_by_any_clear_text(values):
    assert Layout.choose({"n": [1], "key": values}, ["key"]).partition_by == ("key",)


@pytest.mark.parametrize("values", [[0.5], [2**31], [1, "auto"], ["007", "1e3"], ["true"], ["x", "null"], ["x", ""]])
def test_the_user_may_not_partition_by_values_that_a_reader_would_change(values):
    with pytest.raises(SweeperError, match="would not come back from folder names"):
        Layout.choose({"key": values}, ["key"])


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
    overrides = [f"params.{name}={','.join(map(str, axis)).lower()}" for name, axis in values.items()]
    cli("run", *overrides, "--", "true")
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


def store_with_a_file_for_each_launch():
    """Return a store with two partitions of three files each. Its six launches took 0 to 5 seconds."""
    store = Store("s")
    layout = Layout.choose({"a": [0, 1], "b": [0.5]})
    run = Run(store.new_run_id(), layout)
    store.record_run(run)
    for seconds in range(6):
        values = {"a": seconds % 2, "b": seconds + 0.5}
        result = Result(
            point=Point(values, point_id(values), "key"),
            launch_id=str(seconds),
            started=0,
            pass_=Pass(PLAIN, "none"),
            samples=(Sample.single(RowKind.PROCESS, "p", "duration", "s", seconds),),
        )
        results.write(store, layout, results.as_table([result], run.run_id, layout))
    return store


@pytest.mark.parametrize("fatal_step", range(8))
def test_a_merge_cut_short_at_any_step_doubles_nothing_and_the_next_finishes_it(monkeypatch, fatal_step):
    store = store_with_a_file_for_each_launch()
    steps = itertools.count()

    def interruptible(action):
        def act(*arguments):
            if next(steps) == fatal_step:
                raise KeyboardInterrupt
            return action(*arguments)

        return act

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        for name in ("unlink", "replace"):
            patched.setattr(Path, name, interruptible(getattr(Path, name)))
        results.merge(store)
    assert set(pd.read_parquet("s/results")["mean"]) == set(range(6))
    assert sorted(sweeper.load("s")["mean"]) == list(range(6))
    results.merge(store)
    assert sorted(pd.read_parquet("s/results")["mean"]) == list(range(6))
    assert len(list(store.results.rglob("*.parquet"))) == 2
