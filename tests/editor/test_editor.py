"""Edits and merges change a store whole or not at all, and keep every result."""

import io
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import polars
import pytest

import sweeper
from tests.slurm import wait_until

FIXTURE = Path(__file__).parents[1] / "fixtures" / "store-v1"


@pytest.fixture
def run(cli, program):
    """Return a function that sweeps a program, whose kernel takes n times $SLOW nanoseconds, into a store."""
    app = program("echo KERNEL k $(($1 * ${SLOW:-1}))")

    def run_into(out, *words, code=0):
        return cli("run", *words, "--out", out, "--", app, "{n}", "7", code=code)

    return run_into


def plain(store):
    """Return what pandas reads with no help, in an order and with types that can be compared."""
    rows = pd.read_parquet(f"{store}/results").astype(str)
    return sorted(tuple(sorted(row.items())) for row in rows.fillna("").to_dict("records"))


def test_the_refusal_of_a_new_parameter_prints_the_edit_that_fixes_it(cli, run, launches):
    run("o", "params.n=1,2")
    words = ("run", "params.n=1,2", "params.tile=8,7", "--out", "o", "--", "./app", "{n}", "{tile}")
    refusal = cli(*words, code=2).err
    fix = shlex.split(refusal.splitlines()[-1])
    assert fix == ["sweeper", "edit", "o", "--add", "tile=VALUE"]
    assert "the value that the stored results were made with" in refusal
    assert "In place of VALUE" in cli(*fix[1:], "--yes", code=2).err
    cli(*fix[1:-1], "tile=7", "--yes")
    launches()
    cli(*words)
    assert sorted(launches()) == ["1 8", "2 8"]
    assert cli("output", "o", "n=2,tile=7").out == "KERNEL k 2\n"
    assert sorted(polars.read_parquet("o/results")["tile"]) == [7, 7, 8, 8]
    assert duckdb.sql("select sum(tile * n) from 'o/results/**/*.parquet'").fetchall() == [(45,)]


@pytest.mark.parametrize(
    ("values", "earlier"),
    [("[null,8]", "null"), ("[null,fast]", "null"), ("[7,auto]", "7"), ("[7,auto]", "auto"), ("[1.5,1]", "1")],
)
def test_the_printed_edit_serves_values_of_any_kind(cli, run, launches, values, earlier):
    run("o", "params.n=1")
    words = ("run", "params.n=1", f"params.t={values}", "--out", "o", "--", "./app", "{n}", "7")
    fix = cli(*words, code=2).err.splitlines()[-1]
    assert fix.endswith("=VALUE")
    cli(*shlex.split(fix.replace("VALUE", earlier))[1:], "--yes")
    launches()
    cli(*words)
    assert len(launches()) == 1
    assert len(sweeper.table("o")) == 2


def test_an_import_with_new_parameters_is_told_no_value_for_them(cli):
    header = '"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"\n,%,ms,,ms,ms,ms,\n'
    Path("log.csv").write_text(header + '"GPU activities",100,5,1,5,5,5,"k"\n')
    cli("import", "log.csv", "--out", "o", "--set", "n=1")
    more = ("--set", "tile=100", "--set", "way=fast")
    refusal = cli("import", "log.csv", "--out", "o", "--set", "n=1", *more, code=2).err
    assert refusal.endswith("sweeper edit o --add tile=VALUE --add way=VALUE\n")


def test_an_edit_from_python_takes_a_dictionary_of_a_campaigns_values(run):
    run("o", "params.n=1")
    with pytest.raises(sweeper.SweeperError, match="add takes a dictionary"):
        sweeper.edit("o", add="z=1")
    sweeper.edit("o", add={"words": ["-a", 2]})
    assert sweeper.table("o")["words"].tolist() == ["-a 2"]


def test_a_launch_that_was_read_again_belongs_to_the_run_that_made_it(cli, run):
    run("o", "params.n=1")
    run("o", "params.n=1,2")
    run("o", "params.n=1,2", r"capture.c=k (\d+)", "objective=c", "maximize=true")
    second_run = sorted(path.stem for path in Path("o/runs").glob("*.json"))[1]
    assert sweeper.best("o")[0]["run_id"] == second_run
    before = plain("o")
    sweeper.edit("o", drop_run=second_run)
    assert sweeper.table("o")["n"].tolist() == [1]
    sweeper.edit("o", restore="last")
    assert plain("o") == before


