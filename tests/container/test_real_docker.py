"""Campaigns run in Docker itself, with a daemon of the tests' own and an image that is made from local files."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

import sweeper
from sweeper.gpu import health
from tests import clusters
from tests.conftest import require
from tests.slurm import wait_until

pytestmark = pytest.mark.slow

IMAGE = "sweeper-test:1"
ENTRYPOINT = '#!/bin/sh\necho "BANNER v=999"\necho "BANNER v=998" >&2\nexport OF_ENTRYPOINT=3\nexec "$@"\n'
NO_NETWORK = ("--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false", "--bridge=none")
VALUE = "capture.v=v=(\\d+)"
SERVER = """
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char** words) {
    struct sockaddr_in address = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void*)&address, sizeof address) || listen(listener, 5)) return 1;
    printf("listening\\n");
    for (;;) {
        int client = accept(listener, 0, 0);
        dprintf(client, "v=42\\n");
        close(client);
    }
}
"""


def write_script(path, text):
    path.write_text(text)
    path.chmod(0o755)


def make_root(root):
    """Fill a folder with a shell, a few tools and their libraries. It has no Python and no compiler."""
    for folder in ("bin", "tmp", "opt/tools"):
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    for name in ("bash", "sh", "cat", "sleep", "mkdir", "cp", "readlink"):
        program = shutil.copy(shutil.which(name), root / "bin")
        for library in re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True)):
            folder = root / Path(library).parent.relative_to("/")
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, folder)
            if Path(library).name == "libc.so.6":
                shutil.copy(Path(library).with_name("libdl.so.2"), folder)
    (root / "opt/linked-in-image").symlink_to("/data")
    write_script(root / "entry.sh", ENTRYPOINT)
    write_script(root / "opt/tools/only-here", '#!/bin/sh\necho "v=$OF_ENTRYPOINT"\n')


@pytest.fixture(scope="module")
def daemon():
    """Start a daemon, and give a function that runs the client on it, with the variables that lead to it."""
    dockerd = shutil.which("dockerd", path=f"{os.environ['PATH']}:/usr/sbin")
    require(dockerd and os.getuid() == 0, "dockerd, with the rights of root,")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:  # a socket's path must be short
        folder = Path(name)
        (folder / "config.json").write_text("{}")
        variables = {"DOCKER_HOST": f"unix://{folder}/socket", "DOCKER_CONFIG": name}
        places = [f"--{option}={folder}/{option}" for option in ("data-root", "exec-root", "pidfile")]
        argv = [dockerd, f"--config-file={folder}/config.json", "-H", variables["DOCKER_HOST"], *places, *NO_NETWORK]

        def docker(*words):
            return subprocess.run(["docker", *words], env={**os.environ, **variables}, capture_output=True, text=True)

        with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda: process.poll() is not None or docker("info").returncode == 0, "the daemon")
                require(process.poll() is None, "A daemon of Docker that starts")
                make_root(folder / "root")
                archive = shutil.make_archive(str(folder / "image"), "tar", folder / "root")
                path = "ENV PATH=/opt/tools:/bin"
                docker("import", "-c", 'ENTRYPOINT ["/entry.sh"]', "-c", path, archive, IMAGE).check_returncode()
                docker("import", "-c", 'ENTRYPOINT ["/bin/bash"]', "-c", path, archive, "shell:1").check_returncode()
                yield docker, variables
            finally:
                process.terminate()
                process.wait()
                # The daemon leaves this mount behind, once a container has shared the host's network.
                subprocess.run(["umount", folder / "exec-root/netns/default"], capture_output=True)


@pytest.fixture(autouse=True)
def docker(daemon, monkeypatch):
    client, variables = daemon
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    yield client
    wait_until(lambda: not client("ps", "-aq").stdout, "the end of every container", seconds=30)


@pytest.fixture
def rows(cli):
    def run(*words, image=IMAGE, code=0):
        keys = (f"container={image}", "container.runtime=docker")
        return cli("run", *keys, "--out", "o", "--format", "json", *words, code=code).json()

    return run


def test_a_program_of_the_image_runs_after_its_entrypoint_and_without_its_banner(rows):
    assert rows(VALUE, "fail_if=BANNER", "--", "only-here")[0]["v"] == 3


def test_an_entrypoint_that_runs_no_command_is_left_out(rows, program):
    assert rows(VALUE, "--", program("echo v=1"), image="shell:1")[0]["v"] == 1


def test_files_that_are_named_linked_or_mounted_are_there_and_are_tracked(rows, tmp_path):
    named = tmp_path / "a,b:c d" / "file"
    linked = tmp_path / "linked" / "file"
    mounted = tmp_path / "mounted" / "file"
    for file in (named, linked, mounted):
        file.parent.mkdir()
        file.write_text("1")
    Path("link").symlink_to(linked.parent)
    write_script(Path("app"), '#!/bin/sh\necho >> launches; echo "v=$(cat "$1" link/file /data/file)"\n')
    words = (VALUE, f"container.args=-v {mounted.parent}:/data", "--", "./app", named)
    assert rows(*words)[0]["v"] == 111
    for file, value in [(named, 211), (linked, 221), (mounted, 222)]:
        file.write_text("2")
        assert rows(*words)[0]["v"] == value
    Path("unread").touch()
    rows(*words)
    assert len(Path("launches").read_text()) == 4


def test_a_mounted_file_that_is_read_through_a_link_is_tracked(rows, tmp_path):
    mounted = tmp_path / "mounted"
    mounted.mkdir()
    for name in "ab":
        (mounted / name).write_text("1")
    Path("link").symlink_to("/data/b")  # it leads nowhere on this machine
    write_script(Path("app"), '#!/bin/sh\necho >> launches; echo "v=$(cat /opt/linked-in-image/a link)"\n')
    words = (VALUE, f"container.args=-v {mounted}:/data", "--", "./app")
    assert rows(*words)[0]["v"] == 11
    for name, value in [("a", 21), ("b", 22), ("unread", 22)]:
        (mounted / name).write_text("2")
        assert rows(*words)[0]["v"] == value
    assert len(Path("launches").read_text()) == 3


def test_a_build_runs_in_the_image(rows):
    write_script(Path("source"), "#!/bin/sh\nonly-here\n")
    assert rows(VALUE, "build=cp source {binary}", "command={binary}")[0]["v"] == 3


def test_a_build_gets_a_header_that_its_source_includes_from_outside_the_folder(rows, tmp_path):
    (tmp_path / "common").mkdir()
    write_script(tmp_path / "common" / "shared.h", "#!/bin/sh\necho v=5\n")
    Path("main.cu").write_text('#include "../common/shared.h"\n')
    write_script(Path("compile"), '#!/bin/sh\ncp ../common/shared.h "$2"\n')
    assert rows(VALUE, "build=./compile main.cu {binary}", "command={binary}")[0]["v"] == 5


def test_a_service_is_reached_on_its_port_and_is_seen_to_be_ready(rows, real):
    Path("server.c").write_text(SERVER)
    subprocess.run([real("c++"), "-x", "c", "server.c", "-o", "server"], check=True)
    write_script(Path("client"), "#!/bin/bash\ncat < /dev/tcp/127.0.0.1/$1\n")
    keys = ("service.command=./server {port}", "service.ready=^listening$", "service.timeout=30")
    assert rows(VALUE, *keys, "--", "./client", "{port}")[0]["v"] == 42


def test_a_process_in_the_container_is_no_stranger_on_the_gpu(rows, machine, monkeypatch):
    def sleepers(_gpu):
        return {process.pid for process in psutil.process_iter(["cmdline"]) if process.info["cmdline"] == argv}

    argv = ["sleep", "1.234"]
    machine(tools=())
    monkeypatch.setattr(health, "compute_processes", sleepers)
    monkeypatch.setattr("sweeper.process.container.runtimes.Docker._gpu_words", lambda *_: [])  # there is no toolkit
    assert rows("profiler=none", "--", *argv)[0]["flags"] is None
    assert sweeper.table("o")["duration"].item() >= 1.234


def test_a_host_runs_its_own_image_and_home_needs_no_runtime(rows, cli, daemon, ssh_hosts, monkeypatch):
    _, variables = daemon
    ssh_hosts.add("box", variables=variables)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{variables['DOCKER_CONFIG']}/no-socket")
    write_script(Path("app"), '#!/bin/sh\necho "v=$OF_ENTRYPOINT$(cat data)"\n')
    for data in "12":
        Path("data").write_text(data)
        assert rows(VALUE, "hosts=box", "--", "./app")[0]["v"] == int(f"3{data}")
    assert "runs with docker" in cli("doctor", "hosts=box", f"container={IMAGE}").out


def test_slurm_runs_an_image_that_the_login_node_knows_only_by_its_id(rows, daemon, docker, real, monkeypatch):
    real("slurmctld")
    _, variables = daemon
    image_id = docker("image", "inspect", "--format", "{{.Id}}", IMAGE).stdout.strip()
    monkeypatch.setenv("DOCKER_HOST", f"unix://{variables['DOCKER_CONFIG']}/no-socket")
    keys = ("executor=slurm", f"executor.setup=export DOCKER_HOST={variables['DOCKER_HOST']}")
    with clusters.running("slurm") as cluster, cluster.in_use(monkeypatch):
        assert rows(VALUE, *keys, "--", "only-here", image=image_id)[0]["v"] == 3


def test_a_timeout_ends_a_container_whose_program_has_cleared_its_variables(rows):
    assert rows("timeout=0.3", "--", "bash", "-c", "exec -c /bin/sleep 600", code=1)[0]["status"] == "timeout"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_sweeper_ends_the_container(spawn, docker, program, stop):
    process = spawn("run", f"container={IMAGE}", "--", program(": > began; sleep 600"))
    wait_until(Path("began").exists, "the launch")
    assert docker("ps", "-q").stdout
    process.send_signal(stop)
    wait_until(lambda: not docker("ps", "-aq").stdout, "the end of the container", seconds=30)
