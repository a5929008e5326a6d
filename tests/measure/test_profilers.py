"""Campaigns under stand-in profilers give the same table, whichever profiler measures them."""

from pathlib import Path

import pytest

import sweeper

DENIED = "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission\n==WARNING== No kernels were profiled.\n"
OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"


@pytest.mark.parametrize("profiler", ["ncu", "nvprof", "nsys_ncu"])
def test_each_combination_gets_its_time_and_occupancy_side_by_side(cli, program, machine, profiler):
    machine()
    app = program(f"echo KERNEL _Z2piPf $(($1 * $2)) achieved_occupancy=0.$2 {OCCUPANCY}=$2")
    words = ("params.blocks=1024,4096", "params.threads=32,64", f"profiler={profiler}", "--format", "json")
    rows = cli("run", *words, "--", app, "{blocks}", "{threads}").json()
    assert [(row["blocks"], row["threads"], row["name"], row["achieved_occupancy"]) for row in rows] == [
        (blocks, threads, "pi(float*)", threads / 100) for blocks in (1024, 4096) for threads in (32, 64)
    ]
    assert [row["duration"] for row in rows] == pytest.approx([row["blocks"] * row["threads"] * 1e-9 for row in rows])
    assert set(sweeper.load("outputs/app")["gpu_uuid"]) == {"GPU-0000-feed"}
    assert len(list(Path("outputs/app/logs").iterdir())) == 8


@pytest.mark.parametrize(
    ("cc", "tools", "used", "code"),
    [
        ((5, 2), ("ncu", "nvprof", "nsys"), ["nvprof", "nvprof"], 0),
        ((7, 5), ("ncu", "nvprof", "nsys"), ["nsys", "ncu"], 0),
        ((7, 5), ("ncu", "nvprof"), ["ncu", "ncu"], 0),
        ((7, 5), ("nvprof",), ["nvprof"], 1),
        ((9, 0), ("nvprof", "nsys"), ["nsys"], 1),
        ((9, 0), (), [], 1),
    ],
)
def test_auto_chooses_by_compute_capability(cli, program, machine, cc, tools, used, code):
    calls = machine(cc=cc, tools=tools)
    cli("run", "--", program("echo KERNEL k 5"), code=code)
    assert [call.tool for call in calls()] == used
    assert sweeper.table("outputs/app")["duration"].notna().all()


def test_a_named_profiler_is_tried_with_no_gpu_and_must_be_installed(cli, program, machine):
    calls = machine(gpus=0, tools=["nvprof"])
    app = program("echo KERNEL k 5")
    assert "ncu was not found" in cli("run", "profiler=ncu", "--", app, code=2).err
    assert not Path("outputs").exists()
    assert len(cli("run", "profiler=nvprof", "--format", "json", "--", app).json()) == 1
    assert len(calls()) == 2
    cli("run", "profiler=nvprof", "--", app)
    assert calls() == []


@pytest.mark.parametrize(
    ("says", "remedy"),
    [
        (DENIED, "NVreg_RestrictProfilingToAdminUsers=0"),
        ("==ERROR== Profiling failed because a driver resource was unavailable.", "dcgmi profile --pause"),
        ("==ERROR== Failed to open/create lock file /tmp/nsight-compute-lock.", "TMPDIR"),
    ],
)
def test_locked_counters_stop_a_named_profiler_at_once_and_auto_carries_on(
    cli, program, machine, monkeypatch, says, remedy
):
    calls = machine()
    words = ("params.n=1,2,3", "--", program("echo KERNEL k 5"), "{n}")
    monkeypatch.setenv("STANDIN_SAYS_NCU", says)
    assert remedy in cli("run", "profiler=ncu", *words, code=2).err
    assert len(calls()) == 1
    assert remedy in cli("run", *words, code=1).err
    assert [call.tool for call in calls()] == ["nsys", "ncu", "nsys", "nsys"]
    status = cli("status", "outputs/app", "--format", "json").json()
    assert status["pending"] == 3
    assert status["failed"] == 0
    monkeypatch.delenv("STANDIN_SAYS_NCU")
    cli("run", *words)
    assert sweeper.table("outputs/app")["achieved_occupancy"].tolist() == [0.5] * 3


def test_no_kernels_and_missing_values_are_never_a_success_or_a_zero(cli, program, machine):
    machine()
    app = program(
        f"case $1 in na) echo KERNEL k 5 {OCCUPANCY}=n/a;; crash) echo KERNEL k 5; exit 4;; ok) echo KERNEL k 9;; esac"
    )
    cli("run", "params.how=none,na,crash,ok", "--", app, "{how}", code=1)
    table = sweeper.table("outputs/app").set_index("how")
    assert table["status"].to_dict() == {"crash": "failed", "na": "ok", "none": "failed", "ok": "ok"}
    assert table["achieved_occupancy"].dropna().to_dict() == {"ok": 0.5}
    assert "n/a" in table.at["na", "message"]
    assert "No kernels" in table.at["none", "message"]
    assert cli("status", "outputs/app", "--format", "json").json()["failed"] == 3


