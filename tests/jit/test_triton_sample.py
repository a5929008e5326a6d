"""These run the bundled Triton campaign: its static pass with the real compiler, and its kernel in the interpreter."""

import importlib.util
import shutil
from pathlib import Path

import pytest

import sweeper
from sweeper import bundled
from tests.conftest import require
from tests.gpu_check_triton import VARIED, check_figures

pytestmark = pytest.mark.jit

ONLY_RUNNING = ("~static", "params.n=144", "params.BLOCK_M=64,256", "params.num_stages=2")


@pytest.fixture(autouse=True)
def triton_cache(tmp_path, monkeypatch):
    require(importlib.util.find_spec("triton") and importlib.util.find_spec("torch"), "Triton with PyTorch")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton-cache"))


def test_with_no_pytorch_the_static_pass_finds_the_tile_that_cannot_fit(cli):
    Path("hidden").mkdir()
    Path("hidden/torch.py").write_text("raise ModuleNotFoundError(\"No module named 'torch'\", name='torch')")
    without_torch = f"env.PYTHONPATH=hidden:{Path(sweeper.__file__).parents[1]}"
    largest = ["params.n=2048", "params.BLOCK_M=256"]
    table = sweeper.run("triton_matmul", ["passes=[static]", "arch=sm_86", *largest, without_torch])
    assert table[["num_stages", "status"]].to_numpy().tolist() == [[2, "ok"], [4, "invalid"]]
    assert table["dynamic_shared_memory"][1] == 3 * (256 * 64 + 64 * 128) * 2  # three stages of both tiles, in float16
    assert "only the static pass" in cli("best", "outputs/triton_matmul", "--format", "triton", code=2).err
    assert "pip install torch" in cli("run", "triton_matmul", *ONLY_RUNNING, without_torch, code=2).err

    def failures_of_gpu_check(**changes):
        launched = table.assign(ran_registers=table["registers"], ran_shared=table["dynamic_shared_memory"])
        launched = launched[[*VARIED, "status", "ran_registers", "ran_shared"]].assign(**changes)
        verdicts = []
        check_figures(table, launched, lambda holds, _what: verdicts.append(holds))
        return verdicts.count(False)

    assert failures_of_gpu_check() == 0
    assert [failures_of_gpu_check(ran_registers=1), failures_of_gpu_check(status="ok")] == [1, 1]


@pytest.mark.parametrize(
    ("right", "broken", "override", "statuses"),
    [
        # Only the large tile leaves out a term of each sum. With no check, it is for verify to find.
        ("(down < n) &", "(down < n - BLOCK_M // 256) &", "~check", ["ok", "wrong"]),
        # Every tile is off by under 2%, so they all agree, and only PyTorch's answer shows it.
        ("right_tile, sums)", "right_tile, sums) * 1.004", "~verify", ["wrong", "wrong"]),
    ],
    ids=["one tile", "every tile"],
)
def test_a_broken_kernel_is_wrong(right, broken, override, statuses):
    shutil.copytree(bundled.KERNELS / "triton_matmul", "copy")
    kernel = Path("copy/matmul_kernel.py")
    assert right in kernel.read_text()
    kernel.write_text(kernel.read_text().replace(right, broken))
    table = sweeper.run("triton_matmul", [*ONLY_RUNNING, "function=copy/timing.py:time_matmul", override])
    assert table["status"].tolist() == statuses


def test_with_no_gpu_only_the_size_that_was_run_has_a_winner(cli):
    table = sweeper.run("triton_matmul", ["~static", "params.BLOCK_M=64", "params.num_stages=2"])
    assert table[["n", "status"]].to_numpy().tolist() == [[144, "ok"], [2048, "invalid"]]
    assert [winner["n"] for winner in cli("best", "outputs/triton_matmul", "--format", "json").json()] == [144]


def test_the_interpreter_never_stands_in_for_a_gpu_that_pytorch_cannot_use(cli, machine):
    machine()
    assert "cannot use the GPU" in cli("run", "triton_matmul", *ONLY_RUNNING, "profiler=none", code=2).err
