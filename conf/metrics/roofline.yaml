# @package _global_
# These metrics set work done against bytes moved. The bytes and their rates give the time of the counted calls.
optional_metrics:
  - flop_count_sp
  - flop_count_dp
  - dram_read_bytes
  - dram_write_bytes
  - dram_read_throughput
  - dram_write_throughput
  - flop_sp_efficiency
  - flop_dp_efficiency
  - dram_utilization
