"""This random walk does what a user might, and sets every answer against that of a run in an empty folder."""

import itertools
import os
import shlex
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import sweeper
from sweeper.cli import main
from sweeper.config.yaml_file import dump_yaml
from tests.rule.project import CHOICES, FILES, Project
from tests.runtimes import FIRST_ID, SECOND_ID, Runtimes

NOISY_COLUMNS = ("wall_time", "spread", "energy", "power", "sm_clock", "temperature", "flags", "message")
TIME_COLUMNS = ("duration", "total", "share")  # they are noisy only with no profiler, since the stand-ins' are exact
# A carried point may have fewer repeats than it would get today, so these may differ.
COLUMNS_OF_REPEATS = {"repeats", "verdict", "speedup_low", "speedup_high"}
_VARIABLES_SHARED_WITH_HOST = ("RULE_", "STANDIN_", "SWEEPER_TOOL_PATH", "PATH")  # they give it the same stand-ins
LOG = """==1== Profiling application: ./app {n}
"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"
,%,ms,,ms,ms,ms,
"GPU activities",100.0,{time},1,{time},{time},{time},"first(int)"
"""


def ways_of(name):
    """Return a strategy for a choice's name with the number of one of its ways, or with None for none."""
    return st.tuples(st.just(name), st.sampled_from([*range(len(CHOICES[name].ways)), None]))


ways = st.sampled_from(sorted(CHOICES)).flatmap(ways_of)
value_lists = st.lists(st.integers(1, 4), min_size=1, max_size=3, unique=True).map(sorted)


def _variables_starting_with(*beginnings):
    return {name: value for name, value in sorted(os.environ.items()) if name.startswith(beginnings)}


def without_stale(table):
    return table[~table["flags"].fillna("").str.contains("stale")]


def ranked(store):
    """Return the rows of `show` that are not stale, in the columns that have no noise."""
    table = without_stale(sweeper.table(store))
    noisy = list(NOISY_COLUMNS)
    if (table["profiler"] == "none").any():
        noisy += TIME_COLUMNS
    table = table.drop(columns=noisy, errors="ignore").dropna(axis=1, how="all")
    rows = map(without_nulls, table.to_dict("records"))
    return sorted(rows, key=point_and_kernel)


def without_nulls(row):
    return {name: value for name, value in sorted(row.items()) if pd.notna(value)}


def with_key_renamed(row, old, new):
    return {new if name == old else name: value for name, value in row.items()}


def point_and_kernel(row):
    parameter = "n" if "n" in row else "size"
    return row[parameter], row["name"]


def _is_race(config):
    return isinstance(config.get("repeats"), dict)


def _measures_by_rank(config):
    """Return whether a point's repeats or counters depend on its rivals."""
    return "search" in config or _is_race(config)


def _without_former_winners(rows, expected):
    """Leave out the points that the store knows to fail the sanitizer, and that do not lead in an empty folder.

    Such a point has led in an earlier run or in its shard. The winners must still be the same.
    """
    pairs = zip(rows, expected, strict=True)
    kept = [(row, wanted) for row, wanted in pairs if (row["status"], wanted["status"]) != ("wrong", "ok")]
    return [row for row, _ in kept], [wanted for _, wanted in kept]


def _less_repeats_if_wrong(row):
    """A point that a new check makes wrong keeps its repeats, whereas an empty folder stops at the first."""
    return {**row, "repeats": None} if row["status"] == "wrong" else row


def _with_imports_on_no_device(rows):
    """Undo the table's guess that a log which names no device is of the one that its point has elsewhere."""
    return [{**row, "device": None} if row.get("profiler") == "nvprof" else row for row in rows]


def winners(store):
    """Return what `best` gives, less the ids of runs, or None if no point can win."""
    try:
        best_points = sweeper.best(store)
    except sweeper.SweeperError:
        return None
    return [{name: value for name, value in best.items() if name != "run_id"} for best in best_points]


@dataclass(frozen=True)
class Outcome:
    """An outcome is what came of one run."""

    refusal: str | None  # the error, if the campaign was refused
    launches: list[str]  # the line that the program noted at each


