"""`history --check --confirm` measures the suspects again, and leaves every other answer as it was.

The programs here read how busy the machine is from the file `load`, which their campaigns ignore.
"""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import sweeper
from tests import slurm

CAMPAIGN = """
command: ./app {n}
params: {n: [1, 2, 3]}
capture: {c: 'c=(.*)'}
objective: c
ignore: load
"""
BODY = """load=$(sed -n "s/^$1=//p" load)
[ "$load" = crash ] && exit 3
echo "c=${load:-100}"; echo "KERNEL k ${load:-100}000"
"""


def set_load(**cost_by_point):
    Path("load").write_text("".join(f"{point[1:]}={cost}\n" for point, cost in cost_by_point.items()))


@pytest.fixture
def night(cli, program, launches):
    """Give a function that runs the campaign under a label, with some points at other costs than 100."""
    program(BODY)
    Path("bench.yaml").write_text(CAMPAIGN)

    def run(label, *words, out="o", code=0, **cost_by_point):
        set_load(**cost_by_point)
        cli("run", "bench.yaml", f"label={label}", *words, "--out", out, code=code)
        launches()

    return run


@pytest.fixture
def steady(night):
    for label in "abc":
        night(label)


def confirm(cli, *words, code=0):
    return cli("history", *(words or ["o"]), "--check", "--confirm", code=code)


def values(store="o"):
    return {one["n"]: [(run["value"], run["again"]) for run in one["runs"]] for one in sweeper.history(store)}


def test_nothing_is_launched_or_stored_without_a_suspect(cli, steady, night, launches):
    night("d", n1=50)
    files = sorted(Path("o").rglob("*"))
    assert "nothing was launched" in confirm(cli).err
    assert launches() == []
    assert sorted(Path("o").rglob("*")) == files
    assert "Add --check" in cli("history", "o", "--confirm", code=2).err


def test_a_spike_passes_and_every_other_answer_stays(cli, steady, night, launches):
    night("d", n2=130)
    cli("history", "o", "--check", code=1)
    table = sweeper.table("o")
    comparison = cli("compare", "o", "--format", "json").out
    campaign = Path("o/campaign.yaml").read_text()

    set_load()
    told = confirm(cli).out
    assert launches() == ["2"]
    assert "same: n=2: it is 1.3 times" in told
    assert "it gave 130, and 100 when measured again" in told
    assert "0 worse, 0 better, 3 same" in cli("history", "o", "--check", "--label", "d").out
    assert values()[2] == [(100, None)] * 3 + [(130, 100)]
    assert values()[1] == [(100, None)] * 4

    assert sweeper.table("o").equals(table)
    assert cli("compare", "o", "--format", "json").out == comparison
    assert Path("o/campaign.yaml").read_text() == campaign
    cli("run", "bench.yaml", "label=d", "--out", "o")
    assert launches() == []
    assert sweeper.table("o")["c"].tolist() == [100, 130, 100]
    cli("history", "o", "--check")

    night("e")
    assert values()[2][3:] == [(130, 100), (100, None)]


def test_a_slowdown_that_recurs_fails_however_often_it_is_asked(cli, steady, night, launches):
    night("d", n1=130, n3=140)
    set_load(n3=141)
    assert "it gave 140, and 141 when measured again, so the slowdown recurred" in confirm(cli, code=1).out
    assert sorted(launches()) == ["1", "3"]

    set_load()
    junit = confirm(cli, "o", "--format", "junit", code=1).out
    assert launches() == []
    assert [case.get("name") for case in ElementTree.fromstring(junit).findall(".//failure/..")] == ["n=3"]
    cli("history", "o", "--check", code=1)


def test_a_run_that_the_check_alone_leaves_undecided_is_decided(cli, night):
    for label, cost in enumerate((100, 101, 150, 100, 99, 100, 101, 100, 120)):
        night(label, "params.n=1", n1=cost)
    assert "1 undecided" in cli("history", "o", "--check").out
    assert [one["verdict"] for one in sweeper.history("o", confirm=True)] == ["worse"]


@pytest.mark.parametrize(
    ("first", "second", "code", "words"),
    [
        ("crash", 100, 0, "1 point (n=2) failed in the latest run, and worked when measured again"),
        ("crash", 200, 1, "worse: n=2: it is 2 times"),
        ("crash", "crash", 1, "1 point that no longer worked"),
        (130, "crash", 1, "failed: n=2, when it was measured again"),
    ],
)
def test_a_failure_is_a_suspect_too(cli, steady, night, launches, first, second, code, words):
    night("d", n2=first, code=int(first == "crash"))
    set_load(n2=second)
    assert words in confirm(cli, code=code).out
    assert launches() == ["2"]
    set_load()
    assert words in confirm(cli, code=code).out
    assert launches() == []


