# @package _global_
# This campaign shows coalescing and bank conflicts, with two-dimensional blocks.
name: transpose
build: nvcc -O3 -std=c++17 -arch={arch} {bundled}/transpose/transpose.cu -o {binary}
host_build: c++ -O2 -std=c++17 -x c++ {bundled}/transpose/transpose.cu -o {binary}
command: "{binary} {n} {rows} {way}"
params:
  n: 2048
  way: [naive, tiled, padded]
  rows: pow2(2, 32)
derive: {tiles: ceil(n / 32)}
geometry: {grid: [tiles, tiles], block: [32, rows]}
metrics: [achieved_occupancy, memory]
capture: {errors: 'errors = (\S+)'}
check: [errors == 0]
timeout: 120
