"""nsys's files may hold several processes, and graphs whose kernels were not traced."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import sweeper
from sweeper.analysis.table.pivot import table_of
from sweeper.store.counted_rows import open_current
from sweeper.store.folder import Store

FIXTURES = Path(__file__).parents[1] / "fixtures" / "nsys"
TWO_PROCESSES = FIXTURES / "two-processes.sqlite"
HIDDEN_GRAPH = (FIXTURES / "graph-hidden.txt").read_text()
KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
# These are the globalPids of the two processes.
FIRST = 281483365318656
SECOND = 281483382095872


def altered(*statements, name="altered.sqlite"):
    """Return a copy of the export of two processes, after running some SQL on it."""
    shutil.copyfile(TWO_PROCESSES, name)
    with closing(sqlite3.connect(name, isolation_level=None)) as database:
        for statement in statements:
            database.execute(statement)
    return name


def milliseconds(cli, path, *words):
    """Import a file, and return the time that its point is ranked by."""
    cli("import", path, *words, "--out", "o")
    return sweeper.best("o")[0]["duration"] * 1e3


def test_of_processes_that_ran_side_by_side_the_slowest_counts(cli):
    assert milliseconds(cli, TWO_PROCESSES) == pytest.approx(8)
    assert sweeper.table("o")[["calls", "gpu_busy", "repeats"]].to_numpy(float).tolist() == [[2, 0.8, 1]]
    assert sweeper.calls("o")["rank"].value_counts().to_dict() == {0: 2, 1: 2}


def test_the_slowest_counts_in_a_live_launch_too(cli, machine, monkeypatch):
    machine()
    monkeypatch.setenv("STANDIN_REPLAY_NSYS", str(TWO_PROCESSES))
    (row,) = cli("run", "profiler=nsys", "--format", "json", "--", "true").json()
    assert (row["objective"], row["gpu_busy"]) == pytest.approx((0.008, 0.8))


def test_ranks_that_nvprof_logs_apart_are_not_added_up_where_the_command_starts_them(cli, machine, program):
    machine(cc=(6, 0))
    header = "Type,Time(%),Time,Calls,Avg,Min,Max,Name\n,%,ms,,ms,ms,ms,\n"
    logs = [
        f"=={pid}== Profiling application: ./app\n{header}GPU activities,100,{time},1,{time},{time},{time},k\n"
        for pid, time in ((9, 4), (10, 8))
    ]
    Path("replayed.csv").write_text("".join(logs))
    words = (
        "run",
        "profiler=nvprof",
        "passes=summary",
        "env.STANDIN_REPLAY_NVPROF=replayed.csv",
        "--format",
        "json",
        "--",
    )
    assert cli(*words, program(name="mpirun")).json()[0]["objective"] == pytest.approx(0.008)
    assert cli(*words, program(name="script")).json()[0]["objective"] == pytest.approx(0.012)


def test_a_file_that_is_one_rank_counts_by_its_slowest_process(cli):
    assert milliseconds(cli, altered(name="r3.sqlite"), "--path", "r{rank}.sqlite") == pytest.approx(8)
    assert set(sweeper.load("o")["rank"]) == {3}


def test_a_kernel_that_only_a_faster_process_ran_is_shown_but_not_added(cli):
    export = altered(
        "insert into StringIds values (9, 'consume')",
        f"update {KERNELS} set demangledName = 9 where globalPid = {SECOND}",
    )
    assert milliseconds(cli, export) == pytest.approx(8)
    assert sweeper.table("o")["total"].tolist() == pytest.approx([0.008, 0.004])
    assert [(kernel["name"], kernel["share"]) for kernel in sweeper.explain("o")] == [("reseed(long *)", 1)]


LATER = f"update {KERNELS} set start = start + 20000000, end = end + 20000000, deviceId = 0 where globalPid = {SECOND}"


def test_the_steps_of_a_script_add_up(cli):
    assert milliseconds(cli, altered(LATER)) == pytest.approx(12)


def test_a_child_that_runs_while_its_parent_waits_adds_up(cli):
    between = f"update {KERNELS} set start = 4000000 + start / 4, end = 4000000 + end / 4, deviceId = 0"
    assert milliseconds(cli, altered(f"{between} where globalPid = {SECOND}")) == pytest.approx(9)


def test_ranks_whose_kernels_take_turns_are_known_by_their_api_calls(cli):
    export = altered(
        LATER,
        "insert into StringIds values (9, 'cudaMalloc')",
        "create table CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId)",
        f"insert into CUPTI_ACTIVITY_KIND_RUNTIME values (0, 5, {SECOND + 7}, 99, 9)",
    )
    assert milliseconds(cli, export) == pytest.approx(8)


def test_a_graph_that_was_timed_as_a_whole_is_gpu_time(cli):
    export = altered(
        f"delete from {KERNELS} where globalPid = {SECOND}",
        "create table CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end, deviceId, streamId, correlationId, globalPid)",
        f"insert into CUPTI_ACTIVITY_KIND_GRAPH_TRACE values (10000000, 1010000000, 0, 7, 5, {FIRST})",
        "create table CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId)",
        f"insert into CUPTI_ACTIVITY_KIND_RUNTIME values (0, 5, {FIRST + 7}, 5, 3)",
    )
    assert milliseconds(cli, export) == pytest.approx(1008)
    row = sweeper.table("o").iloc[0]
    assert (row["name"], row["gpu_span"]) == ("[CUDA graph]", pytest.approx(1.01))
    assert sweeper.calls("o")["duration"].sum() == pytest.approx(1.008)


def test_a_log_that_hides_its_graphs_kernels_is_flagged_and_not_ranked(cli):
    Path("graph.txt").write_text(HIDDEN_GRAPH)
    cli("import", "graph.txt", "--out", "o")
    shown = cli("show", "o").out
    assert "hidden_graphs (1 point)" in shown
    assert "There is no best point" in shown
    assert "total kernel time" not in shown
    assert "--cuda-graph-trace=node" in cli("best", "o", code=2).err
    assert "not ranked (hidden_graphs)" in cli("explain", "o").out


@pytest.mark.parametrize(
    ("kernel_calls", "launches", "captures", "graph_launches", "wait", "is_hidden"),
    [
        (800, 8, 1, 100, 900, False),  # traced by node
        (8, 8, 1, 1, 9, False),  # likewise, and launched once
        (2, 10, 1, 100, 9, True),  # waited for by a copy, so that no synchronise shows it
        (200, 0, 0, 100, 10**6, True),  # the launches were trimmed from the table
    ],
)
def test_graphs_are_taken_for_hidden_only_where_the_calls_show_it(
    cli, kernel_calls, launches, captures, graph_launches, wait, is_hidden
):
    api = {"cudaLaunchKernel": launches, "cudaStreamBeginCapture": captures, "cudaGraphLaunch_v10000": graph_launches}
    lines = ["Time (%),Total Time (ns),Num Calls,Name", f"90.0,{wait * 1000},1,cudaStreamSynchronize"]
    lines += [f"1.0,100,{calls},{name}" for name, calls in api.items() if calls]
    lines += ["", "Time (%),Total Time (ns),Instances,Name", f"100.0,{kernel_calls * 1000},{kernel_calls},step"]
    Path("log.csv").write_text("\n".join(lines) + "\n")
    cli("import", "log.csv", "--out", "o")
    assert sweeper.table("o")["objective"].isna().tolist() == [is_hidden]


def test_an_exports_page_faults_are_counted_for_each_process(cli):
    export = altered(
        "create table CUDA_UM_GPU_PAGE_FAULT_EVENTS (start, end, globalPid, numberOfPageFaults)",
        f"insert into CUDA_UM_GPU_PAGE_FAULT_EVENTS values (0, 9, {FIRST}, 100), (9, 20, {FIRST}, 14)",
        f"insert into CUDA_UM_GPU_PAGE_FAULT_EVENTS values (0, 9, {SECOND}, 3)",
    )
    assert milliseconds(cli, export) == pytest.approx(8)
    rows = cli("show", "o", "--kind", "memcpy", "--format", "json").json()
    assert [(row["name"], row["page_faults"]) for row in rows] == [("[CUDA Unified Memory GPU page faults]", 114)]


def test_page_faults_that_a_store_has_as_kernels_are_not_ranked(cli, program, machine):
    machine()
    cli("run", "passes=summary", "--out", "o", "--", program("echo KERNEL k 5000; echo KERNEL faults 600"))
    current = open_current(Store.open("o"))
    names = current.rows["name"].cat.rename_categories({"faults": "[Unified Memory GPU page faults]"})
    assert table_of(current, current.rows.assign(name=names)).ranking.objective.tolist() == pytest.approx([5e-6])
