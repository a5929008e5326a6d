"""This module offers what `explain` has found as columns, so that a condition or a sort can name them."""

from sweeper.analysis.table.operands import Operand
from sweeper.analysis.why.kernels import Kernels

CAUSE_COLUMN = "held_back_by"
LIMITER_COLUMN = "limiter"


def explained_operands(kernels: Kernels) -> dict[str, Operand]:
    """Return each row's leading cause, and what limits its occupancy."""
    rows = kernels.table.frame.index
    columns = {CAUSE_COLUMN: kernels.leading_cause, LIMITER_COLUMN: kernels.evidence.limiter}
    return {name: Operand(name, values.astype(object).reindex(rows)) for name, values in columns.items()}
