"""Functions that use Triton kernels from a real notebook's cells, with no interpreter unless a test asks for it."""

import shutil

import pytest

from tests.jit.notebook import CellError, Notebook

pytestmark = pytest.mark.jit

IMPORTS = """
import functools, threading, triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

def ir_of(kernel, **constants):
    while not isinstance(kernel, triton.JITFunction):
        kernel = kernel.fn
    signature = {"out": "*fp32", **dict.fromkeys(constants, "constexpr")}
    source = triton.compiler.ASTSource(kernel, signature, constants)
    return triton.compile(source, target=GPUTarget("cuda", 80, 32)).asm["ttir"]
"""
CONSTANTS = """
SCALE = tl.constexpr(3)
WIDTH = tl.constexpr(16)
KIND = tl.float32
"""
DEVICE_FUNCTIONS = """
@triton.constexpr_function
def halved(number):
    return number // 2

@triton.jit(noinline=False)
def scaled(x, DEPTH: tl.constexpr):
    if DEPTH == 0:
        return x * SCALE
    else:
        return scaled(x, DEPTH - 1)
"""
KERNEL = """
def before(arguments):
    arguments["out"].zero_()

@triton.autotune([triton.Config({"BLOCK": 8}, num_warps=2, pre_hook=before)], key=[], reset_to_zero=["out"])
@triton.heuristics({"EXTRA": lambda arguments: arguments["BLOCK"] + 92})
@triton.jit(do_not_specialize=["out"])
def fill(out, BLOCK: tl.constexpr, EXTRA: tl.constexpr, WIDE: tl.constexpr = WIDTH):
    offset: tl.constexpr = halved(WIDE)
    x = tl.arange(0, BLOCK)
    tl.store(out + x, (scaled(x, 2) + EXTRA + offset).to(KIND))
"""
COMPILES = """
def compiles(n):
    count()
    ir = ir_of(fill, BLOCK=n, EXTRA=100, WIDE=16)
    return {"scale": next(s for s in (3, 5) if f"dense<{s}>" in ir), "half": "f16" in ir}
"""
CELLS = (IMPORTS, CONSTANTS, DEVICE_FUNCTIONS, KERNEL, COMPILES)


@pytest.fixture(scope="module")
def shared_notebook(tmp_path_factory):
    with Notebook(tmp_path_factory.mktemp("notebook"), "triton", "torch") as notebook:
        yield notebook


@pytest.fixture
def notebook(shared_notebook):
    shared_notebook.run(*CELLS)
    (shared_notebook.folder / "calls").unlink(missing_ok=True)
    shutil.rmtree(shared_notebook.folder / "outputs", ignore_errors=True)
    return shared_notebook


def outcome(notebook, call, *names):
    row = notebook.value(call)
    assert row["status"] == "ok", row["message"]
    return tuple(row[name] for name in names)


def test_a_kernel_is_compiled_in_its_process_and_only_an_edit_is_measured_again(notebook):
    def sweep(notebook):
        return outcome(notebook, "sweep(compiles)", "scale", "half", "calls")

    assert sweep(notebook) == (3, 0, 1)
    notebook.run(*CELLS, "ir_of(fill, BLOCK=4, EXTRA=1, WIDE=2)")
    shutil.rmtree(notebook.folder / "triton-cache")
    assert sweep(notebook) == (3, 0, 1)
    notebook.run("SCALE = tl.constexpr(5)")
    assert sweep(notebook) == (5, 0, 2)
    notebook.run("KIND = tl.float16")  # Triton's own cache does not notice this one
    assert sweep(notebook) == (5, 1, 3)
    with Notebook(notebook.folder) as restarted:
        restarted.run("arange = object(); store = threading = 1", *CELLS)
        assert sweep(restarted) == (3, 0, 3)


