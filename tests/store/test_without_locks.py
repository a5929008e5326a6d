"""A store can be used on a file system whose locks do not work."""

import errno
import fcntl
import os
import platform
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import sweeper
from sweeper.errors import SweeperError
from sweeper.store import locks
from sweeper.store.claims import claim
from sweeper.store.folder import Store

# This script claims a store as if on the node that it is given, and ends without releasing it.
KILLED_RUN = """
import errno, fcntl, os, platform, socket, sys
from pathlib import Path

def refuse(*_):
    raise OSError(errno.ENOSYS, "")

fcntl.flock = refuse
platform.node = socket.gethostname = lambda: sys.argv[1]
from sweeper.store.claims import claim
from sweeper.store.folder import Store

with claim(Store(Path("o")), None):
    os._exit(0)
"""


@pytest.fixture
def no_locks(monkeypatch):
    """Return a function that makes every lock fail with some errno."""

    def fail_with(number):
        def refuse(*_):
            raise OSError(number, os.strerror(number))

        monkeypatch.setattr(fcntl, "flock", refuse)

    return fail_with


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], ids=errno.errorcode.get)
def test_runs_and_edits_work_and_the_true_cause_is_named(cli, no_locks, number):
    no_locks(number)
    for values in ("1,2", "3"):
        warnings = cli("run", f"params.n={values}", "--out", "o", "--", "true", "{n}").err
        assert f"without locks ({os.strerror(number)})" in warnings
        assert "Make room" not in warnings
        assert "left in use" not in warnings
    cli("edit", "o", "--add", "t=1", "-y")
    assert sweeper.table("o")[["n", "t"]].to_numpy().tolist() == [[1, 1], [2, 1], [3, 1]]


@pytest.mark.parametrize("node", ["another-node", platform.node()], ids=["elsewhere", "here"])
def test_a_killed_run_does_not_block_the_store(cli, no_locks, node):
    subprocess.run([sys.executable, "-c", KILLED_RUN, node], check=True)
    no_locks(errno.ENOSYS)
    warnings = cli("run", "--out", "o", "--", "true").err
    assert "1 done" in warnings
    assert ("left in use" in warnings) == (node == "another-node")


def test_a_living_run_on_this_machine_still_refuses_all_but_its_fellow_shards(no_locks):
    no_locks(errno.ENOLCK)
    store = Store(Path("o"))
    with claim(store, (0, 2)), claim(store, (1, 2)):
        for shard in (None, (0, 2), (0, 3)):
            with pytest.raises(SweeperError, match=f"in use by shard ./2 of a run: process {os.getpid()}"):
                claim(store, shard).__enter__()


def test_a_lease_keeps_others_waiting_and_an_abandoned_one_is_taken_over(no_locks, monkeypatch):
    no_locks(errno.ENOLCK)
    order = []

    def second():
        with locks.exclusive(Path("x.lock")):
            order.append("second")

    with locks.exclusive(Path("x.lock")):
        thread = threading.Thread(target=second)
        thread.start()
        thread.join(0.2)
        order.append("first")
    thread.join()
    Path("x.lease").touch()
    monkeypatch.setattr(locks, "ABANDONED_SECONDS", 0)
    second()
    assert order == ["first", "second", "second"]
