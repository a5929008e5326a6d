"""Page faults and migrations are never kernels, and their counts are kept."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import sweeper
from tests.profilers.sample_logs import FIXTURES, LOGS, read

TRACE = (FIXTURES / "imports" / "nvprof-page-faults.csv").read_text()
CPU_FAULTS = "[CUDA Unified Memory CPU page faults]"
GPU_FAULTS = "[CUDA Unified Memory GPU page faults]"


def counts(rows):
    """Return the number of each event of unified memory, and check that all are of the kind memcpy."""
    counted = rows[rows["metric"].isin(["page_faults", "page_events"])]
    assert set(counted["kind"]) == {"memcpy"}
    return dict(zip(counted["name"], counted["mean"], strict=True))


def kernel_names(rows):
    return set(rows.loc[rows["kind"] == "kernel", "name"])


def test_the_faults_in_a_trace_are_shown_and_add_nothing_to_the_kernel_time(cli):
    Path("trace.csv").write_text(TRACE)
    cli("import", "trace.csv", "--out", "o")
    assert "total kernel time 5 ms" in cli("show", "o").out
    rows = {row["name"]: row for row in cli("show", "o", "--kind", "all", "--format", "json").json()}
    assert (rows[GPU_FAULTS]["page_faults"], rows[GPU_FAULTS]["calls"]) == (114 + 81, 2)
    assert rows["stream_warp(long*)"]["share"] == 1


def test_a_large_trace_counts_every_fault():
    head, body = TRACE.split("B,B,,,,,,\n")
    rows = read(f"{head}B,B,,,,,,\n{body * 1000}")
    assert counts(rows) == {GPU_FAULTS: 195_000}
    assert kernel_names(rows) == {"stream_warp(long*)"}


@pytest.mark.parametrize("copies", [1, 1000])
def test_a_group_of_faults_whose_size_is_unreadable_is_named(copies):
    head, body = TRACE.split("B,B,,,,,,\n")
    with pytest.raises(sweeper.SweeperError, match=r"damaged.*GPU page faults.*number of faults"):
        read(f"{head}B,B,,,,,,\n{body * copies}{body.replace('114', 'n/a')}")


def test_a_summary_keeps_its_groups_and_the_cpus_faults():
    assert counts(read(LOGS["nvprof-summary.txt"])) == {"[CUDA Unified Memory Gpu page fault groups]": 2, CPU_FAULTS: 6}


def test_nsys_migrations_and_totals_have_the_same_names():
    rows = read(
        LOGS["nsys-kernels.csv"]
        + "Time (%),Total Time (ns),Count,Avg (ns),Operation\n"
        + "100.0,8000,4,2000.0,[CUDA memcpy Unified Host-to-Device]\n"
        + "Total (MB),Count,Avg (MB),Operation\n"
        + "0.262,4,0.066,[CUDA memcpy Unified Host-to-Device]\n"
        + "CPU Page Faults,CPU Instruction Address\n2000,main\n303,fill\n\n"
        + " Total HtoD (MB)  Total DtoH (MB)  Total CPU Page Faults  Total GPU PageFaults\n"
        + " ---------------  ---------------  ---------------------  --------------------\n"
        + "           0.262                                   2,303                 1,484\n"
    )
    assert counts(rows) == {CPU_FAULTS: 2303, GPU_FAULTS: 1484}
    (migration,) = rows.query("kind == 'memcpy' and metric == 'duration'").itertuples()
    assert (migration.name, migration.count, migration.mean) == ("[CUDA Unified Memory memcpy HtoD]", 4, 2e-6)


@pytest.fixture
def export_with_faults(corpus):
    """Return a real export, to which some records of unified memory have been added."""
    path = Path(shutil.copyfile(corpus / "nvprof/timeline_v11.nvvp", "faults.nvvp"))
    cpu = 2**32 - 1
    # A record has CUPTI's kind of counter, its value, the nanoseconds that it took, and its source.
    records = [(1, 65536, 10_000, cpu), (3, 0x400B82, 0, 0), (3, 0x400B82, 0, 0), (3, 0x400B90, 0, 0)]
    records += [(4, 114, 400_000, 0), (4, 81, 200_000, 0), (5, 4096, 0, 1), (6, 4096, 5000, 1), (7, 4096, 0, cpu)]
    with closing(sqlite3.connect(path)) as database, database:
        (start,) = database.execute("select start from CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL").fetchone()
        (process,) = database.execute("select processId from CUPTI_ACTIVITY_KIND_RUNTIME").fetchone()
        for kind, value, nanoseconds, source in records:
            end = start + nanoseconds if nanoseconds else 0  # an event that takes no time has no end
            database.execute(
                "insert into CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER values (null, ?, ?, ?, ?, 4096, ?, 0, 0, ?, 1)",
                (kind, value, start, end, source, process),
            )
    return path


EVENTS = {
    CPU_FAULTS: 3,
    GPU_FAULTS: 195,
    "[CUDA Unified Memory page thrash]": 1,
    "[CUDA Unified Memory page throttle]": 1,
    "[CUDA Unified Memory remote map]": 1,
}


def test_an_export_keeps_its_counts(export_with_faults):
    assert counts(sweeper.read_log(export_with_faults)) == EVENTS


@pytest.mark.parametrize("form", [[], ["--csv"], ["-u", "us"], ["--print-api-trace"], ["--print-api-trace", "--csv"]])
def test_real_nvprofs_trace_has_one_kernel_whatever_else_it_lists(export_with_faults, real, form):
    command = [real("nvprof"), "-i", export_with_faults, "--print-gpu-trace", *form]
    rows = read(subprocess.check_output(command, stderr=subprocess.STDOUT))
    assert kernel_names(rows) == {"squareMatrixGpu(double*, double*)"}
    assert counts(rows) == EVENTS
    assert rows["device"].nunique() == 1


@pytest.mark.parametrize("form", [[], ["--csv"], ["--csv", "-u", "ns"]])
def test_real_nvprofs_summary_gives_a_time_only_to_what_has_one(export_with_faults, real, form):
    rows = read(subprocess.check_output([real("nvprof"), "-i", export_with_faults, *form], stderr=subprocess.STDOUT))
    timed = rows[(rows["metric"] == "duration") & rows["name"].str.contains("Unified")]
    assert {row.name: (row.count, row.mean) for row in timed.itertuples()} == {
        "[CUDA Unified Memory Host To Device]": (1, 10e-6),
        "[CUDA Unified Memory Gpu page fault groups]": (2, 300e-6),
    }
    assert counts(rows)[CPU_FAULTS] == 3
    assert counts(rows)["[CUDA Unified Memory Memory thrashes]"] == 1
