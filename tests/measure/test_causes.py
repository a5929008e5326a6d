"""The line that is given as the cause of a failure, and launches that a sanitizer finds wrong."""

from pathlib import Path

import pytest

import sweeper
from sweeper.measure.failure_cause import cause_in
from sweeper.process.output import Output
from sweeper.profilers import compute_sanitizer

RULE = "-" * 74
BAD_WRITE = "Invalid __global__ write of size 8 bytes, in blend (build with -lineinfo for the line)"
MEMCHECK = """\
========= COMPUTE-SANITIZER
========= Invalid __global__ write of size 8 bytes
=========     at blend(double *, int)+0x1a0
=========
========= ERROR SUMMARY: 1 error
"""


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        ("CUDA error: out of memory\nRunning on device 0\nn = 5\n", "CUDA error: out of memory"),
        ("the tile overflows\nRunning on device 0\n", "the tile overflows"),
        ("too many resources requested\nmax error: 0.5\n0 errors\nTest FAILED!\n", "too many resources requested"),
        ("Test FAILED!\n", "Test FAILED!"),
        ("CUDA error: 0.5 GB requested\nDone\n", "CUDA error: 0.5 GB requested"),
        ("Running on device 0\n", ""),
        (
            "RuntimeError: CUDA error: misaligned\nErrors might be reported later\n",
            "RuntimeError: CUDA error: misaligned",
        ),
        ("terminate called after throwing\n  what():  no plan\nAborted (core dumped)\n", "what():  no plan"),
        ("the sum is off\nx.py:3: UserWarning: cannot cache\n", "the sum is off"),
        ("==4711==ERROR: AddressSanitizer: SEGV\n==4711==ABORTING\n", "ERROR: AddressSanitizer: SEGV"),
        ("[2026-01-02 03:04:05.6] no plan\n", "no plan"),
        (f"no plan\n{RULE}\nmpirun detected that a process failed\n  Process name: [[7,1],0]\n{RULE}\n", "no plan"),
        ("no plan\nsrun: error: node7: task 0: Exited with exit code 1\n", "no plan"),
    ],
)
def test_the_cause_is_the_line_that_says_what_went_wrong(printed, cause):
    output = Output()
    output.feed(printed.encode())
    assert cause_in(output) == cause


def test_crashes_are_alike_however_far_each_had_come(cli, program):
    messages = cli("run", "params.n=1,2", "--", program("echo step $1; kill -SEGV $$"), "{n}", code=1).err
    assert "failed at n=1 and 1 more: the program was killed by SIGSEGV (log" in messages


@pytest.mark.parametrize(
    ("report", "statement"),
    [
        (MEMCHECK, f"1 error: {BAD_WRITE}"),
        (MEMCHECK * 2, f"2 errors: {BAD_WRITE}"),
        (MEMCHECK.partition("=========\n")[0], f"1 error: {BAD_WRITE}"),
        (
            "========= Warning: Race reported between Read access at a\n"
            "========= Error: Race reported between Write access at b\n"
            "========= RACECHECK SUMMARY: 2 hazards displayed (1 error, 1 warning)\n",
            "1 error: Race reported between Write access at b",
        ),
        (
            "========= Uninitialized __global__ memory read of size 4 bytes\n========= ERROR SUMMARY: 120 errors\n"
            "========= ERROR SUMMARY: 20 errors were not printed. Use --print-limit option\n",
            "120 errors: Uninitialized __global__ memory read of size 4 bytes",
        ),
        (
            "========= Barrier error detected. Divergent thread(s) in warp\r\n========= ERROR SUMMARY: 16 errors\r\n",
            "16 errors: Barrier error detected. Divergent thread(s) in warp",
        ),
        ("========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n", None),
        ("========= RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)\n", None),
    ],
)
def test_each_of_the_sanitizers_tools_is_read(report, statement):
    assert compute_sanitizer.is_log(report)
    assert compute_sanitizer.errors_in(report) == (statement and f"compute-sanitizer found {statement}")


def test_a_launch_with_a_sanitizers_errors_is_wrong_and_stays_so_when_it_is_read_again(cli, program, launches):
    Path("1").write_text(MEMCHECK)
    Path("2").write_text("========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n")
    app = program("seq 50000; cat $1; seq 50000; echo t=$1")  # the report is in the part that is not kept
    for capture in ((), ("capture.t=t=(.)",)):
        messages = cli("run", "params.n=1,2", *capture, "--", app, "{n}", code=1).err
        assert sweeper.table("outputs/app")["status"].tolist() == ["wrong", "ok"]
        assert "compute-sanitizer found 1 error: Invalid __global__ write" in messages
    assert len(launches()) == 2
