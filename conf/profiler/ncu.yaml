# @package _global_
# Nsight Compute works on compute capability 7.0 and later.
profiler: ncu
