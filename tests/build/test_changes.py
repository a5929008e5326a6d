"""No row may carry a revision that it was not measured at."""

from pathlib import Path

import pandas as pd
import pytest

import sweeper


def versions_by_revision(store):
    rows = pd.read_parquet(f"{store}/results").query("metric == 'v'")
    return rows.groupby(["point_id", "revision"])["mean"].agg(set)


@pytest.fixture
def building(program):
    """Write a campaign of 70 builds, which is more than one batch. Each program is the file `source` as a script."""
    program('{ echo "#!/bin/sh"; cat "$1"; } > "$3"; chmod +x "$3"', "cc")
    Path("c.yaml").write_text(
        "build: ./cc source {t} {binary}\ncommand: '{binary}'\nparams: {t: 'range(70)'}\ncapture: {v: 'v=(.)'}"
    )


def test_a_source_edited_during_a_sweep_leaves_the_unbuilt_points_pending(cli, building):
    first = "echo v=1; [ ! -e edit ] || echo 'echo v=2' > source"
    Path("source").write_text(first)
    Path("edit").touch()
    assert "source has changed since this run began" in cli("run", "c.yaml", code=1).err
    measured = sweeper.table("outputs/c")["v"].tolist()
    assert 0 < len(measured) < 70
    assert set(measured) == {1}
    Path("edit").unlink()
    assert sweeper.run("c.yaml")["v"].tolist() == [2] * 70
    Path("source").write_text(first)
    assert sweeper.run("c.yaml")["v"].tolist() == [1] * 70


def test_an_edit_that_is_undone_within_a_build_does_not_reach_the_cache(program):
    Path("source").write_text("echo v=1")
    edit = '[ -e once ] || echo "echo v=2" > source; { echo "#!/bin/sh"; cat source; } > "$2"; chmod +x "$2"'
    program(f"{edit}; [ -e once ] || printf 'echo v=1' > source; touch once", "cc")
    Path("c.yaml").write_text("build: ./cc source {binary}\ncommand: '{binary}'\ncapture: {v: 'v=(.)'}")
    assert sweeper.run("c.yaml")["v"].tolist() == [1]


def test_an_edit_after_the_only_build_changes_nothing(cli, building):
    Path("source").write_text("echo v=1; echo 'echo v=2' > source")
    cli("run", "c.yaml", "build=./cc source 0 {binary}", "params.t=1,2,3", "command={binary} {t}")
    assert sweeper.table("outputs/c")["v"].tolist() == [1] * 3


@pytest.mark.parametrize(
    ("changing", "words"),
    [("app", ["--", "./app"]), ("app", ["--", "sh", "app"]), ("data", ["inputs=data", "--", "./app"])],
)
def test_a_file_replaced_during_a_sweep_is_never_stored_under_its_old_revision(cli, program, changing, words):
    Path("data").write_text("1")
    version = "1" if changing == "app" else "$(cat data)"
    replace = f"sed 's/1/2/' {changing} > new; chmod +x new; mv new {changing}"
    program(f"echo v={version}\n[ $(wc -l < launches.txt) != 3 ] || {{ {replace}; }}")
    words = ("run", "params.n=range(6)", "capture.v=v=(.)", "--out", "o", *words, "{n}")
    assert "2 done, 0 failed, 4 pending" in cli(*words, code=1).err
    cli(*words)
    assert sweeper.table("o")["v"].tolist() == [2] * 6
    assert sorted(map(sorted, versions_by_revision("o"))) == [[1]] * 2 + [[2]] * 6


def test_a_program_that_is_only_touched_goes_on(cli, program):
    assert "3 done" in cli("run", "params.n=1,2,3", "--", program("touch app"), "{n}").err


@pytest.mark.parametrize("absolute", [False, True])
def test_a_copied_folder_follows_its_links_and_notices_edits_behind_them(real, here, absolute):
    real("make")
    for folder in ("src/own", "common"):
        Path(folder).mkdir(parents=True)
    Path("src/own/b.h").write_text("#define B 10\n")
    links = {"shared": "../common", "c.h": "../c.h", "alias": "own", "own/up": "..", "nowhere": "gone"}
    for name, target in links.items():
        link = here / "src" / name
        link.symlink_to((link.parent / target).resolve() if absolute else target)
    includes = '#include <stdio.h>\n#include "shared/a.h"\n#include "alias/up/own/b.h"\n#include "c.h"\n'
    Path("src/m.c").write_text(includes + 'int main() { printf("v=%d", A + B + C); }')
    Path("src/Makefile").write_text("app: m.c\n\tcc m.c -o app\n")
    Path("c.yaml").write_text("build: {copy: src, run: make, output: app}\ncommand: '{binary}'\ncapture: {v: 'v=(.*)'}")
    for value_a, value_c in ((1, 100), (2, 100), (2, 200)):
        Path("common/a.h").write_text(f"#define A {value_a}\n")
        Path("c.h").write_text(f"#define C {value_c}\n")
        assert sweeper.run("c.yaml")["v"].tolist() == [value_a + 10 + value_c]


def test_an_input_behind_a_linked_folder_counts(cli, program, launches):
    for folder in ("data", "elsewhere"):
        Path(folder).mkdir()
    Path("data/linked").symlink_to("../elsewhere")
    for content in "ab":
        Path("elsewhere/x").write_text(content)
        cli("run", "inputs=data", "--", program())
        assert len(launches()) == 1


@pytest.mark.parametrize("how", ["link", "copied link", "new file"])
def test_a_link_turned_or_a_source_added_during_a_sweep_leaves_points_pending(cli, program, how):
    for version in "12":
        Path(version).mkdir()
        Path(version, "a.c").write_text(f"echo v={version}\n")
    Path("now").symlink_to("1")
    change = "cp 2/a.c 1/b.c" if how == "new file" else "ln -sfn 2 now"
    Path("1/make.sh").write_text('{ echo "#!/bin/sh"; cat *.c "$@"; } > out; chmod +x out')
    Path("2/make.sh").write_text(Path("1/make.sh").read_text())
    program('{ echo "#!/bin/sh"; cat "$1"; } > "$3"; chmod +x "$3"', "cc")
    build = "./cc now/a.c {t} {binary}" if how == "link" else "{copy: now, run: 'sh make.sh a.c -- {t}', output: out}"
    Path("c.yaml").write_text(
        f"build: {build}\ncommand: [sh, -c, '\"$0\"; {change}', '{{binary}}']\nparams: {{t: 'range(70)'}}\n"
        "capture: {v: 'v=(.)'}"
    )
    assert "has changed since this run began" in cli("run", "c.yaml", code=1).err
    assert set(sweeper.table("outputs/c")["v"]) == {1}


def test_a_build_may_write_a_file_that_its_next_step_reads(cli, program):
    Path("config.h").write_text("stale")
    program('echo "echo v=$1" > config.h; sleep 0.05', "configure")
    program('{ echo "#!/bin/sh"; cat "$1"; } > "$2"; chmod +x "$2"', "cc")
    Path("c.yaml").write_text(
        "build: ['./configure {t}', './cc config.h {binary}']\ncommand: '{binary}'\nparams: {t: 'range(6)'}\n"
        "capture: {v: 'v=(.)'}"
    )
    assert "one at a time" in cli("run", "c.yaml").err
    assert sweeper.table("outputs/c")["v"].tolist() == list(range(6))
