"""The hosts' results count in home's store as each host has decided, and are never mixed up."""

import json
import shutil
import subprocess
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest
import yaml

import sweeper
from sweeper.config.loading import load_campaign
from sweeper.hosts.gathering import Standing, own_point_ids
from sweeper.hosts.shipping.shipment import pack
from sweeper.store import folder
from sweeper.store.counted_rows import open_current
from sweeper.store.folder import Store
from sweeper.store.status import completion_of
from tests.hosts.stand_in_hosts import Hosts, shown, write_study

ON_A = {(1, "cpu at a"): 10, (2, "cpu at a"): 20}
ON_B = {(1, "cpu at b"): 99, (2, "cpu at b"): 98}


@pytest.fixture
def hosts(program, tmp_path, monkeypatch):
    write_study(program)
    return Hosts(tmp_path / "hosts", monkeypatch)


def counts(cli, store="out"):
    status = cli("status", store, "--format", "json").json()
    return {name: status[name] for name in ("done", "failed", "pending") if status[name]}


def values_in_history():
    return {(one["n"], one["device"]): [run["value"] for run in one["runs"]] for one in sweeper.history("out")}


def files_under(*names):
    paths = [path for name in names for path in Path("out", name).rglob("*") if path.is_file()]
    return {path: path.stat().st_mtime_ns for path in paths}


def test_a_store_opens_before_any_host_has_answered_and_has_the_campaign_but_no_secret(
    cli, hosts, program, monkeypatch
):
    monkeypatch.setenv("API_TOKEN", "hunter2-hunter2")
    write_study(program, "env: {API_TOKEN: '${oc.env:API_TOKEN}'}")
    hosts.run(["a", "b"], silent=["a", "b"])
    assert counts(cli) == {"pending": 2}
    assert "No answer has come from a and b" in cli("status", "out").out
    cli("report", "out")
    campaign = yaml.safe_load(Path("out/campaign.yaml").read_text())
    assert campaign["hosts"] == ["a", "b"]
    assert campaign["root"] == str(Path.cwd())
    assert "hunter2" not in json.dumps(hosts.order)
    assert not [path for path in files_under("") if b"hunter2" in path.read_bytes()]


def test_a_point_is_done_only_when_every_host_has_it_and_a_failure_names_its_host(cli, hosts, monkeypatch):
    monkeypatch.setenv("SWEEPER_FAILS", "b2")
    hosts.run(["a", "b"], silent=["b"])
    assert counts(cli) == {"pending": 2}
    assert "No answer has come from b" in cli("best", "out").err
    cli("merge", "out", "--out", "merged")
    assert counts(cli, "merged") == {"pending": 2}

    hosts.measure("b")
    hosts.gather()
    cli("merge", "out", "--out", "merged")
    for store in ("out", "merged"):
        assert counts(cli, store) == {"done": 1, "failed": 1}
        assert shown(store) == ({**ON_A, (1, "cpu at b"): 99}, set())
        words = cli("status", store).out
        assert "failed at n=2: on b: the program exited with 3 (log:" in words
        assert "No answer" not in words
        assert "differ" not in words
    assert "n=2 on cpu at b" in Path(cli("report", "out").out.strip()).read_text()


@pytest.mark.slow
def test_hosts_with_one_model_are_told_apart_and_one_with_another_keeps_its_plain_model(cli, hosts, machine):
    hosts.prepare = dict.fromkeys(["a", "me@b"], machine) | {"c": lambda: machine([{"name": "Other", "cc": [8, 0]}])}
    hosts.run(["me@b", "a", "c"], "passes=summary")
    table = sweeper.table("out")
    assert table["device"].tolist() == ["Card at me@b", "Card at a", "Other"] * 2
    assert table["duration"].tolist() == pytest.approx([99e-9, 10e-9, 99e-9, 98e-9, 20e-9, 98e-9])
    assert counts(cli) == {"done": 2}
    assert set(pd.read_parquet("out/results")["device"]) == {"Card", "Other"}
    winners = cli("best", "out", "--format", "json").json()
    assert [(winner["device"], winner["n"]) for winner in winners] == [
        ("Card at me@b", 2),
        ("Card at a", 1),
        ("Other", 2),
    ]
    assert "Card at" not in cli("best", "out", "--format", "header").out  # CUDA gives only the model
    assert "9.9000" in cli("compare", "out@a", "out@me@b").out


