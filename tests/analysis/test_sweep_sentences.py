"""Each sentence about a sweep holds of the rows that it cites, on sweeps that are drawn at random from a seed."""

import itertools
import random
import re
from pathlib import Path

import pytest
from scipy.stats import trim_mean

import sweeper
from sweeper.analysis.why import sentences
from sweeper.explainer import kernels_of
from sweeper.store.folder import Store
from tests.analysis.conftest import nvprof_summary
from tests.analysis.test_details_pages import call

MOVE = re.compile(r"Changing (\w from \d+ to \d+.*?) makes the result ([\d.]+) times (slower|faster)\.")
CHANGE = re.compile(r"(\w) from (\d+) to (\d+)")
RANGE = re.compile(
    r"Over \w, the results range from ([\d.]+) (us|ms) at ([ab=\d ]+) to ([\d.]+) (us|ms) at ([ab=\d ]+)\."
)
FLAT = re.compile(r"the results for all (\d+) values of (\w) are within 5% of each other", re.IGNORECASE)
ELSEWHERE = re.compile(r"They differ more at (\w)=(\d+)\.")
MICROSECONDS = {"us": 1, "ms": 1000}


def sweep_of(cli, times, out="o"):
    """Import the microseconds of each launch, by the values of `a` and `b`. Return the best point and its sentences."""
    folder = Path(f"logs-{out}")
    folder.mkdir()
    for (a, b), repeats in times.items():
        for number, time in enumerate(repeats):
            banner = f"=={number + 1}== Profiling application: ./app {a} {b}\n"
            (folder / f"{a}-{b}-{number}.csv").write_text(banner + nvprof_summary({"k": time}))
    cli("import", folder, "--out", out, "--command", "app {a} {b}")
    kernels = kernels_of(Store.open(Path(out)))
    row = kernels.table.rank_by_row.idxmin()
    return kernels.table.values(row), sentences.effect_lines(kernels, row)


def random_times(draw):
    """Return a grid with holes, whose parameters have no effect, a slight one or a great one, alone and together."""
    effect_of_a = {a: 1 + draw.choice([0, 0.04, 0.6]) * draw.random() for a in (1, 2, 3, 4)}
    effect_of_b = {b: 1 + draw.choice([0, 0.04, 0.6]) * draw.random() for b in (1, 2, 3)}
    if draw.random() < 0.5:
        effect_of_a = dict.fromkeys(effect_of_a, 1)
    noise = draw.choice([0, 0.005, 0.2])
    repeats = draw.choice([1, 3, 5])
    share_kept = draw.choice([1, 0.6])
    times = {}
    for a, b in itertools.product(effect_of_a, effect_of_b):
        together = 1.5 if (a, b) == (4, 3) else 1
        if a == b or draw.random() < share_kept:
            time = 200 * effect_of_a[a] * effect_of_b[b] * together
            times[a, b] = [time * (1 + noise * draw.random()) for _ in range(repeats)]
    return times


def cited_result(results, start, parameter, value):
    """Return the result at the start with one value changed or, if that was not measured, the best with the value."""
    point = start | {parameter: int(value)}
    position = "ab".index(parameter)
    with_value = [result for key, result in results.items() if key[position] == int(value)]
    return results.get((point["a"], point["b"]), min(with_value))


def ratios_between(results, start, olds, news):
    """Return the ratio between two points that differ in just these values, and are otherwise like the start.

    If the start's line lacks one of them, return the ratio on each line that has both.
    """

    def ratio_from(base):
        old, new = (tuple(int((base | values)[name]) for name in "ab") for values in (olds, news))
        return [results[new] / results[old]] if old in results and new in results else []

    return ratio_from(start) or [ratio for a, b in results for ratio in ratio_from({"a": a, "b": b})]


