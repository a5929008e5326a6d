"""The quantities that explanations rest on, and how each is worked out from whichever metrics a store has.

In a formula, [name] is a metric, [name %] is a percentage as a fraction, and a bare name is another signal. A term with
? after it counts as 0 where it is absent. For each kernel, the first formula whose terms are there gives the signal.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from sweeper.profilers.vocabulary import Metric, rows_in
from sweeper.space.expression import Expression

SIGNALS = {row[0]: Metric(*row) for row in rows_in(Path(__file__).with_suffix(".csv"))}
SHARED_FORMULAS = Path(__file__).with_name("formulas.csv")
_TERM = re.compile(rf"(?:\[([^]]+?)( %)?\]|\b({'|'.join(SIGNALS)})\b)(\?)?")


@dataclass(frozen=True)
class Term:
    name: str
    is_signal: bool
    is_percentage: bool
    is_optional: bool


@dataclass(frozen=True)
class Formula:
    expression: Expression  # over t0, t1 and so on
    terms: dict[str, Term]


def formulas_in(path: Path) -> list[tuple[str, Formula]]:
    return [(signal, _formula(text)) for signal, text in rows_in(path)]


def _formula(text: str) -> Formula:
    terms: dict[str, Term] = {}

    def name_term(match: re.Match[str]) -> str:
        terms[name := f"t{len(terms)}"] = Term(match[1] or match[3], not match[1], bool(match[2]), bool(match[4]))
        return name

    return Formula(Expression.parse(_TERM.sub(name_term, text)), terms)
