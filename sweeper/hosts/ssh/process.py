"""This module starts the one ssh process of a link, watches it, and ends it."""

import atexit
import contextlib
import logging
import os
import shutil
import subprocess
import threading
from collections.abc import Iterator
from typing import IO, cast

import psutil

from sweeper.errors import SweeperError
from sweeper.hosts.link import Unreachable
from sweeper.hosts.ssh import askpass, questions
from sweeper.hosts.ssh.options import link_options, settings_for
from sweeper.hosts.ssh.questions import Asking
from sweeper.text.display import printable

log = logging.getLogger("sweeper")

_REMOTE_COMMAND = "exec /bin/sh"  # this means the same to any login shell, and all else goes through stdin
END_OF_BANNER = "sweeper-link-begins"  # the host prints this on stderr once the user is logged in

# These are a matter of judgement.
_POLL_SECONDS = 0.1
_EXIT_SECONDS = 2
_QUIET_SECONDS = 3  # a login that takes longer may wait for something that ssh has asked for on stderr
_APPROVAL_SECONDS = 60  # for the user to approve a login on a phone or a key, and for the host to start a shell
_TYPING_SECONDS = 120  # sshd's own default limit, where we cannot see that a question is open
_SILENCE_SECONDS = 60  # serving.py prints an empty line many times as often
_LAST_LINES = 20  # enough for ssh's whole warning that a host's key has changed

_TERMINAL = threading.Lock()  # a login holds this if its ssh may ask at the terminal by itself
_RUNNING: set["Ssh"] = set()


def is_asking() -> bool:
    """Return whether a question of ssh's is open at the terminal, so that nothing else should be drawn there."""
    return _TERMINAL.locked() or _is_asking_through_relay()


def _is_asking_through_relay() -> bool:
    return any(ssh.has_open_question for ssh in list(_RUNNING))


@atexit.register
def _leave_nothing_behind() -> None:
    """End the links of threads that an interrupted command has not waited for."""
    for ssh in list(_RUNNING):
        ssh.hang_up()
        shutil.rmtree(ssh.folder, ignore_errors=True)


