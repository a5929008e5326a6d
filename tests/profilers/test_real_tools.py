"""With no GPU, the real profilers still show that command lines are valid, and what their output looks like."""

import os
import subprocess
import sys
from pathlib import Path

import pyarrow
import pytest

import sweeper
from sweeper import passes
from sweeper.config.sections import Calls
from sweeper.profilers import PROFILERS
from sweeper.profilers.request import Request
from sweeper.profilers.vocabulary.metric_names import METRICS


def profile_nothing(tool, name, request):
    """Run a real tool with sweeper's options on a program that does nothing, and return the ended process."""
    return subprocess.run([tool, *PROFILERS[name].command(request), "/bin/true"], capture_output=True, text=True)


@pytest.mark.parametrize(
    "options",
    [
        {"kind": passes.SUMMARY, "kernels": "a|b.*"},
        {"kind": passes.METRICS, "metrics": ("a.sum", "b.sum"), "kernels": "k", "calls": Calls(2, 3)},
        {"kind": passes.METRICS, "metrics": ("all",), "calls": Calls(1, None), "keep_report": True},
        {
            "kind": passes.METRICS,
            "metrics": ("a.sum",),
            "extra": ("--clock-control", "base", "--metrics", "b.sum", "--nvtx"),
        },
    ],
)
def test_ncu_accepts_each_command_line(real, here, options):
    ended = profile_nothing(real("ncu"), "ncu", Request(folder=here, stem="log", **options))
    logs = "".join(path.read_text() for path in Path().glob("*.csv"))
    assert "failed to connect to the CUDA driver" in ended.stdout + ended.stderr + logs  # so it got past its options


def test_ncu_does_refuse_a_bad_command_line(cli, real):
    real("ncu")
    refused = cli("run", "profiler=ncu", "profiler_args.summary=--bogus", "--", "true", code=2)
    assert "unrecognised option" in refused.err


@pytest.mark.parametrize("kind", [passes.SUMMARY, passes.TRACE], ids=lambda kind: kind.name)
def test_nvprof_accepts_each_command_line_that_it_can_check(real, here, kind):
    assert profile_nothing(real("nvprof"), "nvprof", Request(kind, here, "log")).returncode == 0
    assert profile_nothing(real("nvprof"), "nvprof", Request(kind, here, "log", extra=("--bogus",))).returncode == 5


@pytest.mark.parametrize("profiler", ["ncu", "nvprof"])
def test_with_no_driver_a_named_profiler_stops_at_once(cli, real, profiler):
    real(profiler)
    assert "no NVIDIA driver" in cli("run", f"profiler={profiler}", "params.n=1,2", "--", "true", "{n}", code=2).err
    assert len(list(Path("outputs/true/logs").iterdir())) == 1


def test_real_nsys_with_no_kernels_is_a_failure_and_its_report_imports(cli, real, monkeypatch, tmp_path):
    real("nsys")
    assert "No kernels were profiled" in cli("run", "profiler=nsys", "--", "true", code=1).err  # in a path with %p
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MY_TOKEN", "hunter2")
    assert "No kernels were profiled" in cli("run", "profiler=nsys", "keep_reports=true", "--", "true", code=1).err
    assert b"hunter2" not in next(Path("outputs").rglob("*.sqlite")).read_bytes()
    with pytest.raises(sweeper.SweeperError, match="No kernels were profiled"):
        sweeper.read_log(next(Path("outputs").rglob("*.nsys-rep")))


@pytest.mark.parametrize(("arch", "name"), [("sm_90", "dram__bytes_read.sum"), ("sm_120", "dram__bytes_op_read.sum")])
def test_every_name_in_the_vocabulary_is_on_the_chip_under_its_own_spelling(cli, real, arch, name):
    real("ncu")
    plan = cli("plan", "profiler=ncu", f"arch={arch}", f"metrics=[{','.join(METRICS)}]", "--", "true")
    assert f",{name}," in plan.out


def test_a_name_that_the_chip_lacks_is_refused_before_the_sweep(cli, real):
    real("ncu")
    refused = cli("run", "profiler=ncu", "metrics=dram__bytes_read.summ", "--", "true", code=2)
    assert "Did you mean dram__bytes_read.sum?" in refused.err
    assert "left out" in cli("plan", "profiler=ncu", "arch=sm_87", "metrics=roofline", "--", "true").err
    assert not Path("outputs").exists()


