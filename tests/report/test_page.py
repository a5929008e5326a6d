"""These tests open the report in a real browser."""

import json
import shutil
from pathlib import Path

import pytest

import sweeper
from tests.report.charts import charts, heat, traces

pytestmark = pytest.mark.slow
LOGS = Path(__file__).parents[1] / "fixtures/logs"


@pytest.fixture
def live(cli, program, machine):
    """Give a store with counters and a trace, in which some points fail and those with t=2048 are invalid."""
    machine(cc=(6, 1))
    app = program(
        "[ $1$2 != 464 ] || { echo boom; exit 1; }; echo KERNEL k $(($1 * $2 * $3)) achieved_occupancy=0.$1; "
        "echo KERNEL minor 1"
    )
    words = (
        "params.a=1,2,4",
        "params.t=32,64,2048",
        "params.c=1,3",
        "geometry={block:t}",
        "metrics=[achieved_occupancy,roofline]",
        "repeats=2",
    )
    cli("run", *words, "passes=[summary,metrics,trace]", "--", app, "{a}", "{t}", "{c}", code=1)
    return "outputs/app"


def test_the_charts_draw_match_the_store_and_follow_their_selectors(report, live):
    page = report(live)
    assert charts(page) == [
        "heat-map",
        "lines",
        "importance",
        "block-size",
        "time-occupancy",
        "roofline",
        "time",
        "host-time",
        "timeline",
    ]
    assert "a=1 t=32 c=1" in page.inner_text(".point")
    assert page.inner_text(".card pre").endswith(" 1 32 1")
    assert heat(page) == [pytest.approx(row) for row in ([33, 65, 129], [65, 129, None], [None] * 3)]
    marks = page.evaluate(
        "Object.fromEntries(document.getElementById('heat-map').data.slice(1).map(t => [t.name, t.hovertext[0]]))"
    )
    assert "boom" in marks["failed or wrong"]
    assert "2048 threads per block" in marks["invalid"]
    assert page.evaluate("document.getElementById('lines').layout.xaxis.type") == "log"
    page.select_option("#fixed-2", label="3")
    assert heat(page)[0] == pytest.approx(
        (sweeper.table(live).query("t == 32 and c == 3 and name == 'k'")["objective"] * 1e9).tolist()
    )
    page.select_option("#metric", label="achieved_occupancy")
    assert heat(page)[0] == pytest.approx([10, 20, 40])
    page.select_option("#kernel", label="minor")
    assert heat(page)[0] == pytest.approx([50] * 3)

    page.fill("#filter", "t = 64 name=k")
    for _ in range(2):
        page.click("#table th:has-text('duration')")
    assert page.inner_text("#count") == "4 of 4 rows"
    assert page.inner_text("#table tbody tr").split()[:3] == ["2", "64", "3"]
    assert "boom" in page.inner_text("#failures")
    assert "555.1" in page.inner_text("#provenance")

    for form, start in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
        with page.expect_download() as download:
            page.click(f"#lines-figure button:has-text('{form}')")
        assert Path(download.value.path()).read_bytes().startswith(start)
    assert page.pdf().startswith(b"%PDF")
    page.set_viewport_size({"width": 380, "height": 800})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_text_stays_text_and_long_names_stay_distinct(cli, program, machine, report):
    machine()
    names = [f"k<{'T&,' * 80}{n}{'U,' * 125}int>(a<b>&)" for n in (1, 2)]
    values = ["</script><b>", "<img src=x onerror=alert(1)>", "<!--"]
    app = program("".join(f"echo 'KERNEL {name} 5'\n" for name in names))
    Path("c.yaml").write_text(
        json.dumps({"command": f"{app} {{v}} {{w}}", "params": {"v": values, "w": ["<i>x</i>", "&amp;"]}})
    )
    cli("run", "c.yaml", "passes=[summary]")
    page = report("outputs/c")
    assert set(page.locator("#heat-map .xtick").all_text_contents()) >= {"</script><b>", "<!--"}
    assert set(page.locator("#heat-map .ytick").all_text_contents()) - {""} == {"<i>x</i>", "&amp;"}
    assert set(page.locator("#table td:first-child").all_inner_texts()) == set(values)
    shown = page.locator("#kernel option").all_inner_texts()
    assert len(set(shown)) == 2
    assert max(map(len, shown)) <= 48
    assert page.locator("img, i").count() == 0


