"""This module tells the page's filter what each name stands for, so that it selects the rows that --where does."""

from collections.abc import Collection
from typing import Any

from sweeper.analysis.table.operands import Operand, operands_of
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.report.columns import Column, packed, word_column
from sweeper.text.quantities import UNITS


def filter_data(table: RankedTable, keys_on_page: Collection[str], left_out: Collection[str]) -> dict[str, Any]:
    """Return the names that a condition may use, and the values of those whose column the page does not show.

    `left_out` are the metrics for which the page has no room.
    """
    names = {}
    unshown_columns = []
    for name, operand in operands_of(table).items():
        if operand.key in left_out:
            continue
        factor, shown_unit = operand.shown_scale
        names[name] = {
            "key": operand.key,
            "isText": operand.is_text,
            "unit": operand.unit,
            "shownFactor": factor,
            "shownUnit": shown_unit,
        }
        if operand.key not in keys_on_page:
            unshown_columns.append({"key": operand.key, **_content_of(operand)})
    return {
        "names": names,
        "columns": unshown_columns,
        "leftOut": list(left_out),
        "units": {name: factor for name, (factor, _) in UNITS.items()},
    }


def _content_of(operand: Operand) -> Column:
    if operand.values.isna().all():  # so that an empty column takes no room
        return {"levels": [], "codes": []}
    return word_column(operand.comparable_values) if operand.is_text else {"packed": packed(operand.comparable_values)}
