"""`build.within` builds in a subfolder, and the private copies share the files that no build writes."""

import os
import shutil
from pathlib import Path

import pytest

from sweeper.build import cache
from sweeper.build.linked_files import LinkedFiles
from tests.build.project import PRINTS_N, count_builds, printed_values, state_of, write_campaign, write_files

WITHIN = {"within": "apps/one", "run": "make n={n}"}
COMPILE = "cc -I../../common -DN='(BASE + $(n))' main.c -o app"
DATA_BYTES = 2_000_000


@pytest.fixture(autouse=True)
def project(real):
    real("make")
    write_files(
        {
            "src/common/base.h": "#define BASE 100\n",
            "src/common/rules.mk": "",
            "src/apps/one/main.c": "#include <base.h>\n" + PRINTS_N,
            "src/apps/two/main.c": PRINTS_N,
        }
    )
    write_recipe(COMPILE)
    write_campaign(WITHIN)


def write_recipe(*lines):
    Path("src/apps/one/Makefile").write_text("include ../../common/rules.mk\napp:\n\t" + "\n\t".join(lines) + "\n")


def bytes_on_disk(folder):
    statuses = [path.lstat() for path in Path(folder).rglob("*")]
    return sum({status.st_ino: status.st_size for status in statuses}.values())


@pytest.mark.slow
def test_a_build_follows_what_it_reads_above_its_folder_and_nothing_else_there():
    assert printed_values() == [101, 102]
    write_files({"src/apps/two/main.c": "edited", "src/apps/two/new.c": ""})
    assert printed_values() == [101, 102]
    assert count_builds() == 2
    write_files({"src/common/base.h": "#define BASE 200\n"})
    assert printed_values() == [201, 202]
    write_files({"src/common/rules.mk": "override n = 5\n"})
    assert printed_values() == [205, 205]


def test_define_starts_from_the_subfolder_and_may_reach_up():
    write_campaign({**WITHIN, "define": {"../../common/base.h": {"BASE": "{n}0"}}})
    before = state_of("src")
    assert printed_values() == [11, 22]
    assert state_of("src") == before


def test_the_subfolder_may_be_a_parameter():
    write_files({"src/apps/two/Makefile": "app: ; cc -DN=$(n) main.c -o app\n"})
    write_campaign({**WITHIN, "within": "apps/{app}"}, params={"app": ["one", "two"], "n": [1]})
    assert printed_values() == [101, 1]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        ({"within": "src/apps/one"}, "build.within: 'src/apps/one' is not a folder in"),
        ({"within": ".."}, "'..' lies outside"),
        ({"within": "apps/one", "copy": None}, "within is a subfolder of copy, which is missing"),
    ],
)
def test_a_wrong_subfolder_is_told_at_once(cli, build, message):
    write_campaign(build)
    assert message in cli("run", "c.yaml", code=2).err


@pytest.mark.slow
def test_large_files_are_copied_once_for_all_builds_and_runs():
    for name in ("src/apps/two/data.bin", "src/apps/one/data.bin"):
        Path(name).write_bytes(os.urandom(DATA_BYTES))
    assert printed_values() == [101, 102]
    assert printed_values("params.n=3,4") == [101, 102, 103, 104]
    assert bytes_on_disk("outputs") < 3 * DATA_BYTES
    assert {path.stat().st_nlink for path in Path("src").rglob("*.bin")} == {1}


@pytest.mark.slow
def test_a_step_that_writes_to_a_file_above_reaches_neither_the_user_nor_another_build():
    write_recipe("echo $(n) | sed 's/^/#define BASE 100 * /' > ../../common/base.h", "sleep 0.2", COMPILE)
    before = state_of("src")
    assert printed_values("params.n=1,2,3") == [101, 202, 303]
    assert state_of("src") == before