def test_each_kind_of_store_shows_what_it_has_and_no_more(cli, report, real):
    cli("import", LOGS / "nvprof-summary.txt", "--out", "imported")
    assert charts(report("imported")) == ["time", "host-time"]
    cli("run", "params.n=1,2", "--out", "host", "--", "true", "{n}")
    page = report("host")
    assert charts(page) == ["lines"]
    assert "ran on the host" in page.inner_text("header")
    real("nvcc")
    cli("run", "passes=[static]", "--out", "static")
    assert charts(report("static")) == ["heat-map", "lines", "block-size"]
    cli("run", "params.n=range(20)", "shard=0/2", "--out", "unfinished", "--", "true", "{n}")
    assert "10 of 20 points are pending" in report("unfinished").inner_text("header")
    cli("run", "params.n=1,2", "--out", "failed", "--", "false", "{n}", code=1)
    page = report("failed")
    assert charts(page) == []
    assert "exited with 1" in page.inner_text("#failures")
    shutil.rmtree("failed/results")
    assert "0 points" in report("failed").inner_text("header")


@pytest.fixture
def problems(cli, program, machine):
    """The longest kernel is quickest at t=1, but the total is least at t=2. Every point of n=400 fails."""
    machine()
    app = program(
        "[ $1 != 400 ] || { echo out of luck; echo CUDA error 2; exit 1; }\n"
        "[ $2$3 != 42 ] || { echo CUDA error 700; exit 1; }\n"
        "echo KERNEL main $(($1 * (100 + $2 + $3)))\n"
        "for i in 1 2; do echo KERNEL side $(($1 * ($2 == 2 ? 5 : 20))); done"
    )
    words = ("params.n=1,100,400", "params.t=1,2,4,8", "params.u=1,2", "params.fixed=7", "per=n", "baseline.t=1")
    cli("run", *words, "derive.wide=t>2", "passes=[summary]", "--", app, "{n}", "{t}", "{u}", code=1)
    return "outputs/app"


def scaled(values, factor):
    return [None if value is None else value * factor for value in values]


def test_the_headline_charts_table_and_show_agree(cli, report, problems):
    page = report(problems)
    shown = cli("show", problems).out
    assert page.locator(".card .point").all_inner_texts() == ["t=2 u=1 fixed=7"] * 2
    assert page.locator(".card b").all_inner_texts()[::2] == ["113 ns", "11.3 us"]
    assert "Best for n=100 on Card: t=2 u=1 fixed=7, with total kernel time 11.3 us" in shown
    assert "No best for n=400" in shown
    assert "No best for n=400" in page.inner_text("#answer")
    for chart, n in (("heat-map", 1), ("heat-map-1", 100)):
        cells, star = traces(page, chart)[:2]
        totals = [[142, 113, 145, 149], [143, 114, None, 150]]
        unit = cells["z"][0][0] / 142
        assert cells["z"] == [pytest.approx(scaled(line, unit)) for line in totals]
        assert (star["x"], star["y"]) == ([1], [0])
        assert f"for n={n}" in page.inner_text(f"#{chart}-figure b")
    assert traces(page, "lines")[1]["y"][2] is None
    assert [row.split()[:3] for row in page.locator("#table .best").all_inner_texts()] == [
        [n, "2", "1"] for n in ("1", "1", "100", "100")
    ]
    assert page.locator("#table tbody tr").nth(3).get_attribute("class") == "best"
    page.select_option("#y", label="n")
    assert [line[1] for line in heat(page)] == [1, 1, None]

    failures = page.locator("#failures tr").all_inner_texts()[1:]
    assert [("error 2" in row, "error 700" in row, "out of luck" in row) for row in failures] == [
        (True, False, True),
        (False, True, False),
    ]
    (line,) = [trace for trace in traces(page, "speedup") if trace["name"] == "t=2 u=1"]
    assert line["y"] == [pytest.approx(142 / 113)] * 2 + [None]


CONDITIONS = [
    "status!=ok",
    "duration<60ns",
    "duration >= 1.5 us and t in [1, 8]",
    "share > 50%",
    "name=side",
    "wide",
    "not wide and (u == 2 or n // 100 % 3 == 1)",
    "1 < t <= 4",
    "speedup > 1.1",
    "verdict != baseline",
    "calls=2",
    "max(t, u) ** 2 != 4",
    "(t if u == 1 else -t) > 1",
    "name not in ['main']",
    "total / calls < 1e-7",
]


def test_the_filter_takes_what_where_takes_or_says_what_is_wrong(cli, report, problems):
    page = report(problems)
    all_rows = len(sweeper.table(problems))
    for condition in CONDITIONS:
        count = len(cli("show", problems, "--where", condition, "--format", "json").json())
        page.fill("#filter", condition)
        assert 0 < count < all_rows, condition
        assert page.inner_text("#count") == f"{count} of {count} rows", condition
    for condition, problem in {"tt<3": "'tt' is not a column", "t<3 parsecs": "parsecs", "t<": "unfinished"}.items():
        page.fill("#filter", condition)
        assert problem in page.inner_text("#count")
    cli("run", "params.n=1,2", "profiler=none", "--out", "host", "--", "true", "{n}")
    report("host").fill("#filter", "wall_time<60")
    assert page.inner_text("#count") == "2 of 2 rows"


