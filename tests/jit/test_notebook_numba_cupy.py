"""Functions that use Numba's and CuPy's kernels from a real notebook's cells."""

import shutil

import pytest

from tests.jit.notebook import CellError, Notebook

pytestmark = pytest.mark.jit

NUMBA = """
import numba, numba.extending, numpy as np
from numba import cuda

SCALE = 3

@cuda.jit(device=True)
def scaled(number):
    return number * SCALE + 4321

@cuda.jit(fastmath=True, link=[])
def fill(out):
    out[cuda.threadIdx.x] = scaled(cuda.threadIdx.x)

@numba.njit("int64(int64)")
def triangle(number):
    return number + triangle(number - 1) if number else 0

@numba.extending.register_jitable
def shifted(number):
    return 164 + number

@numba.njit("int8(int64)", locals={"rest": numba.int64})
def wrapped_sum(number):
    rest = triangle(number)
    return shifted(rest)

@numba.vectorize
def doubled(number):
    return number + number

@numba.vectorize(["float32(float32)"])
def single(number):
    return number

@numba.guvectorize(["void(int64[:], int64[:])"], "(n)->()")
def total(row, out):
    out[0] = row.sum()

def on_simulator(n):
    count()
    out = np.zeros(n)
    fill[1, n](out)
    return {"sum": out.sum()}

def compiled(n):
    ptx, _ = cuda.compile_ptx(scaled.py_func, (numba.int64,), cc=(8, 0), device=True)
    return {
        "in_ptx": "4321" in ptx,
        "fastmath": fill.targetoptions["fastmath"],
        "wrapped": wrapped_sum(n),
        "doubled": doubled(np.ones(1, np.float32)).itemsize,
        "single": single(np.ones(1, np.int8)).itemsize,
        "total": total(np.arange(n)).item(),
    }
"""
CUPY = """
import cupy as cp, cupyx.jit, numpy as np
from cupy.cuda import nvrtc

raw = cp.RawKernel('extern "C" __global__ void raw(int* out) { *out = VALUE; }', "raw", options=("-DVALUE=4321",))
module = cp.RawModule(code="template <int N> __global__ void f() {}", name_expressions=["f<1>"])
elementwise = cp.ElementwiseKernel("T x", "T y", "y = x + 1", "plus", loop_prep="int unused;")
reduction = cp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = a", "0", "squares")

@cp.fuse(kernel_name="fused")
def fused(x):
    return x * 7

@cupyx.jit.rawkernel(device=True)
def offset():
    return 8765

@cupyx.jit.rawkernel()
def from_python(out):
    out[0] = offset()

def uses_cupy(n):
    from cupyx.jit import _compile, _cuda_types
    program = nvrtc.createProgram(raw.code, "raw.cu", (), ())
    nvrtc.compileProgram(program, raw.options)
    array = _cuda_types.CArray(np.dtype("int32"), 1, True, True)
    translated = _compile.transpile(from_python._func, ["__global__"], "cuda", (array,), _cuda_types.void).code
    return {
        "nvrtc": b"4321" in nvrtc.getPTX(program),
        "translated": "8765" in translated,
        "fused": fused(np.ones(n)).sum(),
        "texts": f"{module.name_expressions[0]} {elementwise.operation} {elementwise.kwargs} {reduction.map_expr}",
    }
"""


@pytest.fixture(scope="module")
def shared_notebook(tmp_path_factory):
    with Notebook(tmp_path_factory.mktemp("notebook"), "numba_cuda", "cupy") as notebook:
        notebook.run(NUMBA, CUPY)
        yield notebook


@pytest.fixture
def notebook(shared_notebook):
    shutil.rmtree(shared_notebook.folder / "outputs", ignore_errors=True)
    return shared_notebook


def test_numbas_functions_keep_their_options_and_signatures_but_not_what_they_were_called_with(notebook):
    before = notebook.value("key(compiled)")
    notebook.run("doubled(np.ones(1)); x = np.random.rand(3)")
    assert notebook.value("key(compiled)") == before
    row = notebook.value("sweep(compiled)")
    expected = {"message": None, "in_ptx": 1, "fastmath": 1, "wrapped": -56, "doubled": 4, "single": 4, "total": 28}
    assert {name: row.get(name) for name in expected} == expected


def test_a_numba_kernel_runs_with_the_present_globals_and_is_reused_when_they_return(notebook):
    def sweep():
        row = notebook.value("sweep(on_simulator, env={'NUMBA_ENABLE_CUDASIM': '1'})")
        assert row["status"] == "ok", row["message"]
        return row["sum"] - 8 * 4321, row["calls"]

    assert sweep() == (3 * 28, 1)
    notebook.run("SCALE = 5")
    assert sweep() == (5 * 28, 2)
    notebook.run(NUMBA)
    assert sweep() == (3 * 28, 2)


