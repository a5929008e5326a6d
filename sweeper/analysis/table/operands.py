"""Says what each name in a condition or a sort stands for. --where and the report's filter both go by this."""

import contextlib
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from sweeper.analysis.table.wide_table import LEADING_COLUMNS, TRAILING_COLUMNS, Table
from sweeper.errors import SweeperError
from sweeper.records.headings import as_identifier
from sweeper.space.expression import Expression
from sweeper.text.display import Scale, scale_for


@dataclass(frozen=True)
class Operand:
    """An operand is a column of the table, as a condition sees it."""

    key: str  # the column's name in the table's frame, or a summary's heading
    values: pd.Series
    unit: str = ""

    @cached_property
    def comparable_values(self) -> pd.Series:
        """Return the values in a type of NumPy's. Absent text is empty, so flags != 'outlier' holds with no flags."""
        values = self.values
        holds_truth_values = values.dtype.kind != "f" and pd.api.types.infer_dtype(values) == "boolean"
        if values.dtype == "Int64" or (holds_truth_values and values.dtype != bool):
            return values.astype(float)
        if values.dtype.kind in "ifb":
            return values
        return values.astype(object).fillna("")

    @property
    def is_text(self) -> bool:
        return self.comparable_values.dtype.kind not in "ifb"

    @property
    def shown_scale(self) -> Scale:
        """Return the divisor and the unit with which a table shows these values to people."""
        if self.is_text or self.values.isna().all():
            return 1.0, self.unit
        return scale_for(self.comparable_values.abs().median(), self.unit)


def operands_of(table: Table) -> dict[str, Operand]:
    """Return the names that a condition or a sort may use. Where two things have one name, the user's own has it."""
    units = table.all_units
    operands = {}
    for name, values in table.summaries.items():
        heading = table.summary_column(name)
        operands[heading] = Operand(heading, values, units.get(heading, ""))

    columns = {name: name for name in (*LEADING_COLUMNS, *TRAILING_COLUMNS, *table.units)}
    columns |= {heading: column for column, heading in table.headings.items()}
    columns |= {as_identifier(key): table.parameters[key] for key in table.record_keys}  # a key may have spaces
    columns |= table.derived | table.parameters
    for name, column in columns.items():
        operands[name] = Operand(column, table.frame[column], table.units.get(column, ""))

    for name in table.goal.derive.keys() - operands.keys():  # these have no column of their own
        with contextlib.suppress(SweeperError):  # a formula may not suit the values, which leaves its name unknown
            values = table.evaluate(Expression.parse(table.goal.derive[name]), table.frame)
            operands[name] = Operand(name, pd.Series(values, table.frame.index))
    return operands
