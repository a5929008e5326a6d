"""Expressions give what Python would, and a space is the product of its axes that the conditions allow."""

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
def test_an_expression_has_pythons_value_or_none_where_it_is_undefined(text, value):
    assert Expression.parse(text).value({}) == value


@pytest.mark.parametrize(
    "text", ["(a).b", "a[0]", "open('f')", "lambda: 1", "[x for x in y]", "a = 1", "2 ^ 3", "-" * 500 + "1"]
)
def test_anything_but_arithmetic_is_refused(text):
    with pytest.raises(SweeperError):
        Expression.parse(text)


def as_axes(parameters):
    return [{name: list(values)} for name, values in parameters.items()]


@pytest.mark.parametrize("box_combinations", [7, 1 << 21])
def test_the_space_is_the_filtered_product_in_order(monkeypatch, box_combinations):
    monkeypatch.setattr(space, "_BOX_COMBINATIONS", box_combinations)
    parameters = {"a": [0, 1, 2, 3, 4], "one": [9], "b": [1, 2, 3], "c": ["x", "y"]}
    derive = {"d": Expression.parse("ceil(b / a)")}
    where = [Expression.parse("a != 0"), Expression.parse("d >= 2 or c == 'y'")]
    enumerated = enumerate_space(as_axes(parameters), derive, where)

    product = [dict(zip(parameters, values, strict=True)) for values in itertools.product(*parameters.values())]
    expected = [point for point in product if point["a"] and (point["b"] > point["a"] or point["c"] == "y")]
    columns = enumerated.columns(np.arange(len(enumerated)))
    for name in parameters:
        assert columns[name] == [point[name] for point in expected]
    assert columns["d"] == [math.ceil(point["b"] / point["a"]) for point in expected]
    assert enumerated.excluded == 30 - len(expected)
    assert enumerated.excluded_by["a != 0"] == 6
    assert list(enumerated.locate(product)) == [expected.index(point) if point in expected else -1 for point in product]


def test_ten_million_combinations_give_the_known_count():
    parameters = {
        "bx": range(8, 257, 8),
        "by": range(1, 33),
        "tx": range(1, 9),
        "ty": range(1, 9),
        "unroll": [1, 2, 4, 8],
        "vec": [1, 2, 4, 8],
        "grid": range(1, 11),
    }
    where = ["32 <= bx * by <= 1024", "(bx * by) % 32 == 0", "bx * tx * by * ty * 4 <= 49152", "tx % vec == 0"]
    assert len(enumerate_space(as_axes(parameters), {}, list(map(Expression.parse, where)))) == 550_880
