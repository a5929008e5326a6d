"""A new profiler needs only what this file has, and one line of the registry."""

import ast
from pathlib import Path

import sweeper
from sweeper.model import RowKind
from sweeper.passes import KINDS, SUMMARY, Role
from sweeper.profilers import PROFILERS, readers
from sweeper.profilers.installation import Installation
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.reading import LogReader
from sweeper.profilers.running import Profiler
from sweeper.profilers.timeline.call_table import Subject

# The toy tool runs a program, and logs a line such as "toy says k 20" for each "KERNEL k 20" that it prints.
TOOL = '#!/bin/sh\nlog=$1; shift; "$@" | sed -n "s/^KERNEL/toy says/p" > "$log"\n'


class ToyReader(LogReader):
    """This reads the toy tool's log, in which each line has a kernel's name and the nanoseconds of one call."""

    name = "toy"
    text_clue = "toy says"

    def parse(self, text, numbers):
        launch = LoggedLaunch()
        for line in text.splitlines():
            *_, kernel, nanoseconds = line.split()
            launch.sums(SUMMARY).add(Subject(RowKind.KERNEL, kernel), "duration", "s", int(nanoseconds) / 1e9)
        return [launch]


class Toy(Profiler):
    """This makes the toy tool's command line, whose only argument is the path of its log."""

    name = "toy"
    installation = Installation("toy")
    reader = ToyReader()
    roles = (Role.TIMES,)

    def command(self, request):
        return [request.path(".csv")]


def test_a_campaign_runs_through_a_new_profiler_and_its_logs_import(cli, program, machine, monkeypatch, tmp_path):
    monkeypatch.setitem(PROFILERS, "toy", Toy())
    machine(tools=[])
    (tmp_path / "bin/toy").write_text(TOOL)
    (tmp_path / "bin/toy").chmod(0o755)
    app = program("echo KERNEL k $1; echo KERNEL k $((3 * $1))")
    words = ("run", "profiler=toy", "params.n=20,10", "--", app, "{n}")

    assert "Best on Card: n=10, with total kernel time 40 ns" in cli(*words).out
    assert sweeper.table("outputs/app")[["profiler", "calls"]].to_numpy().tolist() == [["toy", 2]] * 2
    assert "Nothing was left" in cli(*words).err
    assert "toy: " in cli("doctor").out
    assert "2 read" in cli("import", "outputs/app/logs", "--out", "imported").out


def literals_in(path):
    return {node.value for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Constant)}


def test_only_the_table_of_passes_and_a_tools_own_package_spell_their_names():
    package = Path(sweeper.__file__).parent
    names = (readers().keys() | KINDS.keys()) - {"metrics"}  # a config key is called metrics too
    files_that_name_the_key_static = ("config/schema.py", "planning/counting/pass_fit.py")
    files_that_spell_one = set()
    for path in package.rglob("*.py"):
        file = path.relative_to(package).as_posix()
        allowed = {path.parent.name, "static"} if file in files_that_name_the_key_static else {path.parent.name}
        if literals_in(path) & (names - allowed):
            files_that_spell_one.add(file)
    assert files_that_spell_one == {"passes.py", "profilers/__init__.py"}
