"""These tests check that the page keeps the best and the worst of whatever it cuts, and says how much it has cut."""

import json
import re
from pathlib import Path

import pytest

from tests.report.charts import charts, note, traces

pytestmark = pytest.mark.slow


@pytest.fixture
def run(cli, program):
    """Give a function that sweeps a script, which gets the parameters in order and may print a=, b= and c=."""

    def sweep(script, params, code=0, **keys):
        names = " ".join(f"{{{name}}}" for name in params)
        campaign = {"command": f"{program(script)} {names}", "params": params, **keys}
        if "objective" in keys:
            campaign |= {"profiler": "none", "capture": {name: rf"{name}=(\d+)" for name in keys["objective"]}}
        Path("c.yaml").write_text(json.dumps(campaign))
        cli("run", "c.yaml", code=code)
        return "outputs/c"

    return sweep


def import_space(cli, names, times):
    """Import a file of Kernel Tuner's with a time in ms at each of some points."""
    cache = {
        ",".join(map(str, point)): {**dict(zip(names, point, strict=True)), "time": times[point]} for point in times
    }
    values = {name: sorted({point[place] for point in times}) for place, name in enumerate(names)}
    header = {"device_name": "Card", "kernel_name": "k", "tune_params_keys": names, "tune_params": values}
    Path("cache.json").write_text(json.dumps({**header, "objective": "time", "cache": cache}))
    cli("import", "cache.json", "--out", "o")
    return "o"


@pytest.mark.parametrize(("length", "fate"), [(30, "drawn faintly"), (400, "left out")])
def test_the_lines_chart_names_the_best_line_and_the_worst(cli, report, length, fate):
    levels = {1: 1, 17: 99}
    times = {(x, y): levels.get(y, 50) + x / 1000 for x in range(length) for y in range(20)}
    page = report(import_space(cli, ["x", "y"], times))
    assert {"y=1", "y=17"} <= {trace["name"] for trace in traces(page, "lines")}
    assert f"12 of the 20 values of y are {fate}" in note(page, "lines")


def test_a_crowd_of_markers_is_thinned_but_keeps_its_best_and_worst(cli, report):
    times = {(x,): {1234: 1, 2347: 9999}.get(x, 10 + x) for x in range(4500)}
    page = report(import_space(cli, ["x"], times))
    labels, remarks = page.evaluate(
        """() => {
          const trace = markers("", ROWS, { at: (row) => row }, { at: (row) => row % 7 });
          return [trace.hovertext.map((label) => label.split("<br>")[0]), remarksOnMarkers([trace])];
        }"""
    )
    assert {"x=1234 (best)", "x=2347"} <= set(labels)
    assert f"leaves out {4500 - len(labels):,} of 4,500" in remarks[0]


def test_each_problem_has_its_own_pareto_chart_and_a_button_draws_those_that_wait(run, report):
    script = "echo a=$(($1 * $2)) b=$(($2 == 2 ? 1 : 5))"
    page = report(run(script, {"n": list(range(1, 27)), "t": [1, 2, 3]}, per="n", objective=["a", "b"]))
    assert "24 of 26 problems are drawn" in page.inner_text("#front")
    assert "the fronts of 14 more problems" in page.inner_text("#on-front")
    assert "best points of 14 more problems" in page.inner_text("#answer")
    page.click("#front .undrawn button")
    fronts = [chart for chart in charts(page) if chart.startswith("pareto")]
    assert [traces(page, chart)[1]["x"] for chart in fronts] == [[n, 2 * n] for n in range(1, 27)]
    assert page.inner_text("#pareto-25-figure b") == "The Pareto front, for n=26"
    assert traces(page, "pareto-25")[0]["hovertext"] == ["n=26 t=3<br>a: 78<br>b: 5"]


def test_a_long_front_names_the_winner_of_each_objective_and_any_two_can_be_drawn(run, report):
    script = "echo a=$1 b=$((100 - $1)) c=$(($1 == 17 ? 1 : 9))"
    page = report(run(script, {"t": list(range(1, 31))}, objective=["a", "b", "c"]))
    assert {"t=1", "t=17", "t=30"} <= set(re.findall(r"t=\d+", page.inner_text("#on-front")))
    assert "for its c" in note(page, "pareto")
    page.select_option("#front-y", label="c")
    assert traces(page, "pareto")[0]["y"] == [9] * 16 + [1] + [9] * 13


@pytest.fixture
def speedups(run):
    """The line of t=11 is the worst on average, but has the greatest speedup of all, at n=2."""
    script = "echo a=$(($2 == 11 ? ($1 == 2 ? 10 : 9000) : 1000 - 50 * $2))"
    params = {"n": [1, 2, 3], "t": list(range(12)), "a_parameter_with_a_long_name": ["one_value", "and_another_value"]}
    return run(script, params, per="n", objective=["a"], baseline={"t": 0})


