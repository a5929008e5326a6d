"""Each sentence of `history` holds of the values that it cites, and no plain change goes untold.

The sentences are read as a person would read them, and set against the numbers that the histories were made from.
"""

import json
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import sweeper
from sweeper.analysis.history import steps
from sweeper.analysis.history.courses import course_of

NOISE = 0.005
NUMBER = r"\d[\d,]*(?:\.\d+)?"
SHAPES = ("steady", "step", "drift", "spike", "last run", "shared step")


@dataclass
class Truth:
    """This is what a history was made from. Runs are labelled r0, r1 and so on, and series are called n=0, n=1."""

    levels: np.ndarray  # by series and run, without noise or spikes
    values: np.ndarray  # NaN where the program crashed
    shapes: list[str]
    edits: set[int] = field(default_factory=set)  # the runs before which the program was edited


def made_up(seed, runs):
    random = np.random.default_rng(seed)
    shapes = list(random.choice(SHAPES, random.integers(1, 5)))
    levels = np.full((len(shapes), runs), 100.0)
    spikes = np.ones_like(levels)
    for series, shape in enumerate(shapes):
        ratio = random.uniform(1.3, 2.5) ** random.choice([-1, 1])
        run = runs // 2 if shape == "shared step" else random.integers(3, runs - 3)
        if shape.endswith("step"):
            levels[series, run:] *= ratio
        elif shape == "drift":
            levels[series] *= np.geomspace(1, ratio, runs)
        elif shape != "steady":
            spikes[series, run if shape == "spike" else -1] = ratio
    return Truth(levels, (levels * spikes * random.lognormal(0, NOISE, levels.shape)).round(2), shapes)


def number(text):
    return float(text.replace(",", ""))


def series_in(text):
    return [int(digits) for digits in re.findall(r"n=(\d+)", text)]


