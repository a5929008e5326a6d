"""These fixtures give a test a campaign's folder, and a host with a home folder of its own."""

import logging
import os
import subprocess
from pathlib import Path

import pytest

from sweeper.config.loading import load_campaign
from sweeper.hosts.shipping.campaigns import for_host, load_on_host
from sweeper.hosts.shipping.sending import send
from sweeper.hosts.shipping.shipment import pack
from sweeper.hosts.workspace import Workspace
from sweeper.runner import run_campaign
from sweeper.store.folder import Store


@pytest.fixture(autouse=True)
def own_homes(tmp_path, monkeypatch, caplog):
    """Keep the tests from the user's git settings and cache. The host's cache has a name that needs quoting."""
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home/.config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "the host's" / ".cache"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    caplog.set_level(logging.INFO, logger="sweeper")


@pytest.fixture
def write():
    """Return a function that writes files, given by their paths. One that starts with #! may be run."""

    def write_files(files):
        for name, content in files.items():
            path = Path(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(os.fsencode(content))
            if path.read_bytes().startswith(b"#!"):
                path.chmod(0o755)

    return write_files


@pytest.fixture
def git(real):
    """Return a function that runs git."""
    return lambda *words: subprocess.run([real("git"), *words], check=True, capture_output=True)


class DirectLink:
    """This link calls each function in the test's own process, and notes its name."""

    host_name = "box"

    def __init__(self):
        self.calls = []

    def call(self, function, *arguments, **keywords):
        self.calls.append(function.__name__)
        return function(*arguments, **keywords)


class Host:
    """This is one workspace of a host, to which a test sends campaigns."""

    def __init__(self, name):
        self.name = name
        self.workspace = Workspace(name)
        self.files = self.workspace.files
        self.link = DirectLink()

    def send(self, *words, campaign=None, store="outputs/study", **options):
        self.campaign = campaign or load_campaign(None, ["command=true", *words])
        self.shipment = pack(self.campaign, Store(store))
        self.link.calls = []
        send(self.link, self.shipment, self.name, **options)
        return self.listing()

    def listing(self):
        """Return the paths of its files and links."""
        paths = [path for path in self.files.rglob("*") if path.is_symlink() or not path.is_dir()]
        return {path.relative_to(self.files).as_posix() for path in paths}

    def load(self, campaign, **options):
        self.send(campaign=campaign, **options)
        return load_on_host(for_host(campaign, self.shipment), self.workspace)

    def run(self, campaign, **options):
        """Run a campaign there, and return the rows that count."""
        outcome = run_campaign(self.load(campaign, **options), self.workspace.store)
        assert (outcome.status.failed, outcome.status.pending) == (0, 0), outcome.current.live_entries[
            "message"
        ].tolist()
        return outcome.current


@pytest.fixture
def host(own_homes):
    return Host("first")


@pytest.fixture
def other_workspace(own_homes):
    return Host("second")
