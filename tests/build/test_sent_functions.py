"""What goes into the pickle and the key of a function that no other process can import."""

import functools
import importlib
import pickle
import sys
import threading
import traceback

import pytest

import sweeper
from sweeper.build.functions import reference_or_pickle
from sweeper.errors import SweeperError


def key(function):
    return reference_or_pickle(function)[0]


def received(function):
    return pickle.loads(reference_or_pickle(function)[1])


def test_a_traceback_has_the_functions_line_and_the_pickle_has_no_line_beside_it():
    def divides(n):
        return 1 / n

    with pytest.raises(ZeroDivisionError) as raised:
        received(divides)(0)
    assert traceback.extract_tb(raised.tb)[-1].line == "return 1 / n"

    campaign = {"function": lambda: 1, "env": {"TOKEN": "hunter2"}}
    assert b"hunter2" not in reference_or_pickle(campaign["function"])[1]


def test_a_variable_that_cannot_be_sent_is_named_with_the_function_that_uses_it():
    guards = [threading.Lock()]

    def locked():
        return guards

    def work():
        return locked()

    with pytest.raises(SweeperError, match=r"work uses guards \(in locked\), which cannot be sent"):
        key(work)


def test_a_cached_function_arrives_with_an_empty_cache():
    @functools.lru_cache(maxsize=3)
    def doubled(n):
        return 2 * n

    doubled(1)
    assert received(lambda: (doubled(4), tuple(doubled.cache_info())))() == (8, (0, 1, 3, 1))


def test_the_key_tells_which_of_a_factorys_functions_a_name_stands_for():
    def make(factor):
        return lambda: factor

    functions = [make(1), make(2)]

    def work():
        return functions[-1]()

    functions.append(functions[0])
    with_first = key(work)
    functions[-1] = functions[1]
    assert key(work) != with_first


def test_a_function_from_before_a_reload_does_not_share_the_key_of_its_successor(tmp_path, monkeypatch):
    file = tmp_path / "reloaded.py"
    file.write_text("def amount():\n    return 3\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "reloaded", raising=False)
    module = importlib.import_module("reloaded")
    amount = module.amount

    def work():
        return amount()

    file.write_text("def amount():\n    return 50\n")
    importlib.reload(module)
    old_key = key(work)
    assert received(work)() == 3
    amount = module.amount
    assert key(work) != old_key
    assert received(work)() == 50


@pytest.mark.parametrize(("second_factor", "differ"), [(1, False), (2, True)])
def test_merged_shards_are_said_to_differ_only_if_their_functions_do(
    tmp_path, monkeypatch, caplog, second_factor, differ
):
    monkeypatch.chdir(tmp_path)
    campaign = {"params": {"n": list(range(8))}, "profiler": "none", "repeats": 1}
    for shard, factor in enumerate([1, second_factor]):
        sweeper.run({**campaign, "function": lambda n, by=factor: n * by, "shard": f"{shard}/2"}, out=f"part{shard}")
    sweeper.merge("part0", "part1", out="merged")
    assert len(sweeper.table("merged")) == 8
    assert ("differ in more than their points: function" in caplog.text) == differ


@pytest.mark.parametrize("is_swept_before_edit", [True, False])
def test_an_edit_to_an_imported_files_constant_counts_with_no_reload(tmp_path, monkeypatch, is_swept_before_edit):
    def result():
        return sweeper.run({"function": module.work, "params": {"n": [1]}, "profiler": "none", "repeats": 1})["result"]

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.delitem(sys.modules, "edited", raising=False)
    file = tmp_path / "edited.py"
    file.write_text("SCALE = 3\nOFFSET = 0\ndef work(n):\n    return n * SCALE + OFFSET\n")
    module = importlib.import_module("edited")
    if is_swept_before_edit:
        module.OFFSET = 100
        assert result().item() == 103
    file.write_text(file.read_text().replace("3", "50"))
    assert result().item() == (150 if is_swept_before_edit else 50)
