"""`compile_triton` with the real Triton, whose own tools and launch path say what is right."""

import importlib.util
import json
import re
import subprocess
from pathlib import Path

import pytest

import sweeper
from tests.conftest import require
from tests.jit.notebook import Notebook

pytestmark = pytest.mark.jit

KERNELS = """
import json
import triton
import triton.language as tl
import sweeper
from triton.language.target_info import cuda_capability_geq

@triton.jit
def matmul(a, b, c, N, K, stride_am, stride_ak, stride_bk, stride_bn,
           BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr = 64):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        inner = start + tl.arange(0, BK)
        left = tl.load(a + rows[:, None] * stride_am + inner[None, :] * stride_ak)
        right = tl.load(b + inner[:, None] * stride_bk + columns[None, :] * stride_bn)
        total += tl.dot(left, right)
    tl.store(c + rows[:, None] * N + columns[None, :], total.to(tl.float16))

MATMUL = dict(stride_bn="i32:1", stride_ak="i32:1", a="*fp16", b="*fp16", c="*fp16", N="i32", K="i32",
              stride_am="i32", stride_bk="i32", BM="constexpr")

@triton.jit
def scale(x, n, factor, BLOCK: tl.constexpr, EVEN: tl.constexpr = False):
    tl.static_assert(BLOCK != 64, "64 is unlucky")
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if EVEN:
        tl.store(x + offsets, factor * tl.load(x + offsets))
    else:
        tl.store(x + offsets, factor * tl.load(x + offsets, offsets < n), offsets < n)

SCALE = {"x": "*fp32", "n": "i32", "factor": "fp32"}

@triton.jit
def specialised(a, b, c, K, BM: tl.constexpr, BN: tl.constexpr, SPLITS_WARPS: tl.constexpr):
    tl.static_assert(cuda_capability_geq(10))
    total = tl.zeros((BM, BN), tl.float32)
    for start in tl.range(0, K, 16, warp_specialize=SPLITS_WARPS):
        total = tl.dot(a.load([0, start]), b.load([0, start]).T, total)
    c.store([0, 0], total.to(tl.float16))

def descriptors(rows, columns):
    shapes = {"a": (rows, 16), "b": (columns, 16), "c": (rows, columns)}
    return {"K": "i32"} | {name: f"tensordesc<fp16[{x}, {y}]>" for name, (x, y) in shapes.items()}

def run(case):
    open("../timed", "a").write(case + " ")
"""


