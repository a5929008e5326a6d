"""A replacement of a store's files that is killed at any moment leaves the old store or the new one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sweeper.errors import SweeperError
from sweeper.store import replacement, results
from sweeper.store.folder import Store

OLD_RESULTS = {"results/n=1/part-a.parquet": "old 1", "results/n=2/part-b.parquet": "old 2"}
NEW_RESULTS = {"results/m=1/part-c.parquet": "new 1", "results/m=2/part-d.parquet": "new 2"}
UNTOUCHED = {"runs/kept.json": "kept", "logs/launch/output.txt": "printed"}
OLD_RECORDS = {"runs/edited.json": "old", "runs/dropped.json": "dropped", "dropped/drop/rows.parquet": "rows"}
NEW_RECORDS = {"runs/edited.json": "new", "plans/plan.parquet": "plan"}
REMOVED = ["runs/dropped.json", "dropped/drop"]

OLD_STORE = OLD_RESULTS | OLD_RECORDS | UNTOUCHED
NEW_STORE = NEW_RESULTS | NEW_RECORDS | UNTOUCHED

# This script copies a store once for each change to the file system that an action makes. It starts the action on that
# copy in a child, and kills the child just before that change. The last copy is the one where the action ran through.
KILLER = """
import itertools, os, shutil, signal, sys
from pathlib import Path
import filelock
from sweeper.store import replacement, results
from sweeper.store.folder import Store

original, copies, action, *removed = sys.argv[1:]

def replace(store):
    with replacement.staging(store, [store / name for name in removed]) as staged:
        shutil.copytree("new", staged, dirs_exist_ok=True)

def kill_before(fatal_change):
    changes = itertools.count()
    def hook(event, _):
        if event in ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir") and next(changes) == fatal_change:
            os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)

for change in itertools.count():
    store = Path(shutil.copytree(original, f"{copies}/{change:03}"))
    child = os.fork()
    if not child:
        kill_before(change)
        {"replace": replace, "finish": replacement.finish}[action](store)
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    if not os.WIFSIGNALED(status):
        sys.exit(os.WEXITSTATUS(status))
"""


def write_files(folder, texts):
    for name, text in texts.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def visible_files(store):
    """Return the text of each of a store's files, outside the folders whose names start with a dot."""
    names = [str(path.relative_to(store)) for path in Path(store).rglob("*") if path.is_file()]
    return {name: Path(store, name).read_text() for name in names if not name.startswith(".")}


def killed_at_each_step(original, action):
    copies = Path(f"killed-{action}")
    subprocess.run([sys.executable, "-c", KILLER, original, copies, action, *REMOVED], check=True)
    return sorted(copies.iterdir())


def test_a_kill_at_any_moment_leaves_the_old_store_or_the_new_one():
    write_files("old", OLD_STORE)
    write_files("new", NEW_RESULTS | NEW_RECORDS)
    stores = killed_at_each_step("old", "replace")
    assert any(not (store / "results").exists() for store in stores), "no kill fell between the two renames"

    for store in stores:
        replacement.finish(store)
        assert not (store / ".decided").exists()
    outcomes = [visible_files(store) for store in stores]
    undecided = outcomes.index(NEW_STORE)
    assert undecided > 0
    assert outcomes == [OLD_STORE] * undecided + [NEW_STORE] * (len(stores) - undecided)

    # What a killed replacement had staged is no part of the next one.
    with replacement.staging(stores[undecided - 1]) as staged:
        write_files(staged, NEW_RESULTS)
    assert visible_files(stores[undecided - 1]) == NEW_RESULTS | OLD_RECORDS | UNTOUCHED


def left_by_an_earlier_release(moment):
    """Return a store as the releases that swapped results/ in one step left it, when killed at some moment."""
    store = Path("left")
    decided = store / ".decided"
    write_files(store, OLD_STORE)
    write_files(decided, NEW_RESULTS | NEW_RECORDS)
    (decided / ".steps.json").write_text(json.dumps({"sign": "results/m=2/part-d.parquet", "removed": REMOVED}))
    if moment != "before the swap":
        (store / "results").rename(decided / ".old")
    if moment in ("after two renames", "after the swap"):
        (decided / "results").rename(store / "results")
    if moment == "after the swap":
        (decided / ".old").rename(decided / "results")
    return store


@pytest.mark.parametrize("moment", ["before the swap", "after the swap", "between two renames", "after two renames"])
def test_an_earlier_releases_journal_is_carried_out_even_if_that_is_killed_too(moment):
    stores = killed_at_each_step(left_by_an_earlier_release(moment), "finish")
    assert len(stores) > 5
    for store in stores:
        replacement.finish(store)
        assert visible_files(store) == NEW_STORE
        assert not (store / ".decided").exists()


def test_results_that_arrive_meanwhile_are_kept_and_nothing_is_replaced():
    write_files("store", OLD_STORE)
    write_files("new", NEW_RESULTS | NEW_RECORDS)
    arrived = {"results/n=3/part-e.parquet": "arrived"}
    with pytest.raises(SweeperError, match="nothing was changed"), replacement.staging(Path("store")) as staged:
        shutil.copytree("new", staged, dirs_exist_ok=True)
        write_files("store", arrived)
    assert visible_files("store") == OLD_STORE | arrived


def test_a_reader_that_arrives_between_the_two_renames_still_gets_every_row(cli):
    cli("run", "params.n=1,2,3", "--out", "o", "--", "echo", "{n}")
    store = Store.open("o")
    layout = store.layout
    sign = next(Path("o/results").rglob("*.parquet")).relative_to("o")
    write_files("o/.decided", {".steps.json": json.dumps({"sign": str(sign), "removed": []})})
    Path("o/results").rename("o/.decided/results")

    assert len(results.read(store, layout=layout)) == 3
