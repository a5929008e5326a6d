"""These are the clusters that tests submit to: a real Slurm, a real Grid Engine, and stand-ins for PBS and LSF.

Each has one node with two pretend GPUs, the queue `main`, and a limit of four tasks in an array.
"""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests import grid_engine, slurm
from tests.slurm import wait_until

STANDIN = Path(__file__).parent / "standins" / "batch_system.py"
STANDIN_COMMANDS = {"pbs": ("qsub", "qstat", "qdel", "qrls"), "lsf": ("bsub", "bjobs", "bkill", "bparams", "bresume")}


@dataclass(frozen=True)
class Cluster:
    """This is how a user works with one scheduler by its own commands."""

    name: str
    title: str
    listing: Sequence[str]
    task_in_listing: str  # a pattern whose groups, joined by `separator`, make the id of a task
    task_in_job: str  # a shell word for the same id
    delete: str
    release: str
    hold: str  # the override that submits a job as held
    separator: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)  # with which its commands reach it

    @property
    def key(self):
        return f"executor={self.name}"

    def tasks(self):
        """Return the ids of the tasks that are waiting or running."""
        listing = subprocess.run(self.listing, capture_output=True, text=True).stdout
        return [self.separator.join(task.groups()) for task in re.finditer(self.task_in_listing, listing)]

    def run(self, command, *tasks):
        subprocess.run([*command.split(), *tasks], check=True, capture_output=True)

    @contextlib.contextmanager
    def in_use(self, monkeypatch):
        """Point the scheduler's commands at this cluster, and empty its queue afterwards."""
        for name, value in self.variables.items():
            monkeypatch.setenv(name, f"{value}:{os.environ['PATH']}" if name == "PATH" else value)
        try:
            yield self
        finally:
            for task in self.tasks():
                subprocess.run([self.delete, task], capture_output=True)
            wait_until(lambda: not self.tasks(), "an empty queue")


CLUSTERS = {
    "slurm": Cluster(
        name="slurm",
        title="Slurm",
        listing=["squeue", "-h", "-r", "-t", "PENDING,RUNNING,COMPLETING", "-o", "%i"],
        task_in_listing=r"(\S+)",
        task_in_job="${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID",
        delete="scancel",
        release="scontrol release",
        hold="executor.sbatch.hold=true",
    ),
    "sge": Cluster(
        name="sge",
        title="Grid Engine",
        listing=["qstat", "-g", "d"],
        task_in_listing=r"(?m)^ *([0-9]+) .* ([0-9]+)$",
        separator=".",
        task_in_job="$JOB_ID.$SGE_TASK_ID",
        delete="qdel",
        release="qrls",
        hold="executor.qsub.h=true",
    ),
    "pbs": Cluster(
        name="pbs",
        title="PBS",
        listing=["qstat", "-f", "-t"],
        task_in_listing=r"Job Id: (\S+)\n.*\n +job_state = [QHR]",
        task_in_job="$PBS_JOBID",
        delete="qdel",
        release="qrls",
        hold="executor.qsub.h=true",
    ),
    "lsf": Cluster(
        name="lsf",
        title="LSF",
        listing=["bjobs", "-w"],
        task_in_listing=r"(?m)^([0-9]+) .*(\[[0-9]+\])",
        task_in_job="${LSB_JOBID}[$LSB_JOBINDEX]",
        delete="bkill",
        release="bresume",
        hold="executor.bsub.H=true",
    ),
}


@contextlib.contextmanager
def running(name):
    """Start the cluster of one scheduler, and yield it."""
    if name == "slurm":
        with slurm.running() as conf:
            yield replace(CLUSTERS[name], variables={"SLURM_CONF": conf})
    elif name == "sge":
        with grid_engine.running() as commands:
            yield replace(CLUSTERS[name], variables={"PATH": str(commands)})
    else:
        with tempfile.TemporaryDirectory(prefix=name, ignore_cleanup_errors=True) as folder:
            for command in STANDIN_COMMANDS[name]:
                path = Path(folder, command)
                path.write_text(f'#!/bin/bash -p\nexec "{sys.executable}" -S "{STANDIN}" "{folder}" {command} "$@"\n')
                path.chmod(0o755)
            yield replace(CLUSTERS[name], variables={"PATH": folder})
