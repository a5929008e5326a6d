"""This is the sample's static pass. It needs Triton, but neither PyTorch nor a GPU."""

from matmul_kernel import matmul

import sweeper


def compile_matmul(**config):
    signature = {"left": "*fp16", "right": "*fp16", "product": "*fp16"}
    return sweeper.compile_triton(matmul, signature, **config)
