# @package _global_
# This campaign shows how large a grid, and a block, it takes to keep the memory busy.
name: saxpy
build: nvcc -O3 -std=c++17 -arch={arch} {bundled}/saxpy/saxpy.cu -o {binary}
host_build: c++ -O2 -std=c++17 -x c++ {bundled}/saxpy/saxpy.cu -o {binary}
command: "{binary} {n} {blocks} {threads}"
params:
  n: 16777216
  blocks: [64, 256, 1024, 4096, 16384]
  threads: [32, 100, 256, 1024]
geometry: {grid: blocks, block: threads}
metrics: [achieved_occupancy, roofline]
capture: {errors: 'errors = (\S+)'}
check: [errors == 0]
timeout: 120
