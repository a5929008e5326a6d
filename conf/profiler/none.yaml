# @package _global_
# With no profiler, only the wall time of the process is taken.
profiler: none