class Reader:
    """A reader checks each sentence against the truth, and notes what it has been told of each series."""

    def __init__(self, truth):
        self.truth = truth
        self.told = [[] for _ in truth.shapes]

    def read(self, line):
        checks = {
            r"These (steps|drifts) stand out from the noise:|The latest run stands out .*:": lambda *_: None,
            rf"  At r(\d+), (.*) got (worse|better): the new level is (?:typically )?({NUMBER}) times the old"
            rf"(?:, and ranges from ({NUMBER}) times to ({NUMBER}) times)?\. (.*)": self.step,
            rf"  From r(\d+) to r(\d+), n=(\d+) got (\w+) little by .* ({NUMBER}) times the old\.": self.drift,
            rf"(One|\d+) values? .* far .* n=(\d+) at r(\d+), with ({NUMBER}).* against ({NUMBER}).*": self.spikes,
            rf"  n=(\d+) is ({NUMBER}).*, which is ({NUMBER}) times its usual level\.": self.departure,
            r"Since the run before, the file app changed\.": self.latest_edit,
            r"No step or drift of 2% or more stands out from the noise\.": self.nothing_at_all,
            r"The earlier runs show no lasting change of 2% or more\.": self.nothing_lasting,
            r"(One|\d+) earlier measurements? failed, .* n=(\d+) at r(\d+)\.": self.earlier_crashes,
            r"In the latest run, (\d+) points? that worked before did not:": self.crash_count,
            r"  failed: n=(\d+): .*": self.crash,
        }
        for pattern, check in checks.items():
            match = re.fullmatch(pattern, line)
            if match:
                return check(*match.groups())
        raise AssertionError(f"This sentence is not known: {line}")

    def step(self, run, subject, movement, typical, least, most, circumstances):
        run = int(run)
        ratios = self.truth.levels[:, run] / self.truth.levels[:, run - 1]
        is_step = np.array([shape.endswith("step") for shape in self.truth.shapes])
        stepped = np.flatnonzero(is_step & (ratios > 1 if movement == "worse" else ratios < 1))
        assert series_in(subject) == stepped.tolist()[:3]
        assert len(stepped) == 1 or subject.startswith(f"{len(stepped)} of {len(ratios)} series")
        said = [number(text or typical) for text in (least, typical, most)]
        assert said == pytest.approx(np.quantile(ratios[stepped], [0, 0.5, 1]), rel=0.03)
        assert ("the file app changed" in circumstances) == (run in self.truth.edits)
        assert circumstances.startswith("Nothing that is recorded changed") == (run not in self.truth.edits)
        for series in stepped:
            self.told[series].append(self.truth.shapes[series])

    def drift(self, first, last, series, movement, ratio):
        levels = self.truth.levels[int(series)]
        assert number(ratio) == pytest.approx(levels[int(last)] / levels[int(first)], rel=0.03)
        assert (movement == "worse") == (number(ratio) > 1)
        self.told[int(series)].append("drift")

    def spikes(self, count, series, run, value, level):
        cell = (int(series), int(run))
        assert number(value) == pytest.approx(self.truth.values[cell], rel=0.01)
        assert number(level) == pytest.approx(self.truth.levels[cell], rel=0.02)
        distances = np.abs(np.log(self.truth.values / self.truth.levels))[:, :-1]
        assert distances[cell] == pytest.approx(np.nanmax(distances), abs=0.02)
        count = 1 if count == "One" else int(count)
        assert (distances > 0.1).sum() <= count <= (distances > 2 * NOISE).sum()
        for spiked in np.flatnonzero((distances > 0.1).any(axis=1)):
            self.told[spiked].append("spike")

    def departure(self, series, value, ratio):
        series = int(series)
        assert number(value) == pytest.approx(self.truth.values[series, -1], rel=0.01)
        usual = number(value) / number(ratio)
        earlier = self.truth.levels[series, -21:-1]
        assert 0.98 * earlier.min() <= usual <= 1.02 * earlier.max()
        assert abs(np.log(number(ratio))) > 0.015
        if abs(np.log(number(ratio))) > 0.03:
            self.told[series].append("last run")

    def latest_edit(self):
        assert self.truth.values.shape[1] - 1 in self.truth.edits

    def nothing_lasting(self):
        assert (self.truth.levels == 100).all()

    def nothing_at_all(self):
        self.nothing_lasting()
        assert self.truth.values[:, -1] == pytest.approx(100, rel=0.03)

    def earlier_crashes(self, count, series, run):
        assert np.isnan(self.truth.values[:, :-1]).sum() == (1 if count == "One" else int(count))
        assert np.isnan(self.truth.values[int(series), int(run)])

    def crash_count(self, count):
        assert np.isnan(self.truth.values[:, -1]).sum() == int(count)

    def crash(self, series):
        assert np.isnan(self.truth.values[int(series), -1])
        self.told[int(series)].append("crash")


def require_the_whole_truth(cli, truth):
    sentences = cli("history", "o").out.rpartition("\n\n")[2]
    reader = Reader(truth)
    for line in sentences.splitlines():
        reader.read(line.replace("benchmark=f ", ""))  # the only series of an import has that in its name
    for shape, values, told in zip(truth.shapes, truth.values, reader.told, strict=True):
        expected = [] if shape == "steady" else [shape]
        if np.isnan(values[-1]):
            expected = [*(kind for kind in expected if kind != "last run"), "crash"]
        assert told == expected, sentences
    assert ("earlier measurement" in sentences) == np.isnan(truth.values[:, :-1]).any()


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 60))])
def test_the_sentences_on_an_imported_history_are_true(cli, seed):
    truth = made_up(seed, runs=(10, 25, 60)[seed % 3])
    Path("logs").mkdir()
    for run, values in enumerate(truth.values.T):
        date = datetime(2020, 1, 1) + timedelta(days=run)
        entries = [{"name": f"f/n:{n}", "real_time": value, "time_unit": "s"} for n, value in enumerate(values)]
        Path(f"logs/r{run}.json").write_text(json.dumps({"context": {"date": str(date)}, "benchmarks": entries}))
    cli("import", "logs", "--out", "o")
    require_the_whole_truth(cli, truth)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))])
