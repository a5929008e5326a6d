"""Signals are the quantities that explanations rest on. Formulas work each out from whichever metrics a store has.

In a formula, [name] is a metric, [name %] is a percentage as a fraction, and a bare name is another signal. A term with
? after it counts as 0 where it is absent. For each kernel, the first formula whose terms are there gives the signal,
unless it comes to `unknown`.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from sweeper.profilers.vocabulary.metric_names import metrics_in, rows_in
from sweeper.space.expression import Expression

SIGNALS = metrics_in(Path(__file__).with_suffix(".csv"))
SHARED_FORMULAS = Path(__file__).with_name("formulas.csv")

_UNDEFINED = "(0 / 0)"
_METRIC_TERM = r"\[(?P<metric>[^]]+?)(?P<percentage> %)?\]"
_SIGNAL_TERM = rf"\b(?P<signal>{'|'.join(SIGNALS)})\b"
_TERM = re.compile(rf"(?:{_METRIC_TERM}|{_SIGNAL_TERM})(?P<optional>\?)?")


@dataclass(frozen=True)
class Term:
    """A term is a metric, or another signal, that a formula uses."""

    name: str
    is_signal: bool
    is_percentage: bool
    is_optional: bool


@dataclass(frozen=True)
class Formula:
    """A formula is one way to work out a signal."""

    expression: Expression  # its variables are t0, t1 and so on, since a metric's name may hold any character
    terms: dict[str, Term]  # by those variables


def formulas_in(path: Path) -> list[tuple[str, Formula]]:
    """Return each formula in a file with the signal that it gives, in the order in which they are to be tried."""
    return [(row["signal"], _parse_formula(row["formula"])) for row in rows_in(path)]


def _parse_formula(text: str) -> Formula:
    terms: dict[str, Term] = {}

    def variable_for(match: re.Match[str]) -> str:
        variable = f"t{len(terms)}"
        is_signal = bool(match["signal"])
        terms[variable] = Term(
            name=match["signal"] if is_signal else match["metric"],
            is_signal=is_signal,
            is_percentage=bool(match["percentage"]),
            is_optional=bool(match["optional"]),
        )
        return variable

    return Formula(Expression.parse(_TERM.sub(variable_for, text).replace("unknown", _UNDEFINED)), terms)