class Walk(RuleBasedStateMachine):
    """A walk changes a project and its store, step by step. Each rule is one thing that a user may do between runs."""

    confirms_with_todays_files = True

    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp(dir=Path.cwd()))
        self.store = self.home / "store"
        self.ledger = self.home / "ledger"
        self.project = Project(self.home / "project")
        self.new_folders = (self.home / f"empty{number}" for number in itertools.count())
        self.repeats_made = {}  # how many each launch has had, by all that it was given
        self.logs_by_label = {}
        self.nights = itertools.count()
        self.confirmation_launches = []  # those of the latest check
        self.confirmation_refusal = ""
        self.unchanged_points = set()  # the values that were measured since anything but the values last changed
        os.environ.update(RULE_PROJECT=str(self.project.folder), RULE_LEDGER=str(self.ledger))
        self.runtimes = Runtimes(self.home / "runtimes")
        self.runtimes.set(variables=_variables_starting_with("RULE_", "STANDIN_", "PYTHONPATH"))
        self.runtimes.install("python3", f'exec "{sys.executable}" "$@"')
        os.environ["PATH"] = f"{self.runtimes.state / 'bin'}:{os.environ['PATH']}"

    def teardown(self):
        shutil.rmtree(self.home)

    # ---- Running ----

    def run(self, config, store, *words, fresh=False):
        """Write the project's files and this campaign, run it into a store, and return the outcome."""
        self.project.write_files()
        file = self.project.folder / "study.yaml"
        file.write_text(dump_yaml(config))
        self.ledger.write_text("")
        try:
            sweeper.run(file, words, out=store, fresh=fresh)
        except sweeper.SweeperError as error:
            return Outcome(refusal=str(error), launches=[])
        return Outcome(refusal=None, launches=self.ledger.read_text().splitlines())

    def values_in(self, rows):
        return sorted({row[self.project.parameter] for row in rows})

    def run_and_judge(self, shards=(), *, fresh=False):
        """Run the campaign into the walk's store, and require the answers that it gives in an empty folder."""
        config = self.project.config()
        empty = next(self.new_folders)
        refusal = self.run(config, empty).refusal
        if shards and "search" not in config:
            outcomes = [self.run(config, self.store, f"shard={number}/2") for number in shards]
        else:
            outcomes = [self.run(config, self.store, fresh=fresh)]
        assert {outcome.refusal for outcome in outcomes} == {refusal}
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
            # The store has further points, so it is set against a plain sweep of all that it ranks.
            empty = next(self.new_folders)
            self.run({**self.project.config(self.values_in(rows)), "search": None}, empty)
            expected = ranked(empty)
        self.compare(rows, expected, values_of_run, config)
        assert winners(self.store) == winners(empty)
        launches = [line for outcome in outcomes for line in outcome.launches]
        if len(outcomes) > 1 and _is_race(config):  # each shard has held its own, and now all the points meet
            self.run(config, self.store)
        self.require_no_second_launch(launches, rows, config, fresh=fresh)
        self.unchanged_points = set(self.values_in(rows))

    def compare(self, rows, expected, values_of_run, config):
        """Require the store's rows to be those of an empty folder."""
        if "sanitize" in config:
            rows, expected = _without_former_winners(rows, expected)
        assert self.values_in(rows) == self.values_in(expected)
        assert len(rows) == len(expected)
        for row, wanted in zip(rows, expected, strict=True):
            if row[self.project.parameter] in values_of_run and not _measures_by_rank(config):
                assert _less_repeats_if_wrong(row) == _less_repeats_if_wrong(wanted), f"{row} is not {wanted}"
            else:  # a point that is carried may have fewer repeats and counters, but has no other numbers
                assert {"status", "cost", "objective", "offset"} & wanted.keys() <= row.keys()
                for name in (row.keys() & wanted.keys()) - COLUMNS_OF_REPEATS:
                    assert row[name] == wanted[name], name

    def require_no_second_launch(self, launches, rows, config, *, fresh):
        """Require that no launch was made whose result was stored, and that running once more launches nothing."""
        repeats = config.get("repeats", 1)
        reference = config.get("verify", {}).get("against", {}).get(self.project.parameter)
        sound_values = self.values_in(row for row in rows if row["status"] == "ok")
        # In a search only the finalists get counters, so a point may rightly be launched for them later.
        has_all_passes = "search" not in config or config["profiler"] == "none"
        if fresh:
            self.repeats_made.clear()
        for line in set(launches):
            given = (line, self.project.hidden_from_program())
            value = int(line.split()[0])
            is_retried = config.get("retry") and value not in sound_values  # a new check may have made it wrong
            # A race repeats a point when it comes to lead. A reference's answer is kept only while its launch counts.
            if _is_race(config) or value == reference:
                continue
            assert is_retried or self.repeats_made.get(given, 0) < repeats, f"{line} was launched again"
            if has_all_passes and value in sound_values:
                self.repeats_made[given] = repeats
        if not config.get("retry"):
            assert self.run(config, self.store).launches == []

    def choose(self, name, way):
        """Make one way of a choice hold, or with None none of them."""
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

    @precondition(lambda self: "container" in self.project.ways)
    @rule(image_id=st.sampled_from([FIRST_ID, SECOND_ID]), values=value_lists)
    def move_the_tag(self, image_id, values):
        self.runtimes.tag(image_id)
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
        if self.run(self.project.config(), other).refusal:
            return
        before = _with_imports_on_no_device(ranked(self.store))
        theirs = ranked(other)
        sweeper.merge(other, out=self.store)
        after = _with_imports_on_no_device(ranked(self.store))

        def measured(rows):
            names = (self.project.parameter, "device", "cost", "repeats")
            return {tuple(row.get(name) for name in names) for row in rows if row["status"] == "ok"}

        replaced = {(row[self.project.parameter], row.get("device")) for row in theirs}
        kept = [row for row in before if (row[self.project.parameter], row.get("device")) not in replaced]
        assert measured(theirs) <= measured(after) <= measured([*kept, *theirs])
        assert self.values_in(after) == self.values_in([*kept, *theirs])
        self.repeats_made.clear()  # their fewer repeats replace ours, whole

    @rule(values=value_lists, label=st.sampled_from(["", "x", "y"]), time=st.integers(1, 3))
    def import_logs(self, values, label, time):
        new_logs = []
        for value in values:
            path = self.home / f"{value}-{time}.csv"
            path.write_text(LOG.format(n=value, time=time * value))
            new_logs.append(path)
        all_logs = self.logs_by_label.setdefault(label, set())
        all_logs.update(new_logs)

        options = ["--command", f"app {{{self.project.parameter}}}", "--label", label]
        for name, value in self.project.added.items():
            options += ["--set", f"{name}={value}"]
        empty = next(self.new_folders)
        assert main(["import", *map(str, new_logs), *options, "--out", str(self.store)]) == 0
        assert main(["import", *map(str, sorted(all_logs)), *options, "--out", str(empty)]) == 0
        assert ranked(self.store) == ranked(empty)
        assert winners(self.store) == winners(empty)

    @rule(version=st.integers(1, 3), edits_first=st.booleans())
    def check_and_confirm(self, version, edits_first):
        """Give the program a history, change its cost, and have the gate measure its suspects again."""
        self.choose("label", None)
        before = self.project.versions["factor"]
        for night_version in (before, before, before, version):
            self.project.versions["factor"] = night_version
            self.run(self.project.config(), self.store, f"label=night{next(self.nights)}")
        answers = self.answers()
        if edits_first:
            self.project.versions["app"] += 1
            self.project.write_files()

        self.confirmation_launches = self.confirm()
        assert self.answers() == answers
        assert self.confirm() == []
        if edits_first and self.confirms_with_todays_files and "function" not in self.project.config():
            assert self.confirmation_launches == []
        self.run_and_judge()

    def answers(self):
        """Return what a confirmation must leave as it is: the table, the winners, and the runs of each series."""
        try:
            history = sweeper.history(self.store)
        except sweeper.SweeperError:
            history = []
        return ranked(self.store), winners(self.store), [[run["value"] for run in one["runs"]] for one in history]

    def confirm(self):
        """Confirm the latest run, require the numbers that it gave, and return the launches that this took."""
        self.ledger.write_text("")
        try:
            history = sweeper.history(self.store, confirm=True)
        except sweeper.SweeperError as error:  # as when the program has changed, or no point has worked
            self.confirmation_refusal = str(error)
            history = []
            assert self.ledger.read_text() == ""
        for series in history:
            latest = series["runs"][-1]
            assert latest["again"] in (None, latest["value"])
            assert series["verdict"] != "worse" or latest["again"] is not None
        return self.ledger.read_text().splitlines()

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
            expected = [with_key_renamed(row, project.parameter, name) for row in before]
            project.parameter = name
        assert ranked(self.store) == expected
        if "function" in project.config():  # a function is given the parameters' names, so its launches change
            self.unchanged_points = set()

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
            for logs in self.logs_by_label.values():
                logs -= {log for log in logs if log.name.startswith(f"{value}-")}


class WalkOnHost(Walk):
    """In this walk the store's runs are made on the host `box`. Those that they are set against are still local."""

    confirms_with_todays_files = False  # the host still has those that it measured with

    def run(self, config, store, *words, fresh=False):
        if store == self.store:
            shared = _variables_starting_with(*_VARIABLES_SHARED_WITH_HOST)
            setup = [f"export {name}={shlex.quote(value)}" for name, value in shared.items()]
            config = {**config, "hosts": [{"name": "box", "setup": setup}]}
        return super().run(config, store, *words, fresh=fresh)
