"""Each suite's files are read in the forms that its own source writes. The numbers in them are made up."""

import gzip
import json
from pathlib import Path

import pytest

import sweeper

DEVICES = [{"id": 0, "name": "One", "sm_version": 860}, {"id": 1, "name": "Two", "sm_version": 1200}]


def nvbench_summaries(seconds, *, old):
    figures = [
        ("nv/cold/sample_size", "Number of Samples (Cold)", "sample_size", round(1 / seconds)),
        ("nv/cold/time/cpu/mean", "Average CPU Time (Cold)", "duration", 9),
        ("nv/cold/time/gpu/mean", "Average GPU Time (Cold)", "duration", seconds),
    ]
    by_name = {}
    tagged = []
    for tag, name, hint, number in figures:
        value = {"type": "float64", "value": str(number)}
        by_name[name] = {"hint": {"value": hint}, "value": value}
        tagged.append({"tag": tag, "hint": hint, "data": [{"name": "value", **value}]})
    return by_name if old else tagged


def nvbench_state(device, axes, seconds, *, old):
    """Return one state, which was skipped if it has no `seconds`."""
    axis_values = []
    for name, value in axes.items():
        axis_values.append({"name": name, "type": "int64" if value.isdigit() else "string", "value": value})
    if old:
        axis_values = {axis["name"]: axis for axis in axis_values}
    return {
        "device": device,
        "axis_values": axis_values if axes else None,
        "summaries": nvbench_summaries(seconds, old=old) if seconds else None,
        "is_skipped": not seconds,
        "skip_reason": "too large",
    }


def nvbench(*, old):
    """Return the text of a file. An `old` one has mappings where there are now lists."""
    copy_states = [
        nvbench_state(device, {"T{ct}": "F32", "Block Size": size}, seconds, old=old)
        for device, size, seconds in ((0, "64", 0.2), (0, "128", 0.1), (1, "64", 0.5), (1, "128", None))
    ]
    benchmarks = []
    for name, states in {"copy": copy_states, "empty": [nvbench_state(0, {}, 0.001, old=old)]}.items():
        benchmarks.append({"name": name, "states": dict(enumerate(states)) if old else states})
    return json.dumps({"devices": DEVICES, "benchmarks": benchmarks}, indent=2)


def values_of(row, *columns):
    return tuple(row[column] for column in columns)


@pytest.mark.parametrize(("old", "encoding"), [(False, "utf-8"), (True, "utf-8-sig"), (False, "utf-16")])
def test_nvbenchs_states_are_points_on_their_devices(cli, old, encoding):
    Path("r.json").write_text(nvbench(old=old), encoding=encoding)
    cli("import", "r.json", "--out", "o")
    assert "already imported" in cli("import", "r.json", "--out", "o").out
    rows = cli("show", "o", "--format", "json").json()
    assert {values_of(row, "name", "T", "Block_Size", "arch", "duration", "status") for row in rows} == {
        ("copy", "F32", 64, "sm_86", 0.2, "ok"),
        ("copy", "F32", 128, "sm_86", 0.1, "ok"),
        ("copy", "F32", 64, "sm_120", 0.5, "ok"),
        ("copy", "F32", 128, "sm_120", None, "invalid"),
        ("empty", None, None, "sm_86", 0.001, "ok"),
    }
    assert "Best for benchmark=copy on One: T=F32 Block_Size=128," in cli("show", "o").out
    assert set(sweeper.read_log("r.json")["benchmark"]) == {"copy", "empty"}


def google_entry(name, microseconds, **more):
    entry = {"name": name, "run_name": name, "iterations": 9, "real_time": microseconds, "cpu_time": 1}
    return {**entry, "time_unit": "us", **more}


