"""These tests run campaigns in a host's workspace, from the message and the files that home has sent."""

import importlib
import json
import shutil
import sys
from pathlib import Path

import pytest

from sweeper import api
from sweeper.analysis.table.pivot import table_of
from sweeper.config.loading import load_campaign
from sweeper.errors import SweeperError
from sweeper.hosts.shipping.campaigns import for_host, load_on_host
from sweeper.planning.recorded_campaign import campaign_to_repeat
from sweeper.runner import run_campaign

STUDY = "command: ./app {n}\nparams: {n: [1, 2]}\nprofiler: none\ncapture: {value: '(\\d+)'}\nobjective: value\n"


def values_of(current):
    return sorted(table_of(current).public()["value"])


def launch_ids(current):
    return set(current.live_entries["launch_id"])


def study(*words):
    return load_campaign("study.yaml", words)


def test_the_host_gets_the_same_campaign_without_hosts_and_in_its_own_folder(host, write, caplog):
    write(
        {
            "study.yaml": "command: echo {x} \\${HOME}\npoints: p.csv\nparams: {unused: [1, 2]}",
            "p.csv": "x\n1.10\n007\n",
        }
    )
    campaign = study("hosts=[a,b]", "retry=true", "shard=1/2", "label=night", "executor=slurm", "executor.time=5")
    caplog.clear()
    host.send(campaign=campaign)
    there = load_on_host(json.loads(json.dumps(for_host(campaign, host.shipment))), host.workspace)
    assert (there.hosts, there.root, there.name, there.source) == ((), host.files, "study", "study.yaml")
    assert (there.retry, there.shard, there.label) == (True, (1, 2), "night")
    assert there.executor == campaign.executor
    assert (there.file, there.points_file) == (str(host.files / "study.yaml"), str(host.files / "p.csv"))
    assert there.command.render({"x": there.points[0]["x"]}) == ["echo", "1.10", "${HOME}"]
    assert "unused" not in caplog.text


