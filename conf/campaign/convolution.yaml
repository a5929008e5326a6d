# @package _global_
# This campaign has a tile that is fast because it skips work, and shows how `verify` catches that.
name: convolution
build: nvcc -O3 -std=c++17 -lineinfo -arch={arch} {bundled}/convolution/convolution.cu -o {binary}
host_build: c++ -O2 -std=c++17 -x c++ {bundled}/convolution/convolution.cu -o {binary}
command: "{binary} {n} {tile} {scratch}/out.bin"
params:
  n: 262144
  tile: [50, 125, 250, 512]
geometry: {grid: ceil(n / 256), block: 256, shared: 4 * tile}
verify: {file: "{scratch}/out.bin", dtype: float32, against: {tile: 50}}
timeout: 120
