"""Real logs, against the values in their manifests."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import sweeper

FOLDER = Path(os.environ.get("SWEEPER_CORPUS", "absent"))
ENTRIES = [
    pytest.param(manifest.parent / entry["file"], entry, id=entry["file"])
    for part in ("stories", "nvprof", "ncu")
    for manifest in FOLDER.glob(f"{part}/manifest.json")
    for entry in json.loads(manifest.read_text())
]


def value_of(rows, expected):
    metric = expected["metric"]
    rows = rows[rows["name"].str.contains(expected["kernel"], regex=False)]
    rows = rows[rows["kind"] == "kernel"] if (rows["kind"] == "kernel").any() else rows
    if metric == "calls":
        return rows.groupby("metric")["count"].sum().max()
    rows = rows[(rows["metric"] == metric) | (rows["native_metric"] == metric)]
    total = (rows["count"] * rows["mean"]).sum()
    found = {"total": total, "mean": total / rows["count"].sum(), "min": rows["min"].min(), "max": rows["max"].max()}
    printed_as_percent = rows["unit"].iloc[0] == "ratio" and rows["profiler"].iloc[0] == "ncu"
    return found[expected["stat"]] * (100 if printed_as_percent else 1)


@pytest.mark.parametrize(("path", "entry"), ENTRIES or [(None, None)])
def test_every_expectation_holds(corpus, path, entry):
    assert path, f"{corpus} has no manifests"
    if cause := entry.get("expect_error"):
        with pytest.raises(sweeper.SweeperError) as raised:
            sweeper.read_log(path)
        assert cause.lower() in str(raised.value).lower()
    else:
        rows = sweeper.read_log(path)
        assert [value_of(rows, each) for each in entry["expect"]] == pytest.approx(
            [each["value"] for each in entry["expect"]], rel=2e-4
        )


def test_a_whole_folder_imports_shows_and_reports(cli, corpus):
    entries = json.loads((corpus / "ncu/manifest.json").read_text())
    failed = sum("expect_error" in entry for entry in entries)
    said = cli("import", *(corpus / "ncu" / entry["file"] for entry in entries), "--out", "o", code=1).out
    assert f"{len(entries) - failed} read, {failed} failed, 0 skipped" in said
    assert len(cli("show", "o", "--format", "json").json()) > len(entries)
    assert len(cli("show", "o", "--kind", "all", "--format", "json").json()) > len(entries)
    assert "failed" in cli("status", "o").out and cli("report", "o").out


def test_real_nvprof_prints_what_the_export_holds_in_every_form(corpus, real):
    export = Path(corpus / "nvprof/timeline_v11.nvvp")
    expected = sweeper.read_log(export).query("kind == 'kernel' and metric == 'duration'")["mean"].tolist()
    for options in (
        "",
        "--csv",
        "-u ms",
        "-u col",
        "-u us --print-gpu-trace",
        "--print-gpu-trace",
        "--csv --print-gpu-trace -u ns --demangling off",
        "--print-summary-per-gpu",
    ):
        os.system(f"{real('nvprof')} -i {export.absolute()} {options} 2> log")
        found = sweeper.read_log("log").query("kind == 'kernel' and metric == 'duration'")["mean"].tolist()
        assert found == pytest.approx(expected, rel=1e-3)
    rows = sweeper.read_log(corpus / "nvprof/analysis_metrics_v12.nvprof")
    assert rows.loc[rows["metric"] == "achieved_occupancy", "mean"].tolist() == pytest.approx([0.9023286], rel=1e-5)


@pytest.mark.parametrize("form", ["column", "csv"])
def test_real_nsys_reports_that_overlap_count_each_call_once(corpus, real, form, tmp_path):
    export = shutil.copy(corpus / "ncu/nsys-export-2025.sqlite", tmp_path)
    reports = "cuda_api_sum,cuda_gpu_kern_sum,cuda_gpu_kern_gb_sum,cuda_gpu_sum,cuda_api_gpu_sum,cuda_gpu_trace"
    Path("log").write_bytes(subprocess.check_output([real("nsys"), "stats", "-r", reports, "-f", form, export]))
    printed, exported = (
        sweeper.read_log(path).query("metric == 'duration'").groupby("kind")["count"].sum() for path in ("log", export)
    )
    assert printed.to_dict() == exported.to_dict()
