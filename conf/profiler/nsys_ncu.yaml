# @package _global_
# Nsight Systems takes the times, and Nsight Compute reads the counters.
profiler: nsys_ncu
