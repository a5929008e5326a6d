"""A profiler's logs become points of a store, once each."""

from pathlib import Path

import pandas as pd
import pytest

import sweeper

LOGS = {path.name: path.read_text() for path in (Path(__file__).parents[1] / "fixtures/logs").iterdir()}


def write(path, name, threads=128):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(LOGS[name].replace("64 128", f"64 {threads}"))


@pytest.fixture
def logs():
    for threads in (32, 128):
        write(f"logs/time{threads}.csv", "nvprof-summary.csv", threads)
        write(f"logs/occupancy{threads}.csv", "nvprof-metrics.csv", threads)


@pytest.mark.parametrize(
    ("options", "column"), [(["--command", "bin/blur.exe {blocks} {threads}"], "threads"), ([], "arg2")]
)
def test_a_points_summary_and_metrics_logs_join_in_one_row(cli, logs, options, column):
    cli("import", "logs", "--out", "o", *options)
    rows = cli("show", "o", "--format", "json").json()
    assert [(row[column], row["device"], row["duration"], row["achieved_occupancy"]) for row in rows] == [
        (threads, "Card 900", 1.5e-3, 0.625) for threads in (32, 128)
    ]


def test_importing_twice_adds_nothing_and_a_grown_log_adds_only_its_new_launch(cli, logs):
    cli("import", "logs", "--out", "o")
    before = len(pd.read_parquet("o/results"))
    second_import = cli("import", Path("logs").absolute(), "--out", "o")
    assert "0 read, 0 failed, 4 skipped (4 already imported)" in second_import.out
    Path("logs/time32.csv").write_text(Path("logs/time32.csv").read_text() * 2)
    cli("import", "logs/time32.csv", "--out", "o")
    assert len(pd.read_parquet("o/results")) == before + 2
    assert sweeper.table("o")["repeats"].tolist() == [2, 1]


def test_parameters_come_from_the_path_and_from_set_and_tools_join_on_the_kernel(cli):
    write("runs/a100/b64_t1e3.times", "nsys-kernels.csv")
    Path("runs/a100/b64_t1e3.counters").write_text(LOGS["ncu-raw.csv"].replace("1,500,000", "9,999,999"))
    cli("import", "runs", "--out", "o", "--path", "runs/{gpu}/b{blocks}_t{threads}.*", "--set", "scale=0.5")
    columns = ["gpu", "blocks", "threads", "scale", "duration", "achieved_occupancy"]
    assert sweeper.table("o")[columns].to_numpy().tolist() == [["a100", 64, 1000, 0.5, 1.5e-3, 0.625]]


def test_with_no_command_line_the_files_name_is_the_parameter_and_a_rank_is_not(cli):
    write("logs/fast.rank0.csv", "nsys-kernels.csv")
    Path("logs/fast.rank1.csv").write_text(LOGS["nsys-kernels.csv"].replace("4500000", "6000000"))
    write("logs/slow.csv", "nsys-kernels.csv")
    cli("import", "logs", "--out", "o")
    assert sweeper.table("o")[["file", "duration"]].to_numpy().tolist() == [["fast", 2e-3], ["slow", 1.5e-3]]


def test_a_bad_file_does_not_stop_the_rest_and_a_failed_launch_is_stored_with_its_remedy(cli, logs):
    Path("logs/denied.log").write_text(
        "==7== NVPROF is profiling process 7, command: ./blur 64 256\n==7== Warning: ERR_NVGPUCTRPERM\n"
    )
    Path("logs/other.csv").write_text(LOGS["nvprof-summary.csv"].replace("./blur", "./sharpen"))
    Path("logs/cut.sqlite").write_bytes(b"SQLite format 3\0" + b"\1" * 200)
    Path("logs/notes.txt").write_text("remember the milk")
    imported = cli("import", "logs", "--out", "o", "--command", "blur {blocks} {threads}", code=1)
    assert "4 read, 3 failed, 1 skipped" in imported.out
    assert "does not match --command" in imported.err
    assert "damaged" in imported.err
    failed = sweeper.table("o").query("status == 'failed'")
    assert failed["threads"].tolist() == [256]
    assert "NVreg_Restrict" in failed["message"].iloc[0]


def test_shapes_are_pooled_by_count_and_the_mix_is_marked(cli):
    write("trace.csv", "nvprof-trace.csv")
    cli("import", "trace.csv", "--out", "o")
    (row,) = cli("show", "o", "--format", "json").json()
    assert row["duration"] == pytest.approx(1.5e-3)
    assert row["calls"] == 3
    assert row["flags"] == "mixed_shapes"
    assert row["static_shared_memory"] == 2048


@pytest.mark.parametrize(
    ("name", "finding"),
    [
        ("legacy.csv", "uncoalesced: 99% of their traffic"),
        ("nvprof-metrics.csv", "uncoalesced: 88% of their traffic"),
        ("nvprof-metrics.csv", "memory-bound, at 80%"),
    ],
)
def test_findings_come_from_any_tools_counters(cli, name, finding):
    write(name, name)
    cli("import", name, "--out", "o")
    assert finding in cli("show", "o").out


def test_one_commands_summary_and_metrics_join_with_no_options(cli):
    write("logs/time.csv", "nvprof-summary.csv")
    write("logs/occupancy.csv", "nvprof-metrics.csv")
    cli("import", "logs", "--out", "o")
    assert sweeper.table("o")[["duration", "achieved_occupancy"]].to_numpy().tolist() == [[1.5e-3, 0.625]]


def test_a_later_batch_is_never_averaged_into_points_that_it_differs_from(cli, logs):
    cli("import", "logs", "--out", "o")
    for path in Path("logs").iterdir():
        path.write_text(path.read_text().replace(" 64 ", " 999 "))
    assert "would be averaged" in cli("import", "logs", "--out", "o", code=2).err


def test_a_renamed_copy_adds_nothing_and_pagerank_is_not_a_rank(cli):
    for name in ("pagerank_128.csv", "pagerank_256.csv"):
        write(f"logs/{name}", "nsys-kernels.csv")
    cli("import", "logs", "--out", "o", "--path", "pagerank_{n}.*")
    Path("logs/pagerank_128.csv").rename("logs/pagerank_128.bak")
    assert "0 read" in cli("import", "logs", "--out", "o", "--path", "pagerank_{n}.*").out
    assert sweeper.load("o")["rank"].isna().all()
    assert sorted(sweeper.load("o")["n"]) == [128, 256]