def test_cupys_kernels_arrive_whole_and_without_what_they_have_compiled(notebook):
    before = notebook.value("key(uses_cupy)")
    notebook.run(
        "import threading\n"
        "for cache in (elementwise._elementwise_kernel_memo, reduction._cached_codes, fused._memo, offset._cache):\n"
        "    cache['compiled'] = threading.Lock()"
    )
    assert notebook.value("key(uses_cupy)") == before
    row = notebook.value("sweep(uses_cupy)")
    texts = "f<1> y = x + 1 {'loop_prep': 'int unused;'} x * x"
    expected = {"message": None, "nvrtc": 1, "translated": 1, "fused": 56, "texts": texts}
    assert {name: row.get(name) for name in expected} == expected


def test_a_raw_kernel_that_is_on_a_device_keeps_the_attributes_that_were_set(notebook):
    notebook.run(
        "import gc, pickle\n"
        "class OnDevice(cp.RawKernel):  # its attributes stand in for the driver's\n"
        "    shared_size_bytes = 1024\n"
        "    max_dynamic_shared_size_bytes = 48128\n"
        "    preferred_shared_memory_carveout = -1\n"
        "kernel = OnDevice('text', 'name')\n"
        "def uses_raw(): return kernel.code, vars(kernel)"
    )
    before = notebook.value("key(uses_raw)")
    notebook.run("next(field for field in gc.get_referents(kernel) if field == []).append('loaded')")
    assert notebook.value("key(uses_raw)") == before
    notebook.run("kernel.max_dynamic_shared_size_bytes = 65536")
    assert notebook.value("key(uses_raw)") != before
    received = notebook.value("pickle.loads(reference_or_pickle(uses_raw)[1])()")
    assert received == ("text", {"max_dynamic_shared_size_bytes": 65536})


def cell_with(text, cells):
    """Return the one paragraph of some cells that has a text."""
    (cell,) = (cell for cell in cells.split("\n\n") if text in cell)
    return cell


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("* SCALE", "+ SCALE"),
        ("164 +", "165 +"),
        ("fastmath=True", "fastmath=False"),
        ("link=[]", "link=[cuda.CUSource('int a;')]"),
        ("int8(int64)", "int16(int64)"),
        ('"rest": numba.int64', '"rest": numba.int32'),
        ("float32(float32)", "float64(float64)"),
        ('"(n)->()"', '"(n)->(n)"'),
        ("VALUE=4321", "VALUE=1"),
        ("f<1>", "f<2>"),
        ("int unused", "long unused"),
        ("a + b", "max(a, b)"),
        ('kernel_name="fused"', 'kernel_name="other"'),
        ("x * 7", "x * 8"),
        ("return 8765", "return 1"),
    ],
)
def test_each_edit_changes_the_key_and_running_a_cell_again_does_not(notebook, old, new):
    keys = "(key(compiled), key(uses_cupy))"
    cell = cell_with(old, NUMBA + "\n" + CUPY)
    before = notebook.value(keys)
    notebook.run(cell.replace(old, new))
    edited = notebook.value(keys)
    notebook.run(cell.replace(old, new))
    assert notebook.value(keys) == edited != before
    notebook.run(cell)
    assert notebook.value(keys) == before


def test_a_function_from_a_file_that_was_edited_after_its_import_runs_as_edited(notebook):
    file = notebook.folder / "numbers_of_mine.py"
    file.write_text("import numba\n@numba.njit\ndef amount():\n    return 3\n")
    notebook.run("from numbers_of_mine import amount\ndef uses_file(n):\n    return amount()")
    file.write_text(file.read_text().replace("3", "55"))
    assert notebook.value("sweep(uses_file)")["result"] == 55


def test_a_parallel_ufunc_is_refused_by_its_name_and_the_advice_works(notebook):
    source = "import numba\n@numba.vectorize(['int64(int64)'], target='parallel')\ndef spread(x):\n    return x + 1\n"
    notebook.run(source, "def uses_ufunc(n):\n    return int(spread(n))")
    with pytest.raises(CellError, match=r"uses_ufunc uses spread, which cannot be sent.*`shared.NAME`"):
        notebook.run("sweep(uses_ufunc)")
    (notebook.folder / "shared.py").write_text(source)
    notebook.run("import shared\ndef uses_ufunc(n):\n    return int(shared.spread(n))")
    assert notebook.value("sweep(uses_ufunc)")["result"] == 9
