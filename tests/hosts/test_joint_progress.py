"""These tests read the lines of progress that a run on hosts writes to a log."""

import logging
from types import SimpleNamespace

from sweeper.errors import SweeperError
from sweeper.hosts.joint_progress import JointProgress
from sweeper.planning import progress
from sweeper.planning.progress import Counts


def test_the_time_left_goes_by_what_was_done_since_rejoining_and_by_the_hosts_that_go_on(caplog, monkeypatch):
    caplog.set_level(logging.INFO, "sweeper")
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(progress, "time", clock)
    joint = JointProgress()
    joint.show({"slow": Counts(80, 100, 0, ""), "quick": Counts(95, 100, 0, ""), "dead": None}, answers={})

    clock.monotonic = lambda: 20
    counts = {"slow": Counts(85, 100, 1, ""), "quick": Counts(99, 100, 0, ""), "dead": Counts(0, 100, 0, "")}
    joint.show(counts, answers={"quick": None, "dead": SweeperError("It was killed.")})
    assert caplog.messages == ["185/200, 00:30 left, 1 failed, slow 85/100, quick done"]


def test_a_host_is_given_every_count_however_soon_it_follows_the_last():
    relayed = []
    token = progress.relay.set(relayed.append)
    on_host = progress.Progress()
    progress.relay.reset(token)
    on_host.total = 3
    on_host.show(1, 0)
    on_host.show(2, 0)
    assert [counts.done for counts in relayed] == [1, 2]
