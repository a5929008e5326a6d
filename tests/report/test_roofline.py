"""These tests of the roofline and `explain` use a kernel that takes 1 us when timed, and 4 us with flushed caches."""

from pathlib import Path

import pytest

from sweeper.explainer import kernels_of
from sweeper.report.data import chart_data
from sweeper.store.folder import Store
from tests.report.charts import traces

# It does 2,321 FLOP and moves 900 bytes, at 30% of DRAM's peak.
COLD = 4e-6
RATES = f"dram__bytes_read.sum.per_second={600 / COLD:.0f} dram__bytes_write.sum.per_second={300 / COLD:.0f}"
NVPROF_RATES = f"dram_read_throughput={600 / COLD:.0f}B/s dram_write_throughput={300 / COLD:.0f}B/s"
COUNTS = "metrics=[flop_count_sp,flop_count_dp,dram_read_bytes,dram_write_bytes,dram_utilization]"
HEADER = "ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n"


def roofline_of(folder):
    """Return the roofline's figures for a store's first kernel."""
    roofline = chart_data(kernels_of(Store(Path(folder))), [])["roofline"]
    return {name: values[0] for name, values in roofline.items()}


@pytest.mark.parametrize(
    ("words", "figures"),
    [
        (["metrics=roofline"], RATES),
        ([COUNTS], "gpu__time_duration.max=4000"),
        (["metrics=roofline", "profiler=nvprof"], NVPROF_RATES),
    ],
)
def test_the_roofline_divides_counters_by_the_time_of_the_same_calls(cli, machine, program, words, figures):
    machine()
    cli("run", *words, "--", program(f"echo KERNEL k 1000 {figures}"))
    roofline = roofline_of("outputs/app")
    assert (roofline["intensity"], roofline["flops"]) == pytest.approx((2321 / 900, 2321 / COLD))
    assert roofline["bandwidth"] == (None if "profiler=nvprof" in words else pytest.approx(900 / COLD / 0.3))


def test_counters_that_were_stored_without_their_time_are_not_given_the_warm_one(cli, machine, program):
    machine()
    app = program(f"echo KERNEL k 1000 {RATES}")
    cli("run", COUNTS, "--", app)
    unknown = dict.fromkeys(["flops", "bandwidth", "peak"])
    assert roofline_of("outputs/app") == {"intensity": pytest.approx(2321 / 900), **unknown}
    cli("run", "metrics=roofline", "--", app)
    assert roofline_of("outputs/app")["flops"] == pytest.approx(2321 / COLD)


@pytest.mark.parametrize("has_summary", [False, True])
def test_an_imported_log_of_counters_has_its_own_time(cli, has_summary):
    counter = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum,inst,100"
    rows = ["gpu__time_duration.sum,us,4", "dram__bytes_read.sum,byte,600", "dram__bytes_write.sum,byte,300"]
    rows += map(counter.format, ("fadd", "fmul", "ffma"))
    Path("counters_1.csv").write_text(HEADER + "".join(f"0,k,{row}\n" for row in rows))
    if has_summary:
        Path("times_1.csv").write_text(HEADER + "0,k,gpu__time_duration.sum,us,1\n")
    cli("import", *Path().glob("*.csv"), "--path", "*_{n}.csv", "--out", "o")
    assert cli("show", "o", "--format", "json").json()[0]["duration"] == (1e-6 if has_summary else COLD)
    assert roofline_of("o")["flops"] == pytest.approx(400 / COLD)


@pytest.mark.parametrize(("nanoseconds", "is_told"), [(4000, True), (1100, False)])
def test_explain_says_when_the_counted_calls_are_unlike_the_timed_ones(cli, machine, program, nanoseconds, is_told):
    machine()
    cli("run", "metrics=explain", "--", program(f"echo KERNEL k 1000 gpu__time_duration.max={nanoseconds}"))
    text = cli("explain", "outputs/app").out
    assert ("counters are from calls that took" in text) == is_told
    assert ("took 4 us, and its timed calls took 1 us" in text) == is_told


@pytest.mark.slow
def test_the_page_says_which_calls_its_roofline_is_of_or_why_it_has_none(cli, machine, program, report):
    machine()
    app = program(f"echo KERNEL k 1000 {RATES}")
    cli("run", COUNTS, "--", app)
    assert "leaves out 1 of 1 points" in report("outputs/app").inner_text("#limits")
    cli("run", "metrics=roofline", "--", app)
    page = report("outputs/app")
    assert "flushes the caches" in page.inner_text("#limits")
    assert "leaves out" not in page.inner_text("#limits")
    assert traces(page, "roofline")[0]["y"] == pytest.approx([2321 / COLD / 1e9])


@pytest.mark.slow
def test_the_page_draws_an_occupancy_that_two_limits_tie_for(cli, report):
    cli("import", Path(__file__).parents[1] / "fixtures" / "ncu-two-limits.csv", "--out", "o")
    assert "limited by registers and shared memory" in report("o").inner_text("#occupancy")
