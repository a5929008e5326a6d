# @package _global_
# This campaign tunes a Triton kernel, whose largest tile does not fit the shared memory of every GPU.
name: triton_matmul
function: "{bundled}/triton_matmul/timing.py:time_matmul"
static: "{bundled}/triton_matmul/compiling.py:compile_matmul"
params:
  n: [144, 2048]  # no tile divides 144, so it tries the kernel's edges
  BLOCK_M: [64, 128, 256]
  BLOCK_N: 128
  BLOCK_K: 64
  num_warps: 8
  num_stages: [2, 4]
per: [n]
check: [errors == 0]
verify: {against: {BLOCK_M: 64, num_stages: 2}, rtol: 2e-3, atol: 1e-2}
invalid_if: this size needs a GPU
timeout: 300