def test_the_speedup_chart_keeps_the_greatest_speedup_and_lets_the_reader_choose_its_axes(report, speedups):
    page = report(speedups)
    named = [trace for trace in traces(page, "speedup") if trace["name"].startswith("t=")]
    assert max(max(trace["y"]) for trace in named) == pytest.approx(100)
    assert "14 of the 22 lines" in note(page, "speedup")
    page.select_option("#speedup-x", label="t")
    page.select_option("#speedup-scale", label="logarithmic")
    line = traces(page, "speedup")[0]
    assert line["name"].startswith("n=2")
    assert line["y"] == pytest.approx([1000 / (1000 - 50 * t) for t in range(11)] + [100])
    assert page.evaluate("document.getElementById('speedup').layout.yaxis.type") == "log"


def test_the_speedup_chart_names_the_lines_that_are_best_and_worst_on_average(run, report):
    # Each of t=1 to t=9 wins one problem and loses the next. So t=10 and t=11 are never the best or the worst point.
    others = "($1 == $2 ? 100 : $1 == $2 % 9 + 1 ? 9000 : 1000)"
    script = f"echo a=$(($2 == 0 ? 1000 : $2 == 10 ? 200 : $2 == 11 ? 5000 : {others}))"
    params = {"n": list(range(1, 10)), "t": list(range(12))}
    page = report(run(script, params, per="n", objective=["a"], baseline={"t": 0}))
    assert "but not the best or the worst" in note(page, "speedup")
    assert {"t=10", "t=11"} <= {trace["name"] for trace in traces(page, "speedup")}


def test_on_a_phone_no_legend_covers_or_squeezes_its_chart(report_on_phone, speedups):
    page = report_on_phone(speedups)
    for chart in ("speedup", "lines", "heat-map"):
        legend = page.locator(f"#{chart} .legend .scrollbox").bounding_box()
        plot = page.locator(f"#{chart} .nsewdrag").bounding_box()
        assert legend["y"] + legend["height"] <= plot["y"], chart
        assert legend["x"] + legend["width"] <= 380, chart
        assert plot["height"] > 200, chart
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_points_on_one_spot_of_the_occupancy_chart_are_counted_and_named(run, report, machine):
    machine()
    script = "echo KERNEL k $((($1 - 3) * ($1 - 3) + $1))"
    page = report(run(script, {"v": [1, 3, 6]}, metrics=["achieved_occupancy"]))
    by_name = {trace["name"]: trace for trace in traces(page, "block-size")}
    assert by_name["achieved"]["text"] == ["×3"]  # noqa: RUF001
    assert by_name["best"]["hovertext"][0].startswith("v=3 (best)<br>v=1<br>v=6<br>")
    assert by_name["best"]["hovertext"][0].endswith("achieved occupancy: 50%")
    assert "share a marker" in note(page, "block-size")


def test_the_count_of_theoretical_markers_keeps_clear_of_an_achieved_marker_under_them(cli, report, ncu_home):
    cli("import", *sorted((ncu_home / "extras/samples/instructionMix").glob("*.ncu-rep")), "--out", "o")
    page = report("o")
    # Both kernels could fill the SM, and one of them achieves 96%.
    count = page.locator("#block-size .textpoint text", has_text="2").first.bounding_box()
    theoretical = page.locator("#block-size .scatterlayer .point").first.bounding_box()
    assert theoretical["y"] < count["y"] + count["height"] / 2 < theoretical["y"] + theoretical["height"]


def test_each_list_of_points_has_each_problems_best_and_worst_and_says_how_many_it_lacks(run, report, machine):
    machine()
    script = "echo KERNEL k $(($1 * ($2 == 5 ? 1 : $2 == 9 ? 900 : 10 + $2))); echo KERNEL other 1"
    page = report(run(script, {"n": [1, 1000], "t": list(range(15))}, per="n", passes=["summary"]))
    wanted = {f"n={n} {end}" for n in (1, 1000) for end in ("t=5 (best)", "t=9 (worst)")}
    for section, selector in (("spent", "time-point"), ("calls", "calls-point")):
        options = page.locator(f"#{selector} option").all_inner_texts()
        assert wanted <= set(options)
        assert f"{len(options)} of the 30 points" in page.inner_text(f"#{section}")


