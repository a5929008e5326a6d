"""This module plays the hosts of a store on this machine. Each has a home folder, and its store is its own mirror."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import sweeper
from sweeper.cli import main
from sweeper.config.loading import load_campaign
from sweeper.hosts import edits
from sweeper.hosts.gathering import Delivery, Standing, gather
from sweeper.hosts.orders import order_of
from sweeper.hosts.shipping.shipment import pack
from sweeper.store.folder import Store
from tests.hosts.local_link import local_link

WORKSPACE = "workspace"


class Hosts:
    """This runs study.yaml as `run` with `hosts` does, into the store `out`."""

    def __init__(self, folder, monkeypatch):
        self._folder = folder
        self._monkeypatch = monkeypatch
        self.prepare = {}  # by host, a function that gives this machine that host's GPUs or variables
        self.standings = {}
        self.order = None

    def store_of(self, host):
        return Store(self._folder / host / ".cache/sweeper/guest/workspaces" / WORKSPACE / "store")

    def run(self, names, *overrides, silent=(), others=Standing.CARRIED):
        """Run on the hosts with these names, except the `silent` ones. Those that do not answer stand as `others`."""
        self.ask(names, *overrides, others=others)
        self.gather()
        for host in names:
            if host not in silent:
                self.measure(host, *overrides)
                self.gather()

    def ask(self, names, *overrides, others=Standing.CARRIED):
        campaign = load_campaign("study.yaml", [*overrides, f"hosts=[{','.join(map(repr, names))}]"])
        self.order = json.loads(json.dumps(order_of(campaign, Store("out"), pack(campaign, Store("out")).side_files)))
        self.standings = dict.fromkeys(self.standings, others)

    def measure(self, host, *overrides):
        if Store("out").edits_file.exists():
            with local_link(host, self._folder / host) as link:
                edits.catch_up(link, Store("out"), WORKSPACE)
        files = self.store_of(host).path.with_name("files")
        files.mkdir(parents=True, exist_ok=True)
        for path in Path.cwd().iterdir():
            if path.is_file() and path.name != "launches.txt":
                shutil.copy2(path, files)

        self._monkeypatch.setenv("SWEEPER_TEST_HOST", host)
        self.prepare.get(host, lambda: None)()
        with _working_in(files):
            assert main(["run", "study.yaml", *overrides, "--out", str(self.store_of(host).path)]) in (0, 1)
        self.standings[host] = Standing.CURRENT

    def gather(self):
        deliveries = [Delivery(host, self.store_of(host), standing) for host, standing in self.standings.items()]
        gather(Store("out"), deliveries, self.order)

    def launches(self, host):
        """Return the arguments of each launch on a host since this was last asked."""
        file = self.store_of(host).path.with_name("files") / "launches.txt"
        lines = file.read_text().splitlines() if file.exists() else []
        file.unlink(missing_ok=True)
        return lines


@contextlib.contextmanager
def _working_in(folder):
    before = Path.cwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


def write_study(program, *lines):
    """Write a campaign whose program prints a time of 10 * n on the host a, and of 100 - n on any other.

    $SLOW multiplies that, and $SWEEPER_NOISE adds to it. It fails where $SWEEPER_FAILS is the host's name and n.
    A variable that starts with SWEEPER_ is no input of a launch.
    """
    program(
        '[ "$SWEEPER_TEST_HOST$1" = "$SWEEPER_FAILS" ] && exit 3\n'
        '[ "$SWEEPER_TEST_HOST" = a ] && t=$((10 * $1)) || t=$((100 - $1))\n'
        'echo "t: $((t * ${SLOW:-1} + ${SWEEPER_NOISE:-0}))"; echo KERNEL k $t'
    )
    study = ["command: ./app {n}", "params: {n: [1, 2]}", "repeats: 1", "capture: {t: 't: (.*)'}", "objective: t"]
    Path("study.yaml").write_text("\n".join([*study, *lines, ""]))


def shown(store="out"):
    """Return the time of each point and device that is ranked, and the points and devices that are stale."""
    table = sweeper.table(store)
    is_stale = table["flags"].fillna("").str.contains("stale")
    ranked = table[~is_stale & (table["status"] == "ok")]
    times = dict(zip(zip(ranked["n"], ranked["device"], strict=True), ranked["t"], strict=True))
    return times, set(zip(table.loc[is_stale, "n"], table.loc[is_stale, "device"], strict=True))
