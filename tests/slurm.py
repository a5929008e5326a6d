"""This module runs a real one-node Slurm with two pretend GPUs, on the loopback address and in a temporary folder."""

import contextlib
import getpass
import os
import secrets
import socket
import subprocess
import tempfile
import time
from pathlib import Path

# These times are a matter of judgement, and leave room for a busy machine.
POLL_SECONDS = 0.1
NODE_START_SECONDS = 40
DAEMON_EXIT_SECONDS = 30


def wait_until(condition, description, seconds=120):
    """Return the first true value that `condition` gives, or fail the test if it gives none in time."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {description}"
        time.sleep(POLL_SECONDS)
    return value


@contextlib.contextmanager
def running():
    """Start the cluster, and yield the value for SLURM_CONF. Afterwards, cancel its jobs and stop it."""
    with tempfile.TemporaryDirectory(prefix="slurm") as folder, contextlib.ExitStack() as daemons:
        home = Path(folder)
        conf = _write_configuration(home)
        environment = {**os.environ, "SLURM_CONF": str(conf), "PATH": f"{os.environ['PATH']}:/usr/sbin"}

        daemons.enter_context(_daemon(_munge_command(home), home, environment))
        wait_until((home / "munge").exists, "munge")
        daemons.enter_context(_daemon(["slurmctld", "-D"], home, environment))
        daemons.enter_context(_daemon(["slurmd", "-D", "-N", "node"], home, environment))
        wait_until(
            lambda: _output_of(["sinfo", "--noheader", "--format=%t"], environment) == "idle",
            "the node; the host's name must resolve to 127.0.0.1",
            NODE_START_SECONDS,
        )
        try:
            yield str(conf)
        finally:
            _output_of(["scancel", "--partition=main"], environment)
            wait_until(lambda: not _output_of(["squeue", "--noheader"], environment), "the jobs to end")


def _write_configuration(home):
    """Write the files that the daemons read, and return the path of slurm.conf."""
    conf = home / "slurm.conf"
    conf.write_text("".join(f"{key}={value}\n" for key, value in _settings(home).items()))

    # Slurm wants a device file for each GPU, and any two will do.
    (home / "gpu0").symlink_to("/dev/null")
    (home / "gpu1").symlink_to("/dev/zero")
    (home / "gres.conf").write_text(f"Name=gpu File={home}/gpu[0-1] Flags=nvidia_gpu_env\n")

    munge_key = home / "key"
    munge_key.touch(0o600)
    munge_key.write_bytes(secrets.token_bytes(64))
    return conf


def _settings(home):
    """Return the keys and values of slurm.conf."""
    host = socket.gethostname().partition(".")[0]
    user = getpass.getuser()
    return {
        "ClusterName": "test",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": _free_port(),
        "SlurmdPort": _free_port(),
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "SlurmUser": user,
        "SlurmdUser": user,
        "AuthInfo": f"socket={home}/munge,cred_expire=5",  # a requeued job waits for its credential to expire
        "StateSaveLocation": home,
        "SlurmdSpoolDir": home,
        "SlurmctldPidFile": home / "controller.pid",
        "SlurmdPidFile": home / "node.pid",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "MailProg": "/bin/true",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "SlurmdParameters": "config_overrides",
        "KillWait": 5,
        "MaxArraySize": 4,
        "GresTypes": "gpu",
        "NodeName": f"node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:2",
        "PartitionName": "main Nodes=node Default=YES State=UP",
    }


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _munge_command(home):
    """Return the command for the daemon that authenticates Slurm's messages, with all its files in `home`."""
    return [
        "munged",
        "--foreground",
        "--force",
        f"--key-file={home / 'key'}",
        f"--socket={home / 'munge'}",
        f"--pid-file={home / 'munge.pid'}",
        f"--seed-file={home / 'seed'}",
    ]


@contextlib.contextmanager
def _daemon(argv, home, environment):
    """Keep a daemon running for the length of the block, with its log in `home`."""
    with (home / f"{argv[0]}.log").open("w") as log:
        process = subprocess.Popen(argv, env=environment, stdout=log, stderr=subprocess.STDOUT)
        try:
            yield
        finally:
            process.terminate()
            process.wait(DAEMON_EXIT_SECONDS)


def _output_of(argv, environment):
    return subprocess.run(argv, env=environment, capture_output=True, text=True).stdout.strip()
