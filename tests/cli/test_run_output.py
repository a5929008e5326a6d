"""`run --output` writes a file, and `--out` never makes a folder in place of one."""

import os
import shlex
from pathlib import Path

import pandas as pd
import pytest

import sweeper
from sweeper.dependencies import watcher
from sweeper.dependencies.tracer_library import NoTracer

LOG = '"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"\n,%,ms,,ms,ms,ms,\n"GPU activities",100,5,1,5,5,5,"k"\n'


@pytest.mark.parametrize("name", ["a.xlsx", "a.CSV", "sub/a.parquet", "a.html", "a.json"])
def test_out_with_the_name_of_a_file_is_refused_and_makes_no_folder(cli, program, launches, name):
    app = program()
    for command in ("run", "plan"):
        assert "--output" in cli(command, "--out", name, "--", app, code=2).err
    with pytest.raises(sweeper.SweeperError, match="name of a file"):
        sweeper.run({"command": app}, out=name)
    assert [path.name for path in Path().iterdir()] == ["app"]
    assert not launches()


def test_merge_refuses_the_name_of_a_file_and_what_it_suggests_writes_that_file(cli):
    cli("run", "--out", "o", "--", "true")
    refusal = cli("merge", "o", "--out", "a.csv", code=2).err
    assert not Path("a.csv").exists()
    cli("merge", "o", "--out", "a")
    cli(*shlex.split(refusal.rpartition(": sweeper ")[2]))
    assert Path("a.csv").is_file()


def test_import_refuses_the_name_of_a_file(cli):
    Path("log.csv").write_text(LOG)
    assert "--output a.xlsx" in cli("import", "log.csv", "--out", "a.xlsx", code=2).err
    assert not Path("a.xlsx").exists()


def test_an_imports_folder_may_be_named_after_its_log(cli):
    Path("log.csv").write_text(LOG)
    cli("import", "log.csv", "--out", "stores/log.csv")
    assert len(cli("show", "stores/log.csv", "--format", "json").json()) == 1
    cli("import", "log.csv", "--out", "log.csv", code=2)
    assert Path("log.csv").read_text() == LOG


def test_a_store_that_is_named_like_a_file_still_resumes(cli, program, launches):
    app = program()
    cli("run", "params.n=1", "--out", "v1.2", "--", app, "{n}")
    Path("v1.2").rename("a.xlsx")
    cli("run", "params.n=1,2", "--out", "a.xlsx", "--", app, "{n}")
    assert launches() == ["1", "2"]


def test_run_writes_the_same_file_as_show(cli, program, machine):
    machine()
    app = program("echo KERNEL k $1; echo KERNEL j 5; [ $1 != 30 ]")
    words = ("profiler=nvprof", "passes=summary", "--out", "o", "--", app, "{n}")
    cli("run", "params.n=10", *words)
    cli("run", "params.n=20,30", "--output", "new/run.csv", *words, code=1)
    cli("show", "o", "--output", "show.csv")
    assert Path("new/run.csv").read_bytes() == Path("show.csv").read_bytes()
    assert set(pd.read_csv("new/run.csv")["n"]) == {10, 20, 30}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--output", "a.xls"], "must end in .csv, .xlsx, .parquet"),
        (["--output", ""], "must end in"),
        (["--output", "app/a.csv"], "Not a directory"),
        (["--output", "folder.csv"], "Is a directory"),
        (["--output", "/proc/a.csv"], "cannot be written"),
        (["--output", "x" * 300 + ".csv"], "too long"),
        (["--output", "outputs/app/results/a.parquet"], "own rows"),
        (["--output", "rows.csv", "points=rows.csv"], "under points"),
        (["--output", "rows.csv", "stdin=rows.csv"], "under stdin"),
        (["--output", "new.csv", "inputs=*.csv"], "under inputs"),
        (["--output", "deep/new.csv", "inputs=**/*.csv"], "under inputs"),
    ],
)
def test_a_file_that_must_not_or_cannot_be_written_is_refused_before_any_launch(cli, program, launches, words, cause):
    Path("folder.csv").mkdir()
    Path("rows.csv").write_text("n\n1\n")
    assert cause in cli("run", *words, "--", program(), code=2).err
    assert not launches()
    assert not Path("outputs").exists()
    assert Path("rows.csv").read_text() == "n\n1\n"


@pytest.mark.parametrize("is_observed", [True, False])
def test_the_file_does_not_make_the_next_run_measure_again(cli, program, launches, monkeypatch, is_observed):
    def no_tracer():
        raise NoTracer("there is no C compiler")

    if not is_observed:
        monkeypatch.setattr(watcher, "tracer_library", no_tracer)
    app = program("ls . > /dev/null")
    Path("a.csv").write_text("from last week")
    for name in ("a.csv", "a.csv", "new/b.parquet", "c.csv", "a.csv"):
        cli("run", "--output", name, "--", app, "once")
    assert launches() == ["once"]


def test_a_program_that_reads_the_file_is_measured_again(cli, program, launches):
    app = program("cat a.csv")
    Path("a.csv").write_text("data")
    cli("run", "--output", "a.csv", "--", app, "x")
    cli("run", "--", app, "x")
    assert launches() == ["x", "x"]


def test_with_jobs_in_the_queue_run_says_how_to_write_the_file_later(cli, program, monkeypatch):
    program("""sed -n 's/^#SBATCH --job-name=//p' "$1" > name; echo Submitted batch job 7""", "sbatch")
    program('echo "7|0|PENDING|None|$(cat name)"', "squeue")
    for tool in ("srun", "scontrol"):
        program("", tool)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    queued = ("executor=slurm", "executor.wait=false", "--output", "a.csv")
    messages = cli("run", *queued, "--out", "o", "--", "true").err
    assert "a.csv was not written" in messages
    assert "sweeper show o --output a.csv" in messages
    assert not Path("a.csv").exists()

    cli("run", "--out", "done", "--", "true")
    assert "Wrote a.csv" in cli("run", *queued, "--out", "done", "--", "true").err


@pytest.mark.parametrize("command", ["show", "calls"])
def test_no_command_writes_its_file_where_the_store_would_read_it_as_rows(cli, program, command):
    cli("run", "--", program())
    for file in ("outputs/app/results/a.parquet", "outputs/app/details/calls/a.parquet"):
        assert "own rows" in cli(command, "outputs/app", "--output", file, code=2).err
        assert not Path(file).exists()
