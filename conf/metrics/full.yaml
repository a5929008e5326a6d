# @package _global_
# This asks for everything, as ncu's --set full and nvprof's --metrics all do. It is slow, so choose kernels too.
optional_metrics:
  - all
