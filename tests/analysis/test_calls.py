import csv
import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sweeper
from sweeper.profilers import timeline

COLD = "echo KERNEL init 5; for t in 1000 100 110 120; do echo KERNEL k $t; done; echo KERNEL k 330 grid=2"


@pytest.mark.parametrize("profiler", ["nsys", "ncu", "nvprof"])
def test_warmup_leaves_out_the_same_calls_on_every_profiler(cli, program, machine, launches, profiler):
    def run(*words, code=0):
        launches()
        said = cli("run", f"profiler={profiler}", "passes=summary", *words, "--", app, code=code)
        (row,) = sweeper.table("outputs/app").query("name == 'k'").to_dict("records") or [{}]
        return row.get("duration", 0) * 1e9, len(launches()), "slow_first_calls" in said.out

    machine()
    app, has_calls = program(COLD), profiler != "nvprof"
    assert run() == (pytest.approx(332), 1, has_calls)
    assert run("calls.warmup=1") == (pytest.approx(165), int(not has_calls), False)
    assert sweeper.table("outputs/app")["name"].tolist() == ["k"]
    assert sweeper.calls("outputs/app")["call"].tolist() == [0, 0, 1, 2, 3, 4]
    assert run("calls.warmup=3")[:2] == (pytest.approx(225), 0)
    assert run()[:2] == (pytest.approx(332), 0)
    run("calls.warmup=5", code=1)
    assert "often enough" in cli("status", "outputs/app").out


@pytest.mark.parametrize("profiler", ["ncu", "nvprof"])
def test_warmup_leaves_the_first_calls_out_of_the_counters_too(cli, program, machine, profiler):
    machine()
    line = "echo KERNEL k 5 gld_transactions=$n l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum=$n"
    app = program(f"for n in 90 2 4; do {line}; done")
    cli("run", f"profiler={profiler}", "metrics=gld_transactions", "calls.warmup=1", "--", app)
    assert sweeper.table("outputs/app")["gld_transactions"].tolist() == [3]


def test_show_gives_percentiles_and_leaves_out_first_calls_on_request(cli, program, machine):
    machine()
    cli("run", "passes=summary", "repeats=2", "--", program(COLD))
    row = cli("show", "outputs/app", "--percentiles", "50,p75", "--format", "json").json()[0]
    assert [row[f"duration{end}"] * 1e9 for end in ("", "_median", "_p75")] == pytest.approx([332, 120, 330])
    (row,) = cli("show", "outputs/app", "--warmup", "1", "--percentiles", "--format", "json").json()
    assert (row["duration"] * 1e9, row["duration_median"] * 1e9, row["calls"]) == pytest.approx((165, 115, 4))
    assert row["flags"] == "mixed_shapes" and "duration_p99" in cli("show", "outputs/app", "--percentiles").out
    assert "no kernel was launched within" in cli("show", "outputs/app", "--by-range", code=2).err


@pytest.fixture
def streams(cli, program, machine):
    """On two streams the kernels are slower, but the second copy hides behind the first."""
    machine()
    calls = {
        1: ["copy 100", "k 100", "copy 100", "k 100 start=400"],
        2: ["copy 100", "k 120", "copy 100 start=150 stream=8", "k 120 stream=8"],
    }
    lines = {n: "; ".join(f"echo KERNEL {call}" for call in each) for n, each in calls.items()}
    app = program(f"if [ $1 = 1 ]; then {lines[1]}; else {lines[2]}; fi")
    return lambda *words: cli(
        "run", "params.streams=1,2", "passes=summary", *words, "--out", "o", "--", app, "{streams}"
    )


def test_the_span_finds_the_winner_that_kernel_time_misses(streams, launches):
    assert "Best on Card: streams=1" in streams().out
    launches()
    assert "Best on Card: streams=2, with gpu_span 370 ns" in streams("objective=gpu_span").out and not launches()
    found = sweeper.table("o")[["gpu_span", "gpu_busy", "copy_overlap"]].to_numpy()
    assert found == pytest.approx(np.array([[500e-9, 0.8, 0], [370e-9, 1, 0.35]]))