def test_a_retry_takes_the_place_of_a_confirmed_failure(cli, steady, night):
    night("d", n2="crash", code=1)
    confirm(cli, code=1)
    night("d", "retry=true")
    cli("history", "o", "--check")


def test_the_overrides_of_each_invocation_are_repeated(cli, steady, night, launches, monkeypatch, tmp_path):
    night("d", "params.n=1", "repeats=2", "command=./app {n} '$x' {size}", "derive.size=n * 2", n1=130)
    night("d", "params.n=2,3", "timeout=1e2", n3=130)
    Path("bench.yaml").write_text("command: other")
    folder = Path.cwd()
    monkeypatch.chdir(tmp_path)
    confirm(cli, folder / "o", code=1)
    assert sorted(launches()) == ["1 $x 2", "1 $x 2", "3"]


def test_values_reach_the_program_as_they_were_typed(cli, night, program, launches):
    program("echo c=$(cat load)")
    for label, cost in enumerate((100, 100, 100, 130)):
        launches()
        Path("load").write_text(str(cost))
        cli("run", "bench.yaml", f"label={label}", "params.n=1e6,010,1.50,true", "env.SIZE=1.0", "--out", "o")
    first = sorted(launches())
    confirm(cli, code=1)
    assert sorted(launches()) == first
    assert len(first) == 4


def test_a_hidden_value_is_taken_from_the_environment_again(cli, night, launches, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "a-secret-value")
    for label in "abcd":
        night(label, "env.MY_TOKEN=${oc.env:MY_TOKEN}", n1=130 if label == "d" else 100)
    monkeypatch.setenv("MY_TOKEN", "another-value")
    confirm(cli, code=2)
    monkeypatch.setenv("MY_TOKEN", "a-secret-value")
    confirm(cli, code=1)
    assert launches() == ["1"]
    assert not any(b"a-secret-value" in path.read_bytes() for path in Path("o").rglob("*") if path.is_file())


def test_a_hidden_value_in_the_campaigns_file_is_read_from_there(cli, night, launches):
    campaign = Path("bench.yaml")
    campaign.write_text(CAMPAIGN + "env: {MY_TOKEN: a-secret-value}")
    for label in "abcd":
        night(label, n1=130 if label == "d" else 100)
    campaign.write_text(CAMPAIGN + "env: {MY_TOKEN: another-value}")
    assert "Set the variable MY_TOKEN" in confirm(cli, code=2).err
    campaign.write_text(CAMPAIGN + "env: {MY_TOKEN: a-secret-value}")
    confirm(cli, code=1)
    assert launches() == ["1"]
    assert not any(b"a-secret-value" in path.read_bytes() for path in Path("o").rglob("*") if path.is_file())


def test_spikes_that_were_refuted_make_no_step(cli, steady, night):
    for label in "de":
        night(label, n2=200)
        set_load()
        told = confirm(cli).out
    assert "so that was a spike" in told
    assert "got worse" not in told
    assert [series["changes"] for series in sweeper.history("o")] == [[], [], []]


def test_a_changed_program_is_refused_and_nothing_is_stored(cli, steady, night, program, launches):
    night("d", n2=130)
    runs = sorted(Path("o/runs").iterdir())
    program("echo c=100")
    assert "since n=2 was measured, app has changed" in confirm(cli, code=2).err
    Path("app").unlink()
    assert "--confirm cannot measure" in confirm(cli, code=2).err
    assert launches() == []
    assert sorted(Path("o/runs").iterdir()) == runs
    program(BODY)
    confirm(cli, code=1)


def test_another_gpu_is_refused(cli, night, machine):
    machine([{"name": "A", "cc": [8, 0]}], tools=())
    for label in "abcd":
        night(label, "profiler=none", n1=130 if label == "d" else 100)
    machine([{"name": "B", "cc": [8, 0]}], tools=())
    assert "n=1 ran on A" in confirm(cli, code=2).err


def test_an_import_is_refused_if_it_has_a_suspect(cli, imported):
    for label in "abc":
        imported({1: {"k": 100}}, label=label)
    confirm(cli)
    imported({1: {"k": 200}}, label="d")
    assert "it was imported" in confirm(cli, code=2).err


def test_a_label_that_could_not_start_is_not_mended_by_confirming_the_one_before(cli, steady, night, launches):
    night("d", n2=130)
    night("e", "stdin=absent", code=2)
    assert "labelled e could not start" in confirm(cli, code=1).out
    assert launches() == []


def test_a_pull_request_leaves_the_kept_store_alone(cli, steady, night):
    night("pr", out="own", n2=130)
    files = sorted(Path("o").rglob("*"))
    set_load()
    confirm(cli, "o", "own")
    assert sorted(Path("o").rglob("*")) == files
    cli("merge", "own", "--out", "o")
    assert values()[2][-1] == (130, 100)
    cli("history", "o", "--check")