def test_headings_sort_by_keyboard_and_a_saved_picture_says_what_it_shows(report, problems):
    page = report(problems)
    page.focus("#table th button")
    for _ in range(2):
        page.keyboard.press("Enter")
    assert page.inner_text("#table tbody td") == "400"
    with page.expect_download() as download:
        page.click("#heat-map-1-figure button:has-text('SVG')")
    picture = Path(download.value.path()).read_text()
    assert "app: total kernel time over t and u, for n=100" in picture
    assert "fixed=7, Card" in picture


def test_on_a_phone_a_swipe_over_a_chart_scrolls(cli, browser, problems):
    page = browser.new_context(has_touch=True, is_mobile=True, viewport={"width": 380, "height": 700}).new_page()
    page.goto(Path(cli("report", problems).out.strip()).absolute().as_uri())
    page.evaluate("document.getElementById('heat-map').scrollIntoView()")
    before = page.evaluate("scrollY")
    session = page.context.new_cdp_session(page)

    def touch(event, *heights):
        session.send("Input.dispatchTouchEvent", {"type": event, "touchPoints": [{"x": 170, "y": y} for y in heights]})

    touch("touchStart", 280)
    for height in range(260, 60, -20):
        touch("touchMove", height)
    touch("touchEnd")
    page.wait_for_function(f"scrollY > {before} + 100", timeout=5000)
    page.context.close()


def test_a_real_logs_time_goes_where_nvprof_says(cli, report, corpus):
    cli("import", corpus / "nvprof/summary_csv_unified_memory.csv", "--out", "o")
    page = report("o")
    kernels, copies = traces(page, "time")[:2]
    assert (kernels["text"][0], copies["text"][0]) == ("68.7%, 6,000 calls", "4.9%, 2,000 calls")
    assert "Best" not in page.inner_text("#answer")
    assert page.locator("#table .best").count() == 0
    assert "68.7" in page.inner_text("#table tbody tr")


def test_a_scaling_study_is_drawn_against_the_ideal_line(cli, report, program, machine):
    machine(gpus=4)
    words = ("params.g=1,2,4", "gpus={g}", "baseline.g=1", "capture.t=t=(.*)", "objective=t", "profiler=none")
    cli("run", *words, "--", program("echo t=$((20 + 80 / $1))"), "{g}")
    measured, ideal = traces(report("outputs/app"), "speedup")
    assert (measured["y"], ideal["y"]) == (pytest.approx([1, 100 / 60, 2.5]), [1, 2, 4])


def test_the_page_says_why_the_best_wins_and_explains_any_two_as_the_command_does(cli, report, ncu_home):
    cli("import", *ncu_home.glob("extras/samples/[si]*/*.ncu-rep"), "--out", "o")
    page = report("o")
    assert "times slower than file=sobelFloat" in page.inner_text(".card .why")
    for first, second in (("transposeCoalesced", "transposeNoBankConflicts"), ("sobelDouble", "transposeCoalesced")):
        page.select_option("#why-0", label=f"file={first}")
        page.select_option("#why-1", label=f"file={second}")
        printed = cli("explain", "o", f"file={first}", f"file={second}").out
        assert page.inner_text("#explanation").strip() == printed.strip()


def test_a_history_is_drawn_with_its_step(cli, report, program):
    for night in range(8):
        Path("cost").write_text("100" if night < 5 else "150")
        cli("run", r"capture.c=(\d+)", "objective=c", f"label=<n{night}>", "--", program("cat cost"))
    page = report("outputs/app")
    assert [trace["y"] for trace in traces(page, "over-time")] == [[100] * 5 + [150] * 3, [100, 100, 150, 150]]
    assert "At <n5>, app got worse: the new level is 1.5 times the old." in page.inner_text("#steps")


def test_a_points_calls_are_drawn_on_their_streams_and_as_distributions(cli, report, program, machine):
    machine()
    app = program("echo KERNEL copy 1000 stream=8; for t in 9000 1000 2000; do echo KERNEL k $(($t * $1)); done")
    cli("run", "params.n=1,2", "passes=summary", "--", app, "{n}")
    page = report("outputs/app")
    kernels, copies = traces(page, "timeline")
    assert (kernels["x"], kernels["y"], copies["y"]) == ([9, 1, 2], [0, 0, 0], [1])
    page.select_option("#calls-point", "1")
    assert traces(page, "distributions")[1]["x"] == [18]


def test_a_pareto_front_is_named_and_drawn(cli, report, program):
    words = ("params.t=1,2,3", r"capture.a=a=(\d+)", r"capture.b=b=(\d+)", "objective=a,b")
    cli("run", *words, "--", program("echo a=$1 b=$(($1 == 2 ? 1 : 5))"), "{t}")
    page = report("outputs/app")
    assert [(trace["x"], trace["y"]) for trace in traces(page, "pareto")] == [([3], [5]), ([1, 2], [5, 1])]
    assert "t=2: a 2, b 1" in page.inner_text("#on-front")
