"""The Chrome trace of PyTorch's profiler gives kernels, copies and ranges, and says why it cannot where it is bad."""

import gzip
import json
from pathlib import Path

import pytest

import sweeper
from tests.profilers.pytorch_traces import CARD, HOST, event, kernel, launched, on_gpu, trace_text, write_trace

SAMPLE = (Path(__file__).parents[1] / "fixtures/imports/torch-trace.json").read_text()


def durations(path):
    """Return the calls and the mean microseconds of each kind and name in a file."""
    rows = sweeper.read_log(path).query("metric == 'duration'")
    return {(row.kind, row.name): (row.count, round(row.mean * 1e6, 6)) for row in rows.itertuples()}


def calls_in(cli, events, **header):
    cli("import", write_trace("t.json", events, **header), "--out", "o")
    return cli("calls", "o", "--format", "json").json()


def ranges_of_kernels(cli, events):
    return {call["name"]: call["range"] for call in calls_in(cli, events) if call["kind"] == "kernel"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", SAMPLE.encode()),
        ("t.pt.trace.json.gz", gzip.compress(SAMPLE.encode())),
        ("t.bin", gzip.compress(SAMPLE.encode())),
        ("t.txt", SAMPLE.replace("\n", "\r\n").encode("utf-16")),
        ("t.json", json.dumps(json.loads(SAMPLE), sort_keys=True).encode("utf-8-sig")),
    ],
    ids=["plain", "gzip", "gzip by another name", "utf-16", "one sorted line"],
)
def test_a_trace_gives_its_kernels_however_it_was_saved(cli, name, content):
    Path(name).write_bytes(content)
    cli("import", name, "--out", "o")
    (row,) = sweeper.table("o").to_dict("records")
    assert (row["file"], row["name"], row["calls"], row["device"]) == ("t", "triton_poi_blend_0", 2, "Card X")
    assert row["duration"] == pytest.approx(13e-6)
    assert (row["shape"], row["registers"], row["arch"]) == ("(64,1,1)x(128,1,1)", 32, "sm_90")


def test_a_kernel_has_its_resources_and_no_estimate_passes_for_a_counter():
    rows = sweeper.read_log(write_trace("t.json", [kernel("gemm", 0, 5, **{"blocks per SM": 2.5})]))
    assert dict(zip(rows["metric"], rows["mean"], strict=True)) == {
        "duration": 5e-6,
        "registers": 40,
        "shared_memory": 2048,
    }


