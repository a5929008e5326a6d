"""These tests check that the shares under "Which parameters matter most" hold of the rows that they are made from."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweeper
from sweeper.explainer import kernels_of
from sweeper.report.importance import importance_data, shares_of_parameters
from sweeper.store.folder import Store
from tests.report.charts import charts, note, traces

SEEDS = range(25)


def grid(**values):
    return pd.DataFrame(itertools.product(*values.values()), columns=list(values))


def shares_in(chart):
    return {parameter["name"]: parameter["share"] for parameter in chart["parameters"]}


def explained(points, scores, names):
    """Return R squared of the scores' logarithms on some parameters, by plain least squares."""
    values = np.log(scores.to_numpy())
    columns = [np.ones(len(points)), *(points[name] == value for name in names for value in points[name].unique())]
    design = np.column_stack(columns).astype(float)
    residuals = values - design @ np.linalg.lstsq(design, values, rcond=None)[0]
    return 1 - residuals.var() / values.var()


def random_space(generator):
    """Return a full grid of two to four parameters, and times with effects, an interaction and noise."""
    points = grid(**{name: range(generator.integers(2, 6)) for name in "abcd"[: generator.integers(2, 5)]})
    logs = sum(generator.normal(size=5)[points[name]] * generator.random() for name in points)
    logs += generator.normal(size=(5, 5))[points["a"], points["b"]] * generator.random()
    return points, pd.Series(np.exp(logs + generator.normal(0, 0.1, len(points))))


def check_against_rows(chart, points, scores):
    """Check that each share is what its parameter adds to a fit, on average over every order, and that all add up."""
    shares = shares_in(chart)
    orders = list(itertools.permutations(shares))
    for parameter in chart["parameters"]:
        name = parameter["name"]
        allowed_for = [order[: order.index(name)] for order in orders]
        gains = [explained(points, scores, [*rest, name]) - explained(points, scores, rest) for rest in allowed_for]
        told = (parameter["least"], parameter["share"], parameter["most"])
        assert told == pytest.approx((min(gains), np.mean(gains), max(gains)), abs=1e-9)
    assert sum(shares.values()) == pytest.approx(explained(points, scores, shares))
    check_sum(chart)


def check_sum(chart):
    parts = [*shares_in(chart).values(), chart["pairShare"], chart["rest"]]
    assert min(parts) >= 0
    assert sum(parts) == pytest.approx(1)


@pytest.mark.parametrize("seed", SEEDS)
def test_on_a_full_grid_a_share_is_the_variance_of_the_parameters_means(seed):
    points, scores = random_space(np.random.default_rng(seed))
    chart = shares_of_parameters(points, scores)
    logs = np.log(scores)
    assert shares_in(chart) == {
        name: pytest.approx(logs.groupby(points[name]).transform("mean").var() / logs.var()) for name in points
    }
    check_against_rows(chart, points, scores)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kept_by", ["failures", "where", "search"])
def test_the_shares_hold_of_the_points_that_are_left_of_a_grid(seed, kept_by):
    generator = np.random.default_rng(seed)
    points, scores = random_space(generator)
    while len(points) < 24:
        points, scores = random_space(generator)
    is_kept = {
        "failures": generator.random(len(points)) > 0.25,
        "where": points["a"] <= points["b"],
        "search": (scores < scores.quantile(0.3)) | (generator.random(len(points)) < 0.15),
    }[kept_by]
    check_against_rows(shares_of_parameters(points[is_kept], scores[is_kept]), points[is_kept], scores[is_kept])


@pytest.mark.parametrize("name", ["convolution_a100", "gemm_rtx2080ti", "pnpoly_rtx3060laptop"])
def test_on_a_real_space_and_on_samples_of_it_the_shares_add_up_to_what_the_parameters_explain(corpus, name):
    space = pd.read_csv(corpus / f"spaces/{name}.csv.gz").query("status == 'ok'")
    for rows in (space, space.sample(70, random_state=0), space.nsmallest(70, "time_ms")):
        points = rows.drop(columns=["time_ms", "status"])
        chart = shares_of_parameters(points, rows["time_ms"])
        assert sum(shares_in(chart).values()) == pytest.approx(explained(points, rows["time_ms"], list(points)))
        check_sum(chart)


