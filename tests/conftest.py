"""These fixtures give a test its folder, the command line, stand-in GPUs and profilers, and the real tools."""

import contextlib
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from sweeper.cli import main
from sweeper.executors.registry import EXECUTORS
from sweeper.gpu import devices, health
from sweeper.gpu.toolkit import find_nvidia_tool, find_tool
from sweeper.profilers import PROFILERS
from sweeper.profilers.cupti import toolkits
from tests import real_nsys, standin_cupti
from tests.executors.test_new_scheduler import Toy
from tests.manual.examples import find_ncu_samples
from tests.sshd import SSHD, shared_installations, ssh_hosts, ssh_keys  # noqa: F401

pytest.register_assert_rewrite("tests.rule.walk")  # so that a walk which fails shows the values

STANDINS = Path(__file__).parent / "standins"
STANDIN_TOOLS = ("ncu", "nvprof", "nsys")


def _find_real_tools():
    """Return the path of each real tool that a test may ask for, or None for one that is not installed."""
    paths = {name: find_tool(name) for name in ("nvcc", "cuobjdump", "c++", "make", "mpirun", "chromium", "git")}
    for name, profiler in PROFILERS.items():
        paths[name] = profiler.installation.find()
    paths["nvdisasm"] = find_nvidia_tool("nvdisasm")
    paths["compute-sanitizer"] = find_nvidia_tool("compute-sanitizer")
    paths["slurmctld"] = shutil.which("slurmctld", path=f"{os.environ['PATH']}:/usr/sbin")
    paths["sshd"] = SSHD
    return paths


REAL_TOOLS = _find_real_tools()  # found on import, before any test has put stand-ins on PATH
REAL_CUPTIS = toolkits.find_all()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--under", choices=list(real_nsys.RELEASES), help="run all campaigns under this nsys by default")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_no_kernel: `make test-slow` runs it again under each real nsys")


def pytest_generate_tests(metafunc):
    """Repeat each test that needs no kernel under every real nsys, unless --under has chosen one for all tests."""
    if metafunc.definition.get_closest_marker("needs_no_kernel") and not metafunc.config.getoption("under"):
        metafunc.parametrize("default_profiler", ["auto", *real_nsys.EACH_RELEASE], indirect=True)


def require(value, description):
    """Return the value if there is one. If not, skip the test, or fail it in CI, which must have every tool."""
    if value:
        return value
    message = f"{description} is not available"
    if os.environ.get("CI"):
        pytest.fail(message)
    pytest.skip(message)


@pytest.fixture(scope="session")
def real():
    """Return a function that gives the path of a real tool, and skips the test if that is not installed."""
    return lambda name: require(REAL_TOOLS[name], name)


@pytest.fixture(scope="session")
def corpus():
    """Return the folder of logs that real profilers wrote."""
    folder = os.environ.get("SWEEPER_CORPUS")
    require(folder and Path(folder).is_dir(), "SWEEPER_CORPUS, a folder of real logs,")
    return Path(folder)


@pytest.fixture(scope="session")
def ncu_home(real):
    """Return the folder of the installation of Nsight Compute that has the sample reports."""
    samples = require(find_ncu_samples(real("ncu")), "The folder of ncu's samples")
    return samples.parents[1]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """Put every test in a folder whose name needs quoting, on a machine that shows no GPU, and return the folder."""
    folder = tmp_path / 'it\'s a %p "dir"'
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    monkeypatch.setenv("COLUMNS", "1000")  # so that no line of output is wrapped
    return folder


@pytest.fixture
def use_real_nsys(monkeypatch):
    """Return a function that makes one of the real releases the nsys that sweeper finds."""

    def use(release):
        nsys = require(real_nsys.RELEASES[release], release)
        real_nsys.put_first_on_path(nsys, monkeypatch)

    return use


@pytest.fixture(autouse=True)
def default_profiler(request, use_real_nsys, monkeypatch):
    """Put a test's campaigns under a real nsys, if its marker or the option --under asks for that."""
    release = getattr(request, "param", request.config.getoption("under"))
    if release in real_nsys.RELEASES:
        use_real_nsys(release)
        real_nsys.add_kernel_to_exports(monkeypatch)
        real_nsys.make_default(monkeypatch)


@pytest.fixture
def cli(capsys):
    """Return a function that runs sweeper's command line in this process, and asserts its exit code.

    Its result has the output as `out` and `err`, and a method `json` that parses `out`.
    """

    def invoke(*words, code=0):
        capsys.readouterr()  # discard what was printed before
        exit_code = main([str(word) for word in words])
        out, err = capsys.readouterr()
        assert exit_code == code, out + err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return invoke