def test_a_run_on_a_host_records_the_commit_that_home_is_at(host, write, git):
    write({"study.yaml": STUDY, "app": "#!/bin/sh\necho $1\n"})
    git("init")
    git("add", "--all")
    git("-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "--message=First")
    commit = git("rev-parse", "HEAD").stdout.decode().strip()
    assert host.run(study()).run.machine["git"] == {"commit": commit, "dirty": False}


def test_an_error_on_the_host_names_the_users_file(host, write):
    write({"study.yaml": STUDY})
    with pytest.raises(SweeperError, match=r"^study\.yaml: command: the program './app' does not exist"):
        host.run(study())


def test_an_edit_at_home_of_a_file_that_a_launch_reads_measures_again_there(host, write):
    write({"study.yaml": STUDY, "app": "#!/bin/sh\ncat data/$1\n", "data/1": "10", "data/2": "20", "unread": ""})
    first = host.run(study())
    write({"unread": "edited"})
    assert launch_ids(host.run(study())) == launch_ids(first)
    write({"data/2": "30"})
    second = host.run(study())
    assert values_of(second) == [10, 30]
    assert len(launch_ids(second) & launch_ids(first)) == 1
    write({"data/2": "20"})
    assert launch_ids(host.run(study())) == launch_ids(first)


def test_a_file_that_launches_rewrite_does_not_measure_again_and_is_put_back_for_another_program(host, write):
    write({"study.yaml": STUDY, "app": "#!/bin/sh\ncat state\necho 0 > state\n", "state": "7\n"})
    first = host.run(study())
    for _ in range(2):
        assert launch_ids(host.run(study())) == launch_ids(first)
        assert len(host.link.calls) == 1
    host.send(campaign=study(), fresh=True)
    assert (host.files / "state").read_text() == "7\n"

    host.run(study())
    assert (host.files / "state").read_text() == "0\n"
    write({"app": "#!/bin/sh\ncat state\n"})
    assert values_of(host.run(study())) == [7, 7]


def test_a_hidden_value_reaches_the_program_and_no_file(host, write, monkeypatch):
    monkeypatch.setenv("MINE", "from-the-shell")
    write({"study.yaml": STUDY + "env: {HF_TOKEN: spelt-out-here, OTHER: '${oc.env:MINE}'}\ndefaults: [_self_]\n"})
    write({"app": '#!/bin/sh\nprintf %s "$HF_TOKEN$OTHER" | wc -c\n'})
    campaign = study()
    monkeypatch.delenv("MINE")
    assert values_of(host.run(campaign)) == [28, 28]
    assert (host.workspace.store / "campaign.yaml").exists()
    for file in host.workspace.path.rglob("*"):
        if file.is_file():
            assert b"spelt-out-here" not in file.read_bytes(), file
            assert b"from-the-shell" not in file.read_bytes(), file


def test_absolute_paths_into_the_folder_lead_into_the_copy(host, write, monkeypatch, tmp_path, here):
    write({"app": '#!/bin/sh\ncat "$1" "$2" "${3#--in=}" "$DATA/a" - | tr -d "\\n"\n', "data/a": "1"})
    (tmp_path / "alias").symlink_to(here)
    monkeypatch.setenv("PWD", str(tmp_path / "alias"))
    write({tmp_path / "alias2/a": "2"})
    campaign = load_campaign(
        {
            "command": [here / "app", "{file}", tmp_path / "alias2/a", "--in=${oc.env:PWD}/data/a"],
            "params": {"file": [here / "data/a"]},
            "env": {"DATA": "${oc.env:PWD}/data"},
            "stdin": here / "data/a",
            "profiler": "none",
            "capture": {"value": r"(\d+)"},
        }
    )
    there = host.load(campaign)
    shutil.rmtree(here / "data")
    current = run_campaign(there, host.workspace.store).current
    assert values_of(current) == [12111]
    assert there.params == campaign.params  # so its point is the same on every machine


def test_a_path_in_a_value_names_one_point_everywhere_and_leads_into_the_copy_from_any_folder(host, write, here):
    write({"data/a": "4", "data/b": "5", "work/keep": ""})
    described = {
        "command": 'sh -c \'cat "$0" "$1"\' {file} {other}',
        "cwd": "work",
        "params": {"file": [here / "data/a", here / "data/b"]},
        "derive": {"other": "file"},
        "profiler": "none",
        "capture": {"value": r"(\d+)"},
    }
    campaign = load_campaign(described)
    at_home = run_campaign(campaign, "outputs/local").current
    there = host.load(campaign)
    shutil.rmtree(here / "data")
    current = run_campaign(there, host.workspace.store).current
    assert values_of(current) == [44, 55]
    assert set(current.live_entries["point_id"]) == set(at_home.live_entries["point_id"])
    assert values_of(run_campaign(campaign_to_repeat(current.run), host.workspace.store, fresh=True).current) == [
        44,
        55,
    ]


def test_a_path_within_a_line_of_options_stays_one_word(host, write, monkeypatch, tmp_path):
    write({tmp_path / "plain/a": ""})
    monkeypatch.chdir(tmp_path / "plain")
    described = {
        "command": f"cat {tmp_path}/plain/a",
        "container": {"image": "cuda", "args": f"-v {tmp_path}/plain:/work"},
        "profiler_args": {"metrics": f"--section-folder {tmp_path}/plain"},
    }
    there = host.load(load_campaign(described))
    assert there.command.render({}) == ["cat", f"{host.files}/a"]
    assert (there.container.image, there.container.args) == ("cuda", ("-v", f"{host.files}:/work"))
    assert there.profiler_args == {"metrics": ("--section-folder", str(host.files))}


@pytest.mark.parametrize(
    ("file", "root", "expected"), [("a/study.yaml", "..", "a/study.yaml"), ("study.yaml", "a", "")]
)
def test_root_may_be_above_or_below_the_file(host, write, file, root, expected):
    write({file: f"{STUDY}root: {root}\n", Path(file).parent / root / "app": "#!/bin/sh\necho $1\n"})
    assert values_of(host.run(load_campaign(file))) == [1, 2]
    assert host.load(load_campaign(file)).file == (expected and str(host.files / expected))


@pytest.mark.parametrize("kind", ["in a file", "with a changed global", "in a notebook"])
def test_a_function_is_called_there_however_it_was_given(host, write, here, monkeypatch, kind):
    write({"swept.py": "FACTOR = 1\n\ndef scaled(n):\n    return {'value': n * FACTOR}\n"})
    monkeypatch.syspath_prepend(here)
    monkeypatch.delitem(sys.modules, "swept", raising=False)
    swept = importlib.import_module("swept")
    function = swept.scaled
    if kind == "with a changed global":
        swept.FACTOR = 10
    if kind == "in a notebook":
        function = eval("lambda n: swept.scaled(n)", {"swept": swept, "__name__": "__main__"})
    described = {"function": function, "params": {"n": [1, 2]}, "profiler": "none", "name": "study"}
    there = host.load(api._load_dictionary(described, [], None))
    del sys.modules["swept"]
    Path("swept.py").unlink()
    shutil.rmtree("outputs", ignore_errors=True)
    assert values_of(run_campaign(there, host.workspace.store).current) == [swept.FACTOR, 2 * swept.FACTOR]


def test_compiled_code_of_another_python_is_refused(host):
    campaign = api._load_dictionary({"function": eval("lambda: 1", {"__name__": "__main__"})}, [], None)
    host.send(campaign=campaign)
    message = for_host(campaign, host.shipment)
    assert message["python_of_pickle"] == "{}.{}".format(*sys.version_info)
    with pytest.raises(SweeperError, match=r"it was defined in Python 3\.9, .* Put it in a file of its own"):
        load_on_host({**message, "python_of_pickle": "3.9"}, host.workspace)


@pytest.mark.parametrize(("file", "complaint"), [("../bench.py", "is outside"), ("bench.py", "is in the package")])
def test_a_function_that_could_not_be_imported_there_is_refused(host, write, here, file, complaint):
    write({file: "def f(): pass\n", "__init__.py": ""})
    with pytest.raises(SweeperError, match=f"function: .*bench.py {complaint} .* Set root to"):
        host.send(campaign=load_campaign({"function": f"{(here / file).resolve()}:f"}))


def test_a_store_at_home_guides_a_search_there(host, write):
    write({"study.yaml": STUDY, "app": "#!/bin/sh\necho $((($1 - 13) * ($1 - 13)))\n"})
    run_campaign(study("params.n=range(1,21)"), "outputs/old")
    there = host.load(study("params.n=range(1,21)", "search={budget: 1, from: outputs/old}"))
    shutil.rmtree("outputs")
    assert values_of(run_campaign(there, host.workspace.store).current) == [0]


def test_a_build_finds_its_sources_by_absolute_paths(host, write, here, real):
    write(
        {"a.cc": '#include <cstdio>\n#include "n.h"\nint main() { printf("%d", N); }\n', "include/n.h": "#define N 5\n"}
    )
    described = {"command": "{binary}", "profiler": "none", "capture": {"value": r"(\d+)"}}
    there = host.load(
        load_campaign({**described, "build": [real("c++"), f"-I{here}/include", here / "a.cc", "-o", "{binary}"]})
    )
    write({"include/n.h": "#define N 6\n"})
    assert values_of(run_campaign(there, host.workspace.store).current) == [5]
