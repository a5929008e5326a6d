"""A value under `build.define` reaches the program, or its point fails. The user's own files stay as they are."""

import os
from pathlib import Path

import pytest

import sweeper
from tests.build.project import PRINTS_N, count_builds, printed_values, state_of, write_campaign, write_files

DEFINES_N = {"define": {"n.h": {"N": "{n}"}}}


@pytest.fixture(autouse=True)
def project(real):
    real("make")
    write_files(
        {
            "src/n.h": "#define N 16\n",
            "src/main.c": '#include "n.h"\n' + PRINTS_N,
            "src/Makefile": "app: main.c ; cc main.c -o app\n",
        }
    )
    write_campaign(DEFINES_N)


def test_each_value_is_built_once_and_its_parameter_counts_as_used(cli):
    write_campaign(DEFINES_N, params={"n": [1, 2], "size": [1, 2]}, command="{binary} {size}")
    assert "unused" not in cli("run", "c.yaml").err
    assert sweeper.table("outputs/c")["v"].tolist() == [1, 1, 2, 2]
    assert count_builds() == 2
    cli("run", "c.yaml")
    assert count_builds() == 2


@pytest.mark.slow
def test_what_is_stored_is_not_reused_for_another_value_or_an_edited_file():
    assert printed_values() == [1, 2]
    assert printed_values("build.define.n.h.N={n}0") == [10, 20]
    assert printed_values("build.define={n.h: {N: '{n}00'}}") == [100, 200]
    assert printed_values("~build.define", "params.n=1")[0] == 16
    Path("src/n.h").write_text("#define N 16\n#define printf(format, n) printf(format, -n)\n")
    Path("src/main.c").write_text(PRINTS_N.replace("\n", '\n#include "n.h"\n', 1))
    assert printed_values() == [-1, -2]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_file_that_is_a_link_is_not_written_through(link):
    Path("kept").mkdir()
    Path("src/n.h").rename("kept/n.h")
    link(Path("kept/n.h").absolute(), "src/n.h")
    Path("kept/n.h").chmod(0o444)
    before = state_of("src") | state_of("kept")
    assert printed_values() == [1, 2]
    assert state_of("src") | state_of("kept") == before


def test_a_file_in_a_linked_folder_is_set_in_the_copy():
    write_files({"kept/n.h": "#define N 16\n", "src/main.c": '#include "alias/n.h"\n' + PRINTS_N})
    Path("src/linked").symlink_to("../kept")
    Path("src/alias").symlink_to("linked")
    write_campaign({"define": {"alias/n.h": {"N": "{n}"}}})
    assert printed_values() == [1, 2]
    assert Path("kept/n.h").read_text() == "#define N 16\n"


@pytest.mark.parametrize(
    ("build", "message"),
    [
        ({"define": {"n.h": {"M": "{n}"}}}, "build.define: src/n.h has no #define, const or constexpr that gives M"),
        ({"define": {"m.h": {"N": "{n}"}}}, "Did you mean n.h?"),
        ({"define": {"../c.yaml": {"N": "{n}"}}}, "'../c.yaml' lies outside"),
        ({"define": {"N": "{n}"}}, "N has no names under it"),
        ({"define": {"n.h": {"N": None, "M": 1}}}, "n.h: N: None is not text"),
        ({"define": {"n.h": {"N": "{m}"}}}, "uses {m}, which is not a parameter"),
        ({"define": {"n.h": {"N": "{n}\nint x;"}}}, "has a line break"),
        ({**DEFINES_N, "copy": None}, "copy is missing"),
    ],
)
def test_a_mistake_is_told_before_anything_is_built(cli, build, message):
    write_campaign(build)
    assert message in cli("run", "c.yaml", code=2).err
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"src/main.c": "#define N 5\n" + PRINTS_N}, "sets N on line 1 of n.h, but the build never read that file"),
        (
            {"src/n.h": "#ifdef A\n#define N 16\n#endif\n", "src/Makefile": "app: ; cc -DN=5 main.c -o app\n"},
            "sets N on line 2 of n.h, but an #if leaves that line out",
        ),
        (
            {
                "src/n.h": "int x;\n#ifndef TUNED\n#define TUNED\n#define N 16\n#endif\n",
                "src/Makefile": "app: ; cc -DTUNED -DN=5 main.c -o app\n",
            },
            "sets N on line 4 of n.h, but an #if leaves that line out",
        ),
        (
            {"src/n.h": "#ifndef N\nconst int N = 16;\n#endif\n", "src/Makefile": "app: ; cc -DN=5 main.c -o app\n"},
            "an #if leaves that line out",
        ),
        (
            {"src/Makefile": "app: ; echo '\\#define N 5' | tr -d '\\\\' > n.h; cc main.c -o app\n"},
            "sets N in n.h, but the build wrote over it",
        ),
        (
            {"src/main.c": '#include "n.h"\n#undef N\n#define N 5\n' + PRINTS_N},
            "line 3 of main.c defines it too, and they are compiled together",
        ),
    ],
)
def test_a_value_that_does_not_reach_the_program_fails_its_point(cli, files, message):
    write_files(files)
    assert message in cli("run", "c.yaml", code=1).err
    assert sweeper.table("outputs/c")["status"].tolist() == ["failed", "failed"]


