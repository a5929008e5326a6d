"""The arrays that a function returns are saved by name, whichever library they are of."""

from collections import namedtuple
from dataclasses import make_dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from sweeper.process.returned_arrays import save_arrays

VALUES = np.arange(3.0)


def torch_like(element_size):
    """Return an object with the methods of a PyTorch tensor on a GPU. One of 2 bytes has no NumPy type."""
    wide = SimpleNamespace(numpy=lambda force: VALUES)
    tensor = SimpleNamespace(shape=(3,), detach=None, is_floating_point=lambda: True, float=lambda: wide)
    tensor.element_size = lambda: element_size
    if element_size > 2:
        tensor.numpy = wide.numpy
    return tensor


CUPY_LIKE = SimpleNamespace(shape=(3,), __cuda_array_interface__={}, get=lambda: VALUES)
NUMBA_LIKE = SimpleNamespace(shape=(3,), __cuda_array_interface__={}, copy_to_host=lambda: VALUES)


@pytest.mark.parametrize(
    ("returned", "names"),
    [
        (torch_like(2), ["result"]),
        (torch_like(4), ["result"]),
        (CUPY_LIKE, ["result"]),
        (NUMBA_LIKE, ["result"]),
        ([0, 1, 2], ["result"]),
        ([VALUES, CUPY_LIKE], ["result_0", "result_1"]),
        ([{"w": VALUES}, (VALUES, [0, 1, 2])], ["result_0_w", "result_1_0", "result_1_1"]),
        (np.array([VALUES, None], dtype=object), ["result_0"]),
        ((1.5, VALUES), ["result_1"]),
        ({"file": VALUES, "seconds": 2, "notes": ["a"], "more": {"y": VALUES}}, ["file", "more_y"]),
        (namedtuple("Out", "x time")(VALUES, np.float32(1)), ["x"]),
        ({"a": VALUES, "b": make_dataclass("Out", ["x", "time"])(VALUES, 1.5)}, ["a", "b_x"]),
        (np.rec.fromarrays([VALUES, VALUES], names="x,y"), ["result_x", "result_y"]),
        (pd.DataFrame({"x": VALUES, "word": list("abc")}), ["result_x"]),
        ({"a": {"b": VALUES}, "a_b": VALUES}, ["a_b", "a_b'"]),
    ],
)
def test_arrays_are_saved_and_the_numbers_beside_them_are_not(returned, names):
    save_arrays(returned, Path("saved"))
    with np.load("saved") as saved:
        assert {name: saved[name].tolist() for name in saved} == {name: [0, 1, 2] for name in names}


@pytest.mark.parametrize("returned", [None, "text", {}, {"seconds": 1}])
def test_nothing_is_saved_of_a_value_with_no_array(returned):
    save_arrays(returned, Path("saved"))
    assert not Path("saved").exists()


@pytest.mark.parametrize("value", [SimpleNamespace(x=VALUES), {1.0, 2.0}, b"\x01\x02", iter(VALUES)])
def test_a_value_that_cannot_be_compared_is_never_passed_over(value):
    with pytest.raises(TypeError, match="verify cannot compare hidden, which is of the type"):
        save_arrays({"plain": VALUES, "hidden": value}, Path("saved"))
