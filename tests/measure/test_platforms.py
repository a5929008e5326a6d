"""The machines that people have. docs/reference/checked.md says where each stand-in's behaviour comes from."""

import os
import subprocess
from pathlib import Path

import pytest

import sweeper
from sweeper.gpu.devices import visible_gpus
from sweeper.measure import slow_launch_notice
from sweeper.profilers import PROFILERS
from sweeper.profilers.request import Request
from tests.conftest import STANDINS

OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"


def uuid_of(digit):
    return "GPU-" + "-".join(str(digit) * size for size in (8, 4, 4, 4, 12))


def tools_of(calls):
    return [call.tool for call in calls()]


@pytest.fixture
def sweep(cli, program):
    """Give a function that sweeps a program with one kernel over four points, with any further words."""
    app = program("echo KERNEL k 5")

    def run(*words, code=0):
        return cli("run", "params.n=1,2,3,4", *words, "--", app, "{n}", code=code)

    return run


@pytest.fixture
def driver(real, tmp_path, monkeypatch):
    """Build the stand-in for CUDA's driver, and give a function that sets which GPUs it has, in their order."""
    subprocess.run(
        [real("c++"), "-shared", "-fPIC", STANDINS / "libcuda.cpp", "-o", tmp_path / "libcuda.so.1"], check=True
    )
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    return lambda order: monkeypatch.setenv("STANDIN_CUDA", order)


def test_a_store_resumes_with_the_tools_that_made_it(sweep, machine):
    machine(tools=["ncu"])
    sweep()
    calls = machine()
    calls()
    sweep("repeats=2")
    assert tools_of(calls) == ["ncu"] * 4


def test_options_for_the_summary_keep_it_with_ncu(sweep, machine):
    calls = machine()
    sweep("profiler_args.summary=--replay-mode application")
    assert set(tools_of(calls)) == {"ncu"}


@pytest.mark.parametrize(
    ("tools", "asked", "used"),
    [(["ncu", "nsys"], [], {"nsys"}), (["ncu"], [], set()), (["ncu", "nsys"], ["metrics=ipc"], {"nsys", "ncu"})],
)
def test_a_launch_on_several_gpus_is_never_serialised_unasked(sweep, machine, tools, asked, used):
    calls = machine(gpus=2, tools=tools)
    messages = sweep("gpus=2", *asked).err
    assert set(tools_of(calls)) == used
    assert ("one kernel at a time" in messages) == (not asked)


def test_a_launch_far_longer_than_its_peers_says_so_while_it_runs(cli, program, monkeypatch):
    monkeypatch.setattr(slow_launch_notice, "_EARLIEST_WARNING_SECONDS", 0.3)
    monkeypatch.setattr(slow_launch_notice.log, "warning", lambda text: Path("told").write_text(text))
    app = program("[ $(wc -l < launches.txt) = 4 ] || exit 0; while [ ! -s told ]; do sleep 0.1; done")
    cli("run", "params.n=range(5)", "profiler=none", "timeout=60", "ignore=told", "--", app, "{n}")
    assert "is still running after" in Path("told").read_text()


def test_skip_counts_a_kernels_calls_whatever_their_shapes(cli, program, machine):
    machine()
    app = program(f"for n in 1 2 3 4; do echo KERNEL k 5 grid=$n {OCCUPANCY}=${{n}}0; done")
    (row,) = cli("run", "profiler=ncu", "calls={skip:1,count:2}", "--format", "json", "--", app).json()
    assert row["achieved_occupancy"] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("tool", "lacks"), [("ncu", "--config-file"), ("nsys", "--cuda-graph-trace"), ("nsys", "openacc")]
)
def test_an_older_tool_is_given_only_what_it_accepts(sweep, machine, monkeypatch, tool, lacks):
    calls = machine()
    sweep(f"profiler={tool}", "--out", "new")
    assert lacks in str(calls()[0].options)
    monkeypatch.setenv(f"STANDIN_LACKS_{tool.upper()}", lacks)
    assert "4 done" in sweep(f"profiler={tool}").err


def test_a_refusal_of_our_options_is_not_blamed_on_the_program(sweep, machine, monkeypatch):
    machine()
    monkeypatch.setenv("STANDIN_LACKS_NCU", "--target-processes")
    assert "Install a newer one" in sweep("profiler=ncu", code=2).err
    assert sweeper.load("outputs/app").empty