def test_a_renamed_parameter_is_renamed_throughout_and_nothing_is_measured_again(cli, program, launches):
    program("echo e=$1")
    text = "command: ./app {N:02d} {v} {twice}\nparams: {N: [1, 2], v: [1.10, a]}\nderive: {twice: 2 * N}\nper: [N]\n"
    text += "baseline: {v: a}\ncapture: {e: e=(.*)}\ncheck: [e <= N]\ngeometry: {block: N}\n"
    Path("a.yaml").write_text(text.replace("N", "n"))
    Path("b.yaml").write_text(text.replace("N", "count"))
    cli("run", "a.yaml", "--out", "o")
    before = sweeper.table("o")
    assert "--rename n=count" in cli("run", "b.yaml", "--out", "o", code=2).err
    sweeper.edit("o", rename={"n": "count"})
    launches()
    pd.testing.assert_frame_equal(sweeper.table("o"), before.rename(columns={"n": "param_count"}))
    assert "4 done" in cli("status", "o").out
    for campaign in ("o", "b.yaml"):
        assert "again" not in cli("run", campaign, "--out", "o").err
        assert launches() == []


def test_an_edit_asks_first(cli, run, monkeypatch):
    run("o", "params.n=1,2")
    for answer, code, points_left in (("", 2, 2), ("n\n", 1, 2), ("y\n", 0, 1)):
        monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
        assert "Drop 1 launch of 1 point: n=2." in cli("edit", "o", "--drop", "n>1", code=code).out
        assert len(sweeper.table("o")) == points_left


def test_what_was_dropped_comes_back_even_after_other_edits(cli, run, machine, monkeypatch):
    machine()
    run("o", "params.n=1,2", "label=quiet", "passes=summary")
    monkeypatch.setenv("SLOW", "9")
    run("o", "params.n=1,2", "label=busy", "passes=summary")
    shutil.copytree("o", "copy")
    restore = shlex.split(cli("edit", "o", "--drop-run", "busy", "-y").out.rpartition(": ")[2])
    cli("merge", "copy", "--out", "o")
    assert sweeper.table("o")["duration"].tolist() == pytest.approx([1e-9, 2e-9])
    sweeper.edit("o", drop="duration > 1.5ns")
    assert "1 done, 0 failed, 1 pending" in cli("status", "o").out
    for store in ("o", "copy"):
        sweeper.edit(store, add={"way": "a b"}, rename={"n": "m"})
    cli(*restore[1:], "-y")
    cli("edit", "o", "--restore", "-y")
    assert plain("o") == plain("copy")
    assert sweeper.history("o") == sweeper.history("copy")
    pd.testing.assert_frame_equal(sweeper.table("o"), sweeper.table("copy"))


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--add", "N=1"], "called 'N' already"),
        (["--add", "a b=1"], "cannot name"),
        (["--add", "t"], "not NAME=VALUE"),
        (["--add", "t=99999999999999999999"], "does not fit in 64 bits"),
        (["--add", "t:int=a"], "cannot be int"),
        (["--add", "t:mix=1"], "Did you mean mixed?"),
        (["--rename", "m=k"], "no parameter 'm'"),
        (["--drop", "n>5"], "no point has"),
        (["--drop", "n>0"], "leave nothing"),
        (["--drop", "size>0"], "not a column"),
        (["--drop-run", "1999"], "not a label"),
        (["--restore"], "Nothing has been dropped"),
        ([], "one change at a time"),
    ],
)
def test_a_wrong_edit_changes_nothing(cli, run, words, complaint):
    run("o", "params.n=1,2")
    before = plain("o")
    assert complaint in cli("edit", "o", "-y", *words, code=2).err
    assert plain("o") == before


def test_machines_with_their_own_builds_merge_resume_and_compare(cli, run, machine, monkeypatch, launches):
    for card, slow in (("A", "1"), ("B", "3")):
        machine([{"name": card, "cc": [8, 0]}])
        monkeypatch.setenv("SLOW", slow)
        Path("app").write_text(Path("app").read_text() + f"# built on {card}\n")
        run(card, "params.n=1,2", "passes=summary")
    cli("merge", "A", "B", "--out", "o")
    before = plain("o")
    assert "has them all already" in cli("merge", "B", "A", "o", "--out", "o").out
    assert plain("o") == before
    assert before == sorted(plain("A") + plain("B"))
    assert len(list(Path("o/logs").iterdir())) == 4
    launches()
    run("o", "params.n=1,2,3", "passes=summary")
    assert launches() == ["3 7"]
    assert cli("output", "o", "n=1,device=A").out == "KERNEL k 1\n"
    assert [row["ratio"] for row in cli("compare", "o@A", "o@B", "--format", "json").json()] == pytest.approx([3, 3])
    cli("report", "o")


