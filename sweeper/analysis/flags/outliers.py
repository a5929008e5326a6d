"""Finds the points with a repeat whose objective is far from the others. It is reported, and never dropped."""

import pandas as pd

from sweeper.analysis.ranking import objective
from sweeper.analysis.table.wide_table import Table

# The three limits are judgements. They are strict, so that ordinary noise seldom raises the flag.
_MIN_REPEATS = 5  # fewer say too little of the noise
_MIN_STANDARD_DEVIATIONS = 5
_MIN_FRACTION_OF_MEDIAN = 0.1  # where repeats barely vary, even a trifle is many standard deviations

_STANDARD_DEVIATION_PER_MAD = 1.4826  # for a normal distribution; MAD is the median absolute deviation


def points_with_outliers(table: Table) -> pd.Series:
    """Return the number of the point of each repeat that is an outlier."""
    if table.repeats["repeat"].nunique() < _MIN_REPEATS:
        return table.kernels.point[:0]
    repeats = objective.of_points(table)
    repeats = repeats[repeats.groupby("row")["value"].transform("size") >= _MIN_REPEATS]

    median = repeats.groupby("row")["value"].transform("median")
    distance = (repeats["value"] - median).abs()
    standard_deviation = _STANDARD_DEVIATION_PER_MAD * distance.groupby(repeats["row"]).transform("median")
    is_beyond_noise = distance > _MIN_STANDARD_DEVIATIONS * standard_deviation
    is_large = distance > _MIN_FRACTION_OF_MEDIAN * median.abs()
    return table.kernels.point[repeats["row"][is_beyond_noise & is_large]]
