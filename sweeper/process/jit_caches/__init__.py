"""This package keeps a JIT's cache on disk from giving a function's process the code from before an edit.

Each library leaves something out of its cache's keys. sweeper would measure again after an edit to that, and time the
old code. Triton and CuPy cache every kernel, so the rest is added to their keys, in this process only. That takes a
private function of each. With a release that lacks it, a documented variable has every kernel compiled anew.
"""

from sweeper.process.import_hooks import act_after_import
from sweeper.process.jit_caches import cupy_keys, numba_folder, triton_keys


def keep_out_stale_code() -> None:
    """See to each JIT's cache as soon as the user's code has imported its library."""
    act_after_import(
        {"triton": triton_keys.complete_keys, "cupy": cupy_keys.complete_keys, "numba": numba_folder.use_empty_cache}
    )
