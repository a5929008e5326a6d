import itertools
import math

import numpy as np
import pytest

from sweeper import SweeperError
from sweeper.space import space
from sweeper.space.expression import Expression
from sweeper.space.space import enumerate_space


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("ceil(7 / 2) + 7 // 2 + 7 % 4", 10),
        ("2 ** 62 + 1", 2**62 + 1),
        ("2 ** 64", 2.0**64),
        ("1 << 4 | 1", 17),
        ("1 < 2 <= 2 and not 3 in [1, 2]", True),
        ("max(1, 5, 3) if 'a' == 'a' else 1 / 0", 5),
        ("0 != 0 and 1 / 0 > 1", False),
        ("1 / 0", None),
    ],
)
def test_arithmetic(text, value):
    assert Expression.parse(text).value({}) == value


@pytest.mark.parametrize(
    "text", ["a.b", "a[0]", "open('f')", "lambda: 1", "[x for x in y]", "a = 1", "2 ^ 3", "-" * 500 + "1"]
)
def test_anything_but_arithmetic_is_refused(text):
    with pytest.raises(SweeperError):
        Expression.parse(text)


@pytest.mark.parametrize("block", [7, 1 << 21])
def test_the_space_is_the_filtered_product_in_order(monkeypatch, block):
    monkeypatch.setattr(space, "_BLOCK", block)
    axes = {"a": [0, 1, 2, 3, 4], "one": [9], "b": [1, 2, 3], "c": ["x", "y"]}
    where = map(Expression.parse, ["a != 0", "d >= 2 or c == 'y'"])
    found = enumerate_space(
        [{name: values} for name, values in axes.items()], {"d": Expression.parse("ceil(b / a)")}, list(where)
    )
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    expected = [p for p in points if p["a"] and (math.ceil(p["b"] / p["a"]) >= 2 or p["c"] == "y")]
    everything = np.arange(len(found))
    assert [found.columns(everything)[name] for name in axes] == [[p[name] for p in expected] for name in axes]
    assert found.columns(everything)["d"] == [math.ceil(p["b"] / p["a"]) for p in expected]
    assert (found.excluded, found.excluded_by["a != 0"], list(found.locate(points))) == (
        30 - len(expected),
        6,
        [expected.index(point) if point in expected else -1 for point in points],
    )


def test_ten_million_combinations_give_the_known_count():
    axes = {
        "bx": range(8, 257, 8),
        "by": range(1, 33),
        "tx": range(1, 9),
        "ty": range(1, 9),
        "unroll": [1, 2, 4, 8],
        "vec": [1, 2, 4, 8],
        "grid": range(1, 11),
    }
    where = ["32 <= bx * by <= 1024", "(bx * by) % 32 == 0", "bx * tx * by * ty * 4 <= 49152", "tx % vec == 0"]
    assert (
        len(
            enumerate_space(
                [{name: list(values)} for name, values in axes.items()], {}, [*map(Expression.parse, where)]
            )
        )
        == 550_880
    )
