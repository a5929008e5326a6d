# @package _global_
# This campaign sweeps tile sizes that are fixed at compile time, and shows the registers that they cost.
name: matmul
build: nvcc -O3 -std=c++17 -arch={arch} -DBLOCK={block} -DWORK={work} {bundled}/matmul/matmul.cu -o {binary}
host_build: c++ -O2 -std=c++17 -DBLOCK={block} -DWORK={work} -x c++ {bundled}/matmul/matmul.cu -o {binary}
command: "{binary} {n}"
params:
  n: 1024
  block: [8, 16, 32]
  work: [1, 2, 4, 8, 12]
derive:
  tiles: ceil(n / (block * work))
  gflops: 2 * n**3 / duration / 1e9
geometry: {grid: [tiles, tiles], block: [block, block]}
metrics: [achieved_occupancy, roofline]
capture: {errors: 'errors = (\S+)'}
check: [errors == 0]
timeout: 120
