"""These are the sample logs that the parsers' tests share, and the ways in which those tests read them."""

import tempfile
from pathlib import Path

import pytest

import sweeper

FIXTURES = Path(__file__).parents[1] / "fixtures"
ALTERED = FIXTURES / "altered"
LOGS = {path.name: path.read_text() for path in sorted((FIXTURES / "logs").iterdir())}


def read(content, **options):
    """Return the rows of a log that is given as text or bytes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return sweeper.read_log(path, **options)


def values(rows):
    """Return each mean by its kind, name, metric and shape, so that two readings can be compared."""
    means = {}
    for row in rows.dropna(subset="mean").itertuples():
        shape = row.shape if isinstance(row.shape, str) else None
        means[row.kind, row.name, row.metric, shape] = round(row.mean, 12)
    return means


def kernel_durations(rows):
    return rows.query("kind == 'kernel' and metric == 'duration'")


def times(rows):
    """Return the number of calls and the mean time of each kernel, by its name without arguments."""
    timed = kernel_durations(rows).itertuples()
    return {row.name.partition("(")[0]: (row.count, pytest.approx(row.mean)) for row in timed}
