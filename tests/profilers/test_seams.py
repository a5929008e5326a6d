"""A new profiler is this one file, and one line of the registry."""

import ast
from pathlib import Path

import sweeper
from sweeper.passes import KINDS, SUMMARY, Role
from sweeper.profilers import PROFILERS
from sweeper.profilers.base import Profiler
from sweeper.profilers.calls import Subject
from sweeper.profilers.sums import LoggedRun

TOOL = '#!/bin/sh\nlog=$1; shift; "$@" | sed -n "s/^KERNEL/toy says/p" > "$log"\n'


class Toy(Profiler):
    name = "toy"
    roles = (Role.TIMES,)
    text_clue = "toy says"

    def command(self, request):
        return [request.path(".csv")]

    def parse(self, text, numbers):
        run = LoggedRun()
        for *_, name, nanoseconds in map(str.split, text.splitlines()):
            run.sums(SUMMARY).add(Subject("kernel", name), "duration", "s", int(nanoseconds) / 1e9)
        return [run]


def test_a_campaign_runs_through_a_new_profiler_and_its_logs_import(cli, program, machine, monkeypatch, tmp_path):
    monkeypatch.setitem(PROFILERS, "toy", Toy())
    machine(tools=[])
    (tmp_path / "bin/toy").write_text(TOOL)
    (tmp_path / "bin/toy").chmod(0o755)
    words = (
        "run",
        "profiler=toy",
        "params.n=20,10",
        "--",
        program("echo KERNEL k $1; echo KERNEL k $((3 * $1))"),
        "{n}",
    )
    assert "Best on Card: n=10, with total kernel time 40 ns" in cli(*words).out
    assert sweeper.table("outputs/app")[["profiler", "calls"]].to_numpy().tolist() == [["toy", 2]] * 2
    assert "Nothing was left" in cli(*words).err and "toy: " in cli("doctor").out
    assert "2 read" in cli("import", "outputs/app/logs", "--out", "imported").out


def test_only_the_table_of_passes_and_a_tools_own_package_spell_their_names():
    root, found = Path(sweeper.__file__).parent, []
    for path in root.rglob("*.py"):
        literals = {node.value for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Constant)}
        names = (PROFILERS.keys() | KINDS.keys()) - {"metrics", path.parent.name}  # a config key is called metrics too
        found += [(path.relative_to(root).as_posix(), name) for name in literals & names]
    assert {path for path, _ in found} == {"passes.py", "profilers/__init__.py"}
