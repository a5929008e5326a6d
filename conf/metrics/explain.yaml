# @package _global_
# These are the metrics that `sweeper explain` needs, and no more.
optional_metrics:
  # How busy each unit is, and the factors of a kernel's time.
  - dram_utilization
  - achieved_occupancy
  - sm_efficiency
  - inst_executed
  - ipc
  # Waste.
  - warp_execution_efficiency
  - tex_cache_hit_rate
  - gld_efficiency
  - gst_efficiency
  - gld_transactions
  - gst_transactions
  - gld_transactions_per_request
  - gst_transactions_per_request
  - shared_load_transactions
  - shared_store_transactions
  - shared_ld_bank_conflict
  - shared_st_bank_conflict
  # What warps wait for.
  - stall_memory_dependency
  - stall_sync
  # Only in ncu.
  - sm__throughput.avg.pct_of_peak_sustained_elapsed
  - gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed
  - sm__maximum_warps_per_active_cycle_pct
  - launch__waves_per_multiprocessor
  - device__attribute_multiprocessor_count
  - sm__cycles_elapsed.avg.per_second
  - sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_active
  - l1tex__throughput.avg.pct_of_peak_sustained_active
  - l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum
  - l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum
  - l1tex__t_sectors_pipe_lsu_mem_global_op_atom.sum
  - l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum
  - lts__throughput.avg.pct_of_peak_sustained_elapsed
  - sm__inst_executed_pipe_lsu.avg.pct_of_peak_sustained_elapsed
  - sm__issue_active.avg.pct_of_peak_sustained_elapsed
  - sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active
  - smsp__thread_inst_executed_pred_on_per_inst_executed.ratio
  - smsp__warp_issue_stalled_lg_throttle_per_warp_active.pct
  - smsp__warp_issue_stalled_mio_throttle_per_warp_active.pct
  - smsp__warp_issue_stalled_tex_throttle_per_warp_active.pct
  - smsp__warp_issue_stalled_math_pipe_throttle_per_warp_active.pct
  - smsp__warp_issue_stalled_short_scoreboard_per_warp_active.pct
  - smsp__warp_issue_stalled_drain_per_warp_active.pct
  - smsp__warp_issue_stalled_wait_per_warp_active.pct
  - smsp__warp_issue_stalled_no_instruction_per_warp_active.pct
  - smsp__warp_issue_stalled_branch_resolving_per_warp_active.pct
  - smsp__warp_issue_stalled_not_selected_per_warp_active.pct
  # Only in nvprof.
  - issue_slot_utilization
  - single_precision_fu_utilization
  - double_precision_fu_utilization
  - l2_utilization
  - tex_utilization
  - shared_utilization
  - local_load_transactions
  - local_store_transactions
  - atomic_transactions
  - ldst_fu_utilization
  - warp_nonpred_execution_efficiency
  - stall_memory_throttle
  - stall_texture
  - stall_pipe_busy
  - stall_exec_dependency
  - stall_inst_fetch
  - stall_constant_memory_dependency
  - stall_not_selected
