"""A random walk through a user's days, in which every answer is set against that of a run in an empty folder."""

import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pandas as pd
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import sweeper
from sweeper.cli import main
from sweeper.config.yaml_file import dump_yaml
from tests.rule.project import CHOICES, FILES, Project

NOISY = ("wall_time", "spread", "energy", "power", "sm_clock", "temperature", "flags", "message")
OF_TIME = ("duration", "total", "share")
LOG = """==1== Profiling application: ./app {n}
"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"
,%,ms,,ms,ms,ms,
"GPU activities",100.0,{time},1,{time},{time},{time},"first(int)"
"""

ways = st.sampled_from(sorted(CHOICES)).flatmap(
    lambda name: st.tuples(st.just(name), st.sampled_from([*range(len(CHOICES[name].ways)), None]))
)
value_lists = st.lists(st.integers(1, 4), min_size=1, max_size=3, unique=True).map(sorted)


def without_stale(table):
    return table[~table["flags"].fillna("").str.contains("stale")]


def ranked(store):
    """Return the rows of `show` that are not stale, in the columns that have no noise."""
    table = without_stale(sweeper.table(store))
    noisy = [*NOISY, *(() if (table["profiler"] != "none").all() else OF_TIME)]
    table = table.drop(columns=noisy, errors="ignore").dropna(axis=1, how="all")
    rows = [{name: value for name, value in row.items() if pd.notna(value)} for row in table.to_dict("records")]
    return sorted(
        (dict(sorted(row.items())) for row in rows), key=lambda row: (row.get("n") or row["size"], row["name"])
    )


def winners(store):
    try:
        return [{name: value for name, value in best.items() if name != "run_id"} for best in sweeper.best(store)]
    except sweeper.SweeperError:
        return None