def kinds_checked_in(line, results, best):
    """Assert that each sentence of a line holds, and return the kinds of sentence that it has."""
    kinds = set()
    flat = FLAT.search(line)
    if flat:
        parameter = flat[2]
        values = {key["ab".index(parameter)] for key in results}
        cited = [cited_result(results, best, parameter, value) for value in values]
        assert int(flat[1]) == len(values)
        assert max(cited) / min(cited) < 1.05
        lines = {}
        for key, result in results.items():
            lines.setdefault(key["ba".index(parameter)], []).append(result)
        matters_elsewhere = any(max(other) / min(other) >= 1.05 for other in lines.values())
        assert bool(ELSEWHERE.search(line)) == matters_elsewhere
        kinds.add("flat")

    elsewhere = ELSEWHERE.search(line)
    start = best | {elsewhere[1]: int(elsewhere[2])} if elsewhere else best
    for changes, ratio, direction in MOVE.findall(line):
        olds = {name: old for name, old, _ in CHANGE.findall(changes)}
        news = {name: new for name, _, new in CHANGE.findall(changes)}
        actual = ratios_between(results, start, olds, news)
        told = float(ratio) if direction == "slower" else 1 / float(ratio)
        assert any(told == pytest.approx(candidate, rel=0.006) for candidate in actual), line
        assert float(ratio) >= 1.05
        kinds.add("move")
    for low, low_unit, low_point, high, high_unit, high_point in RANGE.findall(line):
        lows, highs = (dict(value.split("=") for value in point.split()) for point in (low_point, high_point))
        told = float(high) * MICROSECONDS[high_unit] / (float(low) * MICROSECONDS[low_unit])
        assert any(told == pytest.approx(actual, rel=0.002) for actual in ratios_between(results, start, lows, highs))
        assert "noise cannot be ruled out" in line
        kinds.add("range")
    assert kinds, line
    return kinds


def test_every_sentence_on_a_parameter_holds_of_the_results(cli):
    kinds = set()
    for seed in range(24):
        times = random_times(random.Random(seed))
        best, lines = sweep_of(cli, times, out=f"o{seed}")
        results = {point: trim_mean(repeats, 0.2) for point, repeats in times.items()}
        assert len(lines) >= 2
        for line in lines:
            kinds |= kinds_checked_in(line, results, best)
    assert kinds == {"flat", "move", "range"}


@pytest.mark.parametrize("repeats", [1, 3])
def test_one_slow_launch_is_not_told_as_an_effect(cli, repeats):
    times = {(a, b): [100 + number / 10 for number in range(repeats)] for a in (32, 64, 128) for b in (1, 2, 3, 4)}
    times[32, 1] = [time - 1 for time in times[32, 1]]
    times[64, 1][0] = 128 if repeats == 1 else 190
    _, lines = sweep_of(cli, times)
    assert not MOVE.search(" ".join(lines))
    assert "noise cannot be ruled out" in lines[0]


@pytest.mark.parametrize(
    "times",
    [
        {(a, b): [300 if (a, b) == (2, 0) else 94 + 6 * a + b / 10] for a in (1, 2) for b in range(5)},
        {(a, 1): [time] for a, time in enumerate([100, 106, 112, 180, 101])},
    ],
    ids=["other lines", "a trend"],
)
def test_small_effects_do_not_bear_out_a_great_one(cli, times):
    _, lines = sweep_of(cli, times)
    assert all(float(ratio) < 1.1 for _, ratio, _ in MOVE.findall(" ".join(lines)))
    assert "noise cannot be ruled out" in " ".join(lines)


def test_noise_alone_is_seldom_told_as_an_effect(cli):
    sweeps_with_effects = 0
    for seed in range(10):
        draw = random.Random(seed)
        repeats = range(1 + seed % 2 * 4)
        grid = itertools.product(range(4), range(4))
        times = {point: [100 * draw.lognormvariate(0, 0.15) for _ in repeats] for point in grid}
        _, lines = sweep_of(cli, times, out=f"o{seed}")
        sweeps_with_effects += bool(MOVE.search(" ".join(lines)))
    assert sweeps_with_effects <= 1


