"""Whatever a release has stored opens whole, and resumes with no launch."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import sweeper
from sweeper.build import sources

FIXTURES = Path(__file__).parents[1] / "fixtures"
TOKEN = "hf_not_a_real_token"
AS_LAST_RUN = ("study.yaml", "label=tuesday", r"capture.rate=rate=(\d+)", "--out", "store")
# Format 2 has noted the system's libraries and this shell's variables, which another machine does not share.
ELSEWHERE = "ignore=[/bin,/etc,/lib,/lib64,/usr,sh,'[A-Z]*']"


@pytest.fixture(autouse=True)
def as_when_recorded(monkeypatch):
    """Give the tests the variables that the released stores were made with."""
    monkeypatch.setenv("X", TOKEN)
    for name in ("OMP_NUM_THREADS", "CUDA_MODULE_LOADING"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(params=["study-v1", "study-v2"])
def study(request):
    """Copy a project with its store, as a release of each format left them, into the current folder."""
    shutil.copytree(FIXTURES / request.param, ".", dirs_exist_ok=True)
    return request.param


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_first_releases_store_opens_whole(cli):
    shutil.copytree(FIXTURES / "store-v1", "old")
    assert (len(pd.read_parquet("old/results")), len(sweeper.load("old"))) == (48, 24)
    table = sweeper.table("old")
    assert table[["threads", "label", "status"]].to_numpy().tolist() == [
        [32, "a b", "ok"],
        [64, "a b", "ok"],
        [96, "a b", "failed"],
        [2048, "a b", "invalid"],
    ]
    assert table[["duration", "achieved_occupancy", "error", "rate"]][:2].to_numpy().ravel() == pytest.approx(
        [64e-9, 0.5, 0.25, 5e8, 128e-9, 0.5, 0.25, 5e8]
    )
    assert "4 points: 2 done, 1 failed, 1 invalid, 0 pending" in cli("status", "old").out
    assert [row["ratio"] for row in cli("compare", "old", "--format", "json", code=1).json()] == pytest.approx([2, 2])
    assert cli("report", "old").out


def test_the_first_releases_store_resumes_with_no_launch(cli, machine, program, launches, monkeypatch):
    """Its program was not kept, so this one is given the hash that the store has recorded."""
    recorded = "562276e25926bbb5246957965a8b50436f874017fff790c2c66fd4cabc1b4e22"
    monkeypatch.setattr(sources, "content_hash", lambda path: recorded)
    machine(tools=("ncu",))
    program()
    shutil.copytree(FIXTURES / "store-v1", "old")
    before = sweeper.table("old")
    for _ in range(2):
        messages = cli("run", "old/campaign.yaml", "root=..", "--out", "old", code=1).err
        assert "4 points: 2 done, 1 failed, 1 invalid, 0 pending" in messages
    assert launches() == []
    assert sweeper.table("old").equals(before)


def test_a_store_with_labels_a_merge_and_side_tables_opens_whole_and_is_not_rewritten(cli, study):
    before = contents("store")
    table = sweeper.table("store")
    assert table["status"].tolist() == ["ok", "ok", "ok", "failed"]
    assert table[["n", "twice", "duration", "repeats", "rate", "achieved_occupancy"]][:3].to_numpy().tolist() == [
        pytest.approx([n, 2 * n, n * 3e-6, 2, 12 / n, 0.5]) for n in (1, 2, 3)
    ]
    assert "4 points: 3 done, 1 failed, 0 pending" in cli("status", "store").out
    history = sweeper.history("store")
    assert len(history) == 3
    for series in history:
        assert [run["label"] for run in series["runs"]] == ["monday", "tuesday"]
    compared = cli("compare", "store@monday", "store@tuesday", "--format", "json", code=1).json()
    assert [row["ratio"] for row in compared] == pytest.approx([3, 3, 3])
    assert "rate=6" in sweeper.output("store", "n=2")
    assert sweeper.calls("store", "n=2")["duration"].tolist() == pytest.approx([6e-6] * 4)
    assert contents("store") == before


def test_a_released_store_resumes_with_no_launch_and_then_notices_an_edit(cli, study, machine):
    calls = machine(tools=("ncu", "nsys"))
    overrides = [ELSEWHERE] if study == "study-v2" else []
    words = ("run", *overrides, *AS_LAST_RUN)
    before = sweeper.table("store")
    for _ in range(2):
        assert "4 points: 3 done, 1 failed, 0 pending" in cli(*words, code=1).err
    assert calls() == []
    assert sweeper.table("store").equals(before)
    Path("scale").write_text("5000\n")
    assert "scale has changed" in cli(*words, code=1).err
    assert sweeper.table("store")["duration"][:3].tolist() == pytest.approx([5e-6, 10e-6, 15e-6])


def test_a_released_store_can_be_merged_and_edited(cli, study):
    before = sweeper.table("store")
    sweeper.merge("store", out="joined")
    sweeper.edit("joined", rename={"n": "size"})
    assert sweeper.table("joined").equals(before.rename(columns={"n": "size"}))
    assert "4 points: 3 done, 1 failed, 0 pending" in cli("status", "joined").out


def test_a_released_stores_report_hides_the_values_of_env(cli, study):
    sweeper.merge("store", out="joined")
    for store in ("store", "joined"):
        cli("report", store)
        page = Path(store, "report.html").read_text()
        assert "no access with" in page
        assert TOKEN not in page
