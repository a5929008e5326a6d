"""The traces of one job's ranks are one point, whose slowest rank counts. Those of different jobs stay apart."""

import pytest

import sweeper
from tests.profilers.pytorch_traces import kernel, write_trace

TIME = "179886079015134009"  # one more digit makes it a time in nanoseconds


def import_traces(cli, ranks_and_microseconds, *options):
    for name, (rank, microseconds) in ranks_and_microseconds.items():
        write_trace(f"job/{name}", [kernel("gemm", 0, microseconds)], rank=rank)
    cli("import", "job", "--out", "o", *options)


def microseconds_by(parameter):
    table = sweeper.table("o")
    return dict(zip(table[parameter], (table["duration"] * 1e6).round(6), strict=True))


@pytest.mark.parametrize(
    ("first", "second", "point"),
    [
        ("trace_0.json", "trace_1.json", "trace"),
        ("bs1_0.json.gz", "bs1_1.json.gz", "bs1"),
        ("rank-0.json.gz", "rank-1.json.gz", "job"),
        ("bs8_rank0.pt.trace.json", "bs8_rank1.pt.trace.json", "bs8"),
        (f"node_71.{TIME}1.pt.trace.json", f"node_72.{TIME}2.pt.trace.json", "job"),
        (f"bs8_rank0.{TIME}1.pt.trace.json.gz", f"bs8_rank1.{TIME}2.pt.trace.json.gz", "bs8"),
    ],
)
def test_the_ranks_of_a_job_are_one_point(cli, first, second, point):
    import_traces(cli, {first: (0, 10), second: (1, 30)})
    assert microseconds_by("file") == {point: 30}


@pytest.mark.parametrize("form", ["run{run}_rank{rank}.json", "run{run}_{rank}.json", "{rank}_run{run}.json"])
def test_a_number_that_only_happens_to_be_the_rank_joins_no_jobs(cli, form):
    times = {(0, 0): 10, (0, 1): 20, (1, 0): 40, (1, 1): 30}
    import_traces(cli, {form.format(run=run, rank=rank): (rank, time) for (run, rank), time in times.items()})
    assert microseconds_by("file") == {"run0": 20, "run1": 40}


def test_a_workers_later_traces_are_repeats(cli):
    times = {(0, 1): 10, (1, 1): 20, (0, 2): 40, (1, 2): 30}
    traces = {f"n_7{rank}.{TIME}{turn}.pt.trace.json": (rank, time) for (rank, turn), time in times.items()}
    import_traces(cli, traces)
    assert microseconds_by("file") == {"job": 30}


def test_two_jobs_in_one_folder_are_not_averaged(cli):
    import_traces(cli, {f"n_7{pid}.{TIME}{pid}.pt.trace.json": (pid % 2, 10 + pid) for pid in range(4)})
    assert sorted(microseconds_by("file").values()) == [10, 11, 12, 13]


def test_named_parameters_join_ranks_and_labels_compare(cli):
    pattern = ("--path", "b{batch}_*.json")
    import_traces(cli, {"b8_x.json": (0, 10), "b8_y.json": (1, 40)}, *pattern, "--label", "before")
    import_traces(cli, {"b8_x.json": (0, 20), "b8_y.json": (1, 10)}, *pattern, "--label", "after")
    assert microseconds_by("batch") == {8: 20}
    (row,) = cli("compare", "o@before", "o@after", "--format", "json").json()
    assert row["ratio"] == pytest.approx(0.5)
