"""This module opens a link to a host: it logs in, and installs this sweeper there if the host lacks it."""

import contextlib
import threading
from collections.abc import Iterator

from sweeper.config.hosts_section import Host
from sweeper.hosts.installing import starter
from sweeper.hosts.installing.release import this_release
from sweeper.hosts.link import Link
from sweeper.hosts.ssh.login import Login
from sweeper.hosts.ssh.process import Ssh


@contextlib.contextmanager
def connect(host: Host, stop: threading.Event | None = None) -> Iterator[Link]:
    """Yield a link to this very sweeper on a host. Raise Unreachable where ssh fails.

    Another thread may set `stop` to hang up, even before there is a link to close.
    """
    release = this_release()
    with Ssh(host.name, stop or threading.Event()) as ssh:
        login = Login(ssh, host)
        link = Link(host.name, ssh.requests, ssh.answers, hang_up=ssh.hang_up, why_dropped=ssh.why_dropped)
        login.start_python(starter, release.digest, release.requirements_digest)
        if login.wait_for(starter.READY, starter.MISSING) == starter.MISSING:
            from sweeper.hosts.installing.installer import install  # which is slow to import, and seldom needed

            install(release, login, link)
            login.wait_for(starter.READY)
        yield link
