"""These tests of the roofline and `explain` use a kernel that takes 1 us when timed, and 4 us with flushed caches."""

import re
from pathlib import Path

import pytest

import sweeper
from sweeper.explainer import kernels_of
from sweeper.report.data import chart_data
from sweeper.store import details
from sweeper.store.folder import Store
from tests.report.charts import traces

# It does 2,110 FLOP in single precision and 211 in double, and moves 900 bytes, at 30% of DRAM's peak.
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
    assert (roofline["intensity"], roofline["flops"]) == pytest.approx((2110 / 900, 2110 / COLD))
    assert (roofline["doubleIntensity"], roofline["doubleFlops"]) == pytest.approx((211 / 900, 211 / COLD))
    assert roofline["bandwidth"] == (None if "profiler=nvprof" in words else pytest.approx(900 / COLD / 0.3))


def test_a_roof_is_the_peak_of_operations_whether_the_profiler_counts_those_or_instructions(cli, machine, program):
    """The kernel's 1,110 instructions in single precision fill 12% of the slots, and its 111 in double fill 4%."""
    machine()
    app = program(f"echo KERNEL k 1000 {RATES} {NVPROF_RATES}")
    cli("run", "metrics=roofline", "--out", "ncu", "--", app)
    assert roofline_of("ncu")["peak"] == pytest.approx(2 * 1110 / COLD / 0.12)
    assert roofline_of("ncu")["doublePeak"] == pytest.approx(2 * 111 / COLD / 0.04)
    cli("run", "metrics=roofline", "profiler=nvprof", "--out", "nvprof", "--", app)
    assert roofline_of("nvprof")["peak"] == pytest.approx(2110 / COLD / 0.12)
    assert roofline_of("nvprof")["doublePeak"] == pytest.approx(211 / COLD / 0.04)


@pytest.mark.parametrize("name", ["sobelFloat", "sobelDouble"])
def test_the_roofline_of_nvidias_reports_agrees_with_what_their_own_rule_says(cli, ncu_home, name):
    cli("import", ncu_home / f"extras/samples/instructionMix/{name}.ncu-rep", "--out", "o")
    advice = details.read(Store(Path("o")), "advice")
    (text,) = advice.loc[advice["text"].str.contains("ratio of peak float"), "text"].unique()
    ratio = int(re.search(r"is (\d+):1", text)[1])
    single, double = map(int, re.findall(r"(\d+)% of (?:this device's|its) fp(?:32|64) peak", text, re.IGNORECASE)[:2])

    roofline = roofline_of("o")
    assert roofline["peak"] / roofline["doublePeak"] == pytest.approx(ratio)
    assert round(100 * roofline["flops"] / roofline["peak"]) == single
    assert round(100 * (roofline["doubleFlops"] or 0) / roofline["doublePeak"]) == double
    traffic = roofline["flops"] / roofline["intensity"]
    assert 100 * traffic / roofline["bandwidth"] == pytest.approx(sweeper.table("o")["dram_utilization"][0], rel=1e-5)


@pytest.mark.slow
def test_the_page_draws_nvidias_reports_under_a_roof_for_each_precision(cli, report, ncu_home):
    cli("import", *ncu_home.glob("extras/samples/instructionMix/*.ncu-rep"), "--out", "o")
    drawn = {(trace["name"].split(",")[0], trace["mode"]): trace for trace in traces(report("o"), "roofline")}
    assert {("memory", "lines"), ("single precision", "lines"), ("double precision", "lines")} <= drawn.keys()
    assert len(drawn["single precision", "markers"]["y"]) == 2
    (label,) = drawn["double precision", "markers"]["hovertext"]
    assert label == "file=sobelDouble<br>intensity: 18.33 FLOP per DRAM byte<br>performance: 123.5 GFLOP/s"


def test_counters_that_were_stored_without_their_time_are_not_given_the_warm_one(cli, machine, program):
    machine()
    app = program(f"echo KERNEL k 1000 {RATES}")
    cli("run", COUNTS, "--", app)
    unknown = dict.fromkeys(["flops", "bandwidth", "peak", "doubleFlops", "doublePeak"])
    intensities = {"intensity": pytest.approx(2110 / 900), "doubleIntensity": pytest.approx(211 / 900)}
    assert roofline_of("outputs/app") == intensities | unknown
    cli("run", "metrics=roofline", "--", app)
    assert roofline_of("outputs/app")["flops"] == pytest.approx(2110 / COLD)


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
    assert traces(page, "roofline")[0]["y"] == pytest.approx([2110 / COLD / 1e9])


@pytest.mark.slow
def test_the_page_draws_an_occupancy_that_two_limits_tie_for(cli, report):
    cli("import", Path(__file__).parents[1] / "fixtures" / "ncu-two-limits.csv", "--out", "o")
    assert "limited by registers and shared memory" in report("o").inner_text("#occupancy")