def test_google_benchmarks_arguments_are_parameters_and_its_repetitions_are_repeats(cli):
    name = "BM_gemm<float, 2>/tiled/n:64/8/manual_time/threads:2"
    entries = [
        google_entry(name, 10, bytes_per_second=4),
        google_entry(name, 20),
        google_entry(name, 7, aggregate_name="stddev"),
        google_entry("only/8", 3, aggregate_name="mean"),
        google_entry("only/8", 4, aggregate_name="median"),
        {"name": "old/1k", "real_time": 5},
        {"name": "old/1k_mean", "real_time": 6},
        {"name": "old_RMS", "rms": 1},
        google_entry("bad", 0, error_occurred=True, error_message="no device"),
    ]
    Path("r.json").write_text("Running ./bench\n" + json.dumps({"context": {}, "benchmarks": entries}))
    cli("import", "r.json", "--out", "o", "--set", "gpu=A")

    gemm, bad, old, only = cli("show", "o", "--format", "json").json()
    assert values_of(gemm, "benchmark", "n", "arg2", "threads", "gpu") == ("BM_gemm<float, 2>/tiled", 64, 8, 2, "A")
    assert values_of(gemm, "repeats", "bytes_per_second") == (2, 4)
    assert [row["duration"] for row in (gemm, old, only)] == pytest.approx([15e-6, 5e-9, 3e-6])
    assert old["arg1"] == 1024
    assert values_of(bad, "status", "message") == ("failed", "no device")

    Path("cut.json").write_text(Path("r.json").read_text()[:-50])
    assert "cut short" in cli("import", "cut.json", "--out", "o", code=1).err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_json_that_a_shell_saved_among_the_programs_other_output_is_read(encoding):
    document = json.dumps({"benchmarks": [google_entry("größe", 4)]}, indent=2, ensure_ascii=False)
    Path("out.txt").write_text(f"Running {{1}}\n{document}\nDone: 1 of 1\n", encoding=encoding, newline="\r\n")
    durations = sweeper.read_log("out.txt").query("metric == 'duration'")
    assert durations[["benchmark", "mean"]].to_numpy().tolist() == [["größe", 4e-6]]


def write_tuner_cache(state):
    """Write a cache that is "closed", is "open" as it is while tuning, or is "packed" by gzip. Return its path."""
    entries = {
        "32,a": {"block_size_x": 32, "way": "a", "time": 2.0, "times": [1.0, 3.0], "compile_time": 500, "GFLOP/s": 7},
        "64,a": {"block_size_x": 64, "way": "a", "time": "CompilationFailedConfig"},
        "96,a": {"block_size_x": 96, "way": "a", "__error__": "InvalidConfig"},
    }
    head = {"device_name": "One", "kernel_name": "add", "problem_size": [8, 4]}
    text = json.dumps({**head, "tune_params_keys": ["block_size_x", "way"], "cache": entries})
    if state == "packed":
        Path("c.json.gz").write_bytes(gzip.compress(text.encode()))
        return "c.json.gz"
    Path("c.json").write_text(text if state == "closed" else text.removesuffix("}}") + ",\n")
    return "c.json"


@pytest.mark.parametrize("state", ["closed", "open", "packed"])
def test_kernel_tuners_configurations_are_points_and_its_errors_are_statuses(cli, state):
    cli("import", write_tuner_cache(state), "--out", "o")
    rows = cli("show", "o", "--format", "json", "--minmax").json()
    assert [row["status"] for row in rows] == ["ok", "failed", "invalid"]
    assert "compile_time" not in rows[0]
    assert values_of(rows[0], "problem_size", "device") == ("8x4", "One")
    assert values_of(rows[0], "duration", "duration_max", "GFLOP/s") == (0.002, 0.003, 7)


def test_launch_ids_are_those_that_earlier_releases_stored(cli):
    """With other ids, importing a file again into an older store would count it twice."""
    cli("import", write_tuner_cache("closed"), "--out", "o")
    assert set(sweeper.load("o")["launch_id"]) == {"f2becb6f2c619065", "7a33d67b0e263d93", "72a2c56976ffb70e"}


def test_a_later_file_may_bring_a_new_axis(cli):
    for file, names in (("a", ["f/8"]), ("b", ["f/8", "g/size:4"])):
        entries = [{"name": name, "real_time": ord(file), "time_unit": "s"} for name in names]
        Path(f"{file}.json").write_text(json.dumps({"context": {}, "benchmarks": entries}))
        cli("import", f"{file}.json", "--out", "o")
    assert [(series["size"], len(series["runs"])) for series in sweeper.history("o")] == [(None, 2), (4, 1)]
    assert "2 already imported" in cli("import", "a.json", "b.json", "--out", "o").out
    assert cli("best", "o", "--format", "csv").out.splitlines()[2].startswith("g,,4,")
