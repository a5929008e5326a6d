"""These fixtures give a test hosts to reach: each is a real sshd on the loopback address, with a home of its own.

def test_something(ssh_hosts):
    box = ssh_hosts.add("box", gpus=[{"name": "A100", "cc": [8, 0]}])
    ...  # `ssh box` now leads there, from this process and its children
    box.cut_links()
"""

import contextlib
import getpass
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from unittest import mock

import psutil
import pytest

from sweeper.hosts.installing import starter
from sweeper.hosts.installing.release import this_release
from tests.slurm import wait_until

STANDINS = Path(__file__).parent / "standins"
SYSTEM_PATH = "/usr/bin:/bin"
# These are found on import, before any test has put a wrapper on PATH.
SSH = shutil.which("ssh")
SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


class SshHost:
    """This is one host. After a change to `variables` or `server_settings`, `restart` makes it take effect."""

    def __init__(self, name, folder, home, keys, variables, server_settings):
        self.name = name
        self.folder = folder
        self.home = home
        self.variables = variables
        self.server_settings = server_settings
        self.port = _free_port()
        self.private_folder = home / ".cache/sweeper/guest"
        self.log = folder / "sshd.log"
        self._keys = keys
        self._daemon = None

    def start(self):
        """Bring the host up."""
        config = self.folder / "sshd_config"
        config.write_text(self._configuration())
        listening = self._count_in_log("Server listening")
        self._daemon = subprocess.Popen(
            [SSHD, "-D", "-f", config, "-E", self.log], stdin=subprocess.DEVNULL, start_new_session=True
        )
        wait_until(lambda: self._count_in_log("Server listening") > listening or self._daemon.poll(), "sshd")
        assert self._daemon.poll() is None, self.log.read_text()

    def stop(self):
        """Take the host off the network. What runs there detached goes on."""
        if self._daemon:
            self.cut_links()
            self._daemon.terminate()
            self._daemon.wait()
            self._daemon = None

    def restart(self):
        self.stop()
        self.start()

    def cut_links(self):
        """Break each connection to the host, in a way that both ends notice at once."""
        for process in self._connections():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    def freeze_links(self):
        """Make each connection go silent, as when a cable is pulled."""
        for process in self._connections():
            process.suspend()

    def logins(self):
        """Return how many times anyone has logged in."""
        return self._count_in_log("Accepted ")

    def processes(self):
        """Return the processes that run on this host, which are known by a variable that only its sshd sets."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("SWEEPER_TEST_HOST") == str(self.folder):
                    found.append(process)
        return found

    def process_of(self, module):
        """Return the process on this host that runs a module."""
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                if module in process.cmdline():
                    return process
        raise AssertionError(f"Nothing runs {module}.")

    def _connections(self):
        connections = []
        for process in psutil.Process(self._daemon.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.name().startswith("sshd"):
                    connections.append(process)
        return connections

    def _count_in_log(self, text):
        return self.log.read_text().count(text) if self.log.exists() else 0

    def _configuration(self):
        variables = {"HOME": self.home, "SWEEPER_TEST_HOST": self.folder, **self.variables}
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": _quoted(self._keys / "host"),
            "AuthorizedKeysFile": _quoted(self._keys / "user.pub"),
            "PidFile": "none",
            "StrictModes": "no",  # the keys are under /tmp, which anyone may write to
            "UsePAM": "no",
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
            "PermitUserRC": "no",
            "SetEnv": " ".join(_quoted(f"{name}={value}") for name, value in variables.items()),
            **self.server_settings,
        }
        return "".join(f"{key} {value}\n" for key, value in settings.items())


class SshHosts:
    """These are the hosts of one test, and the ssh config that leads to them and nowhere else."""

    def __init__(self, folder, keys, shared_installations):
        self.folder = folder
        self.keys = keys
        self.config = folder / "ssh_config"
        self.known_hosts = folder / "known_hosts"
        self.hosts = []
        self._shared_installations = shared_installations
        self._entries = []
        self.known_hosts.touch()
        self._write_config()

    def add(self, name, *, gpus=(), tools=(), variables=None, home=None, installed=True, client=None, server=None):
        """Start a host and return it.

        `gpus` is a list of cards as standins/pynvml.py describes them, and `tools` names stand-in profilers.
        With `installed`, the host shares one installation with all tests, and else it has only Python.
        `client` and `server` are further settings for ssh and sshd.
        """
        folder = self.folder / f"host-{len(self.hosts)}"
        home = home or folder / "home"
        home.mkdir(parents=True, exist_ok=True)
        _write_tools(folder / "bin", tools)
        standard_variables = {
            "PATH": f"{folder / 'bin'}:{SYSTEM_PATH}",
            "PYTHONPATH": STANDINS,
            "SWEEPER_TOOL_PATH": "",
            "STANDIN_GPUS": json.dumps(list(gpus)),
            "STANDIN_CALLS": folder / "calls.jsonl",
        }
        host = SshHost(name, folder, home, self.keys, {**standard_variables, **(variables or {})}, server or {})
        if installed and not host.private_folder.exists():
            host.private_folder.mkdir(mode=0o700, parents=True)
            (host.private_folder / "installations").symlink_to(self._shared_installations)
        self.hosts.append(host)
        host.start()

        with self.known_hosts.open("a") as file:
            file.write(f"[127.0.0.1]:{host.port} {(self.keys / 'host.pub').read_text()}")
        self.add_alias(name, host.port, client)
        return host

    def add_alias(self, name, port, client=None):
        """Let a name lead to a port of the loopback address."""
        settings = {"Port": port, **(client or {})}
        self._entries.append(f"Host {name}\n" + "".join(f"  {key} {value}\n" for key, value in settings.items()))
        self._write_config()

    def close(self):
        for host in self.hosts:
            host.stop()
            for process in host.processes():
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()

    def _write_config(self):
        for_all = {
            "HostName": "127.0.0.1",
            "Port": _free_port(),  # so that a name which no test has added is refused
            "User": getpass.getuser(),
            "IdentityFile": _quoted(self.keys / "user"),
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "UserKnownHostsFile": _quoted(self.known_hosts),
            "GlobalKnownHostsFile": "/dev/null",
            "StrictHostKeyChecking": "yes",
            "KexAlgorithms": "curve25519-sha256",  # the default takes many times as long
        }
        last_entry = "Host *\n" + "".join(f"  {key} {value}\n" for key, value in for_all.items())
        self.config.write_text("".join([*self._entries, last_entry]))


@pytest.fixture(scope="session")
def ssh_keys(real, tmp_path_factory):
    """Return a folder with the key pairs `host` and `user`."""
    real("sshd")
    return with_keys(tmp_path_factory.mktemp("keys"))


@pytest.fixture(scope="session")
def shared_installations(tmp_path_factory):
    """Return a folder of installations whose libraries are this Python's own, so that only the code has to be sent."""
    return with_linked_libraries(tmp_path_factory.mktemp("installations"))


