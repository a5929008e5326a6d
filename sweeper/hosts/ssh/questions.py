"""This module decides how ssh asks for a password, a second factor or trust in a new host's key."""

import atexit
import enum
import functools
import os
import shlex
import sys
import tempfile
import threading
from pathlib import Path

from sweeper.hosts.ssh import askpass
from sweeper.hosts.ssh.options import Settings
from sweeper.user_cache import cache_folder

_MAKING_TURN_FILE = threading.Lock()


class Asking(enum.Enum):
    """These are the ways in which a question of ssh's can reach the user."""

    NOBODY = "there is nobody to ask"
    WINDOW = "a program of the user's own asks"
    RELAYED = "askpass.py asks at the terminal"
    DIRECT = "ssh itself asks at the terminal, so hosts must log in one at a time"


def way_of_asking(settings: Settings) -> Asking:
    """Return how ssh will ask its questions about a host."""
    if settings.is_set("BatchMode"):
        return Asking.NOBODY
    if os.environ.get("SSH_ASKPASS_REQUIRE") in ("prefer", "force"):
        return Asking.WINDOW
    if not _has_terminal():
        has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        return Asking.WINDOW if has_display and os.environ.get("SSH_ASKPASS") else Asking.NOBODY
    if sys.platform == "win32" or not settings.can_force_askpass:
        return Asking.DIRECT
    return Asking.RELAYED


def _has_terminal() -> bool:
    try:
        os.close(os.open("CONIN$" if sys.platform == "win32" else askpass.TERMINAL, os.O_RDWR))
    except OSError:
        return False
    return True


def new_folder() -> Path:
    """Make a private folder for the files of one ssh process, where ssh may run a script."""
    temporary = tempfile.gettempdir()
    forbids_programs = sys.platform == "linux" and os.statvfs(temporary).f_flag & os.ST_NOEXEC
    return Path(tempfile.mkdtemp(prefix="sweeper-ssh-", dir=cache_folder() if forbids_programs else temporary))


def _turn_file() -> str:
    """Return the file whose lock is the right to ask at this process's terminal."""
    with _MAKING_TURN_FILE:
        return _make_turn_file()


@functools.cache
def _make_turn_file() -> str:
    descriptor, path = tempfile.mkstemp(prefix="sweeper-ssh-")
    os.close(descriptor)
    atexit.register(Path(path).unlink, missing_ok=True)
    return path


def relay_variables(folder: Path, host_name: str) -> dict[str, str]:
    """Return the variables that send ssh's questions to askpass.py. The ssh of a jump host inherits them."""
    argv = [sys.executable, "-I", "-S", askpass.__file__, _turn_file(), str(folder), host_name]
    script = folder / "askpass"
    script.write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
    script.chmod(0o700)
    return {"SSH_ASKPASS": str(script), "SSH_ASKPASS_REQUIRE": "force"}