def test_a_trace_has_each_point_as_a_process_and_its_slices_nest(cli, streams):
    streams()
    rows = cli("calls", "o", "worst", "--format", "json").json()
    assert [(r["streams"], r["kind"], r["call"], r["stream"], round(r["start"] * 1e9)) for r in rows[2:]] == [
        (2, "memcpy", 1, 8, 150),
        (2, "kernel", 1, 8, 250),
    ]
    assert "[CUDA memcpy HtoD]" in cli("calls", "o").out
    cli("calls", "o", "best", "worst", "--output", "t.json")
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    names = [(e["pid"], e["args"]["name"]) for e in events if e["ph"] == "M"]
    assert names == [(1, "streams=1"), (1, "stream 7"), (2, "streams=2"), (2, "stream 7"), (2, "stream 8")]
    slices = [(e["tid"], e["ts"], e["dur"]) for e in events if e["ph"] == "X" and e["pid"] == 2]
    assert slices == [(1, 0, 0.1), (1, 0.1, 0.12), (2, 0.15, 0.1), (2, 0.25, 0.12)]


def test_past_the_cap_it_says_so_and_the_averages_stay_exact(cli, program, machine, monkeypatch):
    machine()
    monkeypatch.setattr(timeline, "CAP", 3)
    assert "calls_capped" in cli("run", "passes=summary", "calls.warmup=1", "--", program(COLD)).out
    assert sweeper.table("outputs/app")[["duration", "gpu_span"]].iloc[0].tolist() == pytest.approx([165e-9, 1665e-9])
    said = cli("calls", "outputs/app", "--format", "json")
    assert len(said.json()) == 3 and "These are the first" in said.err


@pytest.mark.parametrize(
    "name",
    [
        *("ncu/nsys-export-2025.sqlite", "ncu/nsys-gpu-trace.csv"),
        *("ncu/text-new-mixed-time-units.txt", "ncu/details-new-rule-columns.csv", "ncu/sample-raw-german-locale.csv"),
        *(
            "nvprof/timeline_v11.nvvp",
            "nvprof/trace_csv_old.csv",
            "nvprof/legacy_csv.log",
            "nvprof/legacy_keyvalue.log",
        ),
    ],
)
def test_a_real_logs_calls_add_up_to_its_totals(cli, corpus, name):
    cli("import", corpus / name, "--out", "o")
    calls, rows = sweeper.calls("o"), sweeper.load("o").query("metric == 'duration' and kind == 'kernel'")
    calls, rows = calls[calls["kind"] == "kernel"], rows[rows["pass_name"] == rows["pass_name"].iloc[-1]]
    assert len(calls) == rows["count"].sum() > 0
    assert calls["duration"].sum() == pytest.approx((rows["count"] * rows["mean"]).sum())


def test_a_trace_that_was_cut_short_and_has_no_starts_gives_no_span(cli, corpus):
    cli("import", corpus / "ncu/nsys-stats-trace-spanish-locale.txt", "--out", "o")
    table, calls = sweeper.table("o"), sweeper.calls("o").query("kind == 'kernel'")
    assert "gpu_span" not in table and "calls_capped" in table["flags"][0]
    assert calls["repeat"].value_counts().to_dict() == {0: 9, 1: 3} and calls["start"].isna().all()


def test_ncus_ranges_group_its_kernels(cli):
    head = (
        '"ID","thread Domain:Push/Pop_Range:PL_Type:PL_Value","Kernel Name","gpu__time_duration.sum"\n"","","","ns"\n'
    )
    stacks = [["all", "a::b"], ["all", "c"], ["all", "a::b"], []]
    cells = [" ".join(f'""<default domain>:{name}:none:none""' for name in each) for each in stacks]
    Path("log").write_text(head + "".join(f'"{n}","7 {cell}","k{n % 2}","{10**n}"\n' for n, cell in enumerate(cells)))
    cli("import", "log", "--out", "o")
    assert sweeper.calls("o")["duration"].tolist() == pytest.approx([1e-9, 1e-8, 1e-7, 1e-6])
    rows = cli("show", "o", "--by-range", "--format", "json").json()
    assert {r["name"]: round(r["total"] * 1e9) for r in rows} == {"(no range)": 1000, "all > a::b": 101, "all > c": 10}


