"""In a frame, a parameter's column is called `parameter:NAME`, and a derived value's `derived:NAME`.

Code adds working columns to its frames, and a user may have chosen any of their names. But no working column has a
colon in its name, so the two cannot clash. The stored names are changed as rows become a frame, and back for users.
"""

import pandas as pd
import pyarrow as pa

from sweeper.store.layout import Layout, column_of
from sweeper.store.record import DERIVED, PARAMETER


def parameter_column(name: str) -> str:
    """Return the column that a parameter has in a frame."""
    return PARAMETER + name


def derived_column(name: str) -> str:
    """Return the column that a derived value has in a frame."""
    return DERIVED + name


def is_of_point(column: str) -> bool:
    """Return whether a name is of the kind that the columns of parameters and derived values have."""
    return column.startswith((PARAMETER, DERIVED))


def with_frame_names(rows: pa.Table, layout: Layout) -> pa.Table:
    """Return stored rows with their parameters' columns named as a frame has them."""
    new_names = {column_of(name): parameter_column(name) for name in layout.parameters}
    return rows.rename_columns([new_names.get(column, column) for column in rows.schema.names])


def with_stored_names(rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Return a frame of long rows with its parameters' columns named as the store has them."""
    return rows.rename(columns={parameter_column(name): column_of(name) for name in layout.parameters})
