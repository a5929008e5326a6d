"""This module reads spaces in which every point was measured, so that a search can be replayed with no GPU.

A space is a frame with a row for each point. It has a column for each parameter, and then `time_ms` and `status`. The
time of a point that failed is NaN.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from sweeper.space.surrogate import Axes


def read_spaces() -> dict[str, pd.DataFrame]:
    """Return the spaces in SWEEPER_CORPUS, by the name of their kernel. There are none if the variable is not set."""
    corpus = os.environ.get("SWEEPER_CORPUS")
    if corpus is None:
        return {}
    paths = sorted(Path(corpus, "spaces").glob("*.csv.gz"))
    return {path.name.partition("_")[0]: pd.read_csv(path) for path in paths}


def parameters_of(space: pd.DataFrame) -> list[str]:
    """Return the names of all the columns but the time and the status."""
    return list(space.columns[:-2])


def axes_of(space: pd.DataFrame) -> Axes:
    """Return each parameter's distinct values, with the position among them of each point's value."""
    axes = []
    for parameter in parameters_of(space):
        values, positions = np.unique(space[parameter], return_inverse=True)
        axes.append((values.tolist(), positions))
    return axes