@pytest.fixture
def ssh_hosts(ssh_keys, shared_installations, tmp_path_factory, monkeypatch):
    """Return the test's SshHosts. The first `ssh` on PATH is the real one, with their config."""
    with running_hosts(tmp_path_factory.mktemp("ssh"), ssh_keys, shared_installations) as hosts:
        monkeypatch.setenv("PATH", f"{hosts.folder / 'bin'}:{os.environ['PATH']}")
        yield hosts


@contextlib.contextmanager
def running_hosts(folder, keys, installations):
    """Yield SshHosts, whose `ssh` is in the subfolder bin, and stop them afterwards."""
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # root's sshd needs this empty folder, which its service would make
    with contextlib.closing(SshHosts(folder, keys, installations)) as hosts:
        _write_script(folder / "bin/ssh", [SSH, "-F", hosts.config])
        yield hosts


@contextlib.contextmanager
def hosts_on_path(*names):
    """Start some hosts with no GPU, and have `ssh` lead to them. This serves the manual and the benchmarks."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary)
        with (
            running_hosts(folder, with_keys(folder), with_linked_libraries(folder / "installations")) as hosts,
            mock.patch.dict(os.environ, PATH=f"{folder / 'bin'}:{os.environ['PATH']}"),
        ):
            yield [hosts.add(name) for name in names]


def with_keys(folder):
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    return folder


def with_linked_libraries(installations):
    """Make it look as if a folder of installations had the libraries for this Python, and return the folder."""
    libraries = installations / starter.libraries_name(this_release().requirements_digest)
    libraries.mkdir(parents=True)
    (libraries / "site-packages").symlink_to(sysconfig.get_path("purelib"))
    return installations


def _write_tools(folder, profilers):
    """Give a host the Python on which this environment is based, and stand-ins for some profilers."""
    folder.mkdir(parents=True)
    (folder / "python3").symlink_to(Path(sys.executable).resolve())
    for tool in profilers:
        _write_script(folder / tool, [sys.executable, "-S", STANDINS / "profiler.py", tool])


def _write_script(path, argv):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'#!/bin/bash -p\nexec {shlex.join(map(str, argv))} "$@"\n')
    path.chmod(0o755)


def _quoted(value):
    escaped = str(value).replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'


def _free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
