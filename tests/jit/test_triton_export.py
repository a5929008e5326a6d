"""These give the module of `best --format triton` to the real Triton."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

import sweeper
from tests.conftest import require

pytestmark = pytest.mark.jit

KERNEL = """
import triton
import triton.language as tl

import tuned


@triton.jit
def describe(out, n, BLOCK: tl.constexpr, GROUP_M: tl.constexpr, MODE: tl.constexpr, rows: tl.constexpr = 0):
    tl.store(out, BLOCK + GROUP_M + rows if MODE == "add" else -1)


autotuned = tuned.autotune(describe)
"""

IN_INTERPRETER = """
import torch

out = torch.zeros(1, dtype=torch.int32)
for n in (100, 400, 100):
    autotuned[(1,)](out, n)
    print(out.item(), autotuned.best_config.num_warps)
    out.zero_()
    describe[(1,)](out, n, **tuned.lookup(n).all_kwargs())
    print(out.item())
for n in (200, 900):
    try:
        autotuned[(1,)](out, n=n)
    except LookupError as error:
        print(error)

# Triton's own do_bench needs a GPU.
triton.autotune(tuned.configs, tuned.key, do_bench=lambda call, quantiles: [1, 1, 1])(describe)[(1,)](out, 200)
print(out.item())
"""

# The interpreter drops any keyword that it does not know. The compiler refuses it, as on a GPU.
WITH_COMPILER = """
from types import SimpleNamespace
from triton.backends.compiler import GPUTarget

triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", 86, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
)
for kernel in autotuned.warmup(triton.MockTensor(tl.int32), 400, grid=(1,)):
    print(kernel.metadata.num_warps, kernel.metadata.maxnreg)
"""


def cost(n, BLOCK, num_warps, MODE, **others):
    if n == 900:
        raise ValueError("too large")
    return {"cost": abs(BLOCK - n // 8) + abs(num_warps - n // 50) + len(MODE)}


@pytest.fixture
def run_with_export(cli):
    """Export some winners, and return a function that runs a script which has a kernel for them."""
    require(importlib.util.find_spec("triton") and importlib.util.find_spec("torch"), "Triton with PyTorch")
    params = {"n": [100, 400, 900], "rows": 5, "BLOCK": [16, 64], "GROUP_M": 8, "MODE": ["add", "other"]}
    params |= {"num_warps": [2, 8], "maxnreg": 128}
    sweeper.run({"function": f"{__file__}:cost", "params": params, "per": "n", "objective": "cost"}, out="o")
    Path("tuned.py").write_text(cli("best", "o", "--format", "triton").out)

    def run(script, **variables):
        Path("use.py").write_text(KERNEL + script)
        environment = {**os.environ, "TRITON_CACHE_DIR": str(Path("cache").resolve()), **variables}
        process = subprocess.run([sys.executable, "use.py"], env=environment, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return process

    return run


def test_the_autotuner_launches_the_winner_of_each_problem_and_the_compiler_takes_its_config(run_with_export):
    interpreted = run_with_export(IN_INTERPRETER, TRITON_INTERPRET="1")
    *launches, unmeasured, unsolved, timed_by_triton = interpreted.stdout.splitlines()
    assert launches == ["29 2", "24", "77 8", "72", "29 2", "24"]  # only the autotuner adds the 5 rows
    assert "n=200 was not measured" in unmeasured
    assert unsolved == "There is no config for n=900: none of its points worked."
    assert timed_by_triton == "24"

    compiled = run_with_export(WITH_COMPILER, TRITON_DISABLE_LINE_INFO="1")  # PTX cannot have the folder's quotes
    assert compiled.stdout == "8 128\n"
    assert "tuned on cpu, and not on sm_86" in compiled.stderr
