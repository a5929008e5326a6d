"""The table that PyTorch's profiler prints gives each kernel once, and is ranked only if it has them all."""

import re
from pathlib import Path

import pytest

import sweeper
from tests.profilers.test_pytorch_traces import durations

IMPORTS = Path(__file__).parents[1] / "fixtures/imports"
SAMPLE = (IMPORTS / "torch-table.txt").read_text()
HEADER = "".join(SAMPLE.splitlines(keepends=True)[:3])


def row(name, *, cpu=0, own=0, within=None):
    """Return a row of one call, given its microseconds on the CPU, and on the GPU without and with its children."""
    total = own if within is None else within
    cpu_cells = f"1.00%  {cpu:.3f}us  1.00%  {cpu:.3f}us  {cpu:.3f}us"
    return f"{name:>55}  {cpu_cells}  {own:.3f}us  1.00%  {total:.3f}us  {total:.3f}us  1\n"


def table(rows, total):
    return f"{HEADER}{''.join(rows)}Self CPU time total: 99.000us\nSelf CUDA time total: {total:.3f}us\n"


def saved(text, name="t.txt"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def kernels(text):
    return {name: mean for (kind, name), (_calls, mean) in durations(saved(text)).items() if kind == "kernel"}


def delimited(delimiter):
    return "\n".join(re.sub(r" {2,}", delimiter, line.strip()) for line in SAMPLE.splitlines()) + "\n"


def with_prefix(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


@pytest.mark.parametrize(
    "text",
    [
        SAMPLE,
        SAMPLE.rstrip(),
        f"epoch 1: loss 0.5\nINFO: {SAMPLE}done, 100% 3.2s\n",
        SAMPLE.replace("\n", "\r\n\r\n"),
        SAMPLE.replace(" ", "\u00a0"),
        SAMPLE.replace("Self CUDA", "SELF CUDA"),
        delimited(" "),
        delimited(","),
        delimited("\t"),
        delimited(";").replace(".", ","),
        with_prefix("| ", delimited(" | ")),
        with_prefix("2026-03-01T10:00:00Z ", SAMPLE),
        SAMPLE + SAMPLE,
    ],
    ids=range(13),
)
def test_a_kernel_counts_once_however_its_table_was_saved(text):
    assert durations(saved(text)) == {("kernel", "blend_kernel"): (4, 500)}
    assert sweeper.read_log("t.txt")["message"].isna().all()


def test_a_table_that_is_grouped_and_has_every_column_gives_each_kind_of_row():
    assert durations(IMPORTS / "torch-table-grouped.txt") == {
        ("kernel", "ampere_sgemm_128x64_nn"): (3, pytest.approx(1234.567, abs=0.5)),
        ("kernel", "void at::native::vectorized_elementwise_kernel<4, at..."): (6, 15.375),
        ("kernel", "triton_poi_fused_0"): (3, 7),
        ("kernel", "_attn_fwd"): (3, 400.125),
        ("kernel", "add_kernel_0"): (3, 55),
        ("memcpy", "[CUDA memcpy HtoD]"): (3, 33),
        ("api", "cudaLaunchKernel"): (18, 4),
        ("api", "cudaMemcpyAsync"): (3, 4),
        ("nvtx", "ProfilerStep"): (3, 9000),
        ("nvtx", "forward"): (3, 4999),
    }


@pytest.mark.parametrize("total", [70, 70 + 90 + 95], ids=["total of kernels", "total with annotations"])
def test_an_annotation_is_no_kernel(total):
    annotations = [row("forward", own=90), row("forward", cpu=9, within=70), row("Optimizer.step#SGD.step", own=95)]
    assert kernels(table([*annotations, row("aten::mm", cpu=5, own=70), row("gemm", own=70)], total)) == {"gemm": 70}
    assert sweeper.read_log("t.txt")["message"].isna().all()


@pytest.mark.parametrize("total", [70, 140])
def test_an_annotation_round_a_lone_kernel_is_no_kernel(total):
    rows = [row("mine", cpu=5, own=70), row("mine", own=70), row("add", own=70)]
    assert kernels(table(rows, total)) == {"add": 70}


def test_an_annotation_round_a_kernel_that_no_operator_launched_is_never_counted(cli):
    rows = [row("step", cpu=9), row("step", own=75), row("cuLaunchKernel", cpu=4), row("softmax_kernel", own=70)]
    assert kernels(table(rows, total=70)) == {"softmax_kernel": 70}
    assert sweeper.read_log("t.txt")["message"].isna().all()

    saved(table(rows, total=145))  # this total is also that of two kernels
    assert "whether 'step' is a kernel or an annotation" in cli("import", "t.txt", "--out", "o", code=1).err
    assert kernels(table([row("lone", cpu=9), row("lone", own=70)], total=70)) == {"lone": 70}


def test_a_row_that_may_be_an_annotation_is_named_and_not_counted(cli):
    saved(table([row("forward", own=90), row("aten::mm", cpu=5, own=70), row("gemm", own=70)], total=200))
    message = cli("import", "t.txt", "--out", "o", code=1).err
    assert "'forward'" in message
    assert "export_chrome_trace" in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SAMPLE.replace("total: 2.000ms", "total: 8.000ms"), "lists only 25.00%"),
        (SAMPLE.partition("Self CPU time total")[0], "ends before"),
    ],
    ids=["rows left out", "no total"],
)
def test_a_table_that_may_lack_kernels_cannot_win(cli, text, cause):
    saved(text, "short.txt")
    saved(table([row("blend_kernel", own=5000)], 5000), "whole.txt")
    cli("import", ".", "--out", "o")
    assert "file=whole, with total kernel time" in cli("show", "o").out
    assert cause in sweeper.read_log("short.txt")["message"].iloc[0]


def test_the_fullest_printing_of_a_profile_counts_and_another_profile_is_a_repeat():
    first = row("void a()", own=30)
    second = row("void b()", own=10)
    rows = sweeper.read_log(saved(table([first], 40) + table([first, second], 40) + table([first], 30)))
    assert rows[["repeat", "name"]].to_numpy().tolist() == [[0, "void a()"], [0, "void b()"], [1, "void a()"]]
    assert rows["message"].isna().all()


def test_the_ranks_of_a_launchers_log_are_kept():
    text = with_prefix("[rank0]:", SAMPLE) + with_prefix("[rank1]:", SAMPLE)
    rows = sweeper.read_log(saved(text))
    assert rows[["rank", "name"]].to_numpy().tolist() == [[0, "blend_kernel"], [1, "blend_kernel"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Name  Self CPU %  Self CPU  CPU total %  CPU total  CPU time avg  # of Calls\n", "no column 'Self CUDA'"),
        (table([row("aten::mm", cpu=5, own=70)], 70), "no row of a kernel"),
        (table([row("void a()", own=70)], 50), "more than its total"),
        (SAMPLE[: SAMPLE.rindex("500.000us")], "ends within the row"),
        (SAMPLE.replace("500.000us", ""), "does not match its header"),
        (SAMPLE.replace("# of Calls", ""), "lost or moved columns"),
        (SAMPLE.replace("0.000us", "0.000s"), "time_unit"),
    ],
    ids=range(7),
)
def test_a_table_that_cannot_be_used_says_why(cli, text, cause):
    assert cause in cli("import", saved(text), "--out", "o", code=1).err
