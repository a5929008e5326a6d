"""These tests answer ssh's questions at a terminal, while several hosts log in at once."""

import contextlib
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import termios

import psutil
import pytest

from tests.slurm import wait_until

PASSPHRASE = "open sesame"
CONNECT_TO_ALL = """
import fcntl, sys, termios, threading
from sweeper.config.hosts_section import Host
from sweeper.errors import SweeperError
from sweeper.hosts.connecting import connect

if sys.stdin.isatty():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
stop = threading.Event()
ended = threading.Semaphore(0)

def reach(name):
    try:
        with connect(Host(name), stop):
            print(f"reached {name}.", flush=True)
    except SweeperError as error:
        print(f"missed {name}: {error}", flush=True)
    ended.release()

for name in sys.argv[1:]:
    threading.Thread(target=reach, args=[name]).start()
try:
    for name in sys.argv[1:]:
        ended.acquire()
except KeyboardInterrupt:
    stop.set()
"""


class Terminal:
    """This is a terminal at which a process connects to some hosts."""

    def __init__(self, *names):
        self._keyboard, self.device = pty.openpty()
        self._screen = ""
        earlier_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # which is not inherited
        self.process = subprocess.Popen(
            [sys.executable, "-c", CONNECT_TO_ALL, *names],
            stdin=self.device,
            stdout=self.device,
            stderr=self.device,
            start_new_session=True,
        )
        signal.signal(signal.SIGINT, earlier_handler)

    def screen(self):
        while select.select([self._keyboard], [], [], 0)[0]:
            self._screen += os.read(self._keyboard, 4096).decode()
        return self._screen

    def wait_for(self, text, times=1):
        wait_until(lambda: self.screen().count(text) >= times, text, 30)

    def type(self, line):
        os.write(self._keyboard, f"{line}\n".encode())

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._keyboard)
        os.close(self.device)


@pytest.fixture
def locked_key(ssh_hosts):
    """Return a function that has ssh log in with a key that has a passphrase. Call it after adding the hosts."""
    key = shutil.copy(ssh_hosts.keys / "user", ssh_hosts.folder / "locked")
    subprocess.run(["ssh-keygen", "-q", "-p", "-a", "1", "-N", PASSPHRASE, "-f", key], check=True, capture_output=True)

    def lock():
        ssh_hosts.config.write_text(ssh_hosts.config.read_text().replace(str(ssh_hosts.keys / "user"), str(key)))

    return lock


def test_hosts_ask_one_at_a_time_and_a_jump_host_too(ssh_hosts, locked_key):
    first = ssh_hosts.add("first")
    ssh_hosts.add("second", client={"ProxyJump": "first"})
    locked_key()
    with contextlib.closing(Terminal("first", "second", "dead")) as terminal:
        terminal.wait_for("missed dead")
        wait_until(lambda: len(askers_under(terminal.process)) == 2, "both to ask", 30)
        for question in (1, 2, 3):
            terminal.wait_for("Enter passphrase", question)
            assert terminal.screen().count("Enter passphrase") == question
            terminal.type(PASSPHRASE)
        terminal.wait_for("reached", 2)
        assert "second: Enter passphrase" in terminal.screen()
        assert PASSPHRASE not in terminal.screen()
    assert first.logins() == 2


def test_a_new_hosts_key_is_shown_and_an_open_question_holds_up_no_other_host(ssh_hosts):
    ssh_hosts.add("new", client={"StrictHostKeyChecking": "ask"})
    ssh_hosts.known_hosts.write_text("")
    ssh_hosts.add("known")
    with contextlib.closing(Terminal("new", "known")) as terminal:
        terminal.wait_for("(yes/no")
        terminal.wait_for("reached known")
        assert "new: ED25519 key fingerprint is" in terminal.screen()
        terminal.type("yes")
        terminal.wait_for("reached new")


def test_an_interrupt_during_a_question_ends_everything_and_leaves_the_terminal_as_it_was(ssh_hosts, locked_key):
    ssh_hosts.add("box")
    locked_key()
    with contextlib.closing(Terminal("box")) as terminal:
        terminal.wait_for("Enter passphrase")
        started = psutil.Process(terminal.process.pid).children(recursive=True)
        terminal.process.send_signal(signal.SIGINT)
        terminal.wait_for("missed box")
        wait_until(lambda: not any(map(is_alive, started)), "ssh and its question to end", 10)
        local_modes = termios.tcgetattr(terminal.device)[3]
        assert local_modes & termios.ECHO


def test_with_no_terminal_nothing_is_asked_and_the_login_fails(ssh_hosts, locked_key):
    ssh_hosts.add("box")
    locked_key()
    argv = [sys.executable, "-c", CONNECT_TO_ALL, "box"]
    process = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, start_new_session=True)
    assert "Permission denied (publickey)" in process.stdout


def askers_under(process):
    askers = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if any(word.endswith("askpass.py") for word in child.cmdline()):
                askers.append(child)
    return askers


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
