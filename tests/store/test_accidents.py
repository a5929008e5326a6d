"""A store survives a second run, a kill, and the loss of its records."""

import shutil
import signal
from pathlib import Path

import pytest

import sweeper
from sweeper.process import launcher
from sweeper.store.folder import Store
from tests.process.test_processes import is_alive
from tests.slurm import wait_until


@pytest.fixture
def waiting(program):
    """Return the arguments of a sweep whose launches each write their pid, and then wait for the file `go`."""
    return "params.n=range(8)", "--", program("echo $$ > pid; while [ ! -e go ]; do sleep 0.05; done"), "{n}"


def test_a_second_run_is_refused_and_a_killed_one_leaves_nothing_to_clean_up(cli, spawn, waiting):
    first = spawn("run", *waiting)
    wait_until(Path("pid").exists, "a launch")
    for overrides in ([], ["shard=1/2"]):
        assert f"in use by another run: process {first.pid}" in cli("run", *overrides, *waiting, code=2).err
    first.kill()
    first.wait()
    Path("go").touch()
    assert "8 done" in cli("run", *waiting).err


def test_shards_share_a_store(spawn, waiting, launches):
    shards = [spawn("run", f"shard={index}/2", *waiting) for index in range(2)]
    wait_until(lambda: Path("pid").exists() and len(Path("launches.txt").read_text().split()) == 2, "both shards")
    Path("go").touch()
    assert [shard.wait() for shard in shards] == [0, 0]
    assert sorted(launches()) == list("01234567")


def test_a_shard_can_join_a_new_store_whose_first_run_is_not_yet_recorded(cli, spawn, program, launches, monkeypatch):
    """A run that is killed at that moment leaves the same folder."""
    words = ("params.n=range(4)", "--", program(), "{n}")
    record_run = Store.record_run

    def let_the_other_shard_in(store, run):
        if not store.run_file(run.run_id).exists():
            assert list(store.plans.iterdir())
            other_shard = spawn("run", "shard=1/2", *words)
            _, messages = other_shard.communicate()
            assert other_shard.returncode == 0, messages
        record_run(store, run)

    monkeypatch.setattr(Store, "record_run", let_the_other_shard_in)
    cli("run", "shard=0/2", *words)
    assert sorted(launches()) == list("0123")
    assert cli("status", "outputs/app", "--format", "json").json()["done"] == 4


def test_a_store_that_appears_while_its_folder_is_listed_is_not_taken_for_someone_elses(here, monkeypatch):
    other_shards_store = Store(here / "out")
    glob = Path.glob

    def glob_after_the_other_shard_writes(folder, pattern, **options):
        other_shards_store.write_text(other_shards_store.plans / "first", "")
        return glob(folder, pattern, **options)

    monkeypatch.setattr(Path, "glob", glob_after_the_other_shard_writes)
    assert Store(here / "out").layout_for({"n": [1, 2]}).parameters == {"n": "int"}


def test_only_a_store_that_has_a_run_is_suggested(cli, program):
    cli("run", "--out", "stores/used", "--", program())
    unused = Store("stores/unused")
    unused.write_text(unused.plans / "first", "")
    message = cli("show", "stores", code=2).err
    assert "stores/used?" in message
    assert "unused" not in message


def test_sigquit_ends_the_children(spawn, waiting):
    run = spawn("run", *waiting, preexec_fn=lambda: signal.signal(signal.SIGQUIT, signal.SIG_DFL))
    wait_until(lambda: Path("pid").exists() and Path("pid").read_text(), "a launch")
    run.send_signal(signal.SIGQUIT)
    assert run.wait() == 130
    assert not is_alive("pid")


def test_waiting_for_a_background_child_is_not_in_the_wall_time(cli, program, monkeypatch):
    monkeypatch.setattr(launcher, "_LINGER_SECONDS", 60)
    app = program("(while kill -0 $$; do sleep 0.1; done 2>/dev/null; sleep 3; echo late=1) &")
    (row,) = cli("run", "capture.late=late=(.)", "--format", "json", "--", app).json()
    assert row["late"] == 1
    assert row["duration"] < 3


@pytest.mark.parametrize("damage", ["cut", "deleted", "no folder"])
def test_intact_results_open_and_resume_whatever_became_of_the_records(cli, program, launches, damage):
    words = "run", "params.n=1,2", "params.how=a,b", "params.x=0.5", "--", program(), "{n}", "{how}", "{x}"
    cli(*words)
    before = sweeper.table("outputs/app")
    (record,) = Path("outputs/app/runs").iterdir()
    if damage == "cut":
        record.write_text(record.read_text()[:50])
        assert "is damaged" in cli("show", "outputs/app").err
    elif damage == "deleted":
        record.unlink()
    else:
        shutil.rmtree(record.parent)
    assert sweeper.table("outputs/app").equals(before)
    launches()
    cli(*words)
    assert launches() == []
