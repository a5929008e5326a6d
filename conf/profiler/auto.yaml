# @package _global_
# This takes the best profiler for the GPU's compute capability, or the wall time where there is none.
profiler: auto