@pytest.mark.parametrize(
    ("cell", "old", "new"),
    [
        (CONSTANTS, "constexpr(16)", "constexpr(32)"),
        (DEVICE_FUNCTIONS, "number // 2", "number // 4"),
        (DEVICE_FUNCTIONS, "x * SCALE", "x + SCALE"),
        (DEVICE_FUNCTIONS, "noinline=False", "noinline=True"),
        (KERNEL, "zero_()", "fill_(1)"),
        (KERNEL, "num_warps=2", "num_warps=4"),
        (KERNEL, "key=[]", "key=['EXTRA']"),
        (KERNEL, "reset_to_zero", "restore_value"),
        (KERNEL, "key=[]", "key=[], prune_configs_by={'top_k': 2}"),
        (KERNEL, "key=[]", "key=[], post_hook=before"),
        (KERNEL, "key=[]", "key=[], rep=5"),
        (KERNEL, "+ 92", "+ 93"),
        (KERNEL, "do_not_specialize=", "do_not_specialize_on_alignment="),
        (KERNEL, "EXTRA: tl.constexpr", "EXTRA"),
        (KERNEL, "offset: tl.constexpr", "offset"),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_each_edit_changes_the_key_and_undoing_it_brings_the_key_back(notebook, cell, old, new):
    before = notebook.value("key(compiles)")
    notebook.run(cell.replace(old, new))
    assert notebook.value("key(compiles)") != before
    notebook.run("# a remark\n" + cell.replace(":\n", ":  # why\n"))
    assert notebook.value("key(compiles)") == before


HOLDERS = """
import torch

def make(factor):
    @triton.jit
    def made(out):
        tl.store(out, factor)
    return made

@functools.lru_cache
def make_once(factor):
    return make(tl.constexpr(factor))

@triton.jit
def store_one(out, VALUE: tl.constexpr):
    tl.store(out, VALUE)

TABLE = {"first": [make(tl.constexpr(1))], "second": functools.partial(store_one[(1,)], VALUE=2)}

class Filled(torch.autograd.Function):
    kernel = fill

    @staticmethod
    def forward(context, out):
        Filled.kernel[(1,)](out)
        return out.clone()

def runs(n):
    @triton.jit
    def inner(out, WIDE: tl.constexpr = WIDTH):
        tl.store(out, scaled(WIDE, 1))

    def stored_by(launch):
        out = torch.zeros(1)
        launch(out)
        return out.item()

    return {
        "total": Filled.apply(torch.ones(n)).sum().item(),
        "listed": TABLE["first"][0].fn.__closure__[0].cell_contents.value,  # the interpreter has no closures
        "bound": stored_by(TABLE["second"]),
        "cached": make_once(7) is make_once(7),
        "inner": stored_by(inner[(1,)]),
    }
"""


def test_kernels_run_wherever_they_are_held_or_made(notebook):
    notebook.run(HOLDERS, "make_once(4); fill.cache[(1,)] = fill.best_config = fill.configs[0]")
    call = "sweep(runs, env={'TRITON_INTERPRET': '1'})"
    total = 3 * sum(range(8)) + 8 * (100 + 8)
    assert outcome(notebook, call, "total", "listed", "bound", "cached", "inner") == (total, 1, 2, 1, 48)

    before = notebook.value("key(runs)")
    notebook.run(KERNEL, HOLDERS)
    assert notebook.value("key(runs)") == before
    notebook.run("TABLE['first'][0] = make(tl.constexpr(9))")
    assert notebook.value("key(runs)") != before


def test_a_tensor_counts_by_its_content_and_not_by_its_address(notebook):
    notebook.run("import torch; data = torch.ones(4, dtype=torch.bfloat16)", "def uses_data(n):\n    return data.sum()")
    before = notebook.value("key(uses_data)")
    notebook.run("earlier = data; data = data.clone()")
    assert notebook.value("key(uses_data)") == before
    notebook.run("data[3] = 2")
    assert notebook.value("key(uses_data)") != before


KERNELS_FILE = """
import triton
import triton.language as tl

@triton.jit
def amount():
    return 3

@triton.autotune([triton.Config({}, num_warps=2)], key=[])
@triton.jit
def imported(out):
    tl.store(out + tl.arange(0, 8), tl.full((8,), amount(), tl.int32) * tl.arange(0, 8))
"""
USES_FILE = """
from my_kernels import imported

def uses_file(n):
    count()
    ir = ir_of(imported)
    return {"scale": next(s for s in (3, 5) if f"dense<{s}>" in ir), "warps": imported.configs[0].num_warps}
"""


def test_an_imported_kernel_is_that_of_its_file_with_the_configs_that_the_notebook_gave_it(notebook):
    def sweep():
        return outcome(notebook, "sweep(uses_file)", "scale", "warps", "calls")

    file = notebook.folder / "my_kernels.py"
    file.write_text(KERNELS_FILE)
    notebook.run(USES_FILE, "imported.configs = [triton.Config({}, num_warps=8)]")
    assert sweep() == (3, 8, 1)
    file.write_text(KERNELS_FILE.replace("return 3", "return 5").replace("num_warps=2", "num_warps=1"))
    assert sweep() == (5, 1, 2)
    assert sweep() == (5, 1, 2)


@pytest.mark.parametrize("interprets", [False, True])
@pytest.mark.parametrize("after_edit", ["import linecache; linecache.checkcache()", "importlib.reload({module})"])
def test_an_edit_to_an_imported_kernels_configs_counts_after_a_traceback_or_a_reload(
    notebook, tmp_path, after_edit, interprets
):
    module = f"kernels_{tmp_path.name}"
    file = notebook.folder / f"{module}.py"
    text = KERNELS_FILE.replace("@triton.autotune([triton.Config({}, num_warps=2)]", "@triton.autotune(CONFIGS")
    text = text.replace("@triton.jit", "CONFIGS = [triton.Config({}, num_warps=2)]\n@triton.jit", 1)
    file.write_text(text)
    notebook.run(
        "import importlib, sys; importlib.invalidate_caches(); sys.dont_write_bytecode = False",
        f"with triton.knobs.runtime.scope():\n triton.knobs.runtime.interpret = {interprets}\n import {module}",
        f"from {module} import imported\ndef warps(n): return imported.configs[0].num_warps",
    )
    file.write_text(text.replace("num_warps=2", "num_warps=16"))
    notebook.run(after_edit.format(module=module))
    assert outcome(notebook, "sweep(warps)", "result") == (16,)


def test_what_cannot_be_sent_is_named_with_its_user(notebook):
    notebook.run("guard = threading.Lock()", "def before(arguments):\n    guard.acquire()")
    notebook.run("fill.configs[0].pre_hook = before")
    with pytest.raises(CellError, match=r"compiles uses guard \(in before\), which cannot be sent"):
        notebook.run("sweep(compiles)")


def test_a_traceback_shows_the_cells_line_and_the_store_has_no_other_line(notebook):
    notebook.run("password = 'hunter2'\ndef fails(n):\n    return n / (n - 8)")
    assert notebook.value("sweep(fails)")["status"] == "failed"
    notebook.run("output = !{__import__('sys').executable} -m sweeper output outputs/fails n=8")
    assert "    return n / (n - 8)" in notebook.value("list(output)")
    assert not notebook.value("b'hunter2' in reference_or_pickle(fails)[1]")
