"""These tests check the environment and the Python that a link gets on a host, whatever the user's shell."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sweeper.config.hosts_section import Host
from sweeper.errors import SweeperError
from sweeper.hosts.connecting import connect
from sweeper.hosts.link import Unreachable
from tests.conftest import require

PYTHON = Path(sys.executable).resolve()
AWKWARD = 'it\'s "$HOME" `id` !! \\n; é *'


def environment_on(host):
    """Return the variables that a program gets which sweeper starts there."""
    with connect(host) as link:
        listing = link.call(subprocess.getoutput, "env -0")
    return dict(entry.split("=", 1) for entry in listing.split("\0") if entry)


def error_of(host):
    with pytest.raises(SweeperError) as error:
        environment_on(host)
    assert not isinstance(error.value, Unreachable)
    return str(error.value)


def test_a_login_adds_to_what_sshd_has_set_and_its_noise_does_not_matter(ssh_hosts):
    box = ssh_hosts.add("box", variables={"FROM_SSHD": "kept"})
    (box.home / ".bashrc").write_text("printf 'no end of line \\377'\n")
    (box.home / ".profile").write_text("echo Welcome; read answer\nexport PATH=/opt/cuda/bin:/usr/bin FROM_LOGIN=1\n")
    environment = environment_on(Host("box"))
    assert environment["FROM_SSHD"] == "kept"
    assert environment["FROM_LOGIN"] == "1"
    assert environment["PATH"].startswith(f"{box.folder}/bin:/opt/cuda/bin:/usr/bin:")


def test_the_environment_has_nothing_of_sweepers_and_is_the_same_each_time(ssh_hosts):
    box = ssh_hosts.add("box")
    del box.variables["PYTHONPATH"]
    box.restart()
    (box.home / ".profile").write_text("set -a\n")
    host = Host("box", setup=("set -a", "MINE=1"))
    first = environment_on(host)
    second = environment_on(host)
    assert first["MINE"] == "1"
    assert [name for name in first if name.startswith(("PYTHON", "VIRTUAL_ENV", "sweeper"))] == []
    assert {name for name in first | second if first.get(name) != second.get(name)} == {"SSH_CLIENT", "SSH_CONNECTION"}


def test_setup_has_the_functions_of_the_profile_and_its_text_reaches_the_shell_as_written(ssh_hosts):
    box = ssh_hosts.add("box")
    (box.home / ".profile").write_text('module() { export LOADED="$2"; echo loaded; }\n')
    lines = ("module load cuda/12.4", f"read -r TEXT <<'END'\n{AWKWARD}\nEND", "export TEXT; cat")
    environment = environment_on(Host("box", setup=lines))
    assert environment["LOADED"] == "cuda/12.4"
    assert environment["TEXT"] == AWKWARD


@pytest.mark.parametrize(("line", "words"), [("modul load cuda", "modul: command not found"), ("echo 'open", "EOF")])
def test_a_line_of_setup_that_fails_is_named_with_the_shells_words(ssh_hosts, line, words):
    ssh_hosts.add("box")
    message = error_of(Host("box", setup=("true", line)))
    assert message.startswith(f"setup: '{line}' has failed")
    assert words in message


def test_a_setup_that_ends_the_shell_runs_once_and_is_an_error(ssh_hosts):
    box = ssh_hosts.add("box")
    assert "no licence" in error_of(Host("box", setup=("echo ran >> count; echo no licence; exit 3",)))
    assert (box.home / "count").read_text() == "ran\n"


def test_a_profile_that_becomes_another_shell_does_not_keep_sweeper_from_starting(ssh_hosts):
    box = ssh_hosts.add("box")
    (box.home / ".bash_profile").write_text("exec sh\n")
    assert environment_on(Host("box", setup=("export A=1",)))["A"] == "1"


@pytest.mark.parametrize(
    ("shell", "file", "line"),
    [
        ("tcsh", ".login", "setenv PATH /opt/own/bin:$PATH"),
        ("zsh", ".zprofile", "export PATH=/opt/own/bin:$PATH"),
        ("fish", ".config/fish/config.fish", "status is-login; and set -x PATH /opt/own/bin $PATH"),
    ],
)
def test_another_login_shell_gives_its_own_profile_and_setup_is_still_bash(ssh_hosts, shell, file, line):
    program = require(shutil.which(shell), shell)
    as_login_shell = {"ForceCommand": f'exec {program} -c "$SSH_ORIGINAL_COMMAND"'}
    box = ssh_hosts.add("box", variables={"SHELL": program}, server=as_login_shell)
    (box.home / file).parent.mkdir(parents=True, exist_ok=True)
    (box.home / file).write_text(f"echo Welcome\n{line}\n")
    environment = environment_on(Host("box", setup=("export A='1!'",)))
    assert "/opt/own/bin" in environment["PATH"].split(":")
    assert environment["A"] == "1!"


def test_python_is_a_path_whatever_is_in_it_and_may_start_at_the_home_folder(ssh_hosts):
    box = ssh_hosts.add("box")
    wrapper = box.home / AWKWARD
    wrapper.write_text(f'#!/bin/sh\nCHOSEN=yes exec {PYTHON} "$@"\n')
    wrapper.chmod(0o755)
    (box.home / "platform.py").write_text("raise SystemExit('a file of the user has been imported')")
    assert environment_on(Host("box", python=f"~/{AWKWARD}"))["CHOSEN"] == "yes"


def test_a_python_that_is_not_there_is_named(ssh_hosts):
    ssh_hosts.add("box")
    message = error_of(Host("box", python="/opt/none/python"))
    assert message.startswith("python: '/opt/none/python' is not a Python 3.10 or later")
    assert "No such file" in message


def test_a_python3_that_is_too_old_is_passed_over_for_a_later_one(ssh_hosts):
    box = ssh_hosts.add("box")
    (box.home / "python3").symlink_to(shutil.which("false"))  # as an old one answers the question for its version
    host = Host("box", setup=('export PATH="$HOME"',))
    assert "there is no Python 3.10 or later on its PATH" in error_of(host)

    (box.home / "python3.11").symlink_to(PYTHON)
    with connect(host) as link:
        assert link.call(os.getenv, "PATH") == str(box.home)


def test_a_host_without_bash_runs_its_profile_and_setup_in_sh(ssh_hosts):
    box = ssh_hosts.add("box")
    box.variables["PATH"] = box.folder / "bin"
    box.restart()
    (box.home / ".profile").write_text("export FROM_LOGIN=${BASH_VERSION:-sh}\n")
    assert environment_on(Host("box", setup=("export A=$FROM_LOGIN",)))["A"] == "sh"