@pytest.mark.parametrize("profiler", ["ncu", "nvprof", "nsys"])
def test_kernels_matches_the_whole_bare_name_on_every_profiler(cli, program, machine, profiler):
    machine()
    app = program("for k in _ZN2ns3addILi2EEEvPf _Z7add_allPf _Z4madd; do echo KERNEL $k 5; done")
    rows = cli("run", f"profiler={profiler}", "kernels=a.d", "--format", "json", "--", app).json()
    assert [row["name"] for row in rows] == ["void ns::add<2>(float*)"]


def test_events_and_the_profilers_own_options_reach_it(cli, program, machine):
    calls = machine()
    app = program("echo KERNEL k 5 warps_launched=16")
    cli("run", "profiler=ncu", "profiler_args.metrics=--clock-control base", "--", app)
    assert [call.options["--clock-control"] for call in calls()] == ["none", "base"]
    cli("run", "profiler=nvprof", "metrics=[event:warps_launched,shared_ld_bank_conflict,ipc]", "--out", "o", "--", app)
    options = calls()[1].options
    assert options["--metrics"] == "ipc"
    assert options["--events"] == "warps_launched,shared_ld_bank_conflict"
    assert sweeper.table("o")["warps_launched"].tolist() == [16]


@pytest.mark.parametrize("profiler", ["ncu", "nvprof"])
def test_the_metrics_pass_measures_the_chosen_calls_of_the_chosen_kernels(cli, program, machine, profiler):
    machine()
    values = f"achieved_occupancy=0.$n {OCCUPANCY}=${{n}}0"
    app = program(f"for n in 1 2 3 4; do for k in a b c; do echo KERNEL $k 5 {values}; done; done")
    cli("run", f"profiler={profiler}", "calls={skip:1,count:2}", "kernels=a|b", "--", app)
    rows = sweeper.load("outputs/app").query("metric == 'achieved_occupancy'")
    assert rows[["name", "count", "min", "max"]].to_numpy().tolist() == [["a", 2, 0.2, 0.3], ["b", 2, 0.2, 0.3]]
    (log,) = Path("outputs/app/logs").rglob("metrics*.csv")
    assert ",c," not in log.read_text()


@pytest.mark.parametrize("profiler", ["ncu", "nvprof"])
def test_each_group_gives_the_same_values_on_both_profilers(cli, program, machine, profiler):
    machine()
    words = (f"profiler={profiler}", "metrics=[occupancy,memory,roofline]", "--format", "json")
    (row,) = cli("run", *words, "--", program("echo KERNEL k 5")).json()
    expected = {"achieved_occupancy": 0.5, "sm_efficiency": 91, "ipc": 1.25, "warp_execution_efficiency": 75}
    expected |= {"gld_efficiency": 92, "gst_efficiency": 93, "gld_transactions": 400, "gst_transactions": 200}
    expected |= {"dram_read_throughput": 1024, "dram_write_throughput": 2048, "l2_tex_hit_rate": 44}
    expected |= {"shared_load_transactions": 800, "shared_ld_bank_conflict": 7, "flop_sp_efficiency": 12}
    expected |= {"flop_count_sp": 2110, "flop_count_dp": 211, "dram_read_bytes": 600, "dram_write_bytes": 300}
    assert {name: row[name] for name in expected} == expected
    assert row["dram_utilization"] == {"ncu": 30, "nvprof": 3}[profiler]


@pytest.mark.parametrize(
    "also", ["", "\n==WARNING== No kernels were profiled.", "\n==ERROR== The application returned an error code (9)."]
)
def test_an_error_that_sweeper_does_not_know_is_never_dropped(cli, program, machine, monkeypatch, also):
    machine()
    monkeypatch.setenv("STANDIN_ALSO_NCU", f"==ERROR== The flux capacitor is cold.{also}")
    app = program("echo KERNEL k 5")
    (row,) = cli("run", "profiler=ncu", "--format", "json", "--", app, code=1).json()
    assert row["status"] == "failed"
    assert "flux capacitor" in row["message"]


def test_flops_are_add_plus_mul_plus_twice_fma_and_feed_a_derived_metric(cli, program, machine):
    machine()
    counts = " ".join(
        f"smsp__sass_thread_inst_executed_op_{op}_pred_on.sum={n}"
        for op, n in (("fadd", 1), ("fmul", 10), ("ffma", 100))
    )
    words = (
        "derive.rate=n * flop_count_sp / duration",
        "params.n=2",
        "objective=rate",
        "maximize=true",
        "--format",
        "json",
    )
    (row,) = cli("run", *words, "--", program(f"echo KERNEL k 1000 {counts}")).json()
    assert row["flop_count_sp"] == 211
    assert row["rate"] == pytest.approx(422e6)


def test_the_trace_pass_gives_nvprofs_shape_and_registers_without_its_patch(cli, program, machine):
    calls = machine(cc=(6, 1))
    (row,) = cli("run", "passes=[summary,trace]", "--format", "json", "--", program("echo KERNEL k 5")).json()
    assert row["registers"] == 21
    assert row["shape"] == "(8,1,1)x(64,1,1)"
    assert calls()[1].options["--concurrent-kernels"] == "off"


