# @package _global_
# Nsight Systems takes times only, and needs no rights to the counters.
profiler: nsys
