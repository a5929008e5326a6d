"""Steps are found in made-up series whose truth is known, and histories are read from real stores."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import sweeper
from sweeper.analysis.history import steps
from sweeper.analysis.history.courses import course_of

THRESHOLD = 0.02


def noisy(count, length=50):
    """Return steady series with 2% noise, in which one run in twenty is 1.5 times slower."""
    random = np.random.default_rng(0)
    noise = random.lognormal(0, 0.02, (count, length))
    is_spike = random.random((count, length)) < 0.05
    return noise * np.where(is_spike, 1.5, 1)


def test_few_steady_series_get_a_step():
    fits = steps.fit(list(noisy(2000)), THRESHOLD)
    assert np.mean([bool(fit.steps) for fit in fits]) <= 0.01


@pytest.mark.parametrize("size", [1.1, 1 / 1.1])
def test_a_step_of_a_tenth_is_found_within_one_run(size):
    true_steps = np.random.default_rng(1).integers(5, 46, 2000)
    is_after_step = np.arange(50) >= true_steps[:, None]
    fits = steps.fit(list(noisy(2000) * np.where(is_after_step, size, 1)), THRESHOLD)

    def has_step_near(fit, true_step):
        return any(abs(step - true_step) <= 1 for step in fit.steps)

    assert np.mean(list(map(has_step_near, fits, true_steps))) >= 0.98
    assert np.median([fit.levels[-1] / fit.levels[0] for fit in fits]) == pytest.approx(size, rel=0.005)


def test_a_regression_that_was_put_right_has_two_steps_and_zeros_are_no_trouble():
    (put_right,) = noisy(1, 365)
    put_right[200:208] *= 1.2
    from_zero = np.array([0.0] * 5 + [8.0] * 5)
    assert [fit.steps for fit in steps.fit([put_right, from_zero], THRESHOLD)] == [[200, 208], [5]]


def course(values):
    return course_of(values, steps.fit([values], THRESHOLD)[0], THRESHOLD)


@pytest.mark.parametrize(("length", "noise"), [(6, 0), (12, 0.005), (60, 0.02), (365, 0), (365, 0.005), (365, 0.02)])
@pytest.mark.parametrize("shape", [np.linspace, np.geomspace])
@pytest.mark.parametrize("ratio", [1.5, 1 / 1.5])
def test_a_drift_is_one_drift_and_no_step(length, noise, shape, ratio):
    found = course(shape(100, 100 * ratio, length) * np.random.default_rng(3).lognormal(0, noise, length))
    assert found.steps == []
    (drift,) = found.drifts
    assert drift.ratio == pytest.approx(ratio, rel=0.05)


def test_a_step_within_a_drift_and_a_drift_after_a_steady_time_are_found():
    noise = np.random.default_rng(4).lognormal(0, 0.005, 200)
    with_step = course(np.geomspace(1, 1.5, 200) * np.where(np.arange(200) >= 120, 1.25, 1) * noise)
    assert [(step.first_after, round(step.ratio, 2)) for step in with_step.steps] == [(120, 1.25)]
    assert len(with_step.drifts) == 2

    late = course(np.append(np.ones(100), np.geomspace(1, 1.4, 100)) * noise)
    assert late.steps == []
    assert [drift.last_before for drift in late.drifts] == [pytest.approx(100, abs=10)]


@pytest.mark.parametrize("length", [5, 8, 50])
def test_few_steady_series_get_a_drift(length):
    assert np.mean([bool(course(values).drifts) for values in noisy(300, length)]) <= 0.01


def test_few_steps_are_taken_for_drifts():
    true_steps = np.random.default_rng(1).integers(5, 46, 300)
    series = noisy(300) * np.where(np.arange(50) >= true_steps[:, None], 1.1, 1)
    assert np.mean([len(found.steps) == 1 and not found.drifts for found in map(course, series)]) >= 0.97


@pytest.fixture
def night(cli, program):
    """Give a function that runs two points, which each print n times a cost."""
    app = program("[ $(cat cost) = fail ] && exit 3; echo c=$(($1 * $(cat cost)))")

    def run(cost, *words, n="1,2", out="o", code=0):
        Path("cost").write_text(str(cost))
        campaign = (f"params.n={n}", "capture.c=c=(.*)", "objective=c")
        cli("run", *campaign, *words, "--out", out, "--", app, "{n}", code=code)

    return run


def values(*stores):
    return [[run["value"] for run in series["runs"]] for series in sweeper.history(*stores)]


def test_a_label_measures_afresh_and_more_repeats_or_another_capture_carry_a_run_on(cli, night, launches):
    ignore_cost = "ignore=cost"
    night(10, "label=a", ignore_cost)
    night(20, "label=b", ignore_cost)
    assert len(launches()) == 4
    night(40, "label=b", "repeats=2", ignore_cost)
    night(99, "label=b", "repeats=2", r"capture.d=(\d+)", ignore_cost)
    assert len(launches()) == 2
    assert values("o") == [[10, 30], [20, 60]]
    assert sweeper.table("o")["c"].tolist() == [30, 60]
    for sides in (["o"], ["o@a", "o@b"]):
        assert [row["ratio"] for row in cli("compare", *sides, "--format", "json").json()] == pytest.approx([3, 3])


def test_a_series_that_is_too_short_for_a_step_is_not_said_to_have_none(cli, night):
    night(10, "label=a")
    night(20, "label=b")
    told = cli("history", "o").out
    assert "It takes 3 runs to tell a step from noise, and no series has that many yet." in told
    assert "No step" not in told

    night(20, "label=c", n="1,2,3")
    assert "so this leaves out 1 of the 3 series." in cli("history", "o").out


def test_a_shared_step_is_told_once_with_what_changed_and_the_gate_stops_it(cli, night, machine, monkeypatch, real):
    machine(tools=())
    git = [real("git"), "-c", "user.name=x", "-c", "user.email=x@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    for number in range(8):
        is_after_step = number >= 5
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", str(number)], check=True)
        monkeypatch.setenv("STANDIN_DRIVER", "2" if is_after_step else "1")
        night(130 if is_after_step else 100, f"label=<{number}>", "profiler=none", out="old" if number < 2 else "o")
        if number in (4, 5):
            junit = cli("history", "old", "o", "--check", "--format", "junit", code=int(is_after_step)).out
            assert len(ElementTree.fromstring(junit).findall(".//failure")) == (2 if is_after_step else 0)

    first = cli("history", "old", "o", "--format", "json").json()[0]
    commits = [run["commit"] for run in first["runs"]]
    changed = {"commit": commits[4:6], "driver": ["1", "2"]}
    assert first["changes"] == [{"at": 5, "ratio": pytest.approx(1.3), "changed": changed, "changed_inputs": ["cost"]}]
    assert len(set(commits)) == 8
    text = cli("history", "old", "o", "--check", "--format", "markdown").out
    assert text.count("the driver changed from 1 to 2") == 1
    assert r"At \<5\>, 2 of 2 series (n=1; n=2) got worse: the new level is 1.3 times the old." in text
    assert len(cli("history", "old", "o", "--where", "n=2", "--format", "csv").out.splitlines()) == 9
    night("fail", "label=x", "profiler=none", code=1)
    assert "2 points that no longer worked" in cli("history", "o", "--check", code=1).out


def test_devices_that_take_turns_have_their_own_series_and_a_successor_carries_one_on(night, machine):
    for label, card in (("1", "A"), ("2", "A"), ("3", "B")):
        machine([{"name": card, "cc": [8, 0]}], tools=())
        night(10 if card == "A" else 5, f"label={label}", "profiler=none")
    assert values("o") == [[10, 10, 5], [20, 20, 10]]
    machine([{"name": "A", "cc": [8, 0]}], tools=())
    night(10, "label=3", "profiler=none")
    assert values("o") == [[10, 10, 10], [5], [20, 20, 20], [10]]


def test_a_suites_files_are_runs_in_the_order_of_their_dates(cli):
    for name, day, time in (("a", 3, 30), ("b", 1, 10), ("c", 2, 10)):
        entry = {"name": "f/8", "real_time": time, "time_unit": "s"}
        Path(f"{name}.json").write_text(
            json.dumps({"context": {"date": f"2020-01-0{day} 10:00:00"}, "benchmarks": [entry]})
        )
        cli("import", f"{name}.json", "--out", "o")
    runs = sweeper.history("o")[0]["runs"]
    assert [(run["label"], run["value"]) for run in runs] == [("b", 10), ("c", 10), ("a", 30)]
    cli("history", "o", "--check", code=1)


def test_compare_writes_junit(cli, night):
    night(10, "repeats=3", out="a")
    night(20, "repeats=3", out="b")
    cases = ElementTree.fromstring(cli("compare", "a", "b", "--format", "junit", code=1).out).findall(".//testcase")
    assert [case.find("failure").get("message") for case in cases] == ["B / A is 2, between 2 and 2"] * 2


def test_the_gate_judges_all_shards_of_the_latest_sweep(cli, program):
    for night, slow in enumerate((0, 0, 0, 1)):
        app = program(f"[ -f slow ] && echo c=200 || echo c=100 # {night}")
        for shard in (0, 1):
            Path("slow").unlink(missing_ok=True)
            if slow and shard == 0:
                Path("slow").touch()
            words = ("params.n=range(8)", "capture.c=c=(.*)", "objective=c", f"shard={shard}/2")
            cli("run", *words, "--out", "o", "--", app, "{n}")
        cli("history", "o", "--check", code=slow)
    assert {series["verdict"] for series in sweeper.history("o")} == {"worse", "same"}


@pytest.mark.parametrize(("nanoseconds", "verdict"), [(100, "same"), (200, "worse")])
def test_a_renamed_kernel_is_judged_by_its_points_total(cli, program, machine, nanoseconds, verdict):
    machine()
    for label, kernel in enumerate(["old 100"] * 3 + [f"new {nanoseconds}"]):
        app = program(f"echo KERNEL {kernel}; echo KERNEL other 50")
        cli("run", "passes=summary", f"label={label}", "--out", "o", "--", app)
        text = cli("history", "o", "--check", code=int(kernel == "new 200")).out
        assert ("all kernels" in text) == (label == 3)
    assert f"{verdict}: all kernels: " in text
    assert "(gone: old; new: new)" in text


def test_a_step_that_a_changed_warm_up_made_says_so(cli, program, machine):
    machine()
    app = program("echo KERNEL k 900; echo KERNEL k 100")
    for label in range(8):
        cli("run", "passes=summary", f"label={label}", f"calls.warmup={label // 4}", "--out", "o", "--", app)
    assert "At the same time, the calls.warmup changed from 0 to 1." in cli("history", "o").out


def test_the_gate_has_words_for_a_level_of_nothing_and_for_no_sound_point(cli, night):
    for label, cost in enumerate((0, 0, 0, 50)):
        night(cost, f"label={label}")
    assert "worse: n=1: its usual level is 0" in cli("history", "o", "--check", code=1).out
    night("fail", out="none", code=1)
    assert "No point has worked" in cli("history", "none", code=2).err
