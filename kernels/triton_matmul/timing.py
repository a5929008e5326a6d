"""This times the sample's kernel, and holds its answer against PyTorch's in float64."""

import os

import sweeper

try:
    import torch
except ModuleNotFoundError:
    raise ImportError(
        "to run, this sample needs PyTorch and Triton: pip install torch 'cuda-sweeper[triton]'. With passes=[static] "
        "it only compiles, and needs no PyTorch."
    ) from None

HAS_GPU = torch.cuda.is_available()
WAS_GIVEN_GPU = os.environ.get("CUDA_VISIBLE_DEVICES", "") not in ("", "-1")  # sweeper names a launch's GPU there
if WAS_GIVEN_GPU and not HAS_GPU:  # the interpreter's time would be stored as that GPU's
    raise ImportError("this PyTorch cannot use the GPU in CUDA_VISIBLE_DEVICES. Install a build that suits the driver.")
os.environ["TRITON_INTERPRET"] = "0" if HAS_GPU else "1"  # Triton reads it as it is imported

from matmul_kernel import matmul, triton  # noqa: E402

LARGEST_INTERPRETED_N = 512  # the interpreter takes seconds for what a GPU does in microseconds


def time_matmul(n, **config):
    if not HAS_GPU and n > LARGEST_INTERPRETED_N:
        raise ValueError("this size needs a GPU")  # the campaign's invalid_if looks for these words
    device = "cuda" if HAS_GPU else "cpu"
    generator = torch.Generator().manual_seed(0)
    left = torch.randn(n, n, generator=generator).half().to(device)
    right = torch.randn(n, n, generator=generator).half().to(device)
    product = torch.full_like(left, float("nan"))  # so that an element which is never written is wrong
    grid = (triton.cdiv(n, config["BLOCK_M"]), triton.cdiv(n, config["BLOCK_N"]))

    sweeper.bench(lambda: matmul[grid](left, right, product, n, **config))

    # Rounding to float16 is off by at most 2**-11 of a value, and summing in float32 by far less than 0.01.
    is_close = torch.isclose(product.double(), left.double() @ right.double(), rtol=2e-3, atol=1e-2)
    return {"product": product, "errors": int((~is_close).sum())}
