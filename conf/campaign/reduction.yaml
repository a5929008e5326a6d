# @package _global_
# This campaign sets work in registers against work in shared memory.
name: reduction
build: nvcc -O3 -std=c++17 -arch={arch} {bundled}/reduction/reduction.cu -o {binary}
host_build: c++ -O2 -std=c++17 -x c++ {bundled}/reduction/reduction.cu -o {binary}
command: "{binary} {n} {threads} {items}"
params:
  n: 16777216
  threads: pow2(64, 1024)
  items: [1, 4, 16, 64]
derive: {grid: ceil(n / (threads * items))}
geometry: {grid: grid, block: threads, shared: threads * 4}
metrics: [occupancy, dram_read_throughput]
capture: {errors: 'errors = (\S+)'}
check: [errors == 0]
timeout: 120