def test_a_long_trace_is_read_in_bulk_with_every_call(cli):
    head = '"Start","Duration","Grid X","Block X","Device","Stream","Name"\nms,us,,,,,\n'
    lines = (f'{n / 100:.6f},{1 + n % 5:.6f},1,32,"Card (0)","{n % 3}","k{n % 2} [{n}]"\n' for n in range(20_000))
    Path("log").write_text(head + "".join(lines))
    cli("import", "log", "--out", "o")
    calls, n = sweeper.calls("o"), np.arange(20_000)
    assert calls["name"].tolist() == ["k0", "k1"] * 10_000 and (calls["call"] == n // 2).all()
    assert calls[["start", "duration", "stream"]].to_numpy(float) == pytest.approx(
        np.c_[n / 1e5, (1 + n % 5) / 1e6, n % 3]
    )


RANGES = """
import nvtx, time
for step in range(5):
    for name in ("forward", "backward"):
        with nvtx.annotate(name):
            time.sleep(0.001 * (1 + step))
"""


def test_ranges_medians_and_starts_agree_with_nsys_stats(cli, real, corpus, tmp_path):
    """The real nsys records the ranges. With no GPU, a real kernel's row is then copied into each, at other times."""
    nsys, export = real("nsys"), tmp_path / "r.sqlite"
    argv = [nsys, "profile", "-t", "nvtx", "-s", "none", "--export=sqlite", "-o", tmp_path / "r"]
    subprocess.run([*argv, sys.executable, "-c", RANGES], check=True, capture_output=True, cwd=tmp_path)
    with sqlite3.connect(export) as recorded:
        label = "coalesce(text, (select value from StringIds where id = textId))"
        ranges = recorded.execute(f"select start, end, {label} from NVTX_EVENTS where eventType = 59").fetchall()
        (events,) = recorded.execute("select sql from sqlite_master where name = 'NVTX_EVENTS'").fetchone()
    shutil.copyfile(corpus / "ncu/nsys-export-2025.sqlite", export := tmp_path / "joined.sqlite")
    with sqlite3.connect(export) as database:
        database.execute(events)
        kernel, api = "CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME"
        (thread, name) = database.execute(f"select globalTid, nameId from {api} where correlationId = 126").fetchone()
        for n, (start, end, text) in enumerate(ranges):
            columns = "start, end, eventType, text, globalTid, domainId"
            database.execute(
                f"insert into NVTX_EVENTS ({columns}) values (?, ?, 59, ?, ?, 0)", (start, end, text, thread)
            )
            database.execute(
                f"insert into {api} values (?, ?, 0, ?, ?, ?, 0, null)", (start + 5, start + 9, thread, 900 + n, name)
            )
            database.execute(f"insert into {kernel} select * from {kernel} limit 1")
            change = f"update {kernel} set start = ?, end = ?, correlationId = ? where rowid = last_insert_rowid()"
            database.execute(
                change, (end + 10, end + 1000 * (n + 1) ** 2, 900 + n)
            )  # it runs after its range has ended

    def stats(report):
        printed = subprocess.check_output([nsys, "stats", "-q", "-r", report, "-f", "csv", export], text=True)
        return list(csv.DictReader(printed.strip().splitlines()))

    def shown(*words):
        return {row["name"]: row for row in cli("show", "o", "--percentiles", *words, "--format", "json").json()}

    cli("import", export, "--out", "o")
    for report, column, rows in (
        ("nvtx_kern_sum", "NVTX Range", shown("--by-range")),
        ("nvtx_sum", "Range", shown("--kind", "nvtx")),
    ):
        theirs = {row[column].lstrip(":"): row for row in stats(report) if row[column]}
        assert len(theirs) == 2
        for name, row in theirs.items():
            ours = rows[name]["total"] * 1e9, rows[name]["duration_median"] * 1e9
            assert ours == pytest.approx((float(row["Total Time (ns)"]), float(row["Med (ns)"])))
    calls = sweeper.calls("o").query("kind != 'nvtx'")
    theirs = [[float(row[key]) for key in ("Start (ns)", "Duration (ns)", "Strm")] for row in stats("cuda_gpu_trace")]
    assert (calls[["start", "duration", "stream"]].to_numpy(float) * [1e9, 1e9, 1]).round().tolist() == theirs
