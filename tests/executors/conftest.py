"""This fixture keeps the quick tests of schedulers away from any real one."""

import os
from pathlib import Path

import pytest

COMMANDS = ("qsub", "qstat", "qdel", "qconf", "qalter", "bsub", "bjobs", "bkill", "bparams", "squeue", "scontrol")


@pytest.fixture
def commands(program, monkeypatch):
    """Put silent commands in front of any real scheduler's, and return a function that rewrites one."""
    Path("bin").mkdir()
    monkeypatch.setenv("PATH", f"{Path.cwd()}/bin:{os.environ['PATH']}")

    def write(name, body):
        program(body, f"bin/{name}")

    for name in COMMANDS:
        write(name, "")
    return write
