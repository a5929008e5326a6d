"""FADD2, FMUL2 and FFMA2 count as 2, 2 and 4 operations, as in ncu's roofline."""

import shutil
from pathlib import Path

import pytest

import sweeper

COUNTER = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum"
SHARE = "smsp__sass_thread_inst_executed_ops_{}_pred_on.avg.pct_of_peak_sustained_elapsed"
PLAIN = {"fadd": 1, "fmul": 10, "ffma": 100}
PACKED = {"fadd2": 1000, "fmul2": 10000, "ffma2": 100000}


def kernel_with(counts):
    """Return a script that makes the stand-in profiler report one kernel with these counts of instructions."""
    return "echo KERNEL k 5 " + " ".join(f"{COUNTER.format(name)}={count}" for name, count in counts.items())


@pytest.mark.parametrize(("packed", "flops"), [({}, 211), (PACKED, 422211), ({"ffma2": 1000}, 4211)])
def test_an_imported_log_counts_the_packed_instructions_that_it_has(packed, flops):
    rows = [(COUNTER.format(name), "inst", count) for name, count in (PLAIN | packed).items()]
    rows.append((SHARE.format("fadd_fmul_ffma"), "%", 3))
    rows.append((SHARE.format("fadd2_fmul2_ffma2"), "%", 40 if packed else 0))
    lines = ["ID,Kernel Name,Metric Name,Metric Unit,Metric Value"]
    lines += [f"0,k,{metric},{unit},{value}" for metric, unit, value in rows]
    Path("log.csv").write_text("\n".join(lines) + "\n")
    means = sweeper.read_log("log.csv").set_index("metric")["mean"]
    assert means["flop_count_sp"] == flops
    assert means["flop_sp_efficiency"] == (43 if packed else 3)


@pytest.mark.parametrize(("capability", "flops"), [((10, 0), 422211), ((10, 3), 422211), ((12, 0), 211)])
def test_only_chips_with_packed_instructions_are_asked_for_them(cli, machine, program, capability, flops):
    machine(cc=capability)
    (row,) = cli("run", "metrics=flop_count_sp", "--format", "json", "--", program(kernel_with(PLAIN | PACKED))).json()
    assert row["flop_count_sp"] == flops


@pytest.mark.parametrize("refuses", [False, True], ids=["prints n/a", "refuses"])
def test_an_unknown_chip_that_lacks_them_keeps_its_count(cli, machine, program, refuses):
    machine(cc=(13, 0))
    if refuses:
        ncu = Path(shutil.which("ncu"))
        complaint = f"==ERROR== Failed to find metric regex:^{COUNTER.format('fadd2').removesuffix('.sum')}"
        shebang, script = ncu.read_text().split("\n", 1)
        ncu.write_text(f'{shebang}\ncase "$*" in *fadd2*) export STANDIN_SAYS_NCU="{complaint}";; esac\n{script}')
    (row,) = cli("run", "metrics=flop_count_sp", "--format", "json", "--", program(kernel_with(PLAIN))).json()
    assert (row["status"], row["flop_count_sp"]) == ("ok", 211)


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["sm_90", "sm_100", "sm_120"])
def test_the_real_ncu_has_the_packed_metrics_on_sm_100_alone(cli, real, arch):
    real("ncu")
    plan = cli("plan", "profiler=ncu", f"arch={arch}", "metrics=roofline", "--", "true")
    assert "left out" not in plan.err
    assert COUNTER.format("ffma") in plan.out
    for name in (COUNTER.format("ffma2"), SHARE.format("fadd2_fmul2_ffma2")):
        assert (name in plan.out) == (arch == "sm_100")
