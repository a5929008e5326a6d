# @package _global_
# These metrics show coalescing, cache hits, bank conflicts and DRAM traffic.
optional_metrics:
  - gld_efficiency
  - gst_efficiency
  - gld_transactions
  - gst_transactions
  - dram_read_throughput
  - dram_write_throughput
  - dram_utilization
  - l2_tex_hit_rate
  - shared_load_transactions
  - shared_ld_bank_conflict
