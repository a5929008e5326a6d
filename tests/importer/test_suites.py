"""Files in the forms that each tool's own source writes. The numbers are made up."""

import gzip
import json
from pathlib import Path

import pytest

import sweeper

DEVICES = [{"id": 0, "name": "One", "sm_version": 860}, {"id": 1, "name": "Two", "sm_version": 1200}]


def nvbench(old):
    def state(device, axes, seconds):
        values = [{"name": k, "type": "int64" if v.isdigit() else "string", "value": v} for k, v in axes.items()]
        figures = [("nv/cold/sample_size", "Number of Samples (Cold)", "sample_size", round(1 / (seconds or 1)))]
        figures += [("nv/cold/time/cpu/mean", "Average CPU Time (Cold)", "duration", 9)]
        figures += [("nv/cold/time/gpu/mean", "Average GPU Time (Cold)", "duration", seconds)]
        new = [
            {"tag": t, "hint": h, "data": [{"name": "value", "type": "float64", "value": str(v)}]}
            for t, _, h, v in figures
        ]
        before = {n: {"hint": {"value": h}, "value": {"type": "float64", "value": str(v)}} for _, n, h, v in figures}
        return {
            "device": device,
            "axis_values": ({each["name"]: each for each in values} if old else values) or None,
            "summaries": (before if old else new) if seconds else None,
            "is_skipped": not seconds,
            "skip_reason": "too large",
        }

    copy = [
        state(d, {"T{ct}": "F32", "Block Size": n}, s)
        for d, n, s in ((0, "64", 0.2), (0, "128", 0.1), (1, "64", 0.5), (1, "128", 0))
    ]
    states = {"copy": copy, "empty": [state(0, {}, 0.001)]}
    listed = [{"name": name, "states": dict(enumerate(each)) if old else each} for name, each in states.items()]
    return json.dumps({"devices": DEVICES, "benchmarks": listed}, indent=2)


@pytest.mark.parametrize(("old", "encoding"), [(False, "utf-8"), (True, "utf-8-sig"), (False, "utf-16")])
def test_nvbench(cli, old, encoding):
    Path("r.json").write_text(nvbench(old), encoding=encoding)
    cli("import", "r.json", "--out", "o")
    assert "already imported" in cli("import", "r.json", "--out", "o").out
    rows = cli("show", "o", "--format", "json").json()
    assert {(r["name"], r["T"], r["Block_Size"], r["arch"], r["duration"], r["status"]) for r in rows} == {
        ("copy", "F32", 64, "sm_86", 0.2, "ok"),
        ("copy", "F32", 128, "sm_86", 0.1, "ok"),
        ("copy", "F32", 64, "sm_120", 0.5, "ok"),
        ("copy", "F32", 128, "sm_120", None, "invalid"),
        ("empty", None, None, "sm_86", 0.001, "ok"),
    }
    assert "Best for benchmark=copy on One: T=F32 Block_Size=128," in cli("show", "o").out
    assert set(sweeper.read_log("r.json")["benchmark"]) == {"copy", "empty"}


def test_google_benchmark(cli):
    def entry(name, time, **more):
        return {
            "name": name,
            "run_name": name,
            "iterations": 9,
            "real_time": time,
            "cpu_time": 1,
            "time_unit": "us",
            **more,
        }

    name = "BM_gemm<float, 2>/tiled/n:64/8/manual_time/threads:2"
    entries = [entry(name, 10, bytes_per_second=4), entry(name, 20), entry(name, 7, aggregate_name="stddev")]
    entries += [entry("only/8", time, aggregate_name=kind) for kind, time in (("mean", 3), ("median", 4))]
    entries += [
        {"name": "old/1k", "real_time": 5},
        {"name": "old/1k_mean", "real_time": 6},
        {"name": "old_RMS", "rms": 1},
    ]
    entries += [entry("bad", 0, error_occurred=True, error_message="no device")]
    Path("r.json").write_text("Running ./bench\n" + json.dumps({"context": {}, "benchmarks": entries}))
    cli("import", "r.json", "--out", "o", "--set", "gpu=A")
    gemm, bad, old, only = cli("show", "o", "--format", "json").json()
    assert [gemm[k] for k in ("benchmark", "n", "arg2", "threads", "gpu", "repeats", "bytes_per_second")] == [
        *("BM_gemm<float, 2>/tiled", 64, 8, 2, "A", 2, 4)
    ]
    assert [each["duration"] for each in (gemm, old, only)] == pytest.approx([15e-6, 5e-9, 3e-6])
    assert (old["arg1"], bad["status"], bad["message"]) == (1024, "failed", "no device")
    Path("cut.json").write_text(Path("r.json").read_text()[:-50])
    assert "cut short" in cli("import", "cut.json", "--out", "o", code=1).err


@pytest.mark.parametrize("form", ["closed", "open", "packed"])
def test_kernel_tuner(cli, form):
    cache = {
        "32,a": {"block_size_x": 32, "way": "a", "time": 2.0, "times": [1.0, 3.0], "compile_time": 500, "GFLOP/s": 7},
        "64,a": {"block_size_x": 64, "way": "a", "time": "CompilationFailedConfig"},
        "96,a": {"block_size_x": 96, "way": "a", "__error__": "InvalidConfig"},
    }
    head = {
        "device_name": "One",
        "kernel_name": "add",
        "problem_size": [8, 4],
        "tune_params_keys": ["block_size_x", "way"],
    }
    text, path = json.dumps({**head, "cache": cache}), Path("c.json.gz" if form == "packed" else "c.json")
    path.write_bytes(
        {"closed": text.encode(), "open": f"{text[:-2]},\n".encode(), "packed": gzip.compress(text.encode())}[form]
    )
    cli("import", path, "--out", "o")
    rows = cli("show", "o", "--format", "json", "--minmax").json()
    assert [row["status"] for row in rows] == ["ok", "failed", "invalid"] and "compile_time" not in rows[0]
    assert [rows[0][k] for k in ("problem_size", "device", "duration", "duration_max", "GFLOP/s")] == [
        "8x4",
        "One",
        0.002,
        0.003,
        7,
    ]


def test_a_later_file_may_bring_a_new_axis(cli):
    for file, names in (("a", ["f/8"]), ("b", ["f/8", "g/size:4"])):
        entries = [{"name": name, "real_time": ord(file), "time_unit": "s"} for name in names]
        Path(f"{file}.json").write_text(json.dumps({"context": {}, "benchmarks": entries}))
        cli("import", f"{file}.json", "--out", "o")
    assert [(each["size"], len(each["runs"])) for each in sweeper.history("o")] == [(None, 2), (4, 1)]
    assert "2 already imported" in cli("import", "a.json", "b.json", "--out", "o").out
    assert cli("best", "o", "--format", "csv").out.splitlines()[2].startswith("g,,4,")
