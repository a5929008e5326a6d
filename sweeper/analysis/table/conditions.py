"""Reads a condition on the table's rows, as a user types it after --where.

It is an expression as in a campaign, with four conveniences: = for ==, a number with a unit such as 5 ms, a word
without its quotes, and conditions side by side with no `and`. The report's filter, in report/scripts/condition.js,
reads the same language.
"""

import keyword
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sweeper.analysis.table.operands import Operand
from sweeper.space.expression import Expression
from sweeper.space.names import NAME
from sweeper.text.quantities import UNITS

_NUMBER = r"0[xX][0-9a-fA-F]+|(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_QUOTED = r"""'[^']*'|"[^"]*\""""
_TOKEN = re.compile(rf"(?P<space>\s*)(?P<text>{_QUOTED}|(?P<name>{NAME})|(?P<number>{_NUMBER})|[<>!=]=|<<|>>|\S)")
_PERCENT_SIGN = r"%(?! ?[\w(])|%(?= (?:and|or|if|else) )"  # before an operand, % is the remainder
_UNIT = re.compile(rf"(?P<space> ?)(?P<unit>{_PERCENT_SIGN}|[^\W\d]+(?:/s\b)?(?![\w.]))(?P<comparison>(?= *[<>!=]))?")
_COMPARISON_WITH_WORD = re.compile(r"""\s*(?P<name>[\w.]+)\s*(?P<operator>!=|==?)\s*(?P<word>[^=\s'"][^\s'"]*)\s*""")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_ARITHMETIC = ("+", "-", "*", "/", "%", "<<", ">>", "&", "|")


@dataclass(frozen=True)
class _Token:
    """A token is one name, number, quoted text or sign of a condition."""

    text: str
    space: str = " "  # what comes before it
    is_name: bool = False
    is_number: bool = False
    unit: str | None = None  # of a number

    @property
    def ends_operand(self) -> bool:
        if self.is_name:
            return not keyword.iskeyword(self.text) or self.text in ("True", "False")
        return self.is_number or self.text[-1] in "'\")]"


def parse_condition(text: str, operands: Mapping[str, Operand]) -> Expression:
    """Return the expression that a condition means, given what its names may stand for."""
    comparison = _COMPARISON_WITH_WORD.fullmatch(text)
    if comparison and _is_text_column(comparison["name"], operands) and comparison["word"] not in operands:
        operator = "!=" if comparison["operator"] == "!=" else "=="
        return Expression.parse(f"{comparison['name']} {operator} {comparison['word']!r}")

    words = []
    for clause in _clauses(_tokens(text, operands)):
        is_in_percent = any(token.text in operands and operands[token.text].unit == "%" for token in clause)
        words += [token.space + _in_plain_syntax(token, is_in_percent=is_in_percent) for token in clause]
    return Expression.parse("".join(words))


def unit_hints(text: str, operands: Mapping[str, Operand], *, found_rows: bool) -> list[str]:
    """Return a sentence on each number with no unit that seems to be meant in the unit which the table shows.

    A fraction above 1 is always suspect. Other numbers are so only if the condition has found no rows.
    """
    hints = []
    for name, number in _compared_with_bare_numbers(_tokens(text, operands), operands):
        operand = operands[name]
        factor, shown_unit = operand.shown_scale
        if factor == 1:
            continue
        amount = _as_number(number)
        is_out_of_reach = amount > operand.values.max() if factor < 1 else 0 < amount < operand.values.min()
        if is_out_of_reach and operand.unit == "ratio" and amount > 1:
            hints.append(f"{name} is a fraction, so {number} means {100 * amount:.15g}%. Did you mean {number}%?")
        elif is_out_of_reach and operand.unit != "ratio" and not found_rows:
            meaning = f"With no unit, {name} is compared with {number} {operand.unit}."
            hints.append(f"{meaning} Did you mean {number} {shown_unit}?")
    return hints


def _is_text_column(name: str, operands: Mapping[str, Operand]) -> bool:
    return name in operands and operands[name].is_text


def _tokens(text: str, operands: Mapping[str, Operand]) -> list[_Token]:
    """Return a condition's tokens, with quotes round each bare word and an `and` between conditions side by side."""
    tokens: list[_Token] = []
    for token in _tokens_as_typed(text, operands):
        is_column = token.is_name and token.text in operands
        is_compared_with_text = (
            len(tokens) > 1 and tokens[-1].text in _COMPARISONS and _is_text_column(tokens[-2].text, operands)
        )
        if token.is_name and not is_column and is_compared_with_text:
            tokens.append(_Token(repr(token.text), token.space))
        elif is_column and token.space and tokens and tokens[-1].ends_operand:
            tokens += [_Token("and", is_name=True), token]
        else:
            tokens.append(token)
    return tokens


def _tokens_as_typed(text: str, operands: Mapping[str, Operand]) -> Iterator[_Token]:
    match = _TOKEN.match(text)
    while match:
        end = match.end()
        unit = _UNIT.match(text, end) if match["number"] else None
        if unit and not _is_unit(unit, operands):
            unit = None
        yield _Token(
            text="==" if match["text"] == "=" else match["text"],
            space=match["space"],
            is_name=bool(match["name"]),
            is_number=bool(match["number"]),
            unit=unit["unit"] if unit else None,
        )
        match = _TOKEN.match(text, unit.end() if unit else end)


def _is_unit(candidate: re.Match[str], operands: Mapping[str, Operand]) -> bool:
    """Return whether what follows a number is its unit. In "n=4 s=2", the s is a column and not seconds."""
    starts_condition = candidate["space"] and candidate["unit"] in operands and candidate["comparison"] is not None
    return candidate["unit"] in UNITS and not starts_condition


def _clauses(tokens: list[_Token]) -> list[list[_Token]]:
    """Return the tokens in groups, with a new one at each `and` and `or`."""
    clauses: list[list[_Token]] = [[]]
    for token in tokens:
        if token.text in ("and", "or"):
            clauses.append([])
        clauses[-1].append(token)
    return clauses


def _in_plain_syntax(token: _Token, *, is_in_percent: bool) -> str:
    """Return a token as a campaign would write it. 50% is 0.5 for a ratio, and 50 for a column that is in percent."""
    if token.unit is None:
        return token.text
    factor = 0.01 if token.unit == "%" and not is_in_percent else UNITS[token.unit][0]
    return f"{_as_number(token.text) * factor:.15g}"


def _as_number(text: str) -> float:
    return float.fromhex(text) if "x" in text.lower() else float(text)


def _compared_with_bare_numbers(tokens: list[_Token], operands: Mapping[str, Operand]) -> Iterator[tuple[str, str]]:
    """Yield each column that is compared directly with a number which has no unit, and that number."""
    for position in range(1, len(tokens) - 1):
        neighbours = [*tokens[max(0, position - 2) : position - 1], *tokens[position + 2 : position + 3]]
        if tokens[position].text not in _COMPARISONS or any(token.text in _ARITHMETIC for token in neighbours):
            continue
        sides = (tokens[position - 1], tokens[position + 1])
        for column, number in (sides, sides[::-1]):
            if column.text in operands and number.is_number and number.unit is None:
                yield column.text, number.text