def test_shards_merge_into_a_whole_and_conflicts_are_named(cli, run):
    for shard in "01":
        run(shard, "params.n=range(1,9)", f"shard={shard}/2")
    sweeper.merge(["0", "1"], out="o")
    assert "8 done, 0 failed, 0 pending" in cli("status", "o").out
    run("real", "params.n=0.5", code=1)
    cli("merge", "real", "--out", "o")
    assert sorted(set(polars.read_parquet("o/results")["n"])) == [0.5, *range(1, 9)]
    run("word", "params.n=x")
    assert "'n' is int in 0, and str in word" in cli("merge", "0", "word", "--out", "p", code=2).err
    shutil.copytree("0", "2")
    sweeper.edit("0", add={"t": 1})
    assert "1 --add t=VALUE" in cli("merge", "0", "1", "--out", "p", code=2).err
    assert not Path("p").exists()
    sweeper.edit("2", add={"t": 2})
    assert "has other parameters or results in 2" in cli("merge", "0", "2", "--out", "p", code=2).err


def test_imported_logs_of_one_point_become_its_repeats(cli):
    header = '"Time(%)","Time","Calls","Avg","Min","Max","Name"\n%,s,,s,s,s,\n'
    for store, seconds in (("a", 1), ("b", 3)):
        Path("log").write_text(header + f'100,{seconds},1,{seconds},{seconds},{seconds},"k"\n')
        cli("import", "log", "--out", store)
    cli("merge", "a", "b", "--out", "o")
    assert sweeper.table("o")[["total", "repeats"]].to_numpy().tolist() == [[2, 2]]


def test_stores_of_the_first_release_can_be_edited_and_merged(cli):
    shutil.copytree(FIXTURE, "old")
    before = sweeper.table("old")
    assert len(before) == 4
    status_before = cli("status", "old").out.splitlines()[0]
    sweeper.edit("old", add={"extra": 1.5})
    cli("merge", "old", "--out", "new")
    pd.testing.assert_frame_equal(sweeper.table("new").drop(columns="extra"), before)
    assert cli("status", "new").out.splitlines()[0] == status_before
    assert sweeper.history("new")


def test_a_running_campaign_is_not_edited(cli, program, spawn):
    spawn("run", "params.n=1", "--out", "o", "--", program("sleep 20"), "{n}")
    wait_until(Path("launches.txt").exists, "the launch")
    assert "in use by another run" in cli("edit", "o", "--add", "t=1", "-y", code=2).err


# This script forks once for each change to the file system, and kills the child just before that change.
KILLER = """
import itertools, os, shutil, signal, sys
import sweeper.cli.commands.edit, sweeper.cli.commands.merge, sweeper.editor.editing, sweeper.editor.merging
from sweeper.cli import main
for fatal_change in itertools.count():
    store = shutil.copytree("o", f"killed/{fatal_change}")
    child = os.fork()
    if not child:
        changes = itertools.count()
        def hook(event, _):
            if event in ("os.rename", "os.remove", "os.rmdir") and next(changes) == fatal_change:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(hook)
        os._exit(main([word.replace("DIR", store) for word in sys.argv[1:]]))
    if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
        break
"""


def state_once_opened(store):
    """Return what a store shows, after sweeper has opened it and so finished whatever was decided."""
    table = sweeper.table(store).to_json()
    return {"table": table, "runs": len(list(Path(store, "runs").iterdir())), "rows": plain(store)}


@pytest.mark.parametrize(
    "words", ["edit DIR --add t=1 --rename n=m -y", "edit DIR --drop-run b -y", "merge other --out DIR"]
)
@pytest.mark.slow
def test_a_kill_at_any_step_leaves_the_old_store_or_the_new_one(cli, run, words):
    run("o", "params.n=1,2", "label=a")
    run("o", "params.n=1,2", "label=b")
    run("other", "params.n=3")
    subprocess.run([sys.executable, "-c", KILLER, *words.split()], check=True, capture_output=True)
    *killed, completed = sorted(Path("killed").iterdir(), key=lambda path: int(path.name))
    old = state_once_opened("o")
    new = state_once_opened(completed)
    assert old != new

    # Even before sweeper has opened it, a plain reader never gets a mixture. At one step it finds no results at all.
    with_results = [store for store in killed if (store / "results").exists()]
    assert len(with_results) == len(killed) - 1
    for store in with_results:
        assert plain(store) in (old["rows"], new["rows"])

    states = [state_once_opened(store) for store in killed]
    undecided = states.index(new)
    assert undecided > 0
    assert states == [old] * undecided + [new] * (len(killed) - undecided)
    last_undecided = killed[undecided - 1]
    cli(*words.replace("DIR", str(last_undecided)).split())
    assert state_once_opened(last_undecided) == new
