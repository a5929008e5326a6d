"""This module gives a link to a process on this machine with a home folder of its own, for tests that need no ssh."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from sweeper.hosts.link import Link

CHECKOUT = Path(__file__).parents[2]


@contextlib.contextmanager
def local_link(name, home, **variables):
    home.mkdir(parents=True, exist_ok=True)
    environment = {"PYTHONPATH": str(CHECKOUT), **os.environ, "HOME": str(home), **variables}
    environment.pop("XDG_CACHE_HOME", None)
    argv = [sys.executable, "-m", "sweeper.hosts.serving"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=home, env=environment) as process:
        yield Link(name, process.stdin, process.stdout)