def test_reports_are_kept_on_request_and_their_place_is_printed(cli, program, machine):
    machine()
    messages = cli("run", "keep_reports=true", "params.n=4", "--", program("echo KERNEL k 5"), "{n}").err
    (report,) = Path("outputs/app/logs").absolute().rglob("*.ncu-rep")
    assert f"Report for n=4: {report}" in messages


def test_a_printed_objective_is_measured_without_the_profiler(cli, program, machine):
    machine()
    cli("run", "capture.t=t=(.*)", "objective=t", "--", program("echo KERNEL k 5; echo t=3"))
    rows = sweeper.load("outputs/app")
    assert rows.loc[rows["metric"] == "t", "pass_name"].tolist() == ["plain"]
    assert sweeper.table("outputs/app")[["name", "t", "duration"]].to_numpy().tolist() == [["k", 3, 5e-9]]


def test_a_point_that_lacks_the_usual_kernel_is_flagged_and_never_the_best(cli, program, machine):
    machine()
    app = program("echo KERNEL setup 1; [ $1 = 4 ] || echo KERNEL work $((100 * $1))")
    shown = cli("run", "params.n=1,2,3,4", "passes=[summary]", "--", app, "{n}").out
    assert "Best on Card: n=1" in shown
    assert "missing_kernel (1 point)" in shown


def test_each_gpu_of_the_first_model_gets_one_launch_at_a_time(cli, program, machine):
    cards = [{"name": name, "cc": [8, 0]} for name in ("Card", "Other", "Card")]
    calls = machine(gpus=cards)
    app = program('mkdir "$CUDA_VISIBLE_DEVICES" || exit 9; sleep 0.05; rmdir "$CUDA_VISIBLE_DEVICES"; echo KERNEL k 5')
    cli("run", "params.n=range(8)", "passes=[summary]", "--", app, "{n}")
    assert {call.gpu for call in calls()} == {"GPU-0000-feed", "GPU-2000-feed"}


def test_gpus_gives_a_launch_several(cli, program, machine):
    calls = machine(gpus=3)
    app = program("echo KERNEL k 5")
    cli("run", "gpus=2", "--", app)
    assert {call.gpu for call in calls()} == {"GPU-0000-feed,GPU-1000-feed"}
    assert "needs 4" in cli("run", "gpus=4", "--", app, code=2).err


def test_devices_are_never_averaged_or_ranked_together(cli, program, machine, monkeypatch):
    app = program("echo KERNEL k $(($1 * $SPEED + 1000))")
    for model, speed in (("Old", "100"), ("New", "-100")):
        machine(name=model)
        monkeypatch.setenv("SPEED", speed)
        shown = cli("run", "params.n=1,2", "passes=[summary]", "--", app, "{n}").out
    assert "Best on Old: n=1" in shown
    assert "Best on New: n=2" in shown
    rows = cli("compare", "outputs/app@old", "outputs/app@new", "--format", "json").json()
    assert [row["ratio"] for row in rows] == pytest.approx([9 / 11, 8 / 12])


@pytest.mark.parametrize(
    ("card", "flag"), [({"throttle": 0x20}, "throttled"), ({"processes": [1]}, "shared_gpu"), ({}, None)]
)
def test_a_disturbed_launch_is_flagged_and_kept(cli, program, machine, card, flag):
    machine(**card)
    (row,) = cli("run", "--format", "json", "--", program("echo KERNEL k 5")).json()
    assert row["flags"] == flag
    assert row["status"] == "ok"


def test_a_gpu_that_vanishes_stops_the_run_and_is_no_points_failure(cli, program, machine):
    machine(lost_if="gone")
    app = program("[ $(wc -l < launches.txt) -lt 3 ] || { touch gone; exit 1; }; echo KERNEL k 5")
    assert "vanished" in cli("run", "params.n=range(5)", "passes=[summary]", "--", app, "{n}", code=2).err
    assert sweeper.table("outputs/app")["status"].tolist() == ["ok", "ok"]


def test_mpi_puts_the_profiler_in_each_rank_and_the_slowest_is_shown(cli, program, machine, real):
    real("mpirun")
    calls = machine()
    app = program("echo KERNEL k $((1000 + 1000 * OMPI_COMM_WORLD_RANK))")
    words = (
        "prefix=mpirun --allow-run-as-root --oversubscribe -n {ranks}",
        "params.ranks=3",
        "passes=[summary]",
        "--format",
        "json",
    )
    assert [row["duration"] for row in cli("run", *words, "--", app).json()] == [3e-6]
    assert set(sweeper.load("outputs/app")["rank"]) == {0, 1, 2}
    assert len(calls()) == 3
    assert [row["duration"] for row in cli("run", "profile_ranks=[1]", *words, "--", app).json()] == [2e-6]
    assert len(calls()) == 1
