import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import sweeper
from sweeper.analysis.history import steps


def noisy(count, length=50, seed=0):
    random = np.random.default_rng(seed)
    return random.lognormal(0, 0.02, (count, length)) * np.where(random.random((count, length)) < 0.05, 1.5, 1)


def test_few_steady_series_get_a_step():
    assert np.mean([bool(each.steps) for each in steps.fit(list(noisy(2000)), 0.02)]) <= 0.01


@pytest.mark.parametrize("size", [1.1, 1 / 1.1])
def test_a_step_of_a_tenth_is_found_within_one_run(size):
    at = np.random.default_rng(1).integers(5, 46, 2000)
    fits = steps.fit(list(noisy(2000) * np.where(np.arange(50) >= at[:, None], size, 1)), 0.02)
    found = [any(abs(step - true) <= 1 for step in each.steps) for each, true in zip(fits, at, strict=True)]
    assert np.mean(found) >= 0.98
    assert np.median([each.levels[-1] / each.levels[0] for each in fits]) == pytest.approx(size, rel=0.005)


def test_a_regression_that_was_put_right_has_two_steps_and_zeros_are_no_trouble():
    (series,) = noisy(1, 365)
    series[200:208] *= 1.2
    assert [each.steps for each in steps.fit([series, np.array([0.0] * 5 + [8.0] * 5)], 0.02)] == [[200, 208], [5]]


def test_the_gate_passes_noise_and_stops_a_slow_run():
    def worse(last):
        series = noisy(300)
        series[:, -1] = last * np.random.default_rng(2).lognormal(0, 0.02, 300)
        return np.mean([steps.check([each], 0.02, maximize=False)[0].verdict == "worse" for each in series])

    assert worse(1) <= 0.02 and worse(1.1) >= 0.95 and worse(0.5) == 0


def test_a_kind_of_slow_run_that_never_lasted_fails_only_when_it_comes_twice():
    before = [1, 1.01, 1, 1.5, 1, 0.99, 1, 1.01, 1, 1] * 2
    series = [np.array([*before, 1.5]), np.array([*before, 1.5, 1.5]), np.array([*before, 1.2])]
    assert [each.verdict for each in steps.check(series, 0.02, maximize=False)] == ["undecided", "worse", "worse"]


@pytest.fixture
def night(cli, program):
    app = program("[ $(cat cost) = fail ] && exit 3; echo c=$(($1 * $(cat cost)))")

    def run(cost, *words, out="o", code=0):
        Path("cost").write_text(str(cost))
        cli("run", "params.n=1,2", "capture.c=c=(.*)", "objective=c", *words, "--out", out, "--", app, "{n}", code=code)

    return run


def values(*stores):
    return [[run["value"] for run in each["runs"]] for each in sweeper.history(*stores)]


def test_a_label_measures_afresh_and_more_repeats_or_another_capture_carry_a_run_on(cli, night, launches):
    noise = "ignore=cost"
    night(10, "label=a", noise)
    night(20, "label=b", noise)
    assert len(launches()) == 4
    night(40, "label=b", "repeats=2", noise)
    night(99, "label=b", "repeats=2", r"capture.d=(\d+)", noise)
    assert len(launches()) == 2 and values("o") == [[10, 30], [20, 60]]
    assert sweeper.table("o")["c"].tolist() == [30, 60]
    for sides in (["o"], ["o@a", "o@b"]):
        assert [row["ratio"] for row in cli("compare", *sides, "--format", "json").json()] == pytest.approx([3, 3])


def test_a_shared_step_is_told_once_with_what_changed_and_the_gate_stops_it(cli, night, machine, monkeypatch, real):
    machine(tools=())
    git = [real("git"), "-c", "user.name=x", "-c", "user.email=x@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    for n in range(8):
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", str(n)], check=True)
        monkeypatch.setenv("STANDIN_DRIVER", "1" if n < 5 else "2")
        night(100 if n < 5 else 130, f"label=<{n}>", "profiler=none", out="old" if n < 2 else "o")
        if n in (4, 5):
            said = cli("history", "old", "o", "--check", "--format", "junit", code=n - 4).out
            assert len(ElementTree.fromstring(said).findall(".//failure")) == 2 * (n - 4)
    first = cli("history", "old", "o", "--format", "json").json()[0]
    commits = [run["commit"] for run in first["runs"]]
    changed = {"commit": commits[4:6], "driver": ["1", "2"]}
    assert first["changes"] == [{"at": 5, "ratio": pytest.approx(1.3), "changed": changed}] and len(set(commits)) == 8
    said = cli("history", "old", "o", "--check", "--format", "markdown").out
    assert said.count("driver 1 to 2") == 1 and "2 of 2 series" in said and r"At \<5\>: worse, 1.3x" in said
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
    assert [(run["label"], run["value"]) for run in sweeper.history("o")[0]["runs"]] == [
        ("b", 10),
        ("c", 10),
        ("a", 30),
    ]
    cli("history", "o", "--check", code=1)


def test_compare_writes_junit(cli, night):
    night(10, "repeats=3", out="a")
    night(20, "repeats=3", out="b")
    cases = ElementTree.fromstring(cli("compare", "a", "b", "--format", "junit", code=1).out).findall(".//testcase")
    assert [each.find("failure").get("message") for each in cases] == ["B / A is 2, between 2 and 2"] * 2


def test_the_gate_judges_all_shards_of_the_latest_sweep(cli, program):
    for night, slow in enumerate((0, 0, 0, 1)):
        app = program(f"[ -f slow ] && echo c=200 || echo c=100 # {night}")
        for shard in (0, 1):
            Path("slow").touch() if slow and not shard else Path("slow").unlink(missing_ok=True)
            words = ("params.n=range(8)", "capture.c=c=(.*)", "objective=c", f"shard={shard}/2")
            cli("run", *words, "--out", "o", "--", app, "{n}")
        cli("history", "o", "--check", code=slow)
    assert {each["verdict"] for each in sweeper.history("o")} == {"worse", "same"}


@pytest.mark.parametrize(("nanoseconds", "verdict"), [(100, "same"), (200, "worse")])
def test_a_renamed_kernel_is_judged_by_its_points_total(cli, program, machine, nanoseconds, verdict):
    machine()
    for label, kernel in enumerate(["old 100"] * 3 + [f"new {nanoseconds}"]):
        app = program(f"echo KERNEL {kernel}; echo KERNEL other 50")
        cli("run", "passes=summary", f"label={label}", "--out", "o", "--", app)
        said = cli("history", "o", "--check", code=int(kernel == "new 200")).out
        assert ("all kernels" in said) == (label == 3)
    assert f"{verdict}: all kernels: " in said and "(gone: old; new: new)" in said


def test_a_step_that_a_changed_warm_up_made_says_so(cli, program, machine):
    machine()
    app = program("echo KERNEL k 900; echo KERNEL k 100")
    for label in range(8):
        cli("run", "passes=summary", f"label={label}", f"calls.warmup={label // 4}", "--out", "o", "--", app)
    assert "What changed: calls.warmup 0 to 1." in cli("history", "o").out


def test_the_gate_has_words_for_a_level_of_nothing_and_for_no_sound_point(cli, night):
    for label, cost in enumerate((0, 0, 0, 50)):
        night(cost, f"label={label}")
    assert "worse: n=1: off its level of 0" in cli("history", "o", "--check", code=1).out
    night("fail", out="none", code=1)
    assert "No point has worked" in cli("history", "none", code=2).err
