"""These tests reach a real sshd through the real ssh."""

import os

from sweeper.config.hosts_section import Host
from sweeper.hosts.connecting import connect


def test_a_call_runs_on_the_host_with_its_own_home(ssh_hosts):
    box = ssh_hosts.add("box")
    with connect(Host("box")) as link:
        assert link.call(os.getenv, "HOME") == str(box.home)
