"""A stand-in for NVTX, which tells the stand-in profilers of its ranges by printing them."""

import os

_IS_ENABLED = not os.getenv("NVTX_DISABLE")


def start_range(name):
    if _IS_ENABLED:
        print("OPEN", name, flush=True)
    return name


def end_range(name):
    if _IS_ENABLED:
        print("CLOSE", name, flush=True)
