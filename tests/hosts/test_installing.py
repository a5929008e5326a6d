"""These tests install sweeper on hosts that have only Python."""

import dataclasses
import json
import logging
import os
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sweeper.config.hosts_section import Host
from sweeper.errors import SweeperError
from sweeper.gpu.toolkit import find_nvidia_tool
from sweeper.hosts import connecting, workspace
from sweeper.hosts.connecting import connect
from sweeper.hosts.installing import home_libraries, installer, starter, wheels
from sweeper.hosts.installing.release import this_release
from sweeper.hosts.link import Unreachable
from tests.conftest import require
from tests.slurm import wait_until
from tests.sshd import with_linked_libraries

ROOT = Path(__file__).parents[2]
DAY_SECONDS = 24 * 60 * 60
FUNCTION = """
import json, sys
import filelock, only_on_host

def where(n):
    open("seen.json", "w").write(json.dumps({"filelock": filelock.__file__}))
"""


@pytest.fixture
def use_release(monkeypatch):
    """Return a function that has home send a small release: the real code with one more file, and some requirements."""

    def use(content=b"", requirements=None):
        real = this_release()
        release = dataclasses.replace(
            real,
            files={**real.files, "sweeper/mark.txt": content},
            digest=f"{real.digest}{content.hex()}",
            requirements=requirements or real.requirements,
        )
        monkeypatch.setattr(connecting, "this_release", lambda: release)

    return use


@pytest.fixture
def no_index(monkeypatch, tmp_path):
    """Keep home's pip from finding anything."""
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))


def installed_python(host):
    with connect(host) as link:
        return Path(link.call(os.getcwd), "bin/python")


def kinds_in(box):
    return sorted(path.name.partition("-")[0] for path in (box.private_folder / "installations").iterdir())


