"""Real logs give the values that their manifests list."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import sweeper
from tests.profilers.sample_logs import kernel_durations, read


def manifest_entries():
    """Return each log of the corpus with what its manifest expects. With no corpus, one case stands for them all."""
    corpus = Path(os.environ.get("SWEEPER_CORPUS", "absent"))
    entries = []
    for folder in ("stories", "nvprof", "ncu"):
        manifest = corpus / folder / "manifest.json"
        if manifest.exists():
            for entry in json.loads(manifest.read_text()):
                entries.append(pytest.param(corpus / folder / entry["file"], entry, id=entry["file"]))
    return entries or [(None, None)]


def value_of(rows, expectation):
    """Return the figure that an expectation is about, in the unit that its tool printed."""
    rows = rows[rows["name"].str.contains(expectation["kernel"], regex=False)]
    is_kernel = rows["kind"] == "kernel"
    if is_kernel.any():
        rows = rows[is_kernel]
    metric = expectation["metric"]
    if metric == "calls":
        return rows.groupby("metric")["count"].sum().max()

    rows = rows[(rows["metric"] == metric) | (rows["native_metric"] == metric)]
    total = (rows["count"] * rows["mean"]).sum()
    figures = {"total": total, "mean": total / rows["count"].sum(), "min": rows["min"].min(), "max": rows["max"].max()}
    printed_as_percent = rows["unit"].iloc[0] == "ratio" and rows["profiler"].iloc[0] == "ncu"
    return figures[expectation["stat"]] * (100 if printed_as_percent else 1)


@pytest.mark.parametrize(("path", "entry"), manifest_entries())
def test_every_expectation_holds(corpus, path, entry):
    assert path, f"{corpus} has no manifests"
    if entry.get("expect_error"):
        with pytest.raises(sweeper.SweeperError) as raised:
            sweeper.read_log(path)
        assert entry["expect_error"].lower() in str(raised.value).lower()
    else:
        rows = sweeper.read_log(path)
        figures = [value_of(rows, expectation) for expectation in entry["expect"]]
        assert figures == pytest.approx([expectation["value"] for expectation in entry["expect"]], rel=2e-4)


def test_a_whole_folder_imports_shows_and_reports(cli, corpus):
    entries = json.loads((corpus / "ncu/manifest.json").read_text())
    failed = sum("expect_error" in entry for entry in entries)
    paths = [corpus / "ncu" / entry["file"] for entry in entries]
    imported = cli("import", *paths, "--out", "o", code=1)
    assert f"{len(entries) - failed} read, {failed} failed, 0 skipped" in imported.out
    assert len(cli("show", "o", "--format", "json").json()) > len(entries)
    assert len(cli("show", "o", "--kind", "all", "--format", "json").json()) > len(entries)
    assert "failed" in cli("status", "o").out
    assert cli("report", "o").out


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--csv",
        "-u ms",
        "-u col",
        "-u us --print-gpu-trace",
        "--print-gpu-trace",
        "--csv --print-gpu-trace -u ns --demangling off",
        "--print-summary-per-gpu",
    ],
)
def test_real_nvprof_prints_what_the_export_holds_in_every_form(corpus, real, options):
    export = (corpus / "nvprof/timeline_v11.nvvp").absolute()
    printed = subprocess.check_output([real("nvprof"), "-i", export, *options.split()], stderr=subprocess.STDOUT)
    exported_means = kernel_durations(sweeper.read_log(export))["mean"].tolist()
    assert exported_means
    assert kernel_durations(read(printed))["mean"].tolist() == pytest.approx(exported_means, rel=1e-3)


def test_real_nvprof_names_the_counters_in_an_export(corpus, real):
    real("nvprof")
    rows = sweeper.read_log(corpus / "nvprof/analysis_metrics_v12.nvprof")
    assert rows.loc[rows["metric"] == "achieved_occupancy", "mean"].tolist() == pytest.approx([0.9023286], rel=1e-5)


def calls_by_kind(rows):
    return rows.query("metric == 'duration'").groupby("kind")["count"].sum().to_dict()


@pytest.mark.parametrize("form", ["column", "csv"])
def test_real_nsys_reports_that_overlap_count_each_call_once(corpus, real, form, tmp_path):
    export = shutil.copy(corpus / "ncu/nsys-export-2025.sqlite", tmp_path)
    reports = "cuda_api_sum,cuda_gpu_kern_sum,cuda_gpu_kern_gb_sum,cuda_gpu_sum,cuda_api_gpu_sum,cuda_gpu_trace"
    printed = subprocess.check_output([real("nsys"), "stats", "-r", reports, "-f", form, export])
    assert calls_by_kind(read(printed)) == calls_by_kind(sweeper.read_log(export))
