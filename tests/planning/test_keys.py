"""A launch's key and format 1's revision are part of the store's format. If either changed, no store would resume.

The expected values come from earlier versions of the code, and must never be updated to match a later one.
"""

import sys
from pathlib import Path

import pytest

from sweeper.config.loading import load_campaign
from sweeper.planning.counting.format1.revisions import OldRevisions
from sweeper.planning.invocation import Invocation
from sweeper.specs.launch import LaunchSpec, keys_of

SURROUNDINGS = ["env.A={n}", "prefix=env", "cwd=src", "stdin=app", "inputs=src"]
BUILD_OF_ONE_STEP = ["build=./app src/m.c {n} {binary}"]
BUILD_IN_A_COPY = ["build={copy:src,run:'./make {n}',output:a}"]


@pytest.fixture
def invocation_of(program):
    """Give a function that makes the invocation of a campaign with one point, in a folder with a few sources."""
    Path("src").mkdir()
    Path("src/m.c").write_text('#include "m.h"')
    Path("src/m.h").write_text("int x;")
    Path("bench.py").write_text("def cost(n): pass")
    program()

    def make(overrides, command):
        return Invocation(load_campaign(None, ["params.n=2.5", *overrides], command), None)

    return make


@pytest.mark.parametrize(
    ("overrides", "command", "key"),
    [
        ([], ["./app", "{n}", "x y"], "b6e4850740f167df"),
        (SURROUNDINGS, ["./app"], "6be1395c1cc79a79"),
        (BUILD_OF_ONE_STEP, ["{binary}"], "6d0061b1a708a730"),
        (BUILD_IN_A_COPY, ["{binary}"], "98b4d8ac01e39947"),
        (["cwd=src"], ["sh", "app", "{n}"], "a5f3d12f78d4506c"),
        (["kernels=k{n}", "profiler_args.metrics=--launch-skip {n}"], ["./app"], "395f67f706d74c7f"),
        (["env.MY_TOKEN=hunter2-{n}"], ["./app"], "a53c69fc627892dc"),
    ],
)
def test_keys_are_those_of_earlier_releases(invocation_of, overrides, command, key):
    assert invocation_of(overrides, command).plan().keys == [key]


def test_a_functions_key_is_that_of_earlier_releases(invocation_of, monkeypatch):
    monkeypatch.setattr(sys, "executable", "./app")  # the key has Python's path, which differs between machines
    assert invocation_of(["function=bench.py:cost"], []).plan().keys == ["4e65d4ee260dd465"]


@pytest.mark.parametrize(
    ("overrides", "command", "revision"),
    [
        ([], ["./app", "{n}", "x y"], "57701b831b0a"),
        (SURROUNDINGS, ["./app"], "73649deb9216"),
        (BUILD_OF_ONE_STEP, ["{binary}"], "7cdecc7d6fa3-e3b0"),
        (BUILD_IN_A_COPY, ["{binary}"], "9af770315e0c-e3b0"),
    ],
)
def test_revisions_are_those_of_the_first_release_so_that_its_stores_resume(
    invocation_of, overrides, command, revision
):
    invocation = invocation_of(overrides, command)
    revisions = OldRevisions(invocation)
    compilers = f"-{revisions.compilers}" if invocation.campaign.builds else ""
    assert [launch_hash + compilers for launch_hash in revisions.of(invocation.plan())] == [revision]


def test_format_1s_result_is_not_reused_where_a_points_own_path_leads_to_another_program(program):
    def revisions():
        invocation = Invocation(load_campaign("c.yaml", [], []), None)
        return OldRevisions(invocation).of(invocation.plan())

    Path("c.yaml").write_text("command: 'true'\nparams: {n: [1, 2]}\nenv: {PATH: 'first{n}:${oc.env:PATH}'}")
    as_stored = revisions()
    Path("first2").mkdir()
    program(name="first2/true")
    assert [then == now for then, now in zip(as_stored, revisions(), strict=True)] == [True, False]


@pytest.mark.parametrize("addition", ["build.within=.", "build.define.m.h.X=1"])
def test_format_1s_result_is_not_reused_for_a_build_with_a_key_that_it_lacked(invocation_of, addition):
    Path("src/m.h").write_text("#define X 0")
    without_key = invocation_of(BUILD_IN_A_COPY, ["{binary}"])
    with_key = invocation_of([*BUILD_IN_A_COPY, addition], ["{binary}"])
    assert OldRevisions(with_key).of(with_key.plan()) != OldRevisions(without_key).of(without_key.plan())


def test_a_field_that_is_added_to_the_spec_changes_a_key_only_where_it_is_set():
    today = (*["value"] * (len(LaunchSpec._fields) - 1), None)
    assert keys_of([(*today, None)]) == keys_of([today])
    assert len(set(keys_of([today, (*today, "3"), (*today, "7"), (*today[:-1], "3", None)]))) == 4