@pytest.mark.slow
def test_only_the_rows_of_a_host_with_no_gpu_are_said_to_be_wall_times(cli, hosts, machine):
    hosts.prepare = {"b": machine}
    hosts.run(["a", "b"])
    assert "Those on cpu were timed on the host" in cli("best", "out").err


@pytest.mark.slow
def test_hosts_of_different_days_add_up_until_the_campaign_changes(cli, hosts, monkeypatch):
    monkeypatch.setenv("SWEEPER_FAILS", "a3")
    hosts.run(["a"], "params.n=1,2,3")
    hosts.run(["b"])
    assert shown() == (ON_A | ON_B, set())
    assert counts(cli) == {"done": 2}
    assert values_in_history() == {place: [time] for place, time in (ON_A | ON_B).items()}

    hosts.run(["b"], "where=[n>1]")
    assert shown()[0] == {(2, "cpu at b"): 98}
    hosts.run(["b"], others=Standing.STALE)
    assert shown() == (ON_B, {*ON_A, (3, "cpu at a")})
    assert "The results from a are stale" in cli("show", "out").out
    assert "9.9000" in cli("compare", "out@a", "out@b").out


@pytest.mark.slow
@pytest.mark.slow
def test_an_absent_host_is_stale_only_while_a_page_that_it_has_read_differs(hosts, program):
    program('echo "t: $(($1 * $(cat corpus.md)))"')
    Path("corpus.md").write_text("10")
    hosts.run(["a", "b"])
    Path("README.md").write_text("No launch reads this.")
    hosts.run(["b"])
    assert shown()[0].items() >= ON_A.items()

    Path("corpus.md").write_text("7")
    hosts.run(["b"])
    assert shown() == ({(1, "cpu at b"): 7, (2, "cpu at b"): 14}, set(ON_A))
    Path("corpus.md").unlink()
    hosts.run(["b"], silent=["b"])
    assert not shown()[0]
    Path("corpus.md").write_text("10")
    hosts.run(["b"])
    assert shown()[0].items() >= ON_A.items()


def test_a_table_from_show_is_no_change_until_it_is_edited(cli, hosts):
    def digest():
        return pack(load_campaign("study.yaml"), Store("out")).digest

    hosts.run(["a"])
    before = digest()
    cli("show", "out", "--output", "table.csv")
    assert digest() == before
    Path("table.csv").write_text("n\n")
    assert digest() != before


def test_the_log_of_a_failed_build_comes_home(cli, hosts):
    Path("build.sh").write_text("echo the first line; echo error: the last; exit 1")
    Path("study.yaml").write_text("build: sh build.sh {binary}\ncommand: '{binary}'\nprofiler: none\n")
    hosts.run(["a"])
    shutil.rmtree(hosts.store_of("a").path)
    message = cli("status", "out", "--format", "json").json()["problems"][0]["message"]
    assert "the first line" in Path(message.partition(" (see ")[2].removesuffix(")")).read_text()
    cli("report", "out")
    assert "the first line" in Path("out/report.html").read_text()


def test_a_host_that_is_asked_and_silent_is_pending_although_its_earlier_results_count(cli, hosts):
    hosts.run(["a", "b"], "label=night")
    cli("history", "out", "--check")
    hosts.run(["a", "b"], "label=night", silent=["b"])
    assert shown() == (ON_A | ON_B, set())
    assert counts(cli) == {"pending": 2}
    assert "results have yet to come from b" in cli("history", "out", "--check", code=1).out


def test_shards_on_different_hosts_add_up(cli, hosts):
    hosts.run(["a"], "params.n=1,2,3,4,5,6", "shard=0/2")
    first = len(hosts.launches("a"))
    assert 0 < first < 6
    assert counts(cli) == {"done": first, "pending": 6 - first}
    hosts.run(["b"], "params.n=1,2,3,4,5,6", "shard=1/2", silent=["b"])
    current = open_current(Store("out"))
    assert completion_of(current, own_point_ids(current)).pending == 6 - first

    hosts.measure("b", "params.n=1,2,3,4,5,6", "shard=1/2")
    hosts.gather()
    assert counts(cli) == {"done": 6}
    current = open_current(Store("out"))
    own = completion_of(current, own_point_ids(current))
    assert own.points == own.done == 6 - first


@pytest.mark.slow
def test_each_host_makes_its_own_search(cli, hosts):
    words = ("params.n=1,2,3,4,5,6,7,8,9", "search.budget=3")
    hosts.run(["a", "b"], *words, silent=["b"])
    assert counts(cli) == {"done": 3, "pending": 3}
    hosts.measure("b", *words, "search.seed=5")
    hosts.gather()
    times, _ = shown()
    assert len(times) == 6
    assert counts(cli) == {"done": len({n for n, _ in times})}


