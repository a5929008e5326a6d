"""This is a small campaign for tests on real hosts. Each host notes its launches, and can be made to wait in one."""

from pathlib import Path

import sweeper
from tests.slurm import wait_until

A100 = [{"name": "A100", "cc": [8, 0]}]
H100 = [{"name": "H100", "cc": [9, 0]}]

# It notes each launch in the host's home. There, the file `hold-N` keeps the point N waiting.
APP = """#!/bin/sh
echo "$1" >> "$HOME/launches"
while [ -e "$HOME/hold-$1" ]; do sleep 0.05; done
read factor < factor
echo "cost=$(( $1 * factor * ${SPEED:-1} ))"
echo "KERNEL work $(( $1 * factor * ${SPEED:-1} ))000"
"""
STUDY = """
command: ./app {n}
params: {n: [1, 2, 3]}
capture: {cost: 'cost=(\\d+)'}
objective: cost
profiler: none
seed: 1
"""


def write_study():
    Path("app").write_text(APP)
    Path("app").chmod(0o755)
    Path("factor").write_text("10\n")
    Path("study.yaml").write_text(STUDY)


def launches_on(host):
    ledger = host.home / "launches"
    return sorted(map(int, ledger.read_text().split())) if ledger.exists() else []


def costs(store="outputs/study"):
    """Return the ranked costs by device and point."""
    table = sweeper.table(store)
    live = table[~table["flags"].fillna("").str.contains("stale")]
    return {(row["device"], row["n"]): row["cost"] for row in live.to_dict("records")}


def hold_last_point(host):
    """Have a host wait within the launch of n=3, which is the last in the order that the seed gives."""
    (host.home / "hold-3").touch()


def release(host):
    (host.home / "hold-3").unlink()


def wait_for_hold(host):
    wait_until(lambda: 3 in launches_on(host), "the launch that waits")
