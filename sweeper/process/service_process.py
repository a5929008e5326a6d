"""This module starts the process of a service, looks at its tree, and ends that whole."""

import contextlib
import subprocess
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import psutil

from sweeper.process.killing import MARKER, kill_group, marked_processes
from sweeper.process.sessions import members_of, session_of

# These times are chosen by judgement.
_TERMINATION_SECONDS = 3.0  # for a service to end by itself, once it has been asked to
_RELEASE_SECONDS = 30.0  # for a killed process to give back its memory, which the next service needs
_LOOK_SECONDS = 0.02

_AT_WORK = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


class ServiceProcess:
    """This is the process of a service, which leads a session of its own."""

    def __init__(self, argv: Sequence[str], env: Mapping[str, str], cwd: str, output_descriptor: int) -> None:
        """Start the process. Its input stays open and empty, since some servers quit when that ends."""
        self._marker = env[MARKER]
        self._process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=output_descriptor,
            stderr=output_descriptor,
            cwd=cwd,
            env=env,
            start_new_session=True,
        )
        self.pid = self._process.pid

    def exit_code(self) -> int | None:
        """Return the exit code, or minus the number of the signal that ended the process, or None while it runs."""
        return self._process.poll()

    def family(self) -> set[psutil.Process]:
        """Return the process and its descendants, or nothing once it has ended."""
        if self.exit_code() is None:  # after that, its number may be another process's
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(self.pid)
                return {process, *process.children(recursive=True)}
        return set()

    def includes(self, process: psutil.Process) -> bool:
        """Return whether a process is the service's, even if it has overwritten its marker by setting its title."""
        return session_of(process.pid) == self.pid or any(parent.pid == self.pid for parent in process.parents())

    def tree(self) -> set[psutil.Process]:
        """Return all of the service's processes, including those whose parents have ended."""
        processes = self.family() | set(marked_processes(self._marker))
        for pid in members_of([self.pid]).get(self.pid, ()):
            with contextlib.suppress(psutil.Error):
                processes.add(psutil.Process(pid))
        return processes

    def is_at_work(self) -> bool:
        """Return whether any of the service's processes is computing or exiting, rather than waiting for a request."""
        return any(_status_of(process) in _AT_WORK for process in self.family())

    def libraries(self) -> set[str]:
        """Return the shared libraries that the service's processes have loaded, as far as /proc shows them."""
        paths = set()
        for process in self.family():
            with contextlib.suppress(OSError):
                for line in Path(f"/proc/{process.pid}/maps").read_text(errors="surrogateescape").splitlines():
                    _address, permissions, *_place, path = line.split(maxsplit=5)
                    if "x" in permissions and path.startswith("/"):
                        paths.add(path)
        return {path for path in paths if Path(path).is_file()}

    def end(self) -> None:
        """Ask the service to end, kill whatever is left of it after a moment, and wait until all of it has gone."""
        processes = self.tree()
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.terminate()
        _wait_until_gone(processes, _TERMINATION_SECONDS)

        processes |= self.tree()
        kill_group(self.pid)
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()
        _wait_until_gone(processes, _RELEASE_SECONDS)
        self._process.poll()
        assert self._process.stdin
        self._process.stdin.close()


def _status_of(process: psutil.Process) -> str:
    try:
        return process.status() if process.is_running() else psutil.STATUS_DEAD
    except psutil.Error:
        return psutil.STATUS_DEAD


def _wait_until_gone(processes: Collection[psutil.Process], seconds: float) -> None:
    """Wait for some processes to end. Unlike psutil's own wait, this leaves their exit codes to their parents."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if all(_status_of(process) in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD) for process in processes):
            return
        time.sleep(_LOOK_SECONDS)