def test_a_parameter_with_many_values_keeps_its_share():
    points = grid(many=range(6), two=[-1, 1])
    effect = np.array([-1, 1, -1, 1, -1, 1])[points["many"]]
    chart = shares_of_parameters(points, np.exp(17**0.5 * effect + 83**0.5 * points["two"]))
    assert shares_in(chart) == pytest.approx({"many": 0.17, "two": 0.83})


def test_two_parameters_that_matter_only_together_are_named_as_a_pair():
    points = grid(a=[0, 1], b=[0, 1], c=[0, 1, 2])
    chart = shares_of_parameters(points, 1.0 + (points["a"] != points["b"]))
    assert max(shares_in(chart).values()) == pytest.approx(0)
    assert (chart["pair"], chart["pairShare"]) == (("a", "b"), pytest.approx(1))


@pytest.mark.parametrize("bystanders", [1, 5])
def test_parameters_that_move_together_split_their_share_and_say_that_either_could_have_it_all(bystanders):
    points = grid(a=[1, 2, 4], **{f"c{number}": [0, 1] for number in range(bystanders)}).eval("b = 8 // a")
    chart = shares_of_parameters(points, points["a"].astype(float))
    for parameter in chart["parameters"][:2]:
        assert (parameter["least"], parameter["share"], parameter["most"]) == pytest.approx((0, 0.5, 1), abs=1e-9)


def test_a_parameter_with_a_new_value_at_every_point_does_not_get_everything():
    generator = np.random.default_rng(0)
    points = pd.DataFrame({"seed": generator.permutation(100), "label": map(str, range(100)), "real": [0, 1] * 50})
    chart = shares_of_parameters(points, 1.0 + points["real"])
    assert (chart["inRanges"], chart["notJudged"]) == (["seed"], ["label"])
    assert shares_in(chart)["real"] > 0.9


@pytest.fixture
def opposite_problems(cli, program):
    """Only `a` matters. Its higher value is the better for n=1, and the worse for n=2."""
    app = program("echo cost=$(($1 == $2 ? 40 : 10))")
    words = ("params.n=1,2", "params.a=1,2", "params.b=1,2,3", "per=n", r"capture.cost=cost=(\d+)", "objective=cost")
    cli("run", *words, "profiler=none", "--", app, "{n}", "{a}", "{b}")
    return "outputs/app"


def test_problems_with_opposite_optima_are_not_pooled(opposite_problems):
    problems = importance_data(kernels_of(Store(Path(opposite_problems))).table)["problems"]
    assert [shares_in(chart) for chart in problems] == [pytest.approx({"a": 1, "b": 0})] * 2


def test_after_a_search_the_shares_hold_of_the_stores_rows(cli, program):
    app = program("echo cost=$((1 + ($1 - 4) * ($1 - 4) * 9 + $2 * $3))")
    campaign = {
        "command": f"{app} {{a}} {{b}} {{c}}",
        "params": {name: [1, 2, 3, 4, 5] for name in "abc"},
        "capture": {"cost": r"cost=(\d+)"},
        "objective": "cost",
        "profiler": "none",
        "search": {"budget": 14},
    }
    Path("c.yaml").write_text(json.dumps(campaign))
    cli("run", "c.yaml")
    rows = sweeper.table("outputs/c")
    (chart,) = importance_data(kernels_of(Store(Path("outputs/c"))).table)["problems"]
    assert chart["points"] == len(rows) < 125
    check_against_rows(chart, rows, rows["cost"])


@pytest.mark.slow
def test_the_page_has_a_chart_for_each_problem(report, opposite_problems):
    page = report(opposite_problems)
    assert [chart for chart in charts(page) if chart.startswith("importance")] == ["importance", "importance-1"]
    assert page.inner_text("#importance-1-figure b").endswith("for n=2")
    assert "over 6 points, from 10 to 40" in note(page, "importance-1")
    assert traces(page, "importance-1")[0]["hovertext"][0] == "a<br>variance explained: 100.0%"