PAGES = [
    "",
    "--csv",
    "--page raw",
    "--page raw --csv",
    "--print-summary per-kernel",
    "--print-summary per-kernel --csv",
    "--print-metric-name name",
    "--print-metric-name label-name --csv",
    "--print-summary per-kernel --page raw",
    "--print-summary per-gpu",
]


@pytest.mark.parametrize("page", PAGES)
def test_every_page_of_a_sample_report_gives_the_same_values(real, ncu_home, page):
    report = ncu_home / "extras/samples/instructionMix/sobelFloat.ncu-rep"
    Path("log").write_bytes(
        subprocess.check_output([real("ncu"), "--import", report, *page.split()], env={**os.environ, "LC_ALL": "C"})
    )
    names = ["duration", "registers", "achieved_occupancy", "theoretical_occupancy", "waves", "memory_utilization"]
    exact = sweeper.read_log(report).set_index("metric")["mean"]
    printed = sweeper.read_log("log").set_index("metric")["mean"]
    assert printed[names].tolist() == pytest.approx(exact[names].tolist(), rel=1e-3)
    assert 0.5 < exact["achieved_occupancy"] < 1


def test_a_report_reads_the_same_through_ncu_as_through_the_package(ncu_home, monkeypatch):
    report = ncu_home / "extras/samples/instructionMix/sobelDouble.ncu-rep"
    by_package = sweeper.read_log(report).set_index("metric").loc["duration"]
    monkeypatch.setitem(sys.modules, "ncu_report", None)
    by_ncu = sweeper.read_log(report).set_index("metric").loc["duration"]
    columns = ["name", "shape", "device", "arch", "mean"]
    assert by_ncu[columns].tolist() == pytest.approx(by_package[columns].tolist())


@pytest.mark.parametrize("has_package", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_compressed_report_reads_as_the_plain_one_and_a_cut_one_is_refused(cli, ncu_home, monkeypatch, has_package):
    report = ncu_home / "extras/samples/instructionMix/sobelFloat.ncu-rep"
    compressed = pyarrow.compress(report.read_bytes(), "zstd", asbytes=True)  # as `--export x.ncu-repz` writes it
    Path("whole.ncu-repz").write_bytes(compressed)
    Path("cut.ncu-repz").write_bytes(compressed[: len(compressed) // 2])
    Path("other.zst").write_bytes(pyarrow.compress(b"something else", "zstd", asbytes=True))
    if not has_package:
        monkeypatch.setitem(sys.modules, "ncu_report", None)
    cli("import", "whole.ncu-repz", "other.zst", "--out", "o")
    assert sweeper.table("o")["duration"].tolist() == pytest.approx([31.872e-6])
    with pytest.raises(sweeper.SweeperError, match="cannot be unpacked"):
        sweeper.read_log("cut.ncu-repz")


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("report", "faults"),
    [
        ("uncoalescedGlobalAccesses/addConstDouble3", ["uncoalesced"]),
        ("uncoalescedGlobalAccesses/addConstDouble", []),
        ("sharedBankConflicts/transposeCoalesced", ["bank conflicts"]),
        ("sharedBankConflicts/transposeNoBankConflicts", []),
    ],
)
def test_findings_name_the_faulty_samples_and_not_their_fixed_twins(cli, real, ncu_home, report, faults, as_text):
    path = ncu_home / f"extras/samples/{report}.ncu-rep"
    if as_text:
        Path("log").write_bytes(subprocess.check_output([real("ncu"), "--import", path]))
    cli("import", "log" if as_text else path, "--out", "o")
    shown = cli("show", "o").out
    assert [fault for fault in ("uncoalesced", "bank conflicts") if f" {fault}" in shown] == faults


def test_real_ncu_output_goes_through_a_live_run(cli, real, ncu_home, machine, program, monkeypatch):
    report = ncu_home / "extras/samples/instructionMix/sobelFloat.ncu-rep"
    options = ["--csv", "--page", "raw", "--print-units", "base", "--print-kernel-base", "mangled"]
    Path("log").write_bytes(subprocess.check_output([real("ncu"), "--import", report, *options]))
    machine()
    monkeypatch.setenv("STANDIN_REPLAY_NCU", str(Path("log").absolute()))
    (row,) = cli("run", "--format", "json", "--", program()).json()
    assert row["name"] == "void Sobel<float>(uchar4*, uchar4*, int, int)"
    assert row["duration"] == pytest.approx(31.872e-6)
    assert row["registers"] == 22
    assert row["achieved_occupancy"] == pytest.approx(0.8384)