def test_the_sentences_on_edits_and_crashes_are_true(cli, program, seed):
    truth = made_up(100 + seed, runs=10)
    random = np.random.default_rng(seed)
    truth.edits = set(np.flatnonzero(random.random(10) < 0.5).tolist())
    for run in (1, -1):
        if random.random() < 0.6:
            truth.values[random.integers(len(truth.shapes)), run] = np.nan

    campaign = {
        "command": "./app {n}",
        "params": {"n": list(range(len(truth.shapes)))},
        "capture": {"c": "c=(.*)"},
        "objective": "c",
        "ignore": "costs",
    }
    for run, values in enumerate(truth.values.T):
        if run == 0 or run in truth.edits:
            program(f'cost=$(sed -n "$(($1 + 1))p" costs); [ $cost != nan ] && echo c=$cost # {run}')
        Path("costs").write_text("".join(f"{value}\n" for value in values))
        sweeper.run(campaign, [f"label=r{run}"], out="o")
    require_the_whole_truth(cli, truth)


@pytest.mark.parametrize(
    ("costs", "words"),
    [
        ((100, 200, 200), "large enough to hide one: cat ranges from 100 to 200."),
        ((100, 100, 200), "cat is 200, which is 2 times its usual level."),
        ((0, 1, 2, 3, 4), "cat got worse little by little: the level went from 0 to 4."),
        ((-5, -5, -5, 3, 3), "cat got worse: the level went from -5 to 3."),
    ],
)
def test_few_runs_and_levels_that_are_not_positive_are_told_as_they_are(cli, costs, words):
    for cost in costs:
        Path("cost").write_text(str(cost))
        cli("run", "--fresh", "capture.c=(.+)", "objective=c", "--out", "o", "--", "cat", "cost")
    told = cli("history", "o").out
    assert words in told
    assert "No step" not in told


def test_a_step_names_the_data_the_variable_or_the_key_that_changed(cli, program, monkeypatch):
    app = program("echo c=$(cat cost)")
    for label in range(6):
        is_after = label >= 3
        Path("cost").write_text("200" if is_after else "100")
        monkeypatch.setenv("NCCL_ALGO", str(is_after))
        monkeypatch.setenv("OMP_NUM_THREADS", str(1 + is_after))
        cli("run", f"label={label}", "capture.c=c=(.*)", "objective=c", f"warmup={is_after:d}", "--out", "o", "--", app)
    told = cli("history", "o").out
    for clause in ("cost changed", "NCCL_ALGO changed", "OMP_NUM_THREADS changed from 1 to 2", "warmup changed from 0"):
        assert told.count(clause) == 1
    assert told.count("OMP_NUM_THREADS") == 1


def test_a_slow_last_run_is_told_with_the_edit_before_it(cli, program):
    for label, cost in enumerate([100, 100, 100, 200]):
        app = program(f"echo c={cost}")
        cli("run", f"label={label}", "capture.c=c=(.*)", "objective=c", "--out", "o", "--", app)
    assert "Since the run before, the file app changed." in cli("history", "o").out


@pytest.mark.parametrize("ratio", [1.3, 0.7])
@pytest.mark.parametrize("seed", range(5))
def test_a_drift_between_two_flat_levels_is_told_in_full(ratio, seed):
    levels = np.concatenate([np.full(20, 100), np.geomspace(100, 100 * ratio, 30), np.full(20, 100 * ratio)])
    values = levels * np.random.default_rng(seed).lognormal(0, NOISE, len(levels))
    course = course_of(values, steps.fit([values], 0.02)[0], 0.02)
    assert len(course.drifts) == 1
    assert np.prod([change.ratio for change in course.drifts + course.steps]) == pytest.approx(ratio, rel=0.02)
