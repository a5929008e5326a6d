"""The expected causes come from NVIDIA's own samples, or from the definition of the metrics that a stand-in gives."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import sweeper
from sweeper.config.loading import load_campaign
from sweeper.planning import metrics
from sweeper.profilers import PROFILERS

TAUGHT = [
    ("instructionMix", "sobelDouble", "sobelFloat", "fp64"),
    ("sharedBankConflicts", "transposeCoalesced", "transposeNoBankConflicts", "bank_conflicts"),
    ("uncoalescedGlobalAccesses", "addConstDouble3", "addConstDouble", "uncoalesced"),
]
NCU_OPTIONS = {"text": [], "csv": ["--csv"], "raw": ["--csv", "--page", "raw"]}
PEAK = "throughput.avg.pct_of_peak_sustained_elapsed"
COMPUTE = f"sm__{PEAK}"
MEMORY = f"gpu__compute_memory_{PEAK}"
DRAM = f"dram__{PEAK}"
OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
THREADS = "smsp__thread_inst_executed_per_inst_executed.ratio"
UNPREDICATED = "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio"
LOAD_STORE = "sm__inst_executed_pipe_lsu.avg.pct_of_peak_sustained_elapsed"
TENSOR = "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active"
HEALTHY = f"{THREADS}=32 {OCCUPANCY}=90 warp_execution_efficiency=100% achieved_occupancy=0.9"


def stall(reason):
    return f"smsp__warp_issue_stalled_{reason}_per_warp_active.pct"


def sectors(access):
    return f"l1tex__t_sectors_pipe_lsu_mem_{access}.sum"


def causes(record):
    return [cause["cause"] for cause in record["causes"]]


def in_form(report, form, ncu):
    """Return the bytes of a report, or of what ncu prints of it in one of its forms."""
    if form not in NCU_OPTIONS:
        return report.read_bytes()
    return subprocess.check_output([ncu, "--import", report, *NCU_OPTIONS[form]], env={**os.environ, "LC_ALL": "C"})


@pytest.mark.parametrize("form", ["report", "report through ncu", "text", "csv", "raw"])
@pytest.mark.parametrize(("sample", "before", "after", "taught"), TAUGHT)
def test_the_taught_cause_comes_first_and_the_cure_lacks_it(
    cli, real, ncu_home, monkeypatch, sample, before, after, taught, form
):
    Path("in").mkdir()
    for name, stem in (("before", before), ("after", after)):
        report = ncu_home / f"extras/samples/{sample}/{stem}.ncu-rep"
        Path("in", name).write_bytes(in_form(report, form, real("ncu")))
    if form == "report through ncu":
        monkeypatch.setitem(sys.modules, "ncu_report", None)
    cli("import", "in", "--out", "o")

    (slow,) = cli("explain", "o", "file=before", "--format", "json").json()
    (cured,) = cli("explain", "o", "file=after", "--format", "json").json()
    assert causes(slow)[0] == taught
    assert taught not in causes(cured)
    assert slow["causes"][0]["evidence"]
    assert bool(slow["profilers_advice"]) == (form != "raw")

    (pair,) = sweeper.explain("o", "file=after", "file=before")
    assert causes(pair)[0] == taught
    assert pair["ratio"] == pytest.approx(slow["time"] / cured["time"])
    assert sweeper.explain("o", "file=before", "file=after")[0]["ratio"] == pytest.approx(1 / pair["ratio"])
    assert slow["causes"][0]["gain"] >= pair["ratio"]  # the gain is a bound on what the cure achieves


@pytest.mark.parametrize(
    ("given", "cause", "gain"),
    [
        (f"{COMPUTE}=85 {THREADS}=8 {DRAM}=10", "divergence", 32 / 8),
        (f"{COMPUTE}=85 {THREADS}=8 {MEMORY}=50 {DRAM}=50", "divergence", 100 / 50),
    ],
)
def test_the_gain_ends_at_the_first_peak_that_the_cure_would_reach(cli, program, machine, given, cause, gain):
    machine()
    cli("run", "profiler=ncu", "metrics=explain", "--", program(f"echo KERNEL k 5000 grid=999 {HEALTHY} {given}"))
    (record,) = sweeper.explain("outputs/app")
    assert causes(record)[0] == cause
    assert record["causes"][0]["gain"] == pytest.approx(gain)


def test_a_limit_has_headroom_and_neither_a_gain_nor_a_share_of_the_time(cli, program, machine):
    machine()
    app = program(f"echo KERNEL k 5000 grid=999 {HEALTHY} {MEMORY}=80 {DRAM}=80 {stall('long_scoreboard')}=70")
    cli("run", "profiler=ncu", "metrics=explain", "--", app)
    (record,) = sweeper.explain("outputs/app")
    assert (causes(record), record["causes"][0]["gain"]) == (["dram_bandwidth"], None)
    assert record["headroom"] == pytest.approx(100 / 80)
    text = " ".join(cli("explain", "outputs/app").out.split())
    assert "Its busiest unit is DRAM, at 80% of its peak" in text
    assert "Its top stall is long_scoreboard: warps waiting for memory, for 70% of their time." in text
    assert "of its time" not in text
    assert record["not_shown"] == ["debug_build"]
    assert "The static pass shows that" in text


def test_a_report_gives_its_factors_and_hottest_lines_and_its_table_fits_80_columns(cli, ncu_home, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    cli("import", *ncu_home.glob("extras/samples/*/*.ncu-rep"), "--out", "o")
    (pair,) = sweeper.explain("o", "file=transposeNoBankConflicts", "file=transposeCoalesced")
    assert pair["factors"] == pytest.approx({"work": 1, "cycles": 1.44, "busy": 1, "clock": 0.99, "rest": 1}, abs=0.01)
    assert "tile[threadIdx.x][threadIdx.y" in cli("explain", "o", "file=transposeCoalesced").out
    shown = cli("show", "o").out
    assert "fp64" in shown
    assert "bank_conflicts" in shown
    for words in (
        ["show", "o"],
        ["show", "o", "--metrics", "all"],
        ["explain", "o"],
        ["metrics"],
        ["compare", "o", "o"],
    ):
        assert max(map(len, cli(*words).out.splitlines())) <= 80, words


@pytest.mark.parametrize(
    ("profiler", "given", "first"),
    [
        ("ncu", "", None),
        ("ncu", f"{MEMORY}=85 {DRAM}=85", "dram_bandwidth"),
        ("ncu", f"{MEMORY}=85", "cache_bandwidth"),
        ("ncu", f"{COMPUTE}=85", "compute"),
        ("ncu", f"{COMPUTE}=85 {THREADS}=8", "divergence"),
        ("ncu", f"{COMPUTE}=85 {UNPREDICATED}=8", "divergence"),
        ("ncu", f"{COMPUTE}=85 {MEMORY}=85 {LOAD_STORE}=85", "load_store_pipe"),
        ("ncu", f"{stall('mio_throttle')}=60", "load_store_pipe"),
        ("ncu", f"{COMPUTE}=85 {TENSOR}=93", "tensor"),
        ("ncu", f"{stall('wait')}=60", "issue_stalls"),
        ("ncu", f"{MEMORY}=85 {sectors('local_op_ld')}=3000", "local_memory"),
        ("ncu", f"{stall('long_scoreboard')}=80 {sectors('global_op_red')}=3000", "atomics"),
        ("ncu", f"{stall('barrier')}=60", "barriers"),
        ("ncu", f"{stall('long_scoreboard')}=80", "memory_latency"),
        ("ncu", f"{stall('long_scoreboard')}=80 {OCCUPANCY}=12", "low_occupancy"),
        ("ncu", f"{OCCUPANCY}=12 launch__waves_per_multiprocessor=0.1 grid=2", "small_grid"),
        ("ncu", "launch__waves_per_multiprocessor=1.1", "tail"),
        ("nvprof", "", None),
        ("nvprof", "gld_efficiency=12% gld_transactions_per_request=32 dram_utilization=9", "uncoalesced"),
        ("nvprof", "gld_efficiency=12% gld_transactions_per_request=1 dram_utilization=9", "dram_bandwidth"),
        ("nvprof", "shared_ld_bank_conflict=700 shared_utilization=9", "bank_conflicts"),
        ("nvprof", "ldst_fu_utilization=9", "load_store_pipe"),
        ("nvprof", "double_precision_fu_utilization=10", "fp64"),
    ],
)
def test_the_group_explain_tells_each_cause(cli, program, machine, profiler, given, first):
    machine()
    app = program(f"echo KERNEL k 5000 grid=999 {HEALTHY} {given}")
    output = cli("run", f"profiler={profiler}", "metrics=explain", "--", app)
    (record,) = sweeper.explain("outputs/app")
    assert record["missing"] == []
    assert "left out" not in output.err
    if first:
        assert causes(record)[0] == first
        assert first in output.out
    else:
        assert causes(record) == []


@pytest.mark.parametrize("chip", ["tu104", "ga102", "gh100", "gb202"])
def test_the_real_ncu_has_the_whole_group_on_each_chip(real, chip):
    real("ncu")
    resolved = metrics.resolve(load_campaign(None, ["metrics=explain"], ["true"]), PROFILERS["ncu"], chip, (), ())
    assert len(resolved) > 25
    assert all(resolved.values())


@pytest.mark.parametrize(
    ("slower", "cause", "factor", "reason"),
    [
        ("smsp__inst_executed.sum=2000", "more_work", "work", "Running more instructions"),
        ("sm__cycles_elapsed.avg.per_second=500000000", "clocks", "clock", "A lower clock"),
        (
            f"sm__inst_executed.avg.per_cycle_active=0.625 {stall('barrier')}=55",
            "barriers",
            "cycles",
            "Taking more cycles for each instruction",
        ),
    ],
)
def test_twice_the_time_is_put_down_to_the_factor_that_moved(cli, program, machine, slower, cause, factor, reason):
    machine()
    app = program(f"[ $1 = 1 ] && echo KERNEL old 1000 {HEALTHY} || echo KERNEL new 2000 {HEALTHY} {slower}")
    cli("run", "params.n=1,2", "metrics=explain", "--", app, "{n}")
    (pair,) = sweeper.explain("outputs/app", "best", "worst")
    assert (pair["name"], pair["other_name"], pair["ratio"], causes(pair)[0]) == ("old", "new", 2, cause)
    assert pair["factors"] == pytest.approx(dict.fromkeys(pair["factors"], 1) | {factor: 2})
    assert "Changing n from 1 to 2 makes the result 2 times slower." in cli("explain", "outputs/app").out
    assert f"{reason} makes it 2 times slower." in cli("explain", "outputs/app", "best", "worst").out


def test_a_difference_that_no_factor_shows_is_said_to_be_unexplained(cli, program, machine):
    machine()
    app = program(f"echo KERNEL k $1 {HEALTHY}; echo KERNEL steady 500 {HEALTHY}")
    cli("run", "params.n=1000,6400", "metrics=explain", "--", app, "{n}")
    text = cli("explain", "outputs/app", "best", "worst").out
    assert "k takes 6.4 times as long at n=6400 as at n=1000: 6.4 us against 1 us." in text
    assert "There is little or no difference in the number of instructions, " in text
    assert "It is 6.4 times slower than these figures can explain." in text
    assert "steady takes about as long at n=6400 as at n=1000" in text


def test_with_too_few_metrics_nothing_is_guessed_and_measure_collects_just_those_points(
    cli, program, machine, launches
):
    machine()
    app = program(f"echo KERNEL k $1 {HEALTHY} {MEMORY}=90 {DRAM}=90")
    words = ("run", "params.n=1,2,3", "repeats=2", "--", app, "{n}")
    cli(*words)
    assert causes(sweeper.explain("outputs/app")[0]) == []
    text = cli("explain", "outputs/app", "best", "worst").out
    assert "dram_utilization" in text
    assert "sweeper explain outputs/app n=1 n=3 --measure" in text
    launches()
    for launched in (["1", "3"], []):
        assert "dram_bandwidth" in cli("explain", "outputs/app", "n=1", "n=3", "--measure").out
        assert sorted(launches()) == launched
    assert "3 done, 0 failed, 0 pending" in cli("status", "outputs/app").out
    cli(*words)
    assert launches() == []
    assert sweeper.table("outputs/app")["repeats"].tolist() == [2] * 3
    program("echo KERNEL k 1")
    assert "has changed" in cli("explain", "outputs/app", "n=2", "--measure", code=2).err


KERNEL = """
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void scale(float4* a, int n) {
    float t[SIZE];
    for (int i = 0; i < SIZE; i++) t[i] = a[i].x + a[i].y + a[i].z + a[i].w;
    ((float*)a)[threadIdx.x] = t[SIZE > 1 ? n : 0] * FACTOR;
}
__global__ void product(half* a, float* c) {
    fragment<matrix_a, 16, 16, 16, half, row_major> x;
    fragment<matrix_b, 16, 16, 16, half, col_major> y;
    fragment<accumulator, 16, 16, 16, float> z;
    load_matrix_sync(x, a, 16), load_matrix_sync(y, a, 16), fill_fragment(z, 0), mma_sync(z, x, y, z);
    store_matrix_sync(c, z, 16, mem_row_major);
}
int main() {}
"""


@pytest.mark.slow
def test_with_no_gpu_the_machine_code_is_read_and_a_macro_that_does_nothing_is_told(cli, real):
    real("nvcc")
    real("nvdisasm")
    Path("k.cu").write_text(KERNEL)
    Path("c.yaml").write_text(
        "build: nvcc -arch=sm_80 -DSIZE={size} -DFACTOR={factor} -DTIEL={tile} k.cu -o {binary}\ncommand: '{binary}'\n"
        "points: [{size: 1, factor: 0.3f}, {size: 1, factor: '0.3'}, {size: 200, factor: 0.3f}]\n"
        "params: {tile: [1, 2]}\npasses: [static]"
    )
    text = cli("run", "c.yaml").out
    assert text.count("never changes the machine code") == 1
    assert "'tile' never changes" in text
    table = sweeper.table("outputs/c")
    assert set(table["flags"]) == {"same_code"}
    assert table["code"].nunique() == 4
    assert (table["sass_tensor"] > 0).tolist() == table["name"].str.startswith("product").tolist()
    assert set(table.query("name.str.startswith('scale')")["sass_load_bytes"]) == {16}
    expected = {"size=1,factor=0.3f": [], "size=1,factor=0.3": ["fp64"], "size=200": ["local_memory"]}
    for point, expected_causes in expected.items():
        records = sweeper.explain("outputs/c", f"{point},tile=1")
        assert [cause for record in records for cause in causes(record)] == expected_causes


@pytest.mark.slow
def test_a_build_with_device_debugging_is_told_from_its_machine_code(cli, real, tmp_path):
    real("nvcc")
    real("nvdisasm")
    source = tmp_path / "k.cu"  # with -G, ptxas refuses a source whose folder has a quote in its name
    source.write_text(KERNEL)
    Path("c.yaml").write_text(
        f"build: nvcc -arch=sm_80 -DSIZE=1 -DFACTOR=2.0f {{flag}} {source} -o {{binary}}\ncommand: '{{binary}}'\n"
        "params: {flag: [-G, -g, -lineinfo, -O0]}\npasses: [static]"
    )
    cli("run", "c.yaml")
    for flag in ("-G", "-g", "-lineinfo", "-O0"):
        records = sweeper.explain("outputs/c", f"flag={flag}")
        assert [causes(record)[:1] == ["debug_build"] for record in records] == [flag == "-G"] * 2


def test_identical_builds_have_no_winner_unless_they_are_run_differently(cli, real):
    Path("m.cpp").write_text("int main() {}")
    words = (f"build={real('c++')} -DTILE={{t}} m.cpp -o {{binary}}", "params.t=1,2,3,4,5")
    text = cli("run", *words, "command={binary}", "--out", "same").out
    assert "never changes" in text
    assert "as 4 other points" in text
    assert "Best" not in text
    assert "x better" not in text
    assert "Best" in cli("run", *words, "command={binary} {t}", "--out", "other").out