class Walk(RuleBasedStateMachine):
    """Each rule is one thing that a user may do between two runs."""

    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp(dir=Path.cwd()))
        self.store = self.home / "store"
        self.ledger = self.home / "ledger"
        self.project = Project(self.home / "project")
        self.new_folders = (self.home / f"empty{number}" for number in itertools.count())
        self.repeats_made = {}  # by all that a launch was given
        self.logs_by_label = {}
        self.unchanged_points = set()  # that were measured since anything but the values last changed
        os.environ.update(RULE_PROJECT=str(self.project.folder), RULE_LEDGER=str(self.ledger))

    def teardown(self):
        shutil.rmtree(self.home)

    # ---- Running ----

    def run(self, config, store, *words, fresh=False):
        """Return the error, if the campaign was refused, and what the program noted at each launch."""
        self.project.write_files()
        file = self.project.folder / "study.yaml"
        file.write_text(dump_yaml(config))
        self.ledger.write_text("")
        try:
            sweeper.run(file, words, out=store, fresh=fresh)
        except sweeper.SweeperError as error:
            return str(error), []
        return None, self.ledger.read_text().splitlines()

    def values_in(self, rows):
        return sorted({row[self.project.parameter] for row in rows})

    def run_and_judge(self, shards=(), *, fresh=False):
        config = self.project.config()
        empty = next(self.new_folders)
        refusal, _ = self.run(config, empty)
        if shards and "search" not in config:
            outcomes = [self.run(config, self.store, f"shard={number}/2") for number in shards]
        else:
            outcomes = [self.run(config, self.store, fresh=fresh)]
        assert {error for error, _ in outcomes} == {refusal}
        if refusal:
            return

        rows = ranked(self.store)
        expected = ranked(empty)
        values_of_run = self.values_in(expected)
        if fresh:  # it sets all its own points aside, and a search measures only some of them again
            assert set(self.values_in(rows)) & set(self.project.values) == set(values_of_run)
            self.unchanged_points -= set(self.project.values)
        assert set(self.values_in(rows)) >= {*values_of_run, *self.unchanged_points}, "values add up"
        if self.values_in(rows) != values_of_run or "search" in config:
            empty = next(self.new_folders)
            self.run({**self.project.config(self.values_in(rows)), "search": None}, empty)
            expected = ranked(empty)
        self.compare(rows, expected, values_of_run, config)
        assert winners(self.store) == winners(empty)
        self.require_no_second_launch([line for _, lines in outcomes for line in lines], rows, config, fresh=fresh)
        self.unchanged_points = set(self.values_in(rows))

    def compare(self, rows, expected, values_of_run, config):
        assert self.values_in(rows) == self.values_in(expected)
        assert len(rows) == len(expected)
        for row, wanted in zip(rows, expected, strict=True):
            if row[self.project.parameter] in values_of_run and "search" not in config:
                assert row == wanted, f"{row} is not {wanted}"
            else:  # a point that is carried may have fewer repeats and counters, but has no other numbers
                assert {"status", "cost", "objective", "offset"} & wanted.keys() <= row.keys()
                for name in (row.keys() & wanted.keys()) - {"repeats", "verdict", "speedup_low", "speedup_high"}:
                    assert row[name] == wanted[name], name

    def require_no_second_launch(self, lines, rows, config, *, fresh):
        repeats = config.get("repeats", 1)
        sound = self.values_in(row for row in rows if row["status"] == "ok")
        is_whole = "search" not in config or config["profiler"] == "none"  # only its finalists get counters
        if fresh:
            self.repeats_made.clear()
        for line in set(lines):
            given = line, self.project.hidden_from_program()
            assert self.repeats_made.get(given, 0) < repeats, f"{line} was launched again"
            if is_whole and int(line.split()[0]) in sound:
                self.repeats_made[given] = repeats
        if not config.get("retry"):
            assert self.run(config, self.store)[1] == []

    def choose(self, name, way):
        self.project.ways.pop(name, None)
        if way is not None:
            self.project.ways[name] = way
        self.unchanged_points = set()

    # ---- What a user does ----

    @initialize(first_ways=st.lists(ways, max_size=2))
    def begin(self, first_ways):
        self.run_and_judge()  # which fixes the store's parameters and folders
        for way in first_ways:
            self.choose(*way)

    @rule(way=ways, values=value_lists)
    def change_a_key(self, way, values):
        self.choose(*way)
        self.project.values = values
        self.run_and_judge()

    @rule(way=ways, other_way=ways)
    def change_two_keys(self, way, other_way):
        self.choose(*way)
        self.choose(*other_way)
        self.run_and_judge()

    @rule(name=st.sampled_from(FILES), version=st.integers(1, 3), values=value_lists)
    def edit_a_file(self, name, version, values):
        self.project.versions[name] = version
        self.project.values = values
        self.unchanged_points = set()
        self.run_and_judge()

    @rule(values=value_lists, as_points=st.booleans(), fresh=st.booleans())
    def choose_other_values(self, values, as_points, fresh):
        self.project.values = values
        self.project.as_points = as_points
        self.run_and_judge(fresh=fresh)

    @rule(way=ways, values=value_lists, order=st.permutations([0, 1]))
    def run_in_shards(self, way, values, order):
        self.choose(*way)
        self.project.values = values
        self.run_and_judge(order)

    @rule(way=ways, values=value_lists, version=st.integers(1, 2))
    def merge_another_store(self, way, values, version):
        self.choose(*way)
        self.project.values = values
        self.project.versions["app"] = version
        other = next(self.new_folders)
        if self.run(self.project.config(), other)[0]:
            return
        before = ranked(self.store)
        theirs = ranked(other)
        sweeper.merge(other, out=self.store)

        def measured(rows):
            names = (self.project.parameter, "device", "cost", "repeats")
            return {tuple(row.get(name) for name in names) for row in rows if row["status"] == "ok"}

        replaced = {(row[self.project.parameter], row.get("device")) for row in theirs}
        kept = [row for row in before if (row[self.project.parameter], row.get("device")) not in replaced]
        assert measured(theirs) <= measured(ranked(self.store)) <= measured([*kept, *theirs])
        assert self.values_in(ranked(self.store)) == self.values_in([*kept, *theirs])
        self.repeats_made.clear()  # their fewer repeats replace ours, whole

    @rule(values=value_lists, label=st.sampled_from(["", "x", "y"]), time=st.integers(1, 3))
    def import_logs(self, values, label, time):
        logs = self.logs_by_label.setdefault(label, set())
        for value in values:
            path = self.home / f"{value}-{time}.csv"
            path.write_text(LOG.format(n=value, time=time * value))
            logs.add(path)
        options = ["--command", f"app {{{self.project.parameter}}}", "--label", label]
        options += [word for name, value in self.project.added.items() for word in ("--set", f"{name}={value}")]
        empty = next(self.new_folders)
        new = [str(self.home / f"{value}-{time}.csv") for value in values]
        assert main(["import", *new, *options, "--out", str(self.store)]) == 0
        assert main(["import", *map(str, sorted(logs)), *options, "--out", str(empty)]) == 0
        assert ranked(self.store) == ranked(empty)
        assert winners(self.store) == winners(empty)

    @rule(adds=st.booleans())
    def edit_the_parameters(self, adds):
        before = ranked(self.store)
        project = self.project
        if adds and not project.added:
            sweeper.edit(self.store, add={"tile": 1})
            project.added = {"tile": 1}
            expected = [{**row, "tile": 1} for row in before]
        else:
            name = "size" if project.parameter == "n" else "n"
            sweeper.edit(self.store, rename={project.parameter: name})
            expected = [{name if key == project.parameter else key: row[key] for key in row} for row in before]
            project.parameter = name
        assert ranked(self.store) == expected
        self.unchanged_points = set() if "function" in project.config() else self.unchanged_points

    @precondition(lambda self: len(self.values_in(ranked(self.store))) > 1)
    @rule(restores=st.booleans())
    def drop_a_point(self, restores):
        before = ranked(self.store)
        value, *others = self.values_in(before)
        sweeper.edit(self.store, drop=f"{self.project.parameter} == {value}")
        assert self.values_in(ranked(self.store)) == others
        if restores:
            sweeper.edit(self.store, restore="last")
            assert ranked(self.store) == before
        else:
            self.repeats_made.clear()
            self.unchanged_points -= {value}
            self.logs_by_label = {
                label: {log for log in logs if not log.name.startswith(f"{value}-")}
                for label, logs in self.logs_by_label.items()
            }
