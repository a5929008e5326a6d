"""These are the values that a call's metrics have, unless the program prints others."""

# The next two tables have the same metrics in the same order. The values of a pair mean the same, and those of no two
# pairs do, so a test can tell if a name or a unit is translated wrongly.
NVPROF_PAIRED = {
    "achieved_occupancy": 0.5,
    "sm_efficiency": "91%",
    "ipc": 1.25,
    "warp_execution_efficiency": "75%",
    "gld_efficiency": "92%",
    "gst_efficiency": "93%",
    "gld_transactions": 400,
    "gst_transactions": 200,
    "dram_read_throughput": "1KB/s",
    "dram_write_throughput": "2KB/s",
    "dram_read_bytes": 600,
    "dram_write_bytes": 300,
    "dram_utilization": "Low (3)",
    "l2_tex_hit_rate": "44%",
    "shared_load_transactions": 800,
    "shared_ld_bank_conflict": 7,
    "flop_sp_efficiency": "12%",
}
NCU_PAIRED = {
    "sm__warps_active.avg.pct_of_peak_sustained_active": 50,
    "smsp__cycles_active.avg.pct_of_peak_sustained_elapsed": 91,
    "sm__inst_executed.avg.per_cycle_active": 1.25,
    "smsp__thread_inst_executed_per_inst_executed.ratio": 24,
    "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct": 92,
    "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct": 93,
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum": 400,
    "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum": 200,
    "dram__bytes_read.sum.per_second": 1024,
    "dram__bytes_write.sum.per_second": 2048,
    "dram__bytes_read.sum": 600,
    "dram__bytes_write.sum": 300,
    "dram__throughput.avg.pct_of_peak_sustained_elapsed": 30,
    "lts__t_sector_hit_rate.pct": 44,
    "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum": 800,
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum": 7,
    "smsp__sass_thread_inst_executed_ops_fadd_fmul_ffma_pred_on.avg.pct_of_peak_sustained_elapsed": 12,
}

# nvprof counts operations, and ncu counts instructions. They agree, since a fused multiply-add is two operations.
NVPROF_FLOPS = {
    "flop_count_sp": 2110,
    "flop_count_dp": 211,
}
NCU_FLOPS = {
    "smsp__sass_thread_inst_executed_op_fadd_pred_on.sum": 10,
    "smsp__sass_thread_inst_executed_op_fmul_pred_on.sum": 100,
    "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum": 1000,
    "smsp__sass_thread_inst_executed_op_dadd_pred_on.sum": 1,
    "smsp__sass_thread_inst_executed_op_dmul_pred_on.sum": 10,
    "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum": 100,
}

NCU_RESOURCES = {
    "launch__registers_per_thread": 32,
    "launch__shared_mem_per_block_static": 0,
    "launch__shared_mem_per_block_dynamic": 0,
}

# These are the rest of the group `explain`, for a kernel that nothing holds back.
NVPROF_EXPLAIN = {
    "inst_executed": 1000,
    "gld_transactions_per_request": 4,
    "gst_transactions_per_request": 4,
    "shared_store_transactions": 0,
    "shared_st_bank_conflict": 0,
    "atomic_transactions": 0,
    "local_load_transactions": 0,
    "local_store_transactions": 0,
    "stall_memory_dependency": "5%",
    "stall_sync": "5%",
    "stall_memory_throttle": "5%",
    "l2_utilization": "Low (1)",
    "tex_utilization": "Low (1)",
    "shared_utilization": "Low (1)",
    "single_precision_fu_utilization": "Low (1)",
    "double_precision_fu_utilization": "Idle (0)",
    "issue_slot_utilization": "30%",
}
NCU_EXPLAIN = {
    "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio": 4,
    "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_st.ratio": 4,
    "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum": 0,
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum": 0,
    "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum": 0,
    "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum": 0,
    "l1tex__t_sectors_pipe_lsu_mem_global_op_atom.sum": 0,
    "l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum": 0,
    "smsp__warp_issue_stalled_long_scoreboard_per_warp_active.pct": 5,
    "smsp__warp_issue_stalled_barrier_per_warp_active.pct": 5,
    "smsp__warp_issue_stalled_membar_per_warp_active.pct": 5,
    "smsp__warp_issue_stalled_lg_throttle_per_warp_active.pct": 5,
    "sm__throughput.avg.pct_of_peak_sustained_elapsed": 30,
    "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed": 30,
    "l1tex__throughput.avg.pct_of_peak_sustained_active": 30,
    "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_active": 0,
    "sm__cycles_elapsed.avg.per_second": 10**9,
    "sm__maximum_warps_per_active_cycle_pct": 100,
    "launch__waves_per_multiprocessor": 20,
    "device__attribute_multiprocessor_count": 8,
    "smsp__inst_executed.sum": 1000,
}

USUAL_METRICS = {
    "nvprof": NVPROF_PAIRED | NVPROF_FLOPS | NVPROF_EXPLAIN,
    "ncu": NCU_PAIRED | NCU_FLOPS | NCU_RESOURCES | NCU_EXPLAIN,
    "nsys": {},
}
