"""Output that a real GPU gave, against values that were read without sweeper's parsers."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import sweeper
from tests import gpu_check

OURS = sorted((Path(__file__).parents[1] / "fixtures" / "gpu").glob("*/expected.json"))
RAW_CSV = ["--csv", "--page", "raw", "--print-units", "base", "--print-kernel-base", "mangled"]


def disagreements(expected):
    wrong = []
    for name, seconds in json.loads(expected.read_text()).items():
        rows = sweeper.read_log(expected.with_name(name)).query("kind == 'kernel' and metric == 'duration'")
        if (rows["mean"] * rows["count"]).sum() != pytest.approx(seconds):
            wrong.append(name)
    return wrong


@pytest.mark.parametrize("recorded", [*OURS, "NVIDIA's samples"], ids=str)
def test_each_recording_gives_its_total_kernel_time(request, real, recorded):
    if not isinstance(recorded, Path):  # ncu's own reports, printed as a live pass prints them
        reports = sorted(request.getfixturevalue("ncu_home").glob("extras/samples/*/*.ncu-rep"))
        assert len(reports) >= 6
        for report in reports:
            Path("store/logs", report.stem).mkdir(parents=True)
            printed = subprocess.check_output(
                [real("ncu"), "--import", report, *RAW_CSV], env={**os.environ, "LC_ALL": "C"}
            )
            Path("store/logs", report.stem, f"summary-{report.stem}.csv").write_bytes(printed)
        gpu_check.save_recordings(Path("store"), "samples", Path("saved"))
        recorded = Path("saved/expected.json")
        assert len(json.loads(recorded.read_text())) == len(reports)
    assert disagreements(recorded) == []


@pytest.mark.parametrize("profiler", ["ncu", "nvprof"])
def test_gpu_check_saves_recordings_that_a_misreading_would_fail(cli, program, machine, profiler):
    machine()
    cli("run", f"profiler={profiler}", "--", program("echo KERNEL k 1234; echo KERNEL k 1000"))
    gpu_check.save_recordings(Path("outputs/app"), "app", Path("saved"))
    assert json.loads(Path("saved/expected.json").read_text()) == {"app-summary.csv": pytest.approx(2234e-9)}
    assert disagreements(Path("saved/expected.json")) == []
    Path("saved/app-summary.csv").write_text(Path("saved/app-summary.csv").read_text().replace("1234", "1324"))
    assert disagreements(Path("saved/expected.json")) == ["app-summary.csv"]
