"""Which paths are a JIT's cache, and which are the user's although they lie beside it."""

import pytest

from sweeper.dependencies.jit_caches import caches_of, without_caches
from sweeper.dependencies.trace import Access

TRITON_KEY = "A2" * 26
CUPY_KEY = "0f" * 20


@pytest.mark.parametrize(
    ("environment", "path", "counts"),
    [
        ({}, f"/home/me/.triton/cache/{TRITON_KEY}/add.cubin", False),
        ({}, "/home/me/.triton", False),
        ({}, f"/home/me/.cupy/kernel_cache/{CUPY_KEY}.cubin", False),
        ({"TRITON_HOME": "/scratch"}, f"/scratch/.triton/cache/{TRITON_KEY}", False),
        ({"TRITON_CACHE_DIR": "."}, f"/study/{TRITON_KEY}/add.json", False),
        ({"TRITON_CACHE_DIR": "."}, "/study/kernels.py", True),
        ({"CUPY_CACHE_DIR": "/study"}, "/study/mine.cubin", True),
        ({"CUDA_CACHE_PATH": "/scratch"}, "/scratch/index", False),
        ({}, f"/home/me/.triton/override/{TRITON_KEY}/add.ptx", True),  # which Triton runs in place of its own code
        ({}, f"/study/{CUPY_KEY}.cubin", True),
    ],
)
def test_only_a_caches_own_entries_are_passed_over(environment, path, counts):
    caches = caches_of({"HOME": "/home/me", **environment}, cwd="/study")
    assert (path in without_caches({Access.READ: {path}}, caches)[Access.READ]) == counts
