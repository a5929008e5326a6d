"""A compute-sanitizer log with errors makes its point wrong, and a clean one changes nothing."""

from pathlib import Path

import pytest

import sweeper
from tests.importer.test_import import LOGS, write

ERRORS = (Path(__file__).parents[1] / "fixtures/imports/sanitizer.txt").read_text()
CLEAN = "========= COMPUTE-SANITIZER\nall done\n========= ERROR SUMMARY: 0 errors\n"


def statuses(column):
    table = sweeper.table("o")
    return sorted(zip(table[column], table["status"], strict=True))


def test_a_log_with_errors_is_a_wrong_result_that_states_them(cli):
    Path("check.txt").write_text(ERRORS)
    cli("import", "check.txt", "--out", "o", code=1)
    cli("import", "check.txt", "--out", "o", code=1)
    (row,) = sweeper.load("o").itertuples()
    assert row.status == "wrong"
    assert "1 error: Invalid __global__ write of size 8 bytes" in row.message
    assert sweeper.read_log("check.txt")["status"].tolist() == ["wrong"]


def test_a_clean_log_is_read_and_stores_nothing(cli):
    Path("check.txt").write_text(CLEAN)
    imported = cli("import", "check.txt", "--out", "o")
    assert "1 read, 0 failed, 0 skipped" in imported.out
    assert "no errors" in imported.err
    assert not Path("o").exists()


@pytest.mark.parametrize("where", ["logs/t32.csv", "logs/t32.memcheck.txt"])
@pytest.mark.parametrize(
    ("options", "column"),
    [([], "arg2"), (["--command", "blur 64 {n}"], "n"), (["--path", "t{n}.csv"], "n"), (["--path", "t{n}.*"], "n")],
)
def test_errors_within_or_beside_a_log_make_its_point_wrong(cli, where, options, column):
    for threads in (32, 128):
        write(f"logs/t{threads}.csv", "nvprof-trace.csv", threads)
    Path("logs/t128.memcheck.txt").write_text(CLEAN)
    with Path(where).open("a") as log:
        log.write(ERRORS)
    cli("import", "logs", "--out", "o", *options, code=1)
    assert statuses(column) == [(32, "wrong"), (128, "ok")]


def test_a_log_with_a_plain_name_is_of_the_only_point_in_its_folder(cli):
    for variant, report in (("fast", ERRORS), ("slow", CLEAN)):
        write(f"logs/{variant}/kernels.csv", "nsys-kernels.csv")
        Path(f"logs/{variant}/sanitizer.txt").write_text(report)
    cli("import", "logs", "--out", "o", code=1)
    assert statuses("file") == [("fast/kernels", "wrong"), ("slow/kernels", "ok")]


def test_a_log_that_may_be_of_either_point_condemns_neither(cli):
    for variant in ("fast", "slow"):
        write(f"logs/{variant}.csv", "nsys-kernels.csv")
    Path("logs/sanitizer.txt").write_text(ERRORS)
    cli("import", "logs", "--out", "o", code=1)
    assert statuses("file") == [("fast", "ok"), ("sanitizer", "wrong"), ("slow", "ok")]


def test_errors_that_are_imported_later_make_a_stored_point_wrong(cli):
    write("time.csv", "nvprof-trace.csv")
    Path("check.txt").write_text(ERRORS)
    cli("import", "time.csv", "--out", "o", "--set", "n=1")
    cli("import", "check.txt", "--out", "o", "--set", "n=1", code=1)
    assert statuses("n") == [(1, "wrong")]


def test_each_report_in_a_scripts_log_is_of_its_own_command(cli):
    timing = LOGS["nvprof-summary.txt"]
    Path("all.log").write_text(CLEAN + timing + ERRORS + timing.replace("64 128", "64 256").replace("=41=", "=42="))
    cli("import", "all.log", "--out", "o", code=1)
    assert statuses("arg2") == [(128, "ok"), (256, "wrong")]