@pytest.fixture
def spawn():
    """Return a function that starts sweeper as a process, which a test can signal. It is killed after the test."""
    processes = []

    def start(*words, **popen_options):
        argv = [sys.executable, "-m", "sweeper", *map(str, words)]
        # A shell's background job ignores SIGINT, and nohup SIGHUP. Children inherit that, but not a handler.
        with contextlib.ExitStack() as restoring:
            for number in (signal.SIGINT, signal.SIGHUP):
                earlier_handler = signal.signal(number, signal.default_int_handler)
                restoring.callback(signal.signal, number, earlier_handler)
            process = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **popen_options)
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def program(here):
    """Return a function that writes a shell script and gives its relative path. The script notes each launch."""

    def write(body="", name="app"):
        _write_executable(here / name, f'#!/bin/sh\necho "$*" >> "$(dirname "$0")/launches.txt"\n{body}\n')
        return f"./{name}"

    return write


@pytest.fixture
def launches(here):
    """Return a function that gives the arguments of each launch of a `program` since the function was last used."""
    return lambda: _take_lines(here / "launches.txt")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Return a function that gives this process and its children stand-in GPUs and profilers.

    `gpus` is a list of cards as standins/pynvml.py describes them, or else a number of equal cards, which the other
    keywords describe. That function returns another, which gives what the profilers were asked for since its last use.
    """
    tool_folder = tmp_path / "bin"
    requests_file = tmp_path / "calls.jsonl"

    def take_requests():
        return [SimpleNamespace(**json.loads(line)) for line in _take_lines(requests_file)]

    def equip(gpus=1, cc=(8, 0), tools=STANDIN_TOOLS, **card):
        cards = gpus if isinstance(gpus, list) else [{"name": "Card", "cc": cc, **card}] * gpus
        _use_standin_gpus(cards, monkeypatch)
        _use_standin_profilers(tools, tool_folder, monkeypatch)
        monkeypatch.setenv("STANDIN_CALLS", str(requests_file))
        # Child processes import the stand-ins for NVML and NVTX, and this checkout's sweeper.
        monkeypatch.setenv("PYTHONPATH", f"{STANDINS}:{STANDINS.parents[1]}")
        return take_requests

    return equip


@pytest.fixture
def sanitizer(tmp_path, monkeypatch):
    """Make the stand-in the compute-sanitizer that sweeper finds, and return its path."""
    folder = tmp_path / "sanitizer"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return Path(shutil.copy(STANDINS / "compute-sanitizer", folder))


@pytest.fixture
def toy_scheduler(monkeypatch):
    """Register a scheduler under the name `toy`, which runs its tasks at once."""
    monkeypatch.setitem(EXECUTORS, "toy", Toy)


@pytest.fixture(scope="session")
def standin():
    """Return the stand-in for CUPTI, with its driver and player, as compiled from the best real headers."""
    toolkit = require(REAL_CUPTIS, "CUPTI, which the extra [cupti] has,")[0]
    require(REAL_TOOLS["c++"], "c++")
    return standin_cupti.build_standin(toolkit.include_folders)


@pytest.fixture
def use_cupti(monkeypatch):
    """Return a function that makes a stand-in's CUPTI the only one that sweeper finds. Call it after `machine`."""

    def use(standin):
        monkeypatch.setenv("SWEEPER_TOOL_PATH", standin.tool_path)
        monkeypatch.setenv("XDG_CACHE_HOME", str(standin_cupti.CACHE))  # so that sweeper's library is built only once

    return use


def _use_standin_gpus(cards, monkeypatch):
    """Have sweeper ask the stand-in for NVML, in place of the library that it has already imported."""
    monkeypatch.setenv("STANDIN_GPUS", json.dumps(cards))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    spec = importlib.util.spec_from_file_location("standin_nvml", STANDINS / "pynvml.py")
    nvml = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(nvml)
    monkeypatch.setattr(devices, "pynvml", nvml)
    monkeypatch.setattr(health, "pynvml", nvml)


def _use_standin_profilers(tools, folder, monkeypatch):
    """Write stand-ins for these tools into the folder, and make them the only profilers that sweeper can find."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for tool in tools:
        script = f'#!/bin/bash -p\nexec "{sys.executable}" -S "{STANDINS}/profiler.py" {tool} "$@"\n'
        _write_executable(folder / tool, script)
    other_folders = [entry for entry in os.environ["PATH"].split(":") if not _has_profiler(entry)]
    monkeypatch.setenv("PATH", ":".join([str(folder), *other_folders]))
    monkeypatch.setenv("SWEEPER_TOOL_PATH", "")


def _has_profiler(folder):
    return any(Path(folder, tool).exists() for tool in STANDIN_TOOLS)


def _write_executable(path, text):
    path.write_text(text)
    path.chmod(0o755)


def _take_lines(path):
    """Return the lines of a file and delete it. A file that does not exist has no lines."""
    if not path.exists():
        return []
    lines = path.read_text().splitlines()
    path.unlink(missing_ok=True)
    return lines