def test_gathering_again_writes_nothing_and_a_rerun_only_its_records(hosts):
    hosts.run(["a", "b"])
    before = files_under("")
    hosts.gather()
    assert files_under("") == before
    assert len(list(Path("out/runs").iterdir())) == 3

    rows_before = files_under("results", "details")
    hosts.run(["a", "b"])
    assert files_under("results", "details") == rows_before
    plans = files_under("plans").keys()
    hosts.run(["a", "b"])
    assert files_under("plans").keys() == plans
    assert values_in_history() == {place: [time] for place, time in (ON_A | ON_B).items()}


def test_local_results_and_hosts_results_never_stand_for_each_other(cli, hosts, launches):
    cli("run", "study.yaml", "params.n=1,3", "--out", "out")
    hosts.run(["a"])
    assert shown() == ({(1, "cpu"): 10, (2, "cpu"): 20}, {(3, "cpu")})
    assert "from this machine are stale until a run without `hosts`" in cli("status", "out").out

    launches()
    cli("run", "study.yaml", "--out", "out")
    assert launches() == ["2"]
    local = shown()
    assert local[0][1, "cpu"] == 99
    hosts.gather()  # as `status` does
    assert shown() == local
    assert "hosts" not in yaml.safe_load(Path("out/campaign.yaml").read_text())


@pytest.mark.slow
def test_a_wiped_host_loses_nothing_at_home(hosts):
    hosts.run(["a"])
    shutil.rmtree(hosts.store_of("a").path)
    hosts.run(["a"], "params.n=2,3")
    assert shown() == ({(2, "cpu"): 20, (3, "cpu"): 30}, {(1, "cpu")})
    assert values_in_history() == {(1, "cpu"): [10], (2, "cpu"): [20, 20], (3, "cpu"): [30]}


