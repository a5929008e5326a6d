"""These tests copy a host's store while it changes."""

import os

import pytest

from sweeper.hosts import store_files
from sweeper.hosts.store_files import Piece
from sweeper.hosts.workspace import Workspace


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return Workspace("study").store


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(("name", "content"), [("runs/one.json", None), ("jobs/one/task.log", b"[1,")])
def test_the_beginning_of_a_file_that_has_changed_since_the_listing_is_taken_only_from_a_log(store, name, content):
    write(store / name, "[1]")
    os.utime(store / name, (1, 1))
    entry = store_files.entries_of(store)[name]
    write(store / name, "[1, 2]")
    piece = Piece(name=name, microseconds=entry.microseconds, offset=0, size=entry.size)
    assert store_files.read_pieces("study", [piece]) == [content]


def test_a_jobs_masked_variables_and_all_of_a_build_but_its_log_stay_on_the_host(store):
    for name in ("jobs/one/environment", "jobs/one/task.log", "builds/one/app", "builds/one/build.log"):
        write(store / name, "text")
    _, entries = store_files.listing("study", known_digest="")
    assert set(entries) == {"jobs/one/task.log", "builds/one/build.log"}