def test_only_kernels_add_to_the_kernel_time(cli):
    events = [
        event("cpu_op", "aten::mm", 0, 500),
        event("python_function", "train.py(3): step", 0, 600),
        event("user_annotation", "forward", 0, 550),
        on_gpu("gpu_user_annotation", "forward", 100, 300),
        on_gpu("cuda_sync", "Stream Sync", 100, 400),
        on_gpu("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", 10, 20, bytes=1000),
        on_gpu("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 40, 10, bytes=3000),
        on_gpu("gpu_memset", "Memset (Device)", 60, 1, bytes=512),
        *launched("gemm", 5, 100, 300),
    ]
    assert durations(write_trace("t.json", events)) == {
        ("kernel", "gemm"): (1, 300),
        ("memcpy", "[CUDA memcpy HtoD]"): (2, 15),
        ("memset", "[CUDA memset]"): (1, 1),
        ("api", "cudaLaunchKernel"): (1, 2),
        ("nvtx", "forward"): (1, 550),
    }
    assert sweeper.read_log("t.json").query("metric == 'bytes'")["mean"].tolist() == [2000, 512]
    cli("import", "t.json", "--out", "o")
    assert "total kernel time 300 us" in cli("show", "o").out


def test_the_spellings_of_2021_are_read(cli):
    epoch = 1_621_000_000_000_000
    stream = {"pid": 0, "tid": "stream 7"}
    events = [
        event("Operator", "ProfilerStep#6", epoch, 90, tid=str(HOST)),
        event("Operator", "aten::mm", epoch + 1, 20, tid=str(HOST)),
        event("Runtime", "cudaLaunchKernel", epoch + 5, 3, correlation=8),
        event("Memcpy", "Memcpy DtoH (Device -> Pageable)", epoch + 200, 4, **stream),
        event("Kernel", "gemm", epoch + 100, 30, **stream, correlation=8, grid=[2, 3, 1], block=[64, 1, 1]),
    ]
    card = {"id": 0, "name": "Old Card", "major": 7, "minor": 0}
    calls = calls_in(cli, events, deviceProperties=[], computeProperties=[card])
    assert [call["name"] for call in calls] == ["ProfilerStep", "gemm", "[CUDA memcpy DtoH]"]
    assert (calls[1]["range"], calls[1]["stream"], calls[1]["shape"]) == ("ProfilerStep", 7, "(2,3,1)x(64,1,1)")
    assert calls[1]["start"] == pytest.approx(100e-6)
    assert sweeper.table("o")[["device", "arch"]].to_numpy().tolist() == [["Old Card", "sm_70"]]


def test_a_kernel_belongs_to_the_ranges_that_were_open_at_its_launch(cli):
    events = [
        event("user_annotation", "ProfilerStep#3", 0, 1000),
        event("user_annotation", "forward", 10, 20),
        event("user_annotation", "backward", 40, 100),
        event("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 45, 20, tid=2),
        on_gpu("gpu_user_annotation", "replay", 399.999, 10.002),
        *launched("late", 15, 50, 10),
        *launched("between", 35, 70, 10),
        *launched("gradient", 50, 200, 10, thread=2),
        *launched("of_loader", 60, 300, 10, thread=3),
        kernel("with_no_launch", 400, 10),
    ]
    assert ranges_of_kernels(cli, events) == {
        "late": "ProfilerStep > forward",
        "between": "ProfilerStep",
        "gradient": "ProfilerStep > backward",
        "of_loader": "ProfilerStep",
        "with_no_launch": "replay",
    }


def test_the_kernels_of_a_graph_share_its_launch_and_are_ranked(cli):
    events = [event("user_annotation", "decode", 0, 10), event("cuda_runtime", "cudaGraphLaunch", 1, 2, correlation=4)]
    events += [kernel("first", 20, 5, correlation=4), kernel("second", 30, 5, correlation=4)]
    assert ranges_of_kernels(cli, events) == {"first": "decode", "second": "decode"}
    assert "total kernel time 10 us" in cli("show", "o").out


def test_each_kernel_has_the_gpu_that_it_ran_on():
    cards = [CARD, {"id": 1, "name": "AMD Instinct MI250X", "computeMajor": 9, "computeMinor": 0}]
    write_trace("t.json", [kernel("a", 0, 5), kernel("b", 0, 7, gpu=1)], deviceProperties=cards)
    rows = sweeper.read_log("t.json").query("metric == 'duration'").fillna({"arch": "none"})
    assert rows[["name", "device", "arch"]].to_numpy().tolist() == [
        ["a", "Card X", "sm_90"],
        ["b", "AMD Instinct MI250X", "none"],
    ]


def test_a_grid_that_may_be_in_threads_is_left_out():
    events = [event("cuda_runtime", "hipExtModuleLaunchKernel", 0, 1, correlation=1), kernel("a", 2, 5, correlation=1)]
    assert sweeper.read_log(write_trace("t.json", events))["shape"].isna().all()


def test_what_kineto_leaves_unescaped_loses_no_event():
    events = [event("user_annotation", "NAME", 0, 50), kernel("gemm", 1, 5, queued="VALUE"), kernel("gemm", 9, 7)]
    Path("t.json").write_text(trace_text(events, rank=3).replace("NAME", 'say "hi" C:\\dir').replace('"VALUE"', "N/A"))
    assert durations("t.json") == {("kernel", "gemm"): (2, 6), ("nvtx", 'say "hi" C:\\dir'): (1, 50)}
    assert set(sweeper.read_log("t.json")["rank"]) == {3}


@pytest.mark.parametrize("packed", [False, True])
def test_a_trace_that_is_cut_anywhere_is_refused_as_cut_short(packed):
    events = [kernel(f"kernel{number}", 10 * number, 5) for number in range(4)]
    whole = trace_text(events).encode()
    whole = gzip.compress(whole) if packed else whole
    for length in range(len(whole) - 1, len(whole) // 2, -3):
        Path("t").write_bytes(whole[:length])
        with pytest.raises(sweeper.SweeperError, match="cut short"):
            sweeper.read_log("t")


@pytest.mark.parametrize("duration", [None, "soon", -4, float("nan")])
def test_a_kernel_with_no_time_is_named_and_never_dropped(cli, duration):
    write_trace("t.json", [kernel("sound", 0, 5), kernel("broken", 9, duration)])
    message = cli("import", "t.json", "--out", "o", code=1).err
    assert "it is damaged" in message
    assert "broken" in message


@pytest.mark.parametrize(
    "odd_event",
    [
        {**kernel("odd", 9, 5), "cat": "KERNEL"},
        {**kernel("odd", 9, 5), "ph": "B"},
        {key: value for key, value in kernel("odd", 9, 5).items() if key != "ph"},
        {**on_gpu("gpu_memcpy", "odd", 9, 5), "ph": "b"},
    ],
)
def test_work_that_another_tool_has_rewritten_is_named_and_never_dropped(cli, odd_event):
    write_trace("t.json", [kernel("sound", 0, 5), odd_event])
    message = cli("import", "t.json", "--out", "o", code=1).err
    assert "is work on the GPU" in message
    assert "odd" in message


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([], "has no GPU events"),
        ([event("cpu_op", "aten::mm", 0, 5)], "has no GPU events. Record with"),
        ([event("cuda_runtime", "cudaLaunchKernel", 0, 5)], "CUPTI's errors"),
        ([on_gpu("gpu_memset", "Memset (Device)", 0, 5)], "are copies or memsets"),
    ],
)
def test_a_trace_with_no_kernels_says_why(cli, events, cause):
    assert cause in cli("import", write_trace("t.json", events), "--out", "o", code=1).err


def test_a_trace_that_kineto_stopped_early_cannot_win(cli):
    write_trace("short.json", [kernel("gemm", 0, 5)], WARNING=["Exceeded max GPU buffer count (33 >= 33)"])
    write_trace("whole.json", [kernel("gemm", 0, 9)])
    cli("import", ".", "--out", "o")
    assert "file=whole, with total kernel time" in cli("show", "o").out


def test_traces_that_were_merged_are_refused(cli):
    events = [*launched("a", 1, 5, 5), event("cuda_runtime", "cudaLaunchKernel", 1, 2, pid=HOST + 1)]
    assert "2 processes" in cli("import", write_trace("t.json", events), "--out", "o", code=1).err


def test_a_trace_that_sweeper_wrote_is_not_taken_for_pytorchs(cli):
    calls_in(cli, launched("gemm", 1, 5, 5))
    cli("calls", "o", "--output", "ours.json")
    assert "only those of PyTorch's profiler" in cli("import", "ours.json", "--out", "p", code=2).err