@pytest.mark.slow
def test_the_gate_judges_each_host_by_its_own_past_whatever_its_clock_says(cli, hosts, monkeypatch):
    def set_clock(hours):
        class Clock(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(tz) + timedelta(hours=hours)

        monkeypatch.setattr(folder, "datetime", Clock)

    def night(label, slow="1"):
        set_clock(0)
        hosts.ask(["a", "b"], f"label={label}", others=Standing.STALE)
        for host, hours in (("a", 7), ("b", -7)):
            set_clock(hours)
            monkeypatch.setenv("SLOW", slow if host == "b" else "1")
            hosts.measure(host, f"label={label}")
            set_clock(0)
            hosts.gather()

    monkeypatch.setenv("SWEEPER_FAILS", "b2")  # which has never worked there
    for label in ("one", "two", "three"):
        night(label)
    assert "3 same" in cli("history", "out", "--check").out
    night("four", slow="2")
    words = cli("history", "out", "--check", code=1).out
    assert "The latest run, four: 1 worse, 0 better, 2 same" in words
    assert "worse: n=1 on cpu at b" in words
    runs = [line.split()[1:3] for line in words.splitlines()[4:8]]
    assert runs == [["one", "b"], ["one", "a"], ["two", "b"], ["two", "a"]]
    assert "1 app cpu at b 99 198" in " ".join(cli("compare", "out@previous", "out").out.split())

    cli("edit", "out", "--drop-run", "four", "--yes")
    hosts.gather()
    assert "The latest run, three" in cli("history", "out", "--check").out


@pytest.mark.slow
def test_what_a_host_adds_comes_home(cli, hosts, machine, monkeypatch):
    machine()
    hosts.run(["a", "b"], "passes=summary")
    before = set(sweeper.load("out")["metric"])
    cli("explain", hosts.store_of("a").path, "n=1", "--measure")
    hosts.gather()
    rows = sweeper.load("out")
    added = rows[~rows["metric"].isin(before)]
    assert set(zip(added["n"], added["device"], strict=True)) == {(1, "Card at a")}
    assert counts(cli) == {"done": 2}


@pytest.mark.slow
def test_only_differences_that_do_not_follow_from_the_machines_are_named(cli, hosts, program, tmp_path, monkeypatch):
    data = tmp_path / "input.txt"
    tool = tmp_path / "bin" / "tool"
    tool.parent.mkdir()
    program(f'cat "{data}" "{tool}" > /dev/null; echo "t: 1"; echo $HOME')

    def prepare(host, threads):
        tool.write_text(host)
        data.write_text(threads)
        monkeypatch.setenv("HOME", str(tmp_path / host))
        monkeypatch.setenv("LD_LIBRARY_PATH", f"/{host}/lib")
        monkeypatch.setenv("OMP_NUM_THREADS", threads)

    hosts.prepare = {"a": lambda: prepare("a", "1"), "b": lambda: prepare("b", "1"), "c": lambda: prepare("c", "8")}
    hosts.run(["a", "b"])
    assert cli("status", "out", "--format", "json").json()["differences"] == []
    hosts.run(["c"])
    assert cli("status", "out", "--format", "json").json()["differences"] == [str(data), "OMP_NUM_THREADS"]


def test_a_damaged_mirror_leaves_its_host_pending_and_stops_no_other(cli, hosts, caplog):
    hosts.ask(["a", "b"])
    hosts.measure("a")
    hosts.measure("b")
    next(hosts.store_of("a").results.rglob("*.parquet")).write_text("cut short")
    hosts.gather()
    assert shown()[0] == {(1, "cpu"): 99, (2, "cpu"): 98}
    assert "Points are pending on a." in cli("status", "out").out


@pytest.mark.slow
def test_a_confirmation_on_one_host_clears_only_that_hosts_suspects(cli, hosts, monkeypatch):
    for label in ("one", "two", "three"):
        hosts.run(["a", "b"], f"label={label}", others=Standing.STALE)
    monkeypatch.setenv("SWEEPER_NOISE", "50")
    hosts.run(["a", "b"], "label=four", others=Standing.STALE)
    assert "4 worse" in cli("history", "out", "--check", code=1).out
    monkeypatch.delenv("SWEEPER_NOISE")
    monkeypatch.setenv("SWEEPER_TEST_HOST", "a")
    cli("history", hosts.store_of("a").path, "--check", "--confirm")
    hosts.gather()
    words = cli("history", "out", "--check", code=1).out
    assert "2 worse" in words
    assert "worse: n=1 on cpu at b" in words


@pytest.mark.slow
def test_a_build_that_fails_on_one_host_shows_there_and_nowhere_else(cli, hosts, machine, real, monkeypatch):
    source = '__global__ void k(float *p) { *p = N; }\nint main() { printf("KERNEL k %d\\n", N); }\n'
    Path("k.cu").write_text(f"#include <cstdio>\n#if N == BAD\n#error no\n#endif\n{source}")
    build = f"build: {real('nvcc')} -arch={{arch}} -DN={{n}} k.cu -o {{binary}}"
    Path("study.yaml").write_text(f"{build}\ncommand: '{{binary}}'\nparams: {{n: [1, 2]}}\npasses: [static, summary]\n")
    machine()
    hosts.prepare = {"b": lambda: monkeypatch.setenv("NVCC_APPEND_FLAGS", "-DBAD=2")}
    hosts.run(["a", "b"], "repeats=1")
    table = sweeper.table("out")
    assert table["device"].tolist() == ["Card at a", "Card at b"] * 2
    assert table["status"].tolist() == ["ok", "ok", "ok", "failed"]
    assert counts(cli) == {"done": 1, "failed": 1}
    assert cli("status", "out", "--format", "json").json()["differences"] == ["NVCC_APPEND_FLAGS"]


@pytest.mark.slow
def test_a_hosts_run_has_the_commit_of_homes_folder(hosts, real):
    def git(*words):
        identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
        return subprocess.run([real("git"), *identity, *words], check=True, capture_output=True, text=True).stdout

    git("init")
    commits = []
    for label in ("one", "two"):
        git("commit", "--allow-empty", "--message", label)
        commits.append(git("rev-parse", "HEAD").strip())
        hosts.run(["a"], f"label={label}", others=Standing.STALE)
    runs = sweeper.history("out")[0]["runs"]
    assert [(run["host"], run["commit"]) for run in runs] == [("a", commit) for commit in commits]


def test_another_image_is_a_difference_between_hosts_but_a_path_into_their_own_folders_is_none(cli, hosts):
    hosts.ask(["a", "b"])
    for host in ("a", "b"):
        store = hosts.store_of(host)
        hosts.measure(host, f"cwd={store.path.with_name('files')}")
        run = store.runs[-1]
        container = {"image": "cuda:latest", "digest": f"sha256:{host * 64}"}
        store.record_run(replace(run, machine={**run.machine, "container": container}))
    hosts.gather()
    assert cli("status", "out", "--format", "json").json()["differences"] == ["the container's image"]
