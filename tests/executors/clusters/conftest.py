"""These fixtures give a file's tests the cluster that its fixture `started` has started."""

from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.executors.clusters.every_cluster")


@pytest.fixture(autouse=True)
def cluster(started, monkeypatch):
    with started.in_use(monkeypatch):
        yield started


@pytest.fixture(autouse=True)
def folder_for_notes(here):
    Path("seen").mkdir()
