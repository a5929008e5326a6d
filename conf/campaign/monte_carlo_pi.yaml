# @package _global_
# This campaign shares the same number of samples out over more and more threads.
name: monte_carlo_pi
build: nvcc -O3 -std=c++17 -arch={arch} {bundled}/monte_carlo_pi/monte_carlo_pi.cu -o {binary}
host_build: c++ -O2 -std=c++17 -x c++ {bundled}/monte_carlo_pi/monte_carlo_pi.cu -o {binary}
command: "{binary} {blocks} {threads} {samples}"
params:
  blocks: pow2(32, 1024)
  threads: pow2(32, 1024)
  samples: 33554432
geometry: {grid: blocks, block: threads}
capture: {pi: 'pi = (\S+)'}
check: [abs(pi - 3.14159265) < 10 / sqrt(samples)] # six standard errors
timeout: 120
