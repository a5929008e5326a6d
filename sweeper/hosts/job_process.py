"""This module is a job's process. It calls one function, and leaves what that says and returns in the job's files."""

import contextlib
import gc
import importlib
import json
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from sweeper.errors import SweeperError, as_sentence
from sweeper.hosts.jobs import Ending, Job
from sweeper.hosts.messages import read_message
from sweeper.hosts.notes import write_whole
from sweeper.hosts.workspace import Workspace

log = logging.getLogger("sweeper")

_TICK_SECONDS = 0.5  # by judgement, a cancellation then seems prompt, and a file server has little to do


class _MessageWriter(logging.Handler):
    """This handler keeps each message for whoever follows the job."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError), self._job.messages_file.open("a", encoding="utf-8") as file:
            file.write(json.dumps([record.levelno, record.getMessage()]) + "\n")


class _Contact:
    """This keeps the job's files up to date while it runs, and interrupts it once it has been asked to stop."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._counts: object = None
        self._written_counts: object = None
        self._is_stopping = False

    def take_counts(self, counts: object) -> None:
        self._counts = counts

    def keep_up(self) -> None:
        while True:
            with contextlib.suppress(OSError):
                self._look_and_write()
            time.sleep(_TICK_SECONDS)

    def _look_and_write(self) -> None:
        job = self._job
        is_own = job.belongs_to_this_process()  # if its folder has been removed, nobody could follow or cancel it
        if not self._is_stopping and (job.stop_file.exists() or not is_own):
            self._is_stopping = True
            os.kill(os.getpid(), signal.SIGINT)
        if is_own:
            os.utime(job.process_file)  # which shows other nodes that the job is alive
            counts = self._counts
            if counts != self._written_counts:
                write_whole(job.progress_file, counts)
                self._written_counts = counts


def main(workspace_name: str, _job_folder: str) -> None:
    """Run a job. Its folder is among the arguments so that the process can be told from a later one with its id."""
    workspace = Workspace(workspace_name)
    job = Job(workspace)
    call = read_message(sys.stdin.buffer)
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    _go_on_in_a_child(job, call["errand"])
    log.addHandler(_MessageWriter(job))
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a process in the background may start by ignoring it

    try:
        contact = _Contact(job)
        threading.Thread(target=contact.keep_up, daemon=True).start()
        ending: Ending = {"answer": _make_call(workspace, call, contact.take_counts)}
    except SweeperError as error:
        ending = {"error": str(error)}
    except OSError as error:
        ending = {"error": as_sentence(error)}
    except KeyboardInterrupt:
        was_asked = job.stop_file.exists()
        ending = {"is_cancelled": True} if was_asked else {"error": "a signal has stopped the run before it was done."}
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if job.belongs_to_this_process():
        write_whole(job.ending_file, ending)


def _go_on_in_a_child(job: Job, errand: str) -> None:
    """Return in a process that the job's files name. It is an orphan, so what ends the link's processes spares it."""
    if sys.platform != "win32":
        reading_end, writing_end = os.pipe()
        child = os.fork()
        if child:
            job.note_process(child, errand)
            sys.exit()
        os.close(writing_end)
        with os.fdopen(reading_end) as until_parent_ends:
            until_parent_ends.read()
    if not job.belongs_to_this_process():
        sys.exit()


def _make_call(workspace: Workspace, call: dict[str, Any], take_counts: Callable[[object], None]) -> Any:
    os.environ.update(call["variables"])
    gc.disable()  # while the libraries are imported, it would take a tenth of the time and find nothing
    from sweeper.planning import progress

    function = getattr(importlib.import_module(call["module"]), call["function"])
    gc.freeze()
    gc.enable()
    progress.relay.set(take_counts)
    return function(workspace, *call["arguments"])


if __name__ == "__main__":
    main(*sys.argv[1:])
