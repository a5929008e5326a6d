"""This module runs a real one-node Grid Engine, as Debian packages it, in a temporary folder.

Its daemons listen on every address, so they run in a network namespace that has only the loopback interface. The
commands that `running` puts on PATH enter that namespace. Both steps need root.
"""

import contextlib
import getpass
import os
import re
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.slurm import DAEMON_EXIT_SECONDS, NODE_START_SECONDS, wait_until

PROGRAMS = Path("/usr/lib/gridengine")
SHARED = Path("/usr/share/gridengine")
CLIENTS = ("qsub", "qstat", "qdel", "qconf", "qalter", "qmod", "qrls")
QUEUE = "main"


def can_run():
    """Return whether Grid Engine is installed, and this process may make a network namespace."""
    is_installed = all((PROGRAMS / name).exists() for name in ("sge_qmaster", "sge_execd", "qsub"))
    return is_installed and subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0


@contextlib.contextmanager
def running():
    """Start the cluster, and yield the folder of its commands. It has the queue `main`, with two pretend GPUs."""
    with tempfile.TemporaryDirectory(prefix="sge") as folder, contextlib.ExitStack() as processes:
        root = Path(folder)
        variables = {
            "SGE_ROOT": str(root),
            "SGE_CELL": "test",
            "SGE_QMASTER_PORT": "16444",  # any will do, since the namespace is empty
            "SGE_EXECD_PORT": "16445",
        }
        _write_cell(root, variables)
        in_namespace = processes.enter_context(_namespace())
        commands = _write_commands(root, in_namespace, variables)

        # SGE_ND keeps a daemon in the foreground.
        for_daemons = {"PATH": "/usr/bin:/bin", "SGE_ND": "1", **variables}
        processes.enter_context(_daemon([*in_namespace, PROGRAMS / "sge_qmaster"], root, for_daemons))
        wait_until(lambda: _output_of(commands / "qconf", "-sm"), "the master", NODE_START_SECONDS)
        _configure(commands / "qconf", root)
        processes.enter_context(_daemon([*in_namespace, PROGRAMS / "sge_execd"], root, for_daemons))
        wait_until(lambda: "lx-" in _output_of(commands / "qstat", "-f"), "the node", NODE_START_SECONDS)
        try:
            yield commands
        finally:
            _output_of(commands / "qdel", "-u", getpass.getuser())
            wait_until(lambda: not _output_of(commands / "qstat"), "the jobs to end")


@contextlib.contextmanager
def _namespace():
    """Keep a network namespace for the length of the block, and yield the words that run a command in it."""
    argv = ["unshare", "--net", "sh", "-c", "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && echo up && exec cat"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "up\n"
        yield ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]


def _host():
    """Return the name that the loopback address resolves to, which is how the daemons know their one host."""
    return socket.gethostbyaddr("127.0.0.1")[0]


def _write_cell(root, variables):
    """Write the files that the daemons need in order to start."""
    common = root / "test/common"
    for folder in (common, root / "master/job_scripts", root / "node", root / "database"):
        folder.mkdir(parents=True)
    for name in ("bin", "lib", "util", "utilbin"):
        (root / name).symlink_to(Path("/var/lib/gridengine", name))
    (common / "act_qmaster").write_text(f"{_host()}\n")
    (common / "host_aliases").write_text(f"{_host()} {socket.gethostname()}\n")

    paths = {"admin_user": "none", "spooling_params": root / "database", "qmaster_spool_dir": root / "master"}
    (common / "bootstrap").write_text(_with_values((SHARED / "default-bootstrap").read_text(), paths))
    settings = {
        "execd_spool_dir": root / "node",
        "mailer": "/bin/true",
        "min_uid": 0,
        "min_gid": 0,
        "load_report_time": "00:00:02",
        "max_aj_tasks": 4,
    }
    (root / "global").write_text(_with_values((SHARED / "default-configuration").read_text(), settings))

    for program, *arguments in (
        ("spoolinit", "berkeleydb", "libspoolb", root / "database", "init"),
        ("spooldefaults", "configuration", root / "global"),
        ("spooldefaults", "complexes", SHARED / "util/resources/centry"),
        ("spooldefaults", "usersets", SHARED / "util/resources/usersets"),
        ("spooldefaults", "managers", getpass.getuser()),
    ):
        subprocess.run([PROGRAMS / program, *arguments], env={**os.environ, **variables}, check=True)


def _write_commands(root, in_namespace, variables):
    """Write a script for each client, which can reach no cluster but this one. Return their folder."""
    commands = root / "commands"
    commands.mkdir()
    assignments = " ".join(f"{name}={value}" for name, value in variables.items())
    for name in CLIENTS:
        script = f'#!/bin/bash -p\n{assignments} exec {" ".join(in_namespace)} {PROGRAMS / name} "$@"\n'
        (commands / name).write_text(script)
        (commands / name).chmod(0o755)
    return commands


def _configure(qconf, root):
    """Add the node, its queue, a parallel environment and a count of GPUs, and have jobs start at once."""

    def load(option, text):
        (root / "object").write_text(text)
        subprocess.run([qconf, option, root / "object"], check=True, capture_output=True)

    def template(option):
        """Return the text that qconf offers for editing, as it does for a new object."""
        return subprocess.run(
            [qconf, *option], env={**os.environ, "EDITOR": "cat"}, capture_output=True, text=True
        ).stdout

    subprocess.run([qconf, "-as", _host()], check=True, capture_output=True)
    load("-Mc", _output_of(qconf, "-sc") + "\ngpu gpu INT <= YES JOB 0 0\n")
    pace = {"schedule_interval": "0:0:1", "flush_submit_sec": 1, "flush_finish_sec": 1}
    load("-Msconf", _with_values(_output_of(qconf, "-ssconf"), pace))
    load("-Ap", _with_values(template(["-ap", "smp"]), {"slots": 99}))
    queue = {
        "qname": QUEUE,
        "hostlist": _host(),
        "slots": 4,
        "pe_list": "smp",
        "load_thresholds": "NONE",
        "notify": "00:00:05",
        "complex_values": "gpu=2",
    }
    load("-Aq", _with_values(_output_of(qconf, "-sq"), queue))


def _with_values(text, values):
    """Return a file of Grid Engine's, in which each line is a name and its value, with some values replaced."""
    for name, value in values.items():
        text, count = re.subn(rf"(?m)^{name}\s.*", f"{name} {value}", text)
        assert count == 1, f"no line for {name} in:\n{text}"
    return text + "\n"


@contextlib.contextmanager
def _daemon(argv, root, environment):
    """Keep a daemon running for the length of the block, with its log in `root`."""
    with (root / f"{argv[-1].name}.log").open("w") as log:
        process = subprocess.Popen(argv, env=environment, stdout=log, stderr=subprocess.STDOUT)
        try:
            yield
        finally:
            process.kill()  # asked to stop, the master takes many seconds to save a state that nobody needs
            process.wait(DAEMON_EXIT_SECONDS)


def _output_of(*argv):
    return subprocess.run(argv, capture_output=True, text=True).stdout.strip()
