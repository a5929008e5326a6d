# @package _global_
# These metrics show how full the SMs are, and how busy.
optional_metrics:
  - achieved_occupancy
  - sm_efficiency
  - ipc
  - warp_execution_efficiency
