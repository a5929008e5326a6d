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


def main(workspace_name: str, _job_folder: str) -> None:
    """Run a job. Its folder is among the arguments so that the process can be told from a later one with its id."""
    workspace = Workspace(workspace_name)
    job = Job(workspace)
    call = read_message(sys.stdin.buffer)
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    log.addHandler(_MessageWriter(job))
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a process in the background may start by ignoring it

    try:
        threading.Thread(target=_keep_in_touch, args=[job], daemon=True).start()
        ending: Ending = {"answer": _make_call(workspace, job, call)}
    except SweeperError as error:
        ending = {"error": str(error)}
    except OSError as error:
        ending = {"error": as_sentence(error)}
    except KeyboardInterrupt:
        was_asked = job.stop_file.exists()
        ending = {"is_cancelled": True} if was_asked else {"error": "a signal has stopped the run before it was done."}
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    write_whole(job.ending_file, ending)


def _make_call(workspace: Workspace, job: Job, call: dict[str, Any]) -> Any:
    os.environ.update(call["variables"])
    gc.disable()  # while the libraries are imported, it would take a tenth of the time and find nothing
    from sweeper.planning.progress import Progress

    function = getattr(importlib.import_module(call["module"]), call["function"])
    gc.freeze()
    gc.enable()

    def relay(*counts: object) -> None:
        with contextlib.suppress(OSError):
            write_whole(job.progress_file, counts)

    Progress.relay = relay
    return function(workspace, *call["arguments"])


def _keep_in_touch(job: Job) -> None:
    """Show other nodes that the job is alive, and interrupt it once it has been asked to stop."""
    is_stopping = False
    while True:
        with contextlib.suppress(OSError):
            os.utime(job.process_file)
            if not is_stopping and job.stop_file.exists():
                is_stopping = True
                os.kill(os.getpid(), signal.SIGINT)
        time.sleep(_TICK_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
