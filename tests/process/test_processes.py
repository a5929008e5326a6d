"""A launch gets what its campaign gives it, and none of its processes outlives it."""

import time
from pathlib import Path

import pytest

import sweeper
from sweeper.measure import worker
from sweeper.measure.observers import OBSERVERS
from sweeper.measure.observers.base import Observation, Observer
from sweeper.process.output import KEPT_BYTES


def is_alive(pid_file):
    """Return whether the process whose number is in a file is still there after two seconds, and no zombie."""
    stat = Path(f"/proc/{Path(pid_file).read_text().strip()}/stat")
    for _ in range(100):
        if not stat.exists() or ") Z" in stat.read_text():
            return False
        time.sleep(0.02)
    return True


def test_a_timeout_ends_the_whole_tree_and_the_campaign_goes_on(cli, program):
    app = program("[ $1 = quick ] || { trap '' TERM; (setsid sleep 600 & echo $! > daemon); sleep 600; }")
    cli("run", "params.how=slow,quick", "timeout=1", "--", app, "{how}", code=1)
    assert sweeper.table("outputs/app")["status"].tolist() == ["ok", "timeout"]
    assert not is_alive("daemon")


@pytest.mark.needs_no_kernel
def test_a_child_left_holding_the_output_is_ended(cli, program):
    cli("run", "--", program("sleep 600 & echo $! > child"))
    assert not is_alive("child")


@pytest.mark.needs_no_kernel
def test_a_program_may_wait_for_a_key_change_folder_and_print_a_flood(cli, program):
    app = program("read key; cd /; head -c 100000000 /dev/zero; echo; echo r=7; head -c 9000000 /dev/zero; exit $1")
    cli("run", "params.code=0,1", "capture.r=r=(.)", "--", app, "{code}", code=1)
    assert sweeper.table("outputs/app")["r"].dropna().tolist() == [7]
    assert next(Path("outputs/app/logs").rglob("output.txt")).stat().st_size < 4 * KEPT_BYTES


def test_wrong_answers_are_stored_as_wrong_and_never_the_best(cli, program):
    app = program(
        "case $1 in 1) echo e=0.5;; 2) echo e=nan;; 3) echo MISMATCH e=0;; 4) ;; 5) echo e=1.0D-9; sleep 0.1;; "
        "6) kill -SEGV $$;; esac"
    )
    printed = cli(
        "run",
        "params.n=range(1,7)",
        r"capture.e=e=(\S+)",
        "check=[e<1e-6]",
        "fail_if=MISMATCH",
        "--",
        app,
        "{n}",
        code=1,
    )
    assert sweeper.table("outputs/app")["status"].tolist() == ["wrong"] * 4 + ["ok", "failed"]
    assert "The only result on cpu: n=5" in printed.out
    assert "SIGSEGV" in printed.err


@pytest.mark.needs_no_kernel
def test_env_cwd_stdin_prefix_and_scratch_take_placeholders(cli, program, launches):
    Path("in2").mkdir()
    Path("data2").write_text("5")
    app = program('ls "$1" | wc -l | grep -qx 0 && touch "$1/x" && echo "r=$N$(cat)$P$(basename "$PWD" | wc -c)"')
    words = (
        "params.n=2",
        "env.N={n}",
        "cwd=in{n}",
        "stdin=data{n}",
        "prefix=env P={n}",
        "capture.r=r=(.*)",
        "repeats=2",
    )
    cli("run", *words, "--", app, "{scratch}")
    # The digits are N, the input, P, and the length of "in2" with its newline.
    assert sweeper.table("outputs/app")["r"].tolist() == [2524]
    assert len(set(launches())) == 2


@pytest.mark.needs_no_kernel
def test_in_a_scheduler_job_a_program_ended_by_its_signal_counts_as_not_run(cli, program, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    cli("run", "--", program("kill -TERM $$"), code=1)
    status = cli("status", "outputs/app", "--format", "json").json()
    assert status["pending"] == 1
    assert status["failed"] == 0


@pytest.mark.needs_no_kernel
def test_the_measured_launch_gets_an_empty_scratch_folder_after_its_warmup(cli, program):
    app = program('echo "found=$(ls | wc -l)"; touch cache')
    cli("run", "warmup=2", "cwd={scratch}", "capture.found=found=(.*)", "--", app)
    assert sweeper.table("outputs/app")["found"].tolist() == [0]


@pytest.mark.parametrize("method", ["running", "printed"])
@pytest.mark.needs_no_kernel
def test_an_exception_in_a_watching_thread_ends_the_launch_and_is_raised(cli, program, monkeypatch, method):
    def fail(self, *_):
        if Path("pid").exists() and Path("pid").read_text():
            raise ZeroDivisionError("in a thread")

    class Broken(Observer):
        """This observer raises an error in one of its methods."""

        def ended(self):
            return Observation()

    setattr(Broken, method, fail)
    monkeypatch.setattr(worker, "OBSERVERS", [*OBSERVERS, Broken])
    with pytest.raises(ZeroDivisionError, match="in a thread"):
        cli("run", "--", program("echo $$ > pid; while echo more; do sleep 0.05; done"))
    assert not is_alive("pid")
    assert not Path("outputs/app/results").exists()


def test_a_launch_is_over_for_its_observers_only_once_the_watching_thread_has_done_with_it(cli, program, monkeypatch):
    events = []

    class Slow(Observer):
        """This observer is still looking when the program ends."""

        def running(self):
            Path("may-end").touch()
            time.sleep(0.5)
            events.append("running")

        def ended(self):
            events.append("ended")
            return Observation()

    monkeypatch.setattr(worker, "OBSERVERS", [*OBSERVERS, Slow])
    cli("run", "ignore=may-end", "--", program("until [ -e may-end ]; do sleep 0.01; done"))
    assert events[-2:] == ["running", "ended"]