@pytest.mark.slow
def test_a_finished_build_gets_back_a_file_that_a_later_one_wrote_to():
    write_files(
        {"src/common/value.txt": "v=1\n", "src/apps/one/show.sh": '#!/bin/sh\ncat "${0%/*}/../../common/value.txt"'}
    )
    write_recipe("cp show.sh app; chmod +x app", "[ $(n) = 1 ] || echo v=$(n) > ../../common/value.txt")
    assert printed_values("params.n=1") == [1]
    assert printed_values("params.n=1,2", "command={binary} again") == [1, 2]


@pytest.mark.slow
def test_a_step_that_puts_a_file_back_with_its_time_has_not_reached_another_build(monkeypatch):
    monkeypatch.setattr(cache, "_PARALLEL_BUILDS", 2)
    header = "../../common/base.h"
    change = f"echo $(n) | sed 's/^/#define BASE 100 * /' > {header}"
    write_recipe(f"cp -p {header} kept", "sleep 0.3", change, "sleep 0.3", COMPILE, "sleep 0.3", f"cp -p kept {header}")
    assert printed_values() == [101, 202]


def write_program_that_keeps_a_file(*lines):
    """Have each build make a script in which $file is a shared file, and $n is the build's value."""
    script = ["#!/bin/sh", 'file="${0%/*}/../../common/value.txt"', "n=VALUE", *lines]
    write_files({"src/common/value.txt": "v=0\n", "src/apps/one/show.sh": "\n".join(script)})
    write_recipe("sed s/VALUE/$(n)/ show.sh > app; chmod +x app")


def test_what_a_program_writes_to_a_shared_file_does_not_reach_another_builds_program():
    write_program_that_keeps_a_file('cat "$file"', 'echo v=$n > "$file"')
    before = state_of("src")
    assert printed_values() == [0, 0]
    assert printed_values("label=again") == [0, 0]
    assert state_of("src") == before


@pytest.mark.slow
def test_nor_does_it_where_two_programs_run_at_once(machine):
    machine(gpus=2)
    write_program_that_keeps_a_file("sleep 0.2", 'echo v=$n > "$file"', "sleep 0.5", 'cat "$file"')
    assert printed_values("profiler=none") == [1, 2]


def test_a_launch_that_read_the_copy_of_a_file_that_has_since_been_edited_does_not_count(cli):
    write_program_that_keeps_a_file('cat "$file"')
    write_campaign(WITHIN, params={"n": [1]})
    with pytest.MonkeyPatch.context() as patch:
        add = LinkedFiles.add

        def edit_after_the_build(self, copy):
            add(self, copy)
            write_files({"src/common/value.txt": "v=5\n"})
            os.utime("src/common/value.txt", (1, 1))  # as if it had been moved here, and so before the launch began

        patch.setattr(LinkedFiles, "add", edit_after_the_build)
        assert "src/common/value.txt has changed since this run began" in cli("run", "c.yaml", code=1).err
    assert printed_values() == [5]


def test_an_edit_to_a_file_above_that_the_build_patches_is_noticed():
    write_recipe("sed -i 's/BASE /BASE 1/' ../../common/base.h", COMPILE)
    assert printed_values() == [1101, 1102]
    write_files({"src/common/base.h": "#define BASE 200\n"})
    assert printed_values() == [1201, 1202]


def test_builds_work_without_hard_links_and_after_the_shared_files_are_deleted(monkeypatch):
    assert printed_values("params.n=1") == [101]
    shutil.rmtree("outputs/c/.build-cache")

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    assert printed_values() == [101, 102]


@pytest.mark.slow
def test_shards_that_start_together_share_one_copy(spawn):
    for number in range(20):
        Path(f"src/common/{number}.bin").write_bytes(os.urandom(DATA_BYTES // 20))
    shards = [spawn("run", "c.yaml", "params.n=1,2,3,4", f"shard={number}/2") for number in (0, 1)]
    assert [shard.wait() for shard in shards] == [0, 0]
    assert printed_values() == [101, 102, 103, 104]
    assert bytes_on_disk("outputs") < 1.5 * DATA_BYTES