def test_a_list_of_points_grows_to_hold_the_winner_of_every_problem(run, report, machine):
    machine()
    script = "echo KERNEL k $(($1 * $2)); echo KERNEL other 1"
    page = report(run(script, {"n": list(range(1, 15)), "t": [1, 2, 3]}, per="n", passes=["summary"]))
    options = page.locator("#calls-point option").all_inner_texts()
    assert options == [f"n={n} {end}" for n in range(1, 15) for end in ("t=1 (best)", "t=3 (worst)")]
    assert "28 of the 42 points. It has the best and the worst." in page.inner_text("#calls")


def test_the_list_of_rivals_says_when_it_lacks_whole_problems(run, report, machine, monkeypatch):
    machine()
    store = run("echo KERNEL k $(($1 * $2))", {"n": [1, 2, 3], "t": [1, 2]}, per="n", passes=["summary"])
    monkeypatch.setattr("sweeper.report.explanations._MOST_PROBLEMS", 2)
    page = report(store)
    assert "4 of the 6 points. It lacks 2 best or worst points." in page.inner_text("#why-note")


def test_the_heading_of_a_search_counts_the_points_of_all_its_problems(run, report):
    params = {"n": [1, 2], "t": list(range(1, 9))}
    page = report(run("echo a=$(($1 * $2))", params, per="n", objective=["a"], search={"budget": 3}))
    assert "chosen by a search of at most 6 points" in page.inner_text("body")


def test_the_printed_page_has_every_row_and_says_what_chose_them(cli, report):
    page = report(import_space(cli, ["x"], {(x,): 1 + x for x in range(450)}))
    page.fill("#filter", "x >= 50")
    page.evaluate(
        """() => addEventListener("beforeprint", () => {
          window.printed = [document.querySelectorAll("#table tbody tr").length, document.body.innerText];
        })"""
    )
    page.pdf()
    rows, text = page.evaluate("window.printed")
    assert rows == 400
    assert "filtered by: x >= 50" in text
    assert page.inner_text("#count") == "100 of 400 rows"
    page.emulate_media(media="print")
    page.wait_for_function("document.querySelectorAll('#table tbody tr').length === 400")


BROKEN_NUMBERS = """() => {
  const broken = [];
  const walker = document.createTreeWalker(document.querySelector("#failures table"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    for (const match of walker.currentNode.data.matchAll(/\\d+/g)) {
      const range = new Range();
      range.setStart(walker.currentNode, match.index);
      range.setEnd(walker.currentNode, match.index + match[0].length);
      if (range.getClientRects().length > 1) broken.push(match[0]);
    }
  }
  return broken;
}"""


def test_on_a_phone_the_failures_break_no_number_and_count_what_they_leave_out(run, report_on_phone):
    script = 'echo "CUDA error $(($1 < 1000010 ? 7 : $1 + 500)): an illegal access was met at 1048576 bytes"; exit 1'
    page = report_on_phone(run(script, {"size": list(range(1_000_000, 1_000_062))}, code=1, profiler="none"))
    assert page.evaluate(BROKEN_NUMBERS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    text = page.inner_text("#failures")
    assert "size=1000003; and 6 more" in text
    assert "Rarer causes that are left out: 3." in text


def test_long_values_that_differ_only_in_the_middle_stay_distinct(run, report):
    values = [f"{'shared_start_' * 4}{part}{'_shared_end' * 4}" for part in ("alpha", "beta", "gamma", "delta")]
    page = report(run("echo a=$2", {"v": values, "t": [1, 2]}, objective=["a"]))
    for shown in (
        page.evaluate("document.getElementById('heat-map').layout.yaxis.ticktext"),
        [trace["name"] for trace in traces(page, "lines")],
        page.locator("#table td:first-child").all_inner_texts(),
    ):
        assert all(any(part in text for text in shown) for part in ("alpha", "beta", "gamma", "delta")), shown


def test_every_label_under_the_pointer_names_its_numbers(run, report, machine):
    machine()
    script = "for call in 1 2; do echo KERNEL k $(($1 * $2 * 1000)); done; echo KERNEL minor 1"
    store = run(script, {"x": [1, 2], "y": [1, 3]}, metrics=["achieved_occupancy", "roofline"], baseline={"x": 1})
    page = report(store)
    assert {"time-occupancy", "roofline", "time", "timeline", "distributions", "speedup"} <= set(charts(page))
    for chart in charts(page):
        for trace in traces(page, chart):
            assert trace["hoverinfo"] in ("text", "skip"), chart
            labels = json.dumps(trace.get("hovertext", ""))
            assert trace["hoverinfo"] == "skip" or re.search(r"\w: ", labels), chart
            assert not re.search(r': [0-9.]+(<br>|")', labels), f"{chart} has a number with no unit"
