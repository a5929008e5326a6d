"""Reads a condition on the table's rows, as a user types it after --where.

It is an expression as in a campaign, with three conveniences: = for ==, a number with a unit such as 5 ms, and a word
without its quotes.
"""

import re
from collections.abc import Mapping

import pandas as pd

from sweeper.space.expression import Expression
from sweeper.text.quantities import UNITS

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_PERCENT_SIGN = r"%(?! ?[\w(])|%(?= (?:and|or) )"  # before an operand, % is the remainder
_UNIT_WORD = r"[^\W\d]+(?:/s\b)?"
_AMOUNT = rf"(?P<number>{_NUMBER})(?: ?(?P<unit>{_PERCENT_SIGN}|{_UNIT_WORD}))?"
_QUOTED = r"""'[^']*'|"[^"]*\""""
_NAME = r"[^\W\d]\w*"
# Quoted text, names and two-character operators are tokens so that nothing within them is taken for = or a number.
_TOKEN = re.compile(rf"{_QUOTED}|{_NAME}|[<>!=]=|=|{_AMOUNT}")
_COMPARISON_WITH_WORD = re.compile(r"""\s*(?P<name>\w+)\s*(?P<operator>!=|==?)\s*(?P<word>[^=\s'"][^\s'"]*)\s*""")


def parse_condition(text: str, columns: Mapping[str, pd.Series], units: Mapping[str, str]) -> Expression:
    """Return the expression that a condition means, given the table's columns and the units of its metrics."""
    comparison = _COMPARISON_WITH_WORD.fullmatch(text)
    if comparison and _is_text_column(comparison["name"], columns) and comparison["word"] not in columns:
        operator = "!=" if comparison["operator"] == "!=" else "=="
        return Expression.parse(f"{comparison['name']} {operator} {comparison['word']!r}")

    is_in_percent = any(units.get(name) == "%" for name in re.findall(r"\w+", text))
    return Expression.parse(_TOKEN.sub(lambda token: _in_plain_syntax(token, is_in_percent=is_in_percent), text))


def _is_text_column(name: str, columns: Mapping[str, pd.Series]) -> bool:
    return name in columns and columns[name].dtype.kind not in "ifb"


def _in_plain_syntax(token: re.Match[str], *, is_in_percent: bool) -> str:
    """Return a token as a campaign would write it. 50% is 0.5 for a ratio, and 50 for a column that is in percent."""
    if token[0] == "=":
        return "=="
    unit = token["unit"]
    if unit not in UNITS:
        return token[0]
    factor = 0.01 if unit == "%" and not is_in_percent else UNITS[unit][0]
    return f"{float(token['number']) * factor:.15g}"