def output_of(*argv):
    """Run a command with no variables at all."""
    process = subprocess.run(argv, env={}, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout.strip()


def assert_can_sweep(python):
    output_of(python, "-c", "import sweeper, scipy.stats, plotly, openpyxl, nvtx, pydemumble")
    output_of(python, "-m", "sweeper", "run", "command=/bin/echo {n}", "params.n=1,2", "profiler=none", "name=echo")
    assert list(Path("outputs/echo/results").rglob("*.parquet"))


def test_the_starter_and_the_workspaces_agree_on_the_private_folder(monkeypatch):
    assert starter.installations_folder().parent == workspace.private_folder()
    monkeypatch.setenv("XDG_CACHE_HOME", "/scratch/cache")
    assert starter.installations_folder().parent == workspace.private_folder()


@pytest.mark.usefixtures("no_index")
def test_it_installs_once_in_private_and_sends_only_the_code_when_that_changes(ssh_hosts, use_release, caplog):
    caplog.set_level(logging.INFO, "sweeper")
    box = ssh_hosts.add("box", installed=False, home=ssh_hosts.folder / "it's my $HOME")
    use_release(b"first", ["jinja2", "missing; sys_platform == 'darwin'", "missing; extra == 'test'"])
    first = installed_python(Host("box"))
    assert "box: Sending 2 libraries." in caplog.messages  # with MarkupSafe, which is compiled
    assert "MB sent" in caplog.messages[-1]
    assert box.logins() == 1

    caplog.clear()
    assert installed_python(Host("box")) == first
    assert caplog.messages == []

    use_release(b"second", ["jinja2", "missing; sys_platform == 'darwin'", "other; extra == 'test'"])
    second = installed_python(Host("box"))
    assert "Sending" not in caplog.text
    show_mark = "import markupsafe._speedups, sweeper.bundled as b; print((b.CONF.parents[1] / 'mark.txt').read_text())"
    assert output_of(first, "-c", show_mark) == "first"
    assert output_of(second, "-c", show_mark) == "second"
    assert output_of(second, "-c", "import sweeper.bundled as b; print(*b.KERNELS.glob('saxpy/*.cu'))")

    assert kinds_in(box) == ["libraries", "release", "release"]
    assert [path.name for path in box.home.iterdir()] == [".cache"]
    assert stat.S_IMODE(box.private_folder.stat().st_mode) == 0o700


@pytest.mark.slow
def test_a_link_that_is_cut_midway_leaves_nothing_and_the_next_installs(ssh_hosts, use_release, monkeypatch):
    box = ssh_hosts.add("box", installed=False)
    use_release(requirements=["jinja2"])
    archive = home_libraries.InstalledLibrary.archive

    def cut_before_second(library):
        if library.distribution.name.lower() == "markupsafe":
            box.cut_links()
        return archive(library)

    with monkeypatch.context() as patch:
        patch.setattr(home_libraries.InstalledLibrary, "archive", cut_before_second)
        with pytest.raises(Unreachable):
            installed_python(Host("box"))
    wait_until(lambda: kinds_in(box) == [], "the host to clear up", 10)
    output_of(installed_python(Host("box")), "-c", "import jinja2")


@pytest.mark.slow
def test_two_hosts_with_one_home_can_install_at_once(ssh_hosts, use_release):
    first = ssh_hosts.add("first", installed=False)
    ssh_hosts.add("second", installed=False, home=first.home)
    use_release(requirements=["jinja2"])
    with ThreadPoolExecutor() as pool:
        pythons = set(pool.map(installed_python, [Host("first"), Host("second")]))
    assert kinds_in(first) == ["libraries", "release"]
    output_of(*pythons, "-c", "import jinja2")


def test_a_private_folder_that_cannot_be_made_is_named(ssh_hosts):
    box = ssh_hosts.add("box", installed=False)
    (box.home / ".cache").touch()
    with pytest.raises(SweeperError, match=r"\.cache/sweeper/guest: Not a directory"):
        installed_python(Host("box"))


@pytest.mark.slow
def test_an_installation_is_deleted_once_unused_for_a_month_unless_it_still_runs(ssh_hosts, use_release):
    box = ssh_hosts.add("box", installed=False)
    use_release(b"abandoned", ["tqdm"])
    abandoned = installed_python(Host("box"))
    use_release(b"recent", ["filelock"])
    recent = installed_python(Host("box"))
    use_release(b"running", ["cloudpickle"])
    with connect(Host("box")) as link:
        running = Path(link.call(os.getcwd), "bin/python")
        (box.private_folder / "installations/staging-left").mkdir()
        long_ago = time.time() - 40 * DAY_SECONDS
        for path in (*box.private_folder.glob("installations/*"), *box.private_folder.glob("installations/*/used")):
            os.utime(path, (long_ago, long_ago))
        use_release(b"recent", ["filelock"])
        installed_python(Host("box"))
        use_release(b"new", ["filelock"])
        installed_python(Host("box"))

    assert not abandoned.exists()
    output_of(recent, "-c", "import filelock")
    output_of(running, "-c", "import cloudpickle")
    assert kinds_in(box) == ["libraries"] * 2 + ["release"] * 3


@pytest.mark.slow
def test_a_function_prefers_the_hosts_packages_and_sweeper_its_own_but_finds_the_hosts_extras(ssh_hosts, here):
    box = ssh_hosts.add("box", installed=False)
    with_linked_libraries(box.private_folder / "installations")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", box.home / "env"], check=True)
    packages = next(box.home.glob("env/lib/*/site-packages"))
    (packages / "filelock.py").touch()  # of no use to sweeper
    (packages / "numexpr.py").write_text("raise SystemExit('built for another numpy')")  # pandas looks for this
    (packages / "sweeper.py").write_text("raise SystemExit('another release')")
    (packages / "cloudpickle.py").write_text("raise SystemExit('too old for the pickles of home')")
    (packages / "editable.pth").write_text(str(box.home))
    (box.home / "only_on_host.py").touch()
    nvcc = packages / "nvidia/cu13/bin/only-an-extra"
    nvcc.parent.mkdir(parents=True)
    nvcc.touch(0o755)
    (here / "bench.py").write_text(FUNCTION)

    with connect(Host("box", python="env/bin/python", setup=("unset SWEEPER_TOOL_PATH",))) as link:
        assert link.call(find_nvidia_tool, "only-an-extra") == str(nvcc)
        python = Path(link.call(os.getcwd), "bin/python")
    output_of(python, "-m", "sweeper", "run", "function=bench.py:where", "params.n=1", "profiler=none")
    assert json.loads((here / "seen.json").read_text()) == {"filelock": str(packages / "filelock.py")}
    output_of(python, "-c", "import cloudpickle")


@pytest.mark.slow
@pytest.mark.usefixtures("no_index")
def test_the_systems_bare_python_gets_homes_libraries_with_no_network(ssh_hosts):
    version_check = f"import sys; sys.exit(sys.version_info[:2] != {sys.version_info[:2]})"
    if subprocess.run(["/usr/bin/python3", "-c", version_check]).returncode:
        pytest.skip("The system's Python is of another version than this one")
    box = ssh_hosts.add("box", installed=False)
    for module in ("pip", "ensurepip"):
        (box.folder / f"{module}.py").write_text("raise ImportError")
    assert_can_sweep(installed_python(Host("box", "/usr/bin/python3", (f"export PYTHONPATH={box.folder}",))))


@pytest.fixture
def other_python():
    """Return a Python that has pip and is of another version than this one."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = [*ROOT.glob(".tools/python/bin/python3.1?"), *sorted(pyenv.glob("versions/*/bin/python3.1?"))]
    others = [path for path in candidates if path.name != f"python3.{sys.version_info.minor}"]
    return str(require(others, "A Python of another version")[0])


@pytest.mark.slow
def test_home_fetches_wheels_for_another_python_on_a_host_with_no_network(ssh_hosts, other_python):
    box = ssh_hosts.add("box", installed=False, variables={"PIP_NO_INDEX": "1"})
    assert_can_sweep(installed_python(Host("box", other_python)))
    assert [path.name for path in box.home.iterdir()] == [".cache"]


@pytest.mark.slow
def test_home_builds_a_pure_library_that_has_no_wheel(ssh_hosts, use_release, monkeypatch):
    box = ssh_hosts.add("box", installed=False, variables={"PIP_NO_INDEX": "1"})
    use_release(requirements=["omegaconf>=2.3,<2.4"])
    monkeypatch.setattr(installer, "installed_library", lambda *_: None)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", box.home / "bare"], check=True)
    output_of(installed_python(Host("box", "bare/bin/python")), "-c", "import antlr4, omegaconf, yaml._yaml")


@pytest.mark.slow
def test_the_hosts_pip_fetches_what_home_cannot_and_else_both_are_quoted(
    ssh_hosts, use_release, other_python, monkeypatch, tmp_path
):
    download = [other_python, "-m", "pip", "download", "--quiet", "--dest", tmp_path / "wheels", "markupsafe"]
    subprocess.run(download, check=True)
    monkeypatch.setattr(wheels, "_pip_command", lambda: ["/bin/sh", "-c", "echo no network at home; exit 1"])
    box = ssh_hosts.add("box", installed=False, variables={"PIP_NO_INDEX": "1"})
    use_release(requirements=["markupsafe"])
    with pytest.raises(SweeperError, match=r"Here: no network at home\n  There: .*No matching distribution"):
        installed_python(Host("box", other_python))

    python = installed_python(Host("box", other_python, (f"export PIP_FIND_LINKS={tmp_path}/wheels",)))
    assert str(box.private_folder) in output_of(python, "-c", "import markupsafe; print(markupsafe.__file__)")
    assert [path.name for path in box.home.glob("*/*")] == ["sweeper"]
