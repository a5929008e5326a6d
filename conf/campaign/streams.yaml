# @package _global_
# This campaign shows how many chunks and streams hide the copies behind the kernels. Kernel time alone cannot tell.
name: streams
build: nvcc -O3 -std=c++17 -arch={arch} {bundled}/streams/streams.cu -o {binary}
host_build: c++ -O2 -std=c++17 -x c++ {bundled}/streams/streams.cu -o {binary}
command: "{binary} {n} {chunks} {streams}"
params:
  n: 4194304
  chunks: [1, 4, 16, 256]
  streams: [1, 2, 4]
where: [streams <= chunks]
passes: [static, summary]
objective: gpu_span
capture: {errors: 'errors = (\S+)'}
check: [errors == 0]
timeout: 120