@pytest.mark.parametrize("stores", [("o", "o"), ("zero", "one"), "merged"])
def test_shards_are_confirmed_where_they_are(cli, steady, night, launches, stores):
    folders = ("zero", "one") if stores == "merged" else stores
    for number, folder in enumerate(folders):
        night("d", f"shard={number}/2", out=folder, n1=130, n2=130, n3=130)
    named = list(dict.fromkeys(["o", *folders]))
    if stores == "merged":
        cli("merge", *folders, "--out", "o")
        named = ["o"]
    set_load(n3=130)
    assert "1 worse, 0 better, 2 same" in confirm(cli, *named, code=1).out
    assert sorted(launches()) == ["1", "2", "3"]
    assert [len(one["runs"]) for one in sweeper.history(*named)] == [4, 4, 4]


def test_a_search_and_runs_without_labels_are_confirmed(cli, night, launches):
    search = ("search.budget=2", "search.strategy=random", "--fresh")
    for _ in range(3):
        night("", *search)
    night("", *search, n1=130, n2=130, n3=130)
    set_load()
    confirm(cli)
    assert sorted(launches()) == sorted(map(str, values()))
    assert list(values().values()) == [[(100, None)] * 3 + [(130, 100)]] * 2


def test_a_renamed_kernel_is_confirmed_by_its_points_total(cli, night, machine, program):
    machine()
    profiled = ("objective=duration", "capture=null", "passes=summary", "params.n=1")
    for label in "abc":
        night(label, *profiled)
    program(BODY.replace("KERNEL k", "KERNEL renamed"))
    night("d", *profiled, n1=200)
    set_load()
    assert "it gave 200 us, and 100 us when measured again" in confirm(cli).out


def test_a_decimal_comma_is_read_as_the_run_read_it(cli, night):
    for label in "abc":
        night(label, n1="0,900", n2="0,900", n3="0,900")
    night("d", n1="0,900", n2="1,500", n3="0,900")
    confirm(cli, code=1)
    assert values()[2][-1] == (1.5, 1.5)


def test_a_confirmation_that_was_cut_short_is_made_again(cli, steady, night, launches):
    night("d", n2=130)
    set_load()
    confirm(cli)
    record_file = max(Path("o/runs").iterdir())
    record = json.loads(record_file.read_text())
    record["least_repeats"] = record["ways"][0]["passes"][-1]["repeats"] = 2  # as if a second repeat had been due
    record_file.write_text(json.dumps(record))
    launches()
    cli("history", "o", "--check", code=1)
    confirm(cli)
    assert launches() == ["2"]


def test_an_edit_keeps_a_confirmation_with_its_point(cli, steady, night):
    night("d", n2=130)
    set_load()
    confirm(cli)
    sweeper.edit("o", rename={"n": "size"})
    assert "same: size=2" in cli("history", "o", "--check").out
    sweeper.edit("o", drop_run="d")
    assert [len(one["runs"]) for one in sweeper.history("o")] == [3, 3, 3]


@pytest.mark.slow
def test_a_clusters_run_is_confirmed_by_a_job_that_is_waited_for(cli, steady, night, launches, real, monkeypatch):
    real("slurmctld")
    with slurm.running() as conf:
        monkeypatch.setenv("SLURM_CONF", conf)
        night("d", "executor=slurm", n2=130, n3=130)
        night("d", "executor=slurm", "executor.wait=false")
        tasks_before = len(list(Path("o/nodes").iterdir()))
        set_load(n3=130)
        assert "1 worse, 0 better, 2 same" in confirm(cli, code=1).out
    assert sorted(launches()) == ["2", "3"]
    assert len(list(Path("o/nodes").iterdir())) > tasks_before


def test_a_python_script_is_confirmed_although_the_check_writes_beside_it(cli):
    Path("bench.py").write_text("import json; print(json.load(open('load')))")
    words = ("capture.c=(.+)", "objective=c", "ignore=load", "--out", "o", "--", sys.executable, "bench.py")
    for label, cost in enumerate((100, 100, 100, 130)):
        Path("load").write_text(str(cost))
        cli("run", f"label={label}", *words)
    Path("history.xml").touch()
    Path("load").write_text("100")
    confirm(cli)


def test_a_program_that_cannot_be_observed_is_not_taken_to_have_read_its_campaign(cli, night, real):
    Path("main.cpp").write_text(
        '#include <cstdio>\nint main() { int c; fscanf(fopen("load", "r"), "%d", &c); printf("c=%d", c); }'
    )
    subprocess.run([real("c++"), "-static", "-w", "main.cpp", "-o", "app"], check=True)
    for label, cost in enumerate((100, 100, 100, 130)):
        Path("load").write_text(str(cost))
        cli("run", "bench.yaml", "name=other", f"label={label}", "--out", "o")
    assert "130 when measured again" in confirm(cli, code=1).out
