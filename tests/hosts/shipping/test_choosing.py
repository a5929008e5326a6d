"""These tests check which files of a campaign's folder go to a host."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sweeper.config.loading import load_campaign
from sweeper.errors import SweeperError
from sweeper.hosts.shipping import walking
from sweeper.hosts.shipping.shipment import pack
from sweeper.store.folder import Store

KEY = "-----BEGIN OPENSSH PRIVATE" + " KEY-----\nbm90IGEga2V5\n-----END OPENSSH PRIVATE KEY-----\n"


def digest_of(*words):
    return pack(load_campaign("study.yaml", words), Store("outputs/study")).digest


@pytest.mark.parametrize("is_repository", [True, False])
def test_nested_rules_of_git_hold_with_or_without_a_repository(host, write, git, is_repository):
    if is_repository:
        git("init")
    write({".gitignore": "*.o\n/top\nbuild/\n", "src/.gitignore": "!kept.o\n*.tmp\n"})
    write(dict.fromkeys(["a.o", "top", "a.tmp", "build/x.c", "src/kept.o", "src/b.o", "src/top", "src/a.tmp"], ""))
    write({"src/build": "a file", ":(odd) *.o": "", ":!odd": ""})
    expected = {".gitignore", "src/.gitignore", "a.tmp", "src/kept.o", "src/top", "src/build", ":!odd"}
    assert host.send() == expected


def test_rules_from_above_hold_and_a_tracked_file_is_not_ignored(host, write, git, monkeypatch, tmp_path):
    git("init")
    write(
        {".gitignore": "*.bin\ndata/\n", ".git/info/exclude": "mine\n", tmp_path / "home/.config/git/ignore": "*.bak"}
    )
    write(dict.fromkeys(["b/a.bin", "b/mine", "b/a.bak", "b/a.c", "b/data/small.bin", "b/data/large.txt"], ""))
    git("add", "--force", "b/data/small.bin")
    monkeypatch.chdir("b")
    assert host.send() == {"a.c", "data/small.bin"}


def test_a_repository_within_the_folder_goes_by_its_own_rules(host, write, git):
    git("init")
    git("init", "--separate-git-dir", "../elsewhere", "lib")  # as a submodule has it
    write({".gitignore": "*.h\n", "lib/.gitignore": "*.a\n", "lib/x.h": "", "lib/x.a": "", "y.h": ""})
    assert host.send() == {".gitignore", "lib/.gitignore", "lib/x.h"}


def test_a_folder_that_a_repository_of_dotfiles_ignores_whole_is_still_sent(host, write, git, monkeypatch):
    git("init")
    write({".gitignore": "*\n", "project/.gitignore": "*.o\n", "project/a.c": "", "project/a.o": ""})
    monkeypatch.chdir("project")
    assert host.send() == {".gitignore", "a.c"}


def test_without_git_only_a_folder_with_no_rules_is_sent(host, write, monkeypatch):
    monkeypatch.setenv("PATH", "")
    write({"a.c": ""})
    assert host.send() == {"a.c"}
    write({"src/.gitignore": "*.o"})
    with pytest.raises(SweeperError, match=r"only git can read it\. Install git"):
        host.send()


def test_tools_environments_outputs_and_stores_stay(host, write, cli):
    cli("run", "profiler=none", "--out", "earlier/results", "--", "true")
    write(dict.fromkeys([".git/config", "env/pyvenv.cfg", "src/__pycache__/a.pyc", "outputs/a.txt", "mine/a"], ""))
    write({"tests/outputs/expected.txt": "", "runs/a.txt": ""})
    os.mkfifo("pipe")
    assert host.send(store="mine") == {"tests/outputs/expected.txt", "runs/a.txt"}


def test_credentials_stay_even_if_tracked_and_are_named(host, write, git, caplog, tmp_path):
    git("init")
    write(dict.fromkeys([".ssh/config", "a/.aws/credentials", ".env", ".env.local", ".netrc", "id_work"], "x"))
    write({"notes.txt": f"My key:\n{KEY}", "both.pem": f"-----BEGIN CERTIFICATE-----\n{KEY}", "server.key": "x"})
    write({"account.json": '{"key": "' + KEY.replace("\n", "\\n") + '"}', "other.yaml": "env: {HF_TOKEN: abcdef}"})
    write({tmp_path / "home/.ssh/config": "x", tmp_path / "home/k": KEY})
    for name, target in {"l1": tmp_path / "home/.ssh", "l2": "../home/k", "l3": "notes.txt", "l4": ".env"}.items():
        Path(name).symlink_to(target)
    harmless = {
        "id_map.csv": "1,2",
        "id_rsa.pub": "ssh-rsa AAAA",
        ".env.example": "TOKEN=",
        "ca.pem": "-----BEGIN CERTIFICATE-----\nAAAA",
        "find.py": 'HEADER = "-----BEGIN PRIVATE KEY-----"\n',
        "safe.yaml": "env: {HF_TOKEN: '${oc.env:HF_TOKEN}', THREADS: 4}",
    }
    write(harmless)
    git("add", "--all")
    assert host.send("inputs=['**/*']") == harmless.keys()
    assert "since they may hold credentials: .env, .env.local, .netrc, .ssh, a/.aws, account.json, " in caplog.text


@pytest.mark.parametrize("form", ["PEM", "DER"])
@pytest.mark.parametrize("algorithm", [["ed25519"], ["RSA"], ["EC", "-pkeyopt", "ec_paramgen_curve:P-256"]])
def test_a_real_key_is_known_under_any_name(host, form, algorithm):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not available")
    words = ["openssl", "genpkey", "-algorithm", *algorithm, "-outform", form, "-out", "data.bin"]
    subprocess.run(words, check=True, capture_output=True)
    assert host.send() == set()


def test_inputs_sends_what_only_its_name_held_back_but_never_a_key(host, write):
    write({"answer.key": "42", "other.key": "1", "real.txt": KEY})
    assert host.send("inputs=[answer.key]") == {"answer.key"}
    with pytest.raises(SweeperError, match=r"inputs: 'real\.txt' is not sent to a host, since it holds a private key"):
        host.send("inputs=[real.txt]")


def test_what_is_under_ignore_stays_unless_the_campaign_names_it(host, write):
    write({"logs/a.txt": "", "src/a.lock": "", "weights.bin": "", "a.c": ""})
    assert host.send("ignore=[logs,'*.lock','*.bin']", "command=cat weights.bin") == {"a.c", "weights.bin"}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["command=./app"], r"command: 'app' is not sent to a host, since it is ignored by git.*inputs=\[app\].*build"),
        (["command=./link"], "command: 'link' is not sent to a host, since 'app' is ignored by git"),
        (["command=cat --in=data/{n}.bin", "params.n=1,2"], "'data/2.bin' is not sent to a host, since 'data' is"),
        (["command=sh -c 'cat data/2.bin | wc'"], "command: 'data/2.bin' is not sent"),
        (["command=cat ../data/2.bin", "cwd=src"], "command: 'data/2.bin' is not sent"),
        (["command=cat {*words}", "params.words='-v data'"], "command: 'data' is not sent"),
        (["stdin=data/2.bin"], "stdin: 'data/2.bin' is not sent"),
        (["env.DATA=data"], "env.DATA: 'data' is not sent"),
        (["env.DATA=${oc.env:NOT_SET,data}"], "env.DATA: 'data' is not sent"),
        (["container=data/image.sif"], "container: 'data/image.sif' is not sent"),
        (["container.image=cuda", "container.args=-v ./data:/data"], "container.args: 'data' is not sent"),
        (["executor.name=slurm", "executor.template=data/2.bin"], "executor.template: 'data/2.bin' is not sent"),
        (["build=cc src/a.c -o {binary}"], "build: 'src/config.h' is not sent"),
        (["command=.venv/bin/python"], "since '.venv' .*activate it in the host's `setup`"),
        (["command=cat ../beside.txt"], "command: '../beside.txt' is outside .* Set root to a folder that holds both"),
        (["command=cat --output ../new.txt"], "command: '../new.txt' is outside"),
        (["build=cc src/b.c -o {binary}"], "build: '../beside.txt' is outside"),
        (["build={copy: .., run: make, output: app}"], "build.copy: '..' is outside"),
        (["inputs=[../*.txt]"], r"inputs: '../\*.txt' is outside"),
    ],
)
def test_a_named_file_that_would_not_arrive_is_refused(host, write, words, complaint):
    write({".gitignore": "app\ndata\nconfig.h\n", "app": "#!/bin/sh\n", "data/2.bin": "", "../beside.txt": ""})
    write({"src/a.c": '#include "config.h"\n', "src/config.h": "", "src/b.c": '#include "../../beside.txt"\n'})
    write({".venv/bin/python": "#!/bin/sh\n", ".venv/pyvenv.cfg": ""})
    write({"data/image.sif": ""})
    Path("link").symlink_to("app")
    with pytest.raises(SweeperError, match=complaint):
        host.send(*words)
    assert not host.workspace.path.exists()


def test_inputs_sends_an_ignored_file_and_nothing_beside_it(host, write):
    write(
        {".gitignore": "build\n", "build/bin/app": "#!/bin/sh\n", "build/a.o": "", "build/1.dat": "", "build/3.dat": ""}
    )
    Path("app").symlink_to("build/bin/app")
    sent = host.send("command=./app {n}", "params.n=1", "inputs=[app,'build/{n}.dat']")
    assert sent == {".gitignore", "app", "build/bin/app", "build/1.dat"}


def test_the_override_that_a_refusal_gives_works_and_keeps_the_other_inputs(host, write):
    write({".gitignore": "my*\n*.dat\n", "my, app": "#!/bin/sh\n", "1.dat": ""})
    words = ["command=['./my, app']", "inputs=['*.dat']"]
    with pytest.raises(SweeperError) as refusal:
        host.send(*words)
    (override,) = shlex.split(re.search(r"as in ('.*')\.", str(refusal.value))[1])
    assert host.send(*words, override) == {".gitignore", "my, app", "1.dat"}


def test_a_root_that_is_only_on_the_host_is_refused(host, tmp_path):
    with pytest.raises(SweeperError, match=r"root: .*far is not a folder on this machine"):
        host.send(f"root={tmp_path}/far")


def test_inputs_sends_the_files_of_every_architecture(host, write):
    write({".gitignore": "*.cubin\n", "sm_80.cubin": "", "sm_90.cubin": ""})
    assert host.send("inputs=['{arch}.cubin']") == {".gitignore", "sm_80.cubin", "sm_90.cubin"}


def test_an_ignored_file_that_is_only_written_is_no_obstacle_and_gets_its_folder(host, write):
    write({".gitignore": "results\napp\n", "results/a.bin": "old", "app": "old", "Makefile": ""})
    sent = host.send("command={binary} --output results/a.bin", "build={copy: ., run: make app, output: app}")
    assert sent == {".gitignore", "Makefile"}
    assert (host.files / "results").is_dir()


def test_the_home_folder_is_refused_but_a_bundled_campaign_runs_from_it(host, write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path / "home")
    write({"diary.txt": ""})
    with pytest.raises(SweeperError, match="your whole home folder would be sent"):
        host.send()
    assert host.send(campaign=load_campaign("monte_carlo_pi")) == set()
    assert host.files.is_dir()


def test_a_folder_of_many_gigabytes_is_refused_before_it_is_read(host, write):
    write({"a.c": "", "videos/a.mp4": ""})
    os.truncate("videos/a.mp4", 500 * 10**9)
    with pytest.raises(SweeperError, match=r"more than 1 GB to send. The most is in videos \(500 GB\)"):
        host.send()
    assert host.send("ignore=[videos]") == {"a.c"}


def test_inputs_do_not_count_towards_the_limits(host, write, monkeypatch):
    monkeypatch.setattr(walking, "MOST_FILES", 2)
    write({f"data/{number}": "" for number in range(3)})
    with pytest.raises(SweeperError, match=r"more than 2 files to send. The most is in data \(3\)"):
        host.send()
    assert len(host.send("inputs=[data]")) == 3


def test_only_what_results_may_depend_on_changes_the_digest(write, cli, host):
    write({"study.yaml": "command: cat a.md\nprofiler: none\n", "a.md": "1", "a.c": "1"})
    before = digest_of()
    cli("run", "study.yaml", "--output", "tables/a.csv")
    cli("report", "outputs/study", "--output", "page.html")
    write({"study.yaml": "# A comment\ncommand: cat a.md\nprofiler: none\n", "README.md": ""})
    assert digest_of() == before
    assert "tables/a.csv" not in host.send()

    write({"a.md": "2"})
    after_named_file = digest_of()
    write({"a.c": "2"})
    assert len({before, after_named_file, digest_of()}) == 3


def test_what_a_local_run_has_written_stays_here_until_it_is_edited(write, cli, host):
    write({"study.yaml": "command: ./app\nprofiler: none\n", "app": "#!/bin/sh\necho 1 > made.bin\n"})
    before = digest_of()
    cli("run", "study.yaml")
    assert digest_of() == before
    assert "made.bin" not in host.send()
    write({"made.bin": "by hand"})
    assert "made.bin" in host.send()


def test_a_page_counts_in_a_folder_that_the_campaign_names(write):
    write({"study.yaml": "command: ls corpus\n", "corpus/a.html": ""})
    before = digest_of()
    write({"corpus/b.html": ""})
    assert digest_of() != before


@pytest.mark.parametrize("redirection", ["> log.txt", "| tee log.txt"])
def test_the_log_of_a_run_changes_no_digest_then_or_later(write, redirection):
    write({"study.yaml": "command: 'true'\n"})
    before = digest_of()
    code = "from tests.hosts.shipping.test_choosing import digest_of; print(digest_of())"
    subprocess.run(
        ["sh", "-c", f'"$0" -c "$1" {redirection}', sys.executable, code],
        check=True,
        capture_output=True,
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[3])},
    )
    assert Path("log.txt").read_text() == f"{before}\n"
    assert digest_of() == before