@pytest.fixture(autouse=True)
def triton_folder(here, tmp_path, monkeypatch):
    """Give each test a cold cache, and return the folder that Triton is installed in."""
    spec = require(importlib.util.find_spec("triton"), "Triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    (tmp_path / "it's plain").mkdir()  # Triton writes a source's path into its PTX, where a double quote is an error
    monkeypatch.chdir(tmp_path / "it's plain")
    return Path(spec.origin).parent


def study(cases, preamble="", out="o", **keys):
    """Run a campaign whose static function evaluates one expression at each point, and return its table by case."""
    lambdas = "".join(f"    {name!r}: lambda: {expression},\n" for name, expression in cases.items())
    text = f"{KERNELS}\ncompile_triton = sweeper.compile_triton\n{preamble}\nCASES = {{\n{lambdas}}}\n"
    Path("bench.py").write_text(f"{text}\ndef compile(case):\n    CASES[case]()\n")
    campaign = {"function": "bench.py:run", "static": "bench.py:compile", "params": {"case": list(cases)}}
    return sweeper.run(campaign | {"arch": "sm_86", "passes": ["static"]} | keys, out=out).set_index("case")


def test_a_tile_of_256_by_128_by_64_with_4_stages_is_too_large_for_sm_86_even_beside_the_interpreter(tmp_path):
    cases = {
        "large": "compile_triton(matmul, MATMUL, BM=256, BN=128, BK=64, num_stages=4, num_warps=8)",
        "unmarked": "compile_triton(matmul, MATMUL | UNMARKED, BM=256, BN=128, BK=64, num_stages=4, num_warps=8)",
        "small": "compile_triton(matmul, MATMUL, BM=32, BN=32, num_stages=4)",
    }
    preamble = "UNMARKED = dict(stride_ak='i32', stride_bn='i32')"
    table = study(cases, preamble, passes=["summary"], env={"TRITON_INTERPRET": 1})
    assert table["status"].to_dict() == {"large": "invalid", "unmarked": "invalid", "small": "ok"}
    assert re.search("147456 bytes .* with 1 for stride_ak, stride_bn", table.loc["unmarked", "message"])
    assert re.search("147456 bytes .* 101376 on sm_86", table.loc["large", "message"])
    # Three stages are in flight, each with a block of both matrices in two bytes a number.
    assert table.loc["small", "dynamic_shared_memory"] == 3 * (32 * 64 + 64 * 32) * 2
    assert (tmp_path / "timed").read_text() == "small "


@pytest.mark.parametrize(("arch", "of_ptxas"), [("sm_80", "sm_80"), ("sm_90", "sm_90a"), ("sm_120", "sm_120a")])
def test_the_figures_are_those_of_ptxas_whether_tritons_cache_is_cold_or_warm(arch, of_ptxas, triton_folder, tmp_path):
    compiled = "compile_triton(scale, SCALE, BLOCK=8192, num_warps=2, maxnreg=24)"
    cases = {"spills": f"open('../kernel.ptx', 'w').write({compiled}.asm['ptx'])"}
    cold = study(cases, arch=arch).loc["spills"]
    (cubin,) = (tmp_path / "cache").glob("*/scale.cubin")
    compiled_at = cubin.stat().st_mtime_ns
    warm = study(cases, arch=arch, out="warm").loc["spills"]
    assert cubin.stat().st_mtime_ns == compiled_at
    rows = [cold, warm]
    if arch == "sm_80":
        next(cubin.parent.glob("*.ptxas.log")).unlink()  # as if a launch had filled the cache
        rows.append(study(cases, arch=arch, out="launched").loc["spills"])

    tools = triton_folder / "backends/nvidia/bin"
    ptxas = tools / ("ptxas" if arch == "sm_80" else "ptxas-blackwell")
    options = ["-v", "-lineinfo", "--regAllocOptLevel=2", f"--gpu-name={of_ptxas}"]
    log = subprocess.run(
        [ptxas, *options, "kernel.ptx"], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr
    stack, stores, loads = map(int, re.search(r"(\d+) bytes stack frame, (\d+) bytes .*, (\d+) bytes", log).groups())
    assert stores > 0
    for row in rows:
        assert row["registers"] == int(re.search(r"Used (\d+) registers", log)[1])
        assert (row["stack_bytes"], row["spill_bytes"]) == (stack, stores + loads)
        assert row["static_shared_memory"] == 0
        assert row["block_size"] == 64
        assert row["sass_local"] > 0
    assert cold["code"] == warm["code"]


def test_a_signature_gives_the_very_kernel_that_a_launch_with_such_arguments_compiles(tmp_path):
    """`warmup` is a launch up to the point where the GPU is needed. An equal hash also means a warm cache."""
    require(importlib.util.find_spec("torch"), "PyTorch")
    preamble = """
import torch
torch.set_num_threads(2)
x = torch.ones(2**20) + 1  # so large that it starts OpenMP's threads, before the children are forked

def compare(signature, *arguments):
    ours = compile_triton(scale, SCALE | signature, BLOCK=128)
    scale.device_caches.clear()
    launched = scale.warmup(*arguments, 0.5, BLOCK=128, grid=(1,))
    print(ours.hash, launched.hash, file=open("../hashes", "a"))
"""
    cases = {
        "usual": "compare({}, x, 4096)",
        "hinted": "compare({'x': '*fp32:16', 'n': 'i32:16'}, x, 4096)",
        "one": "compare({'n': 'i32:1'}, x, 1)",
        "odd": "compare({'n': 1000}, x, 1000)",
        "wide": "compare({'n': 'i64'}, x, 2**40)",
        "unaligned": "compare({'x': '*fp32:4'}, x[1:], 4096)",
        "tensor": "compare({'x': x.half()}, x.half(), 4096)",
    }
    assert set(study(cases, preamble, timeout=60)["status"]) == {"ok"}
    pairs = [line.split() for line in (tmp_path / "hashes").read_text().splitlines()]
    assert [ours for ours, _ in pairs] == [launched for _, launched in pairs]
    assert len({ours for ours, _ in pairs}) == len(cases) - 1


def test_wrapped_kernels_compile_and_each_mistake_fails_only_its_own_point():
    preamble = """
import os
os.environ["TRITON_INTERPRET"] = "1"
guessed = triton.heuristics({"EVEN": lambda given: given["n"] % given["BLOCK"] == 0})(triton.jit(scale.fn))
tuned = triton.autotune([triton.Config({"BLOCK": 128}), triton.Config({"BLOCK": 256})], key=["n"])(guessed)
settled = triton.autotune([triton.Config({"BLOCK": 256}, num_warps=2)], key=["n"])(scale)

@triton.jit
def copy(x, y, sx, sy, n):
    offsets = tl.arange(0, 64)[:, None] * sx + tl.arange(0, 64)[None, :] * tl.cast(sy, tl.int64)
    tl.store(y + offsets, tl.load(x + offsets, tl.arange(0, 64)[None, :] < n))

COPY = dict(x="*fp16", y="*fp16", sx="i32", sy="i32", n="i32")

@triton.jit
def gather(x, y, stride):
    tl.store(y + tl.arange(0, 1024), tl.load(x + tl.arange(0, 1024) * stride))

@triton.jit
def transpose(x, y, m, n):
    rows = tl.arange(0, 8)[:, None]
    columns = tl.arange(0, 8)[None, :]
    tl.store(y + columns * m + rows, tl.load(x + rows * n + columns))

@triton.jit
def cube(x, s0, s1):
    edge = tl.arange(0, 8)
    tl.store(x + edge[:, None, None] * s0 + edge[None, :, None] * s1 + edge[None, None, :], 1.0)

@triton.jit
def turned(x, y, s_token, s_feature):
    edge = tl.arange(0, 16)
    tl.store(y + edge[:, None] * 16 + edge, tl.load(x + (edge * s_feature)[:, None] + (edge * s_token)[None, :]))

COPY_ROW = dict(x="*fp16", y="*fp16", stride="i32")
"""
    cases = {
        "transpose": "compile_triton(transpose, dict(x='*fp32', y='*fp32', m='i32', n='i32'))",
        "cube": "compile_triton(cube, dict(x='*fp32', s0='i32', s1='i32'))",
        "turned": "compile_triton(turned, dict(s_feature='i32', s_token='i32', x='*fp32', y='*fp32'))",
        "sure": "compile_triton(copy, COPY | {'sx': 'i32:16', 'sy': 'i32:16'})",
        "even": "compile_triton(scale, SCALE, BLOCK=128, EVEN=True)",
        "masked": "compile_triton(scale, SCALE, BLOCK=128)",
        "tuned": "compile_triton(tuned, SCALE, BLOCK=128, n=4096)",
        "settled": "compile_triton(settled, SCALE)",
        "two": "[compile_triton(scale, SCALE, BLOCK=128), compile_triton(matmul, MATMUL, BM=16, BN=16, BK=16)]",
        "strided": "compile_triton(gather, COPY_ROW)",
        "terse": "compile_triton(kernel=copy, signature=COPY)",
        "marked": "compile_triton(copy, COPY, sy=1, n=63)",
    }
    mistakes = {
        "compile_triton(tuned, SCALE, BLOCK=128)": "the heuristic for EVEN needs the value of n",
        "compile_triton(scale, SCALE)": "the constant BLOCK has no value",
        "compile_triton(scale, {'x': '*fp32'}, BLOCK=128)": "the signature lacks n, factor",
        "compile_triton(scale, SCALE | {'factr': 'fp32'}, BLOCK=128)": "Did you mean factor?",
        "compile_triton(scale, SCALE | {'x': '*fp23'}, BLOCK=128)": "x: Triton has no type 'fp23'",
        "compile_triton(scale, SCALE, BLOCK=128, num_warp=4)": "Did you mean num_warps?",
        "compile_triton(scale, SCALE, BLOCK=64)": "static_assert fails: 64 is unlucky",
        "compile_triton(scale, SCALE, BLOCK=100)": "must be a power of 2, at `offsets = ",
        "compile_triton(scale, SCALE, BLOCK=128, num_ctas=2)": "num_ctas > 1 requires",
    }
    table = study(cases | {f"mistake{number}": wrong for number, wrong in enumerate(mistakes)}, preamble)
    assert set(table.loc[list(cases), "status"]) == {"ok"}
    assert table.loc["tuned", "code"] == table.loc["even", "code"] != table.loc["masked", "code"]
    assert "compiled with no stride of 1" in table.loc["strided", "message"]
    assert "with 1 for sy." in table.loc["terse", "message"]
    assert "with 1 for s_feature." in table.loc["turned", "message"]
    assert table.loc[["two", "marked", "transpose", "cube", "sure"], "message"].isna().all()
    assert table.loc["settled", "block_size"] == 64
    assert sorted(table.loc["two", "name"]) == ["matmul", "scale"]
    for number, words in enumerate(mistakes.values()):
        assert table.loc[f"mistake{number}", "status"] == "failed"
        assert words in table.loc[f"mistake{number}", "message"]


def test_blackwells_extra_warps_clusters_and_tensor_memory_count(tmp_path):
    split = "compile_triton(specialised, descriptors(128, 64), BM=128, BN=64, SPLITS_WARPS=True)"
    cases = {
        "split": f"json.dump({split}.metadata.num_warps, open('../warps', 'w'))",
        "single": "compile_triton(scale, SCALE, BLOCK=1024)",
        "cluster": "compile_triton(scale, SCALE, BLOCK=1024, num_ctas=2)",
        "tensor": "compile_triton(twice, SCALE, num_warps=8)",
    }
    preamble = """
@triton.jit
def twice(x, n, factor):
    first = tl.zeros((256, 256), tl.float32)
    second = tl.zeros((128, 64), tl.float32)
    inner = tl.arange(0, 16)
    for start in range(n):
        tall = tl.load(x + start + tl.arange(0, 256)[:, None] * 16 + inner).to(tl.float16)
        short = tl.load(x + start + tl.arange(0, 128)[:, None] * 16 + inner).to(tl.float16)
        narrow = tl.load(x + start + tl.arange(0, 64)[:, None] * 16 + inner).to(tl.float16)
        first = tl.dot(tall, tall.T, first)
        second = tl.dot(short, narrow.T, second)
    tl.store(x, tl.sum(first) + tl.sum(second))
"""
    table = study(cases, preamble, arch="sm_100", geometry={"grid": 320}, sms=10)
    launched_warps = json.loads((tmp_path / "warps").read_text())
    assert table.loc["split", "block_size"] == 32 * launched_warps > 128
    assert table.loc[["single", "cluster"], "waves"].tolist() == [2, 4]  # an SM holds 16 blocks of 4 warps
    assert table.loc["tensor", "status"] == "invalid"
    assert "tensor memory, past the limit of 512" in table.loc["tensor", "message"]


def test_a_notebooks_kernel_is_compiled_beside_the_interpreter_and_again_after_a_global_changes(tmp_path):
    with Notebook(tmp_path, "triton") as notebook:
        notebook.run(
            "import os; os.environ['TRITON_INTERPRET'] = '1'; import triton, triton.language as tl",
            "TYPE = tl.float32",  # which Triton's own cache does not go by
            "@triton.jit\ndef root(x):\n    tl.store(x, tl.sum(tl.load(x + tl.arange(0, 256)).to(TYPE)))",
            "def compile(): sweeper.compile_triton(root, {'x': '*fp32'})",
        )
        study = "sweep(lambda n: count(), static=compile, arch='sm_80')"
        before = notebook.value(study)
        notebook.run("TYPE = tl.float64")
        after = notebook.value(study)
    assert (before["status"], before["sass_fp64"]) == ("ok", 0)
    assert after["sass_fp64"] > 0
    assert after["calls"] == 1


def test_tritons_own_out_of_resources_is_invalid_and_compile_triton_is_refused_while_timing():
    Path("timed.py").write_text(
        "import sweeper, triton\n"
        "def run(case):\n"
        "    if case == 'large': raise triton.OutOfResources(147456, 101376, 'shared memory')\n"
        "    sweeper.compile_triton(None, {})\n"
    )
    table = sweeper.run({"function": "timed.py:run", "params": {"case": ["large", "misplaced"]}}, out="o")
    assert table["status"].tolist() == ["invalid", "failed"]
    assert "Required: 147456, Hardware limit: 101376" in table["message"].iloc[0]
    assert "only within a campaign's static function" in table["message"].iloc[1]
