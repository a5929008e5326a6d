# @package _global_
# nvprof takes times below compute capability 8.0, and reads counters below 7.5.
profiler: nvprof
