"""This is the product of two square float16 matrices in Triton, which is summed in float32."""

try:
    import triton
    import triton.language as tl
except ModuleNotFoundError:
    raise ImportError("this sample needs Triton. Install it: pip install 'cuda-sweeper[triton]'") from None


@triton.jit
def matmul(left, right, product, n: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    """Work out one tile of the product, from a strip of rows and a strip of columns."""
    row = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    column = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    sums = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, n, BLOCK_K):
        across = start + tl.arange(0, BLOCK_K)[None, :]
        down = start + tl.arange(0, BLOCK_K)[:, None]
        left_tile = tl.load(left + row * n + across, (row < n) & (across < n), other=0.0)
        right_tile = tl.load(right + down * n + column, (down < n) & (column < n), other=0.0)
        sums = tl.dot(left_tile, right_tile, sums)
    tl.store(product + row * n + column, sums.to(tl.float16), (row < n) & (column < n))