@pytest.mark.parametrize(
    ("times", "told"),
    [
        ({(1, 1): [100, 101, 102], (2, 1): [200, 202, 204]}, "Changing a from 1 to 2 makes the result 2 times slower."),
        (
            {(a, b): [100 * a + b] for a in (1, 2) for b in range(4)},
            "Changing a from 1 to 2 makes the result 2 times slower.",
        ),
        ({(a, 1): [100 * a] for a in (1, 2, 3, 4)}, "Changing a from 1 to 2 makes the result 2 times slower."),
        ({(a, 1): [100 + 4 * a] * 2 for a in range(4)}, "Changing a from 0 to 3 makes the result 1.12 times slower."),
        (
            {(1, 1): [100], (2, 1): [104], (3, 2): [116], (4, 2): [136]},
            "range from 100 us at a=1 b=1 to 136 us at a=4 b=2.",
        ),
    ],
    ids=["repeats", "other lines", "a trend", "small steps add up", "values off the line"],
)
def test_an_effect_is_told_where_the_data_bear_it_out(cli, times, told):
    _, lines = sweep_of(cli, times)
    assert told in lines[0]


def test_steps_and_kernels_that_are_left_out_are_counted(cli, imported):
    _, lines = sweep_of(cli, {(a, 1): [100 * a] * 2 for a in range(1, 9)})
    assert len(MOVE.findall(" ".join(lines))) == 5
    assert lines[-1] == "  That leaves out 2 smaller steps of a."

    store = imported({1: {f"k{number}": 100 for number in range(12)} | {"brief": 1}}, out="many")
    assert len(sweeper.explain(store)) == 12
    assert "That leaves out 1 lesser kernel." in cli("explain", store).out


def test_two_points_are_taken_from_one_problem_or_said_not_to_be(cli, program):
    app = program("echo t=$(($1 * $2))")
    cli("run", "params.n=1,10", "params.x=1,2", "per=[n]", "capture.t=t=(.*)", "objective=t", "--", app, "{n}", "{x}")
    assert cli("explain", "outputs/app", "best,x=1", "worst,n=1").out.startswith(
        "n=1 x=2 is 2 times worse than n=1 x=1"
    )
    assert "They are not rivals" in cli("explain", "outputs/app", "best,n=1", "best,n=10").out


def test_a_finding_counts_only_the_points_of_which_it_holds(cli):
    for threads, occupancy, limit in ((32, 33.33, "SM"), (64, 66.67, "SM"), (1024, 66.67, "Warps")):
        for repeat in (1, 2, 3):
            figures = {"Duration": threads + repeat, "Theoretical Occupancy": occupancy, "Achieved Occupancy": 60}
            figures |= {"Block Limit SM": 16, "Block Limit Warps": 48, f"Block Limit {limit}": 1}
            page = call(figures, block=f"{threads}, 1, 1")
            page = re.sub(r"(Block Limit \w+ +) {4}%", r"\1block", page)
            Path(f"{threads}-{repeat}.txt").write_text(f"[1] app@127.0.0.1\n{page}")
    cli("import", *Path().glob("*.txt"), "--path", "{threads}-{n}.txt", "--out", "o")
    text = " ".join(cli("show", "o").out.split())
    assert re.search(r"limited to 33% by the limit on blocks[^.]*\. It has the same limit at 3 of 9 points\.", text)


def test_instances_of_a_template_that_run_side_by_side_get_their_own_findings(cli):
    name = "for_each_kernel<CUDAStream<double>::{}()::[lambda(unsigned long) (instance 1)]>"
    copy = call({"Memory Throughput": 90, "DRAM Throughput": 90}, name=name.format("copy"))
    dot = call({"Compute (SM) Throughput": 80}, name=name.format("dot"))
    Path("a.txt").write_text(f"[1] app@127.0.0.1\n{copy}{dot}")
    cli("import", "a.txt", "--out", "o")
    text = " ".join(cli("show", "o").out.split())
    assert re.search(r"::copy.{,25}: it is memory-bound", text)
    assert re.search(r"::dot.{,25}: it is compute-bound", text)
    assert len(sweeper.explain("o")) == 2
