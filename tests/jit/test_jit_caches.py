"""The real JITs' caches neither make a point stale nor hide an edit."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sweeper
from tests.conftest import require

pytestmark = pytest.mark.jit


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Return a function that writes some files in the working folder, where the caches are too."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    for variable in ("TRITON_CACHE_DIR", "CUPY_CACHE_DIR", "NUMBA_CACHE_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "caches" / variable))

    def write(package, **files):
        require(importlib.util.find_spec(package), package)
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)

    return write


def results(values, **keys):
    """Return what bench.py's function gives for some values, and the process that gave each."""
    campaign = {"function": "bench.py:work", "params": {"n": values}, "profiler": "none", "repeats": 1}
    table = sweeper.run({**campaign, **keys})
    assert set(table["status"]) == {"ok"}, list(table["message"])
    return list(table["answer"]), list(table["process"])


TRITON = """
import os, triton, triton.language as tl
from triton.backends.compiler import GPUTarget
import settings

def work(n):
    kind = getattr(tl, f"int{n}")

    @triton.jit
    def kernel(out):
        tl.store(out, (tl.load(out) * settings.SCALE).to(kind))

    source = triton.compiler.ASTSource(kernel, {"out": "*fp32"})
    ir = triton.compile(source, target=GPUTarget("cuda", 80, 32)).asm["ttir"]
    scale = next(scale for scale in (3, 5) if f"{scale}.000000e+00" in ir)
    bits = next(bits for bits in (8, 16) if f"to i{bits}" in ir)
    return {"answer": scale * bits, "process": os.getpid()}
"""
SETTINGS = "import triton.language as tl\nSCALE = tl.constexpr({})\n"


def test_tritons_cache_is_no_input_and_serves_no_other_points_code(project, tmp_path, monkeypatch):
    project("triton", bench_py=TRITON, settings_py=SETTINGS.format(3))
    results([8])
    first = results([8, 16])
    assert first[0] == [24, 48]

    project("triton", settings_py=SETTINGS.format(5))
    edited = results([8, 16])
    assert edited[0] == [40, 80]

    project("triton", settings_py=SETTINGS.format(3))
    shutil.rmtree(tmp_path / "caches")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "elsewhere"))
    assert results([8, 16]) == first


def test_an_override_from_a_dump_made_outside_sweeper_is_used_and_so_is_its_edit(project, tmp_path, monkeypatch):
    project("triton", bench_py=TRITON, settings_py=SETTINGS.format(3))
    dumping = {**os.environ, "TRITON_KERNEL_DUMP": "1", "TRITON_DUMP_DIR": "dump"}
    subprocess.run([sys.executable, "-c", "import bench; bench.work(8)"], env=dumping, check=True)
    [dumped] = (tmp_path / "dump").glob("*/kernel.ttir")
    override = tmp_path / "override" / dumped.parent.name / dumped.name
    override.parent.mkdir(parents=True)
    monkeypatch.setenv("TRITON_KERNEL_OVERRIDE", "1")
    monkeypatch.setenv("TRITON_OVERRIDE_DIR", "override")

    override.write_text(dumped.read_text().replace("3.000000e+00", "5.000000e+00"))
    assert results([8])[0] == [40]
    override.write_text(dumped.read_text())
    assert results([8])[0] == [24]


@pytest.mark.parametrize("variable", ["TRITON_ALWAYS_COMPILE", "CUPY_CACHE_IN_MEMORY"])
def test_an_unknown_release_is_told_to_compile_anew_by_a_variable_that_it_reads(project, variable):
    package = variable.partition("_")[0].lower()
    project(package)
    installed = Path(importlib.util.find_spec(package).origin).parent
    reader = {"triton": "knobs.py", "cupy": "cuda/compiler.py"}[package]
    assert variable in (installed / reader).read_text()

    bench = f"import os, {package}\ndef work(n): return dict(answer=int(os.environ['{variable}']), process=0)"
    project(package, bench_py=bench, **{f"{package}_py": ""})  # an empty module takes the library's place
    assert results([1])[0] == [1]


NUMBA = """
import os, numba
from settings import SCALE

@numba.njit(cache=True)
def scaled(n):
    return n * SCALE

def work(n):
    return {"answer": scaled(n), "process": os.getpid()}
"""


def test_numbas_cache_gives_no_point_the_global_of_another_and_leaves_nothing_behind(project, tmp_path):
    project("numba", bench_py=NUMBA, settings_py="import os; SCALE = int(os.environ['SCALE'])")
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    variables = {"SCALE": "{n}", "TMPDIR": str(temporary)}
    first = results([2, 3], env=variables)
    assert first[0] == [4, 9]
    assert results([2, 3], env=variables) == first
    assert not list(temporary.iterdir())


CUPY = """
import hashlib, os
from cupy.cuda import compiler

compiler._get_arch_for_options_for_nvrtc = lambda arch: ("-arch=compute_80", "ptx")  # it would ask the GPU
SOURCE = '#include "outer.h"\\nextern "C" __global__ void f(int* out) { *out = VALUE; }'

def work(n):
    code = compiler._compile_with_cache_cuda(SOURCE, (f"-I{os.getcwd()}",), "80", to_ltoir=True)
    return {"answer": "code" + hashlib.sha256(code).hexdigest(), "process": os.getpid()}
"""


def test_cupys_cache_is_no_input_and_hides_no_edit_to_a_header(project, tmp_path):
    project("cupy", bench_py=CUPY, outer_h="#include <inner.h>", inner_h="#define VALUE 3")
    results([1])
    first = results([1, 2])  # the second point's code comes from the cache
    project("cupy", inner_h="#define VALUE 50")
    edited = results([1, 2])
    assert set(edited[0]).isdisjoint(first[0])
    project("cupy", inner_h="#define VALUE 3")
    shutil.rmtree(tmp_path / "caches")
    assert results([1, 2]) == first


def test_cupys_cache_hides_no_edit_to_a_header_that_a_macro_names(project):
    project("cupy", bench_py=CUPY, outer_h="#define NAME <inner.h>\n#include NAME", inner_h="#define VALUE 3")
    first = results([1])
    project("cupy", inner_h="#define VALUE 50")
    assert results([1])[0] != first[0]


NO_SOURCE = """
import sweeper, triton
def work(n):
    @triton.jit
    def kernel(out): pass
    return len(kernel.src)
print(sweeper.run({"function": work, "params": {"n": [1]}, "profiler": "none", "repeats": 1})["result"].item())
"""


def test_a_kernel_within_a_function_is_refused_if_python_has_no_text_and_runs_from_a_script(project):
    project("triton", script_py=NO_SOURCE)
    refused = subprocess.run([sys.executable, "-"], input=NO_SOURCE, capture_output=True, text=True, check=False)
    assert "the text of work is needed to compile a kernel" in refused.stderr
    printed = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True).stdout
    assert float(printed) == len("def kernel(out): pass\n")
