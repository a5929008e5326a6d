"""A time that a library's interpreter has taken on the CPU is never passed off as a GPU's."""

import importlib.util
from pathlib import Path

import pytest

import sweeper
from tests.conftest import require

pytestmark = pytest.mark.jit

TRITON = """
import triton

@triton.jit
def nothing():
    pass

def work():
    if triton.knobs.runtime.interpret:
        nothing[(1,)]()
"""
NUMBA = """
from numba import config, cuda

def work():
    if config.ENABLE_CUDASIM:
        cuda.jit(lambda: None)[1, 1]()
"""


@pytest.fixture(autouse=True)
def libraries():
    require(importlib.util.find_spec("triton") and importlib.util.find_spec("numba"), "Triton with Numba")


def flags_of(source, variable, value):
    Path("work.py").write_text(source)
    campaign = {"function": "work.py:work", "profiler": "none", "repeats": 1, "env": {variable: value}}
    table = sweeper.run(campaign, out="o")
    assert table["status"].tolist() == ["ok"]
    return table["flags"].fillna("").item()


@pytest.mark.parametrize(
    ("source", "variable", "yes"),
    [(TRITON, "TRITON_INTERPRET", "True"), (NUMBA, "NUMBA_ENABLE_CUDASIM", "1")],
    ids=["triton", "numba"],
)
def test_beside_a_gpu_it_is_flagged_until_it_is_turned_off(cli, machine, source, variable, yes):
    machine()
    assert flags_of(source, variable, yes) == "interpreted"
    for command in ("show", "best"):
        result = cli(command, "o")
        assert "their times say nothing about the GPU" in " ".join((result.out + result.err).split())
    assert flags_of(source, variable, "0") == ""


def test_with_no_gpu_the_device_says_enough():
    assert flags_of(TRITON, "TRITON_INTERPRET", "1") == ""


def test_the_variable_means_nothing_to_a_function_that_has_no_triton(machine):
    machine()
    assert flags_of("def work(): pass", "TRITON_INTERPRET", "1") == ""
