"""A kernel's calls may differ greatly in size, as the passes of a reduction do."""

import csv
from pathlib import Path

import pytest

import sweeper
from sweeper.profilers.vocabulary.metric_names import is_rate

OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
REDUCTION = f"""
echo KERNEL k 9800 grid=4096 {OCCUPANCY}=90 dram__bytes_read.sum=900
for n in $(seq $1); do echo KERNEL k $((200 / $1)) grid=1 {OCCUPANCY}=10 dram__bytes_read.sum=0; done
"""


def raw_page(calls, *, timed=True):
    """Write ncu's raw page for some calls, each given as (grid, microseconds, occupancy), and return its name."""
    rows = [
        ["ID", "Kernel Name", "Block Size", "Grid Size", OCCUPANCY, "gpu__time_duration.sum"],
        ["", "", "", "", "%", "us"],
    ]
    for number, (grid, time, occupancy) in enumerate(calls):
        rows.append([number, "k", "(64, 1, 1)", f"({grid}, 1, 1)", occupancy, time])
    if not timed:
        rows = [row[:-1] for row in rows]
    with Path("log.csv").open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    return "log.csv"


@pytest.fixture
def reduction(cli, program, machine):
    machine()
    words = ("params.n=1,2", "metrics=achieved_occupancy,dram_read_bytes", "--out", "o")
    return cli("run", *words, "--", program(REDUCTION), "{n}").out


def test_a_rate_is_weighted_by_time_and_an_amount_by_calls(reduction):
    table = sweeper.table("o")
    assert table["achieved_occupancy"].tolist() == pytest.approx([0.98 * 0.9 + 0.02 * 0.1] * 2)
    assert table["dram_read_bytes"].tolist() == pytest.approx([450, 300])
    assert "highest occupancy" not in reduction
    assert "--by-shape" in reduction


def test_by_shape_gives_each_grid_a_row_and_keeps_the_ranking(cli, reduction):
    rows = cli("show", "o", "--by-shape", "--where", "n == 2", "--percentiles", "--format", "json").json()
    columns = ("shape", "calls", "duration", "duration_median", "achieved_occupancy", "objective", "flags")
    assert [[row[name] for name in columns] for row in rows] == [
        pytest.approx(["(4096,1,1)x(64,1,1)", 1, 9.8e-6, 9.8e-6, 0.9, 1e-5, None]),
        pytest.approx(["(1,1,1)x(64,1,1)", 2, 1e-7, 1e-7, 0.1, 1e-5, None]),
    ]
    shown = cli("show", "o", "--by-shape", "--objective", "time_per_call").out
    assert shown.count("(4096,1,1)x(64,1,1)") == 2
    assert "Best on Card: n=1, with time per call 10 us" in shown
    assert "Remove one" in cli("show", "o", "--by-shape", "--by-range", code=2).err


def test_by_shape_adds_a_warm_up_only_to_the_shape_that_had_it(cli, program, machine):
    machine()
    app = program("for n in 1 2 3; do echo KERNEL k 1000 grid=99; echo KERNEL k 10 grid=1; done")
    cli("run", "passes=summary", "calls.warmup=1", "--out", "o", "--", app)
    rows = cli("show", "o", "--by-shape", "--format", "json").json()
    assert [row["total"] for row in rows] == pytest.approx([3e-6, 3e-8])


@pytest.mark.parametrize("small_grid", [1, 4096])
def test_an_imported_rate_is_weighted_by_each_calls_time_whatever_its_shape(cli, small_grid):
    cli("import", raw_page([(4096, 980, 90), (small_grid, 10, 10), (small_grid, 10, 10)]), "--out", "o")
    assert sweeper.table("o")["achieved_occupancy"].tolist() == pytest.approx([0.884])


def test_the_details_page_is_weighted_as_the_raw_page_is(cli):
    lines = ['"ID","Kernel Name","Section Name","Metric Name","Metric Unit","Metric Value"']
    for number, (time, share) in enumerate([(980, 90), (10, 10), (10, 10)]):
        lines += [
            f'"{number}","k","Speed","Duration","us","{time}"',
            f'"{number}","k","Occupancy","Achieved Occupancy","%","{share}"',
        ]
    Path("log.csv").write_text("\n".join(lines) + "\n")
    cli("import", "log.csv", "--out", "o")
    assert sweeper.table("o")["achieved_occupancy"].tolist() == pytest.approx([0.884])


def test_with_no_times_a_rate_is_weighted_by_threads(cli):
    cli("import", raw_page([(98, 0, 90), (2, 0, 10)], timed=False), "--out", "o")
    assert sweeper.table("o")["achieved_occupancy"].tolist() == pytest.approx([0.884])


def test_the_tools_own_names_are_told_apart_as_rates_and_amounts():
    rates = ["ipc", "issued_ipc", "Executed Ipc Elapsed", "gld_transactions_per_request", "dram_utilization", "waves"]
    rates += ["Achieved Active Warps Per SM", "Eligible Warps Per Scheduler", "Warp Cycles Per Issued Instruction"]
    rates += [
        "sm__inst_executed.avg.per_cycle_active",
        "smsp__thread_inst_executed_per_inst_executed.ratio",
        "Grid Size",
    ]
    amounts = ["inst_executed", "flop_count_sp", "Elapsed Cycles", "smsp__inst_executed.sum", "gpc__cycles_elapsed.max"]
    amounts += ["Avg. Executed Instructions Per Scheduler", "l2_read_transactions"]
    assert [name for name in (*rates, *amounts) if is_rate(name, "")] == rates