@pytest.mark.parametrize(
    ("tool", "says", "remedy"),
    [
        ("ncu", "==ERROR== Cuda driver is not compatible with Nsight Compute.", "no newer than"),
        ("ncu", "==ERROR== Unknown Error on device 0.", "WSL2"),
        (
            "ncu",
            "==WARNING== Insufficient privileges to launch app for profiling. Launch app with root privileges",
            "sudo",
        ),
        ("ncu", "==ERROR== Nobody has seen this before.", "works without it, but not under it"),
        ("nvprof", "======== Error: incompatible CUDA driver version.", "update the driver"),
        ("nvprof", "======== Warning: This version of nvprof doesn't support the underlying device", "knows this GPU"),
        ("nvprof", "==1== Error: Events/metrics profiling is not supported on the virtualized GPU.", "vGPU"),
        ("nvprof", "==1== Error: The required hardware resource is busy.", "DCGM"),
        ("nvprof", "==1== Warning: The user does not have permission to profile on the target device.", "as root"),
    ],
)
def test_a_fault_of_the_whole_machine_is_no_points_failure(sweep, machine, monkeypatch, tool, says, remedy):
    machine(cc=(8, 0) if tool == "ncu" else (6, 1), tools=[tool])
    monkeypatch.setenv(f"STANDIN_SAYS_{tool.upper()}", says)
    assert remedy in sweep(f"profiler={tool}", code=2).err
    messages = sweep(code=1).err
    assert remedy in messages
    assert "0 failed, 4 pending" in messages
    assert sweeper.table("outputs/app")["duration"].notna().sum() == 4


def test_a_program_that_fails_without_the_profiler_too_is_at_fault(cli, program, machine):
    machine()
    assert "5 failed" in cli("run", "params.n=range(5)", "--", program("exit 3"), "{n}", code=1).err


def test_one_point_that_fails_only_under_the_profiler_is_that_points_failure(cli, program, machine):
    machine()
    app = program("[ $1 = 2 ] && grep -q profiler.py /proc/$PPID/cmdline && exit 3; echo KERNEL k 5")
    assert "4 done, 1 failed" in cli("run", "params.n=range(5)", "--", app, "{n}", code=1).err


def test_a_mig_instance_loses_only_the_metrics_that_it_cannot_read(sweep, machine, monkeypatch):
    machine(mig=1)
    monkeypatch.setenv("STANDIN_BARRED_NCU", "dram__")
    assert "as on a MIG instance" in sweep("metrics=[ipc,memory]").err
    table = sweeper.table("outputs/app")
    assert table["ipc"].tolist() == [1.25] * 4
    assert "dram_read_throughput" not in table


def test_an_optional_metric_that_nvprof_lacks_on_this_chip_is_a_warning(sweep, machine):
    machine(cc=(3, 5))
    assert "left out" in sweep("metrics=ipc", "optional_metrics=[shared_efficiency]").err
    assert sweeper.table("outputs/app")["ipc"].tolist() == [1.25] * 4
    assert "has no 'shared_efficiency'" in sweep("metrics=shared_efficiency", "--out", "o", code=2).err


def test_nvprof_on_windows_is_shown_cupti_and_its_silent_exit_is_explained(here):
    (here / "extras/CUPTI/lib64").mkdir(parents=True)
    (here / "extras/CUPTI/lib64/cupti64_2020.2.1.dll").touch()
    nvprof = PROFILERS["nvprof"]
    assert nvprof.environment(str(here / "bin/nvprof.exe"))["PATH"].endswith(f"{os.pathsep}{here}/extras/CUPTI/lib64")
    assert "CUPTI" in str(nvprof.refusal(Request(None, here, "log"), 3221225781, ""))


def test_a_jetson_with_no_nvml_is_found_through_the_driver(sweep, machine, driver):
    calls = machine(gpus=0)
    driver("1")
    sweep()
    assert sweeper.table("outputs/app")[["device", "arch"]].drop_duplicates().to_numpy().tolist() == [["Orin", "sm_87"]]
    assert {call.gpu for call in calls()} == {"0"}


def test_a_uuid_with_no_prefix_is_chosen_by_its_number(sweep, machine):
    calls = machine(uuid="5a1b0000-feed")
    sweep()
    assert {call.gpu for call in calls()} == {"0"}


def test_among_mixed_cards_the_first_is_cudas_and_not_the_first_on_the_bus(machine, driver, monkeypatch):
    machine(
        gpus=[{"name": "Slow", "cc": [8, 6], "uuid": uuid_of(1)}, {"name": "Fast", "cc": [8, 0], "uuid": uuid_of(2)}]
    )
    driver("21")
    assert visible_gpus()[0].model == "Fast"
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    assert visible_gpus()[0].model == "Slow"


@pytest.mark.parametrize(
    ("card", "metric", "flag"),
    [
        ({"display": 1, "processes": [1], "windows": [1]}, "ipc", None),
        ({"display": 1}, "dram_read_bytes", "display"),
        ({"throttle": 0x04, "clock": 900}, "ipc", None),  # a T4 at work
        ({"throttle": 0x04, "clock": 300}, "ipc", "throttled"),
        ({"listing": "_v2", "processes": [1]}, "ipc", "shared_gpu"),  # an R470 driver
    ],
)
def test_only_what_bears_on_the_numbers_is_flagged(cli, program, machine, card, metric, flag):
    machine(**card)
    done = cli("run", f"metrics={metric}", "--format", "json", "--", program("echo KERNEL k 5"))
    assert done.json()[0]["flags"] == flag
    assert ("drives a display" in done.err) == ("display" in card)


def test_a_driver_that_lists_no_processes_says_so(sweep, machine):
    machine(listing="none")
    assert "cannot list this GPU's processes" in sweep().err
