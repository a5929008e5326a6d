"""This module finds out whether a library runs a function's kernels on the CPU, as it does for debugging."""

import os
import sys

_YES_FOR_TRITON = ("1", "y", "on", "yes", "true")  # in any letter case


def is_interpreting() -> bool:
    """Return whether this process uses Triton's interpreter or Numba's CUDA simulator.

    Other code imports their modules too, so the libraries' settings decide.
    """
    is_set_for_triton = os.environ.get("TRITON_INTERPRET", "").lower() in _YES_FOR_TRITON
    is_set_for_numba = bool(getattr(sys.modules.get("numba.core.config"), "ENABLE_CUDASIM", False))
    return (is_set_for_triton and "triton" in sys.modules) or (is_set_for_numba and "numba.cuda" in sys.modules)
