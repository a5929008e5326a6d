"""This module turns the values of a frame into the columns of text that people read."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeper.cli.printing.layout import Column
from sweeper.model import as_text
from sweeper.text.display import printable, scale_for

_Floats = NDArray[np.float64]

# All of these are chosen by eye. Outside the first two, fixed decimals would make a column too wide.
_MIN_FIXED_MAGNITUDE = 1e-4
_MAX_FIXED_MAGNITUDE = 1e12
_MAX_FIXED_REAL_WITHOUT_UNIT = 1e6  # large counts are written out, but not large numbers with a fraction
_MAX_DECIMALS = 6
_ROUNDING_ERROR = 1e-9  # a number with a smaller fraction is whole

_MARKDOWN_SYNTAX = re.compile(r"([\\`*<>|\[\]&~$]|(?<!\w)_|_(?!\w))")  # an underscore within a word is safe


def columns_of(
    frame: pd.DataFrame, units: Mapping[str, str], alike: Sequence[str] = (), *, markdown: bool = False
) -> list[Column]:
    """Return a frame's columns as text. Those in `units` are scaled, and those that are `alike` share one scale."""
    columns = []
    for name in frame:
        is_number = frame[name].dtype.kind in "if"
        heading = name
        if is_number and name in units:
            scaled_together = frame[list(alike) if name in alike else [name]]
            unit, cells = measurement_cells(frame[name], units[name], scaled_together)
            if unit:
                heading = f"{name} ({unit})"
        else:
            cells = _plain_cells(frame[name], markdown=markdown)
        columns.append(Column(heading=escaped(heading, markdown=markdown), cells=cells, is_number=is_number))
    return columns


def escaped(text: str, *, markdown: bool) -> str:
    """Return a heading or a cell in a form that cannot break its table."""
    text = printable(text)
    return _MARKDOWN_SYNTAX.sub(r"\\\1", text) if markdown else text


def measurement_cells(column: pd.Series, base_unit: str, scaled_together: pd.DataFrame) -> tuple[str, list[str]]:
    """Return a unit and the cells in it. All have as many decimals, so that they compare at a glance."""
    magnitudes = np.abs(scaled_together.to_numpy(dtype=float, na_value=np.nan))
    magnitudes = magnitudes[np.isfinite(magnitudes) & (magnitudes != 0)]
    typical = float(np.median(magnitudes)) if len(magnitudes) else 1.0
    divisor, unit = scale_for(typical, base_unit)

    specification = _number_format(magnitudes / divisor, unit)
    values = column.to_numpy(dtype=float, na_value=np.nan) / divisor
    return unit, [format(value, specification) if math.isfinite(value) else "" for value in values.tolist()]


def _number_format(magnitudes: _Floats, unit: str) -> str:
    """Return the format for a column whose values, apart from 0 and those that are missing, have these magnitudes."""
    if not len(magnitudes):
        return ".0f"
    if _needs_exponents(magnitudes, unit):
        return ".4g"
    if not (magnitudes % 1 > _ROUNDING_ERROR).any():
        return ".0f"
    if unit == "%":
        return ".1f"
    significant_digits = 4 if unit else 5
    for_typical = min(_decimals_for(float(np.median(magnitudes)), significant_digits), _MAX_DECIMALS)
    for_smallest = _decimals_for(magnitudes.min(), significant_digits=2)
    return f".{max(for_typical, for_smallest)}f"


def _needs_exponents(magnitudes: _Floats, unit: str) -> bool:
    if magnitudes.min() < _MIN_FIXED_MAGNITUDE or magnitudes.max() >= _MAX_FIXED_MAGNITUDE:
        return True
    return bool(not unit and magnitudes.min() >= _MAX_FIXED_REAL_WITHOUT_UNIT and (magnitudes % 1).any())


def _decimals_for(magnitude: float, significant_digits: int) -> int:
    """Return how many decimals show a number with so many significant digits."""
    leading_digit_place = int(np.floor(np.log10(magnitude)))
    return max(0, significant_digits - 1 - leading_digit_place)


def _plain_cells(column: pd.Series, *, markdown: bool) -> list[str]:
    """Return each value as it is. Each distinct one is converted only once, since a column may be very long."""
    codes, values = pd.factorize(column)
    texts = [escaped(as_text(value), markdown=markdown) for value in values.tolist()]
    texts.append("")  # a missing value has the code -1, which picks this
    return list(np.array(texts, dtype=object)[codes])
