"""These tests reach a real sshd through the real ssh, and break the link in several ways."""

import os
import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from sweeper.config.hosts_section import Host
from sweeper.errors import SweeperError
from sweeper.hosts.connecting import connect
from sweeper.hosts.link import Unreachable
from sweeper.hosts.ssh import process as ssh_process
from tests.slurm import wait_until


def ssh_processes():
    return [child for child in psutil.Process().children(recursive=True) if child.name() == "ssh"]


def home_on(name, stop=None):
    with connect(Host(name), stop) as link:
        return link.call(os.getenv, "HOME")


@pytest.fixture
def silent_port():
    """Return a port that takes connections and never says a word."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_a_link_is_one_login_and_leaves_no_process_at_either_end(ssh_hosts):
    box = ssh_hosts.add("box")
    assert home_on("box") == str(box.home)
    assert box.logins() == 1
    assert ssh_processes() == []
    wait_until(lambda: not box.processes(), "the host's processes to end", 10)


def test_a_host_is_reached_through_the_users_jump_host(ssh_hosts):
    gate = ssh_hosts.add("gate")
    box = ssh_hosts.add("box", client={"ProxyJump": "gate"})
    assert home_on("box") == str(box.home)
    assert gate.logins() == 1


def test_settings_for_interactive_use_open_no_port_and_do_not_disturb_the_link(ssh_hosts):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        settings = {
            "LocalForward": f"{address} {address}",
            "RemoteForward": f"{address} {address}",
            "ExitOnForwardFailure": "yes",  # so an attempt to open the port would end ssh
            "RequestTTY": "force",
            "RemoteCommand": "echo attached",
            "StdinNull": "yes",
            "ForkAfterAuthentication": "yes",
            "PermitLocalCommand": "yes",
            "LocalCommand": "printf connected",
        }
        box = ssh_hosts.add("box", client=settings)
        assert home_on("box") == str(box.home)


def test_a_host_that_is_down_is_unreachable_in_sshs_words_until_it_is_up(ssh_hosts):
    box = ssh_hosts.add("box")
    box.stop()
    with pytest.raises(Unreachable, match=f"port {box.port}: Connection refused"):
        home_on("box")
    box.start()
    assert home_on("box") == str(box.home)


def test_an_unknown_host_key_is_never_accepted_unasked(ssh_hosts):
    box = ssh_hosts.add("box", client={"StrictHostKeyChecking": "ask", "BatchMode": "yes"})
    ssh_hosts.known_hosts.write_text("")
    with pytest.raises(Unreachable, match="Host key verification failed"):
        home_on("box")
    assert ssh_hosts.known_hosts.read_text() == ""
    assert box.logins() == 0


def test_a_mistake_in_the_users_config_is_named(ssh_hosts):
    ssh_hosts.add_alias("box", 1, {"NoSuchOption": "yes"})
    with pytest.raises(Unreachable, match="Bad configuration option: nosuchoption"):
        home_on("box")


def test_an_account_that_has_no_shell_says_so(ssh_hosts):
    ssh_hosts.add("box", server={"ForceCommand": "echo This account has expired."})
    with pytest.raises(Unreachable, match="This account has expired"):
        home_on("box")


def test_without_ssh_the_error_says_so(monkeypatch, here):
    monkeypatch.setenv("PATH", str(here))
    with pytest.raises(SweeperError, match="ssh is not on PATH"):
        home_on("box")


def test_a_silent_host_is_given_up_after_the_users_own_timeout(ssh_hosts, silent_port):
    ssh_hosts.add_alias("silent", silent_port, {"ConnectTimeout": 1})
    with pytest.raises(Unreachable, match="timed out"):
        home_on("silent")


def test_a_silent_host_holds_up_no_other_and_can_be_stopped(ssh_hosts, silent_port):
    ssh_hosts.add_alias("silent", silent_port)
    box = ssh_hosts.add("box")
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(home_on, "silent", stop)
        assert home_on("box") == str(box.home)
        assert not waiting.done()
        stop.set()
        with pytest.raises(Unreachable, match="closed"):
            waiting.result(timeout=10)
    assert ssh_processes() == []


def test_a_cut_link_is_unreachable_without_the_banner(ssh_hosts, tmp_path):
    banner = tmp_path / "banner"
    banner.write_text("Authorised users only\n")
    box = ssh_hosts.add("box", server={"Banner": banner})
    with connect(Host("box")) as link:
        box.cut_links()
        with pytest.raises(Unreachable, match=r"the link has dropped: .*(closed|Broken pipe|reset)") as error:
            link.call(os.getenv, "HOME")
    assert "Authorised" not in str(error.value)


def test_another_thread_can_close_a_link_during_a_call(ssh_hosts):
    ssh_hosts.add("box")
    with connect(Host("box")) as link:
        threading.Timer(0.1, link.close).start()
        with pytest.raises(Unreachable):
            link.call(time.sleep, 600)
        with pytest.raises(Unreachable):
            link.call(os.getenv, "HOME")


def test_a_fault_in_a_call_is_an_error_and_the_link_goes_on(ssh_hosts):
    box = ssh_hosts.add("box")
    with connect(Host("box")) as link:
        with pytest.raises(SweeperError, match="TypeError") as error:
            link.call(os.getenv)
        assert not isinstance(error.value, Unreachable)
        assert link.call(os.getenv, "HOME") == str(box.home)


@pytest.mark.slow
def test_a_link_that_goes_silent_is_noticed_by_default(ssh_hosts):
    box = ssh_hosts.add("box", client={"ServerAliveCountMax": 1})
    with connect(Host("box")) as link:
        box.freeze_links()
        with pytest.raises(Unreachable, match="not responding"):
            link.call(os.getenv, "HOME")


@pytest.mark.slow
def test_the_users_shared_connection_is_used_and_left_open_and_its_silence_is_noticed(ssh_hosts, monkeypatch):
    monkeypatch.setattr(ssh_process, "_SILENCE_SECONDS", 8)
    sharing = {"ControlMaster": "auto", "ControlPath": ssh_hosts.folder / "socket", "ControlPersist": 60}
    box = ssh_hosts.add("box", client=sharing)
    subprocess.run([shutil.which("ssh"), "box", "true"], check=True, stdin=subprocess.DEVNULL)
    home_on("box")
    with connect(Host("box")) as link:
        link.call(time.sleep, 10)  # a slow call is no silence
        assert box.logins() == 1
        box.freeze_links()
        with pytest.raises(Unreachable, match="silent"):
            link.call(os.getenv, "HOME")