@pytest.mark.parametrize("file", ["n.h", "lib/sizes.h"])
def test_a_header_that_is_also_read_through_a_link_has_the_value_there_too(file):
    write_files(
        {
            "src/n.h": "static const int N = 16;\n",
            "src/lib/other.c": '#include "sizes.h"\nint other(void) { return N; }',
            "src/main.c": '#include "n.h"\nint other(void);\n' + PRINTS_N.replace("N)", "10 * N + other())"),
            "src/Makefile": "app: ; cc main.c lib/other.c -o app\n",
        }
    )
    Path("src/lib/sizes.h").symlink_to("../n.h")
    write_campaign({"define": {file: {"N": "{n}"}}})
    before = state_of("src")
    assert printed_values() == [11, 22]
    assert printed_values("params.n=1,2,3", "repeats=2") == [11, 22, 33]
    assert count_builds() == 3
    assert state_of("src") == before


def test_a_build_that_also_reads_the_users_own_file_fails(cli):
    Path("full").symlink_to(Path("src").absolute())
    write_files(
        {
            "src/other.c": "#include <n.h>\nint other = N;",
            "src/Makefile": 'app: ; cc -I"$$FULL" main.c other.c -o app\n',
        }
    )
    write_campaign(DEFINES_N, env={"FULL": str(Path("full").absolute())})
    assert "build.define changes a copy of n.h, but the build has read" in cli("run", "c.yaml", code=1).err
    assert sweeper.table("outputs/c")["status"].tolist() == ["failed", "failed"]


def test_true_is_true_to_the_preprocessor_of_c():
    write_files({"src/n.h": "#define FAST 0\n#if FAST\n#define N 7\n#else\n#define N 3\n#endif\n"})
    write_campaign({"define": {"n.h": {"FAST": "{n}"}}}, params={"n": [False, True]})
    assert printed_values() == [3, 7]


def test_a_value_under_an_if_that_is_taken_reaches_the_program():
    write_files({"src/n.h": "#ifdef A\n#define N 16\n#endif\n", "src/Makefile": "app: ; cc -DA main.c -o app\n"})
    assert printed_values() == [1, 2]


def test_another_source_with_the_same_macro_is_warned_of_once(cli):
    write_files({"src/other.c": "#define N 16\nint x = N;", "src/Makefile": "app: ; cc main.c other.c -o app\n"})
    assert cli("run", "c.yaml").err.count("line 1 of other.c defines it too") == 1
    assert "defines it too" not in cli("run", "c.yaml", "build.define.other.c.N={n}").err


def test_a_header_that_borrows_the_name_for_itself_fails_nothing():
    write_files(
        {"src/other.h": "#define N 5\n#undef N\n", "src/main.c": '#include "other.h"\n#include "n.h"\n' + PRINTS_N}
    )
    assert printed_values() == [1, 2]


def test_a_constant_that_nothing_uses_is_warned_of(cli):
    write_files({"src/n.h": "const int N = 16, M = 2;  // M is not used\n"})
    messages = cli("run", "c.yaml", "build.define.n.h.M={n}").err
    assert "sets M on line 1 of n.h, but no source uses that constant" in messages
    assert "sets N" not in messages


def test_a_plan_shows_each_points_values(cli):
    assert "n=2\n  define: N=2\n  build: make\n" in cli("plan", "c.yaml").out


def test_a_step_may_patch_the_rest_of_the_file():
    write_files({"src/Makefile": "app: ; echo 'int x;' >> n.h; cc main.c -o app\n"})
    assert printed_values() == [1, 2]


@pytest.mark.slow
def test_a_placeholder_needs_no_quotes_and_follows_its_parameters_new_name(cli):
    Path("c.yaml").write_text(
        "build:\n  copy: src\n  run: make\n  output: app\n  define:\n    n.h:\n      N: {n}\n"
        "command: '{binary}'\nparams: {n: [1, 2]}\ncapture: {v: 'v=(.*)'}"
    )
    assert printed_values() == [1, 2]
    cli("edit", "outputs/c", "--rename", "n=tile", "--yes")
    cli("run", "outputs/c/campaign.yaml", "params.tile=3", "--out", "outputs/c")
    assert sweeper.table("outputs/c")["v"].tolist() == [1, 2, 3]
