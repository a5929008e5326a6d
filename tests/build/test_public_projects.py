"""The manual's campaigns for public projects work as they are written, on look-alikes that nvcc compiles."""

import re
import shutil
from pathlib import Path

import pytest

import sweeper
from tests.build import look_alikes
from tests.build.project import count_builds, state_of, write_files
from tests.conftest import require
from tests.manual.examples import ROOT

PAGE = ROOT / "docs" / "how-to" / "sweep-a-public-project.md"

pytestmark = pytest.mark.slow


@pytest.fixture
def run_recipe(real, machine, cli, tmp_path, monkeypatch):
    """Return a function that runs the campaign under a heading in a project, and checks that no file of it changes."""
    real("nvcc")
    require(shutil.which("cmake"), "cmake")
    machine()
    (tmp_path / "clone").mkdir()
    monkeypatch.chdir(tmp_path / "clone")  # nvcc cannot take a full path with a quote in it

    def run(heading, files, *overrides):
        campaign = re.search(rf"^## {heading}\n.*?^```yaml\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)
        write_files({**files, "c.yaml": campaign[1]})
        before = state_of(".")
        cli("run", "c.yaml", *overrides)
        assert {path: state for path, state in state_of(".").items() if path.parts[0] != "outputs"} == before
        return sweeper.table(Path("outputs/c"))

    return run


def test_the_sgemm_ladder_has_a_winner_for_each_size(run_recipe, cli):
    fewer_points = ("params.bm=128", "params.bn=128", "params.wm=64", "params.wn=64")
    run_recipe("The SGEMM ladder", look_alikes.SGEMM, *fewer_points)
    winners = cli("best", "outputs/c", "--format", "json").json()
    assert [(winner["size"], winner["bk"]) for winner in winners] == [(128, 8), (256, 16)]


def test_rodinias_block_size_reaches_the_kernel_and_the_host(run_recipe):
    table = run_recipe("Rodinia", look_alikes.RODINIA, "params.block=8,32", "params.pyramid=2,4")
    assert table[["block", "pyramid"]].to_numpy().tolist() == [[8, 2], [32, 2], [32, 4]]
    compiled = sweeper.load("outputs/c").query("pass_name == 'static' and metric == 'static_shared_memory'")
    assert sorted(compiled["mean"]) == [8 * 8 * 4, 32 * 32 * 4, 32 * 32 * 4]
    assert (table["objective"] * 1e9).round().tolist() == [30 * 400, 30 * 100, 15 * 100]


def test_each_point_of_the_reduction_has_the_row_of_its_own_instance(run_recipe):
    table = run_recipe("cuda-samples' reduction", look_alikes.CUDA_SAMPLES)
    assert table["name"].tolist() == [
        f"void reduce{kernel}<int, {threads}u, true>(int*)" for kernel in (6, 7) for threads in (128, 256)
    ]
    assert (table["duration"] * 1e9).round().tolist() == [6128, 6256, 7128, 7256]
    assert count_builds() == 1
