"""Fixtures: a folder to work in, the command line, stand-in GPUs and profilers, and the real tools."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from sweeper.cli import main
from sweeper.gpu import devices, health
from sweeper.gpu.toolkit import find_nvidia_tool, find_tool
from sweeper.profilers import PROFILERS
from tests import real_nsys

STANDINS = Path(__file__).parent / "standins"
REAL = {name: find_tool(name) for name in ("nvcc", "cuobjdump", "c++", "make", "mpirun", "chromium", "git")}
REAL |= {name: profiler.find() for name, profiler in PROFILERS.items()}
REAL["nvdisasm"] = find_nvidia_tool("nvdisasm")
REAL["slurmctld"] = shutil.which("slurmctld", path=f"{os.environ['PATH']}:/usr/sbin")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--under", choices=list(real_nsys.RELEASES), help="run all campaigns under this nsys by default")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_no_kernel: `make test-slow` runs it again under each real nsys")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("needs_no_kernel") and not metafunc.config.getoption("under"):
        metafunc.parametrize("default_profiler", ["auto", *real_nsys.EACH_RELEASE], indirect=True)


def lacking(what):
    """A user's machine may lack a tool; CI must not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


@pytest.fixture(scope="session")
def real():
    return lambda name: REAL[name] or lacking(name)


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("SWEEPER_CORPUS")
    return Path(folder) if folder and Path(folder).is_dir() else lacking("SWEEPER_CORPUS, a folder of real logs,")


@pytest.fixture(scope="session")
def ncu_home(real):
    """The folder with Nsight Compute's sample reports."""
    ncu = Path(real("ncu")).resolve()
    homes = [ncu.parent, *ncu.parent.parent.glob("nsight-compute*")]
    return next((home for home in homes if (home / "extras" / "samples").is_dir()), None) or lacking("ncu's samples")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """Every test works in an awkward folder, on a machine that shows no GPU."""
    folder = tmp_path / 'it\'s a %p "dir"'
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    monkeypatch.setenv("COLUMNS", "1000")
    return folder


@pytest.fixture
def use_real_nsys(monkeypatch):
    """Gives a function that makes one of the real releases the nsys that sweeper finds."""
    return lambda release: real_nsys.put_first_on_path(real_nsys.RELEASES[release] or lacking(release), monkeypatch)


@pytest.fixture(autouse=True)
def default_profiler(request, use_real_nsys, monkeypatch):
    """Puts a test's campaigns under a real nsys, if its marker or the option --under asks for that."""
    release = getattr(request, "param", request.config.getoption("under"))
    if release in real_nsys.RELEASES:
        use_real_nsys(release)
        real_nsys.add_kernel_to_exports(monkeypatch)
        real_nsys.make_default(monkeypatch)


@pytest.fixture
def cli(capsys):
    def call(*words, code=0):
        capsys.readouterr()
        found = main([str(word) for word in words])
        out, err = capsys.readouterr()
        assert found == code, out + err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return call


@pytest.fixture
def spawn():
    """The command line as a process of its own, to be signalled."""
    started = []

    def start(*words, **options):
        argv = [sys.executable, "-m", "sweeper", *map(str, words)]
        started.append(subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def program(here):
    """Writes a shell script that also notes each of its launches."""

    def write(body="", name="app"):
        path = here / name
        path.write_text(f'#!/bin/sh\necho "$*" >> "$(dirname "$0")/launches.txt"\n{body}\n')
        path.chmod(0o755)
        return f"./{name}"

    return write


@pytest.fixture
def launches(here):
    """The arguments of each launch since it was last called."""

    def take():
        path = here / "launches.txt"
        lines = path.read_text().splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return lines

    return take


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Gives this process and its children stand-in GPUs and profilers. Returns a reader of their calls."""

    def equip(gpus=1, cc=(8, 0), tools=("ncu", "nvprof", "nsys"), **card):
        cards = gpus if isinstance(gpus, list) else [{"name": "Card", "cc": cc, **card}] * gpus
        folder, calls = tmp_path / "bin", tmp_path / "calls.jsonl"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for tool in tools:
            (folder / tool).write_text(
                f'#!/bin/bash -p\nexec "{sys.executable}" -S "{STANDINS}/profiler.py" {tool} "$@"\n'
            )
            (folder / tool).chmod(0o755)
        others = [
            entry
            for entry in os.environ["PATH"].split(":")
            if not any(Path(entry, n).exists() for n in ("ncu", "nvprof", "nsys"))
        ]
        variables = {"PATH": ":".join([str(folder), *others]), "SWEEPER_TOOL_PATH": "", "PYTHONPATH": str(STANDINS)}
        for name, value in {**variables, "STANDIN_GPUS": json.dumps(cards), "STANDIN_CALLS": str(calls)}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        spec = importlib.util.spec_from_file_location("standin_nvml", STANDINS / "pynvml.py")
        nvml = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(nvml)
        for module in (devices, health):
            monkeypatch.setattr(module, "pynvml", nvml)

        def take():
            lines = calls.read_text().splitlines() if calls.exists() else []
            calls.unlink(missing_ok=True)
            return [SimpleNamespace(**json.loads(line)) for line in lines]

        return take

    return equip
