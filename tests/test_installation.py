"""These tests check that sweeper works once installed, from a fresh clone, and on a machine with no network."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import pytest

import sweeper
from tests.conftest import STANDINS

ROOT = Path(__file__).parents[1]
PI_CAMPAIGN_POINTS = 36


def test_the_public_names_are_the_documented_ones():
    documented = (ROOT / "docs/reference/python.md").read_text()
    assert [name for name in sweeper.__all__ if not hasattr(sweeper, name)] == []
    assert [name for name in sweeper.__all__ if f"sweeper.{name}" not in documented] == []


def test_gpu_check_fails_and_says_why_where_there_is_no_gpu():
    process = subprocess.run([sys.executable, "-m", "tests.gpu_check"], cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 1
    assert "needs an NVIDIA GPU" in process.stderr


@pytest.mark.slow
def test_installed_from_a_git_url_it_runs_the_bundled_campaign_and_writes_its_report(real, tmp_path):
    real("c++")
    target = tmp_path / "installed"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", target, f"git+{ROOT.as_uri()}"],
        check=True,
    )
    # Without the site module, the checkout's own editable install is out of sight.
    env = {**os.environ, "PYTHONPATH": f"{target}:{sysconfig.get_path('purelib')}"}
    for words in ("run params.samples=1000 metrics=memory", "report outputs/monte_carlo_pi"):
        subprocess.run([sys.executable, "-S", "-m", "sweeper", *words.split()], env=env, check=True)
    assert len(sweeper.table("outputs/monte_carlo_pi")) == PI_CAMPAIGN_POINTS
    run_record = next(Path("outputs/monte_carlo_pi/runs").iterdir())
    assert str(target) in run_record.read_text()


@pytest.fixture
def clone(real, tmp_path):
    """Return a fresh clone of the checkout, which has only what is committed."""
    subprocess.run([real("git"), "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    return tmp_path / "clone"


def make(clone, *words, within=()):
    """Run make in the clone, assert that it succeeds, and return its stdout. `within` is a command to run it under."""
    process = subprocess.run([*within, "make", *words], cwd=clone, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.mark.slow
def test_from_a_fresh_clone_make_run_sweeps_the_estimate_of_pi_into_parquet(clone):
    make(clone, "run", f"PYTHON={sys.executable}", "ARGS=params.samples=100000")
    rows = pd.read_parquet(clone / "outputs/monte_carlo_pi/results").query("metric == 'pi'")
    assert rows["mean"].tolist() == pytest.approx([3.14] * PI_CAMPAIGN_POINTS, abs=0.05)


@pytest.mark.slow
@pytest.mark.usefixtures("sanitizer")
def test_gpu_check_works_from_a_folder_of_wheels_with_no_network_and_an_nsys_that_makes_no_report(
    clone, machine, monkeypatch, tmp_path
):
    make(clone, "wheels", f"PYTHON={sys.executable}")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    requests = machine(tools=("ncu", "nsys"))
    shutil.copy(STANDINS / "nvcc", tmp_path / "bin")
    monkeypatch.setenv("STANDIN_NO_IMPORTER_NSYS", "1")
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "no-index").as_uri())
    can_cut_network = subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0
    within = ["unshare", "--net"] if can_cut_network else []

    output = make(clone, "gpu-check", f"PYTHON={tmp_path}/bare/bin/python", within=within)
    assert "auto times with ncu" in output
    assert "skipped the overlap" in output
    assert "racecheck finds its fault" in output
    assert "FAILED" not in output
    assert "nsys" in {request.tool for request in requests()}
    assert len(list(clone.glob("tests/fixtures/gpu/card/*-summary*.csv"))) == 5
