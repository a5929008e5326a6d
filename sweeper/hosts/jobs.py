"""A job is a process on a host that outlives the link which started it. Home calls these functions to manage one.

A job and its followers share nothing but files, since the next link may reach another login node of the same cluster.
"""

import contextlib
import json
import os
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from typing import Any, TypedDict

import psutil

from sweeper.errors import SweeperError, as_sentence
from sweeper.hosts import requests
from sweeper.hosts.messages import write_message
from sweeper.hosts.notes import read_if_there, write_whole
from sweeper.hosts.requests import Request
from sweeper.hosts.workspace import Workspace
from sweeper.store.locks import ABANDONED_SECONDS, exclusive

# These times are set by judgement.
_POLL_SECONDS = 0.03
_STOPPING_SECONDS = 60  # that a job is given to end its launches and to store what it has
_MAX_LAST_WORDS_CHARACTERS = 500


class Ending(TypedDict, total=False):
    """An ending says how a job ended. It has one of these."""

    answer: Any  # what its function returned
    error: str
    is_cancelled: bool


class Sight(TypedDict):
    """This is what one look at a workspace shows."""

    is_running: bool
    request: dict[str, Any] | None  # that the job answers, if it is a run
    errand: str  # its name if it is no run, which starts with a hash of what it was asked to do
    ending: Ending | None  # there is none while it runs, or if there has been no job
    messages: list[tuple[int, str]]  # each with its level
    progress: tuple[int, int, int, str] | None  # as `planning.progress.Counts`
    store: str  # these two are the host's paths, which its messages may name
    files: str


class Job:
    """A job knows the files of the latest job in a workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self.process_file = workspace.job / "process.json"  # the job keeps touching it
        self.messages_file = workspace.job / "messages.jsonl"
        self.progress_file = workspace.job / "progress.json"
        self.ending_file = workspace.job / "ending.json"
        self.stop_file = workspace.job / "stop"
        self.output_file = workspace.job / "output.txt"
        self._folder = workspace.job

    def note_process(self, pid: int, errand: str) -> None:
        write_whole(self.process_file, {"node": platform.node(), "pid": pid, "errand": errand})

    def belongs_to_this_process(self) -> bool:
        process = read_if_there(self.process_file)
        return bool(process) and process["node"] == platform.node() and process["pid"] == os.getpid()

    def process_in_words(self) -> str:
        process = read_if_there(self.process_file)
        return f"process {process['pid']} on {process['node']}"

    def is_running(self) -> bool:
        process = read_if_there(self.process_file)
        if not process or self.ending_file.exists():
            return False
        if process["node"] != platform.node():
            return self._seconds_since_touched() < ABANDONED_SECONDS
        with contextlib.suppress(psutil.Error):
            running = psutil.Process(process["pid"])
            return running.status() != psutil.STATUS_ZOMBIE and str(self._folder) in running.cmdline()
        return False

    def _seconds_since_touched(self) -> float:
        """Return the age of the job's file by the file server's clock, since the nodes' own may differ."""
        clock = self._folder / "clock"
        clock.touch()
        return clock.stat().st_mtime - self.process_file.stat().st_mtime

    def ending(self) -> Ending | None:
        """Return how a job that is not running has ended."""
        ending: Ending | None = read_if_there(self.ending_file)
        if ending is not None or not self.process_file.exists():
            return ending
        return {"error": f"the run has ended before it was done. {self.why_it_died()}"}

    def why_it_died(self) -> str:
        """Return a sentence on a job that has left no ending. One whose disk is full could not even say that."""
        try:
            write_whole(self._folder / "probe", "")
        except OSError as error:
            return f"Nothing can be written there: {as_sentence(error)}"
        last_words = self.output_file.read_text(errors="replace").strip()[-_MAX_LAST_WORDS_CHARACTERS:]
        return f"Its last words were: {last_words}" if last_words else "It was killed, or the host has restarted."

    def messages(self) -> list[tuple[int, str]]:
        if not self.messages_file.exists():
            return []
        *whole_lines, _unfinished_line = self.messages_file.read_text(encoding="utf-8").split("\n")
        return [json.loads(line) for line in whole_lines]


def look(workspace_name: str, messages_seen: int = 0, patience: float = 0.0) -> Sight:
    """Return the state of a workspace's job, after waiting at most `patience` seconds for that to end."""
    workspace = Workspace(workspace_name)
    job = Job(workspace)
    is_running = _is_still_running_after(job, patience)
    request = requests.latest(workspace.store)
    errand = (read_if_there(job.process_file) or {}).get("errand", "")
    return {
        "is_running": is_running,
        "request": request.to_json() if request and not errand else None,
        "errand": errand,
        "ending": None if is_running else job.ending(),
        "messages": job.messages()[messages_seen:],
        "progress": read_if_there(job.progress_file),
        "store": str(workspace.store),
        "files": str(workspace.files),
    }


def _is_still_running_after(job: Job, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while job.is_running():
        if time.monotonic() >= deadline:
            return True
        time.sleep(_POLL_SECONDS)
    return False


def start(workspace_name: str, call: Mapping[str, Any], request: Mapping[str, Any] | None) -> None:
    """Start a job that makes a call. That goes through a pipe and into no file, since it may hold secrets."""
    workspace = Workspace(workspace_name)
    workspace.make()
    job = Job(workspace)
    with exclusive(workspace.path / "job.lock"):
        if job.is_running():
            raise SweeperError("another command has just started a run for this store. Try again.")
        shutil.rmtree(workspace.job, ignore_errors=True)
        workspace.job.mkdir(exist_ok=True)
        if request:
            requests.note_start(workspace.store, Request.from_json(request))

        with job.output_file.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", "sweeper.hosts.job_process", workspace_name, str(workspace.job)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=workspace.path,
                start_new_session=True,
            )
        assert process.stdin
        with contextlib.suppress(BrokenPipeError), process.stdin:
            write_message(process.stdin, call)
        if process.wait() != 0:  # it leaves the job to its child
            raise SweeperError(f"the run could not start. {job.why_it_died()}")


def process_of_forerunner(workspace_name: str, patience: float = 0.0) -> str | None:
    """Describe the process that still works for a store which has made way for this workspace's, if one does."""
    for forerunner in Workspace(workspace_name).forerunners():
        job = Job(forerunner)
        if _is_still_running_after(job, patience):
            return job.process_in_words()
    return None


def rejoin(workspace_name: str, request: Mapping[str, Any]) -> None:
    requests.note_rejoining(Workspace(workspace_name).store, Request.from_json(request))


def stop(workspace_name: str) -> bool:
    """Stop a workspace's job as Ctrl-C would, and return whether there was one."""
    job = Job(Workspace(workspace_name))
    if not job.is_running():
        return False
    job.stop_file.touch()
    if _is_still_running_after(job, _STOPPING_SECONDS):
        raise SweeperError(
            f"the run was told to stop {_STOPPING_SECONDS} s ago, and has not yet. It is {job.process_in_words()}."
        )
    return True