class Ssh:
    """This is an ssh process whose stdin and stdout lead to /bin/sh on a host. It runs within a `with` block."""

    def __init__(self, host_name: str, stop: threading.Event) -> None:
        program = shutil.which("ssh")
        if not program:
            raise SweeperError("ssh is not on PATH. Install OpenSSH's client.")
        self._host_name = host_name
        self._stop = stop
        self._settings = settings_for(program, host_name)
        self._asking = questions.way_of_asking(self._settings)
        options = link_options(self._settings, can_ask=self._asking is not Asking.NOBODY)
        self._argv = [program, *options, "--", host_name, _REMOTE_COMMAND]
        self._hung_up = threading.Event()
        self._holds_terminal = False
        self._is_logged_in = False
        self._deadline: float | None = None  # on the clock of `_seconds_waited`
        self._seconds_waited = 0.0
        self._heard_bytes = 0
        self._silent_seconds = 0.0
        self.has_timed_out = False

    def __enter__(self) -> "Ssh":
        with contextlib.ExitStack() as ending:
            self.folder = questions.new_folder()
            ending.callback(shutil.rmtree, self.folder, ignore_errors=True)
            ending.callback(self._release_terminal)
            self._start()
            ending.callback(self._end)
            _RUNNING.add(self)
            threading.Thread(target=self._watch, daemon=True).start()
            self._ending = ending.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.close()

    def _start(self) -> None:
        environment = dict(os.environ)
        if self._asking is Asking.RELAYED:
            environment.update(questions.relay_variables(self.folder, self._host_name))
        while self._asking is Asking.DIRECT and not self._holds_terminal and not self._stop.is_set():
            self._holds_terminal = _TERMINAL.acquire(timeout=_POLL_SECONDS)
        if self._stop.is_set():
            raise Unreachable("the link was closed.")
        # stderr is a file, since a ControlPersist master outlives the link and would hold a pipe open.
        with (self.folder / askpass.MESSAGES).open("ab") as messages:
            self._process = subprocess.Popen(
                self._argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=messages, env=environment
            )
        self.requests = cast("IO[bytes]", self._process.stdin)
        self.answers = cast("IO[bytes]", self._process.stdout)

    @property
    def login_seconds(self) -> int:
        """Return how long the login may take, without the time for which a question is seen to be open."""
        asks_unseen = self._asking in (Asking.DIRECT, Asking.WINDOW)
        return self._settings.connect_seconds + (_TYPING_SECONDS if asks_unseen else _APPROVAL_SECONDS)

    @property
    def has_open_question(self) -> bool:
        return (self.folder / askpass.ASKING).exists()

    @property
    def is_hung_up(self) -> bool:
        return self._hung_up.is_set()

    @contextlib.contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """Hang up if the block takes longer than this. Time for which a question is open does not count."""
        self._deadline = self._seconds_waited + seconds
        try:
            yield
        finally:
            self._deadline = None

    def note_login(self) -> None:
        """Take note that the host has let the user in, so that ssh will ask nothing more."""
        self._is_logged_in = True
        self._release_terminal()

    def last_words(self) -> str:
        """Return the end of what ssh and the host have printed on stderr, without the banner of a login that worked."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        try:
            messages = (self.folder / askpass.MESSAGES).read_bytes()
        except FileNotFoundError:  # the block has been left
            return ""
        after_login = messages.decode(errors="replace").rpartition(END_OF_BANNER)[2]
        lines = [printable(line.strip()) for line in after_login.splitlines() if line.strip()]
        return "\n  ".join(lines[-_LAST_LINES:])

    def why_dropped(self) -> str:
        """Return what is known of why a link that had worked has ended."""
        if self.has_timed_out:
            return f"the host has been silent for {_SILENCE_SECONDS} s."
        return "" if self.is_hung_up else self.last_words()

    def hang_up(self) -> None:
        """End ssh, from any thread. Whatever reads or writes its streams then fails."""
        self._hung_up.set()
        if self._process.poll() is not None:
            return
        processes = []
        with contextlib.suppress(psutil.Error):
            processes.append(psutil.Process(self._process.pid))
            # A master that persists goes on using its ProxyCommand, which is a child of the process that made it.
            if not (self._is_logged_in and self._settings.is_set("ControlPersist")):
                processes += processes[0].children(recursive=True)
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.terminate()

    def _watch(self) -> None:
        """Hang up once told to stop or out of time. Time is counted in polls, so a laptop's sleep takes none."""
        while not self._hung_up.wait(_POLL_SECONDS):
            if self._stop.is_set():
                self.hang_up()
            with contextlib.suppress(FileNotFoundError):  # the block is being left
                if self._is_out_of_time():
                    self.has_timed_out = True
                    self.hang_up()
                elif not self._is_logged_in and self._seconds_waited > _QUIET_SECONDS:
                    self._show_messages()

    def _is_out_of_time(self) -> bool:
        """Count one poll against the limit of the step that is under way, or else against that for silence."""
        deadline = self._deadline
        if deadline is not None:
            if not self.has_open_question:
                self._seconds_waited += _POLL_SECONDS
            return self._seconds_waited > deadline
        if not self._settings.may_miss_silence:
            return False
        heard_bytes = (self.folder / askpass.MESSAGES).stat().st_size
        self._silent_seconds = self._silent_seconds + _POLL_SECONDS if heard_bytes == self._heard_bytes else 0.0
        self._heard_bytes = heard_bytes
        return self._silent_seconds > _SILENCE_SECONDS

    def _show_messages(self) -> None:
        """Show what ssh has printed, unless an error or a question is about to give it."""
        if self._process.poll() is None and not _is_asking_through_relay():
            for line in askpass.take_unshown_messages(self.folder):
                if line == END_OF_BANNER:
                    break
                log.warning("%s: %s", self._host_name, printable(line))

    def _release_terminal(self) -> None:
        if self._holds_terminal:
            self._holds_terminal = False
            _TERMINAL.release()

    def _end(self) -> None:
        _RUNNING.discard(self)
        self.hang_up()
        try:
            self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        for stream in (self.requests, self.answers):
            with contextlib.suppress(OSError):
                stream.close()
