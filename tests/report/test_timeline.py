"""These tests check that the timeline shows every call, and that a reader can find the slow ones and the gaps."""

from pathlib import Path

import pytest

import sweeper
from tests.report.charts import note, traces

pytestmark = pytest.mark.slow
HEADER = '"Start","Duration","Grid X","Block X","Device","Stream","Name"\nus,us,,,,,\n'


def import_trace(cli, calls):
    """Import calls that each have a start and a duration in us, a GPU's number, a stream and a name."""
    rows = [f'{start},{time},64,256,"Card ({gpu})","{stream}","{name}"\n' for start, time, gpu, stream, name in calls]
    Path("trace.csv").write_text(HEADER + "".join(rows))
    cli("import", "trace.csv", "--out", "o")
    return "o"


def bursts():
    """Return two bursts of 100 calls of 50 us, which start 400 ms apart."""
    return [(burst + 100 * call, 50, 0, 7, "step") for burst in (0, 400_000) for call in range(100)]


def view(page):
    return page.evaluate("document.getElementById('timeline').layout.xaxis.range")


def lanes(page):
    return [name.strip() for name in page.evaluate("document.getElementById('timeline').layout.yaxis.ticktext")]


def listed(page, table):
    return [row.split("\t") for row in page.locator(f"#{table} tbody tr").all_inner_texts()]


def plot_area(page):
    page.locator("#timeline").scroll_into_view_if_needed()
    return page.locator("#timeline .nsewdrag").bounding_box()


def is_blue(page, x, y):
    """Return whether a pixel of the screen is blue."""
    png = page.screenshot(clip={"x": int(x), "y": int(y), "width": 1, "height": 1})
    red, _, blue, _ = page.evaluate(
        """async (bytes) => {
          const canvas = new OffscreenCanvas(1, 1).getContext("2d");
          canvas.drawImage(await createImageBitmap(new Blob([new Uint8Array(bytes)])), 0, 0);
          return [...canvas.getImageData(0, 0, 1, 1).data];
        }""",
        list(png),
    )
    return blue > red + 60


def test_bursts_on_a_mostly_idle_gpu_can_be_seen_and_their_gap_is_listed(cli, report):
    page = report(import_trace(cli, bursts()))
    area = plot_area(page)
    left, right = view(page)
    is_painted = [
        is_blue(page, area["x"] + area["width"] * (ms - left) / (right - left), area["y"] + area["height"] / 2)
        for ms in (5, 200, 405)
    ]
    assert is_painted == [True, False, True]
    assert listed(page, "longest-gaps")[:2] == [
        ["390.1 ms", "from step to step", "9.95 ms"],
        ["50 us", "from step to step", "0.05 ms"],
    ]
    assert traces(page, "timeline")[0]["hovertext"][100] == "step<br>start: 400 ms<br>duration: 50 us"


@pytest.mark.parametrize("count", [5_000, 200_000])
def test_every_call_of_a_long_trace_is_in_a_bar_and_the_slowest_can_be_reached(cli, report, count):
    slow = count - 123
    calls = [(10 * call + 900 * (call > slow), 800 if call == slow else 4, 0, 7, "step") for call in range(count)]
    page = report(import_trace(cli, calls))
    (bars,) = traces(page, "timeline")
    assert sum(bars["customdata"]) == count
    assert len(bars["x"]) < 1000
    assert f"All {count:,} calls" in note(page, "timeline")
    assert listed(page, "slowest-calls")[0][:2] == ["800 us", f"step, call {slow:,}"]
    assert listed(page, "longest-gaps")[0][0] == "110 us"

    page.click("#slowest-calls button")
    (bars,) = traces(page, "timeline")
    assert any(label.endswith("duration: 800 us") for label in bars["hovertext"])
    assert sum(bars["customdata"]) < 100


def test_a_gap_is_a_time_in_which_no_stream_works(cli, report):
    calls = [(0, 100, 0, 7, "long"), (10, 10, 0, 8, "short"), (80, 10, 0, 8, "short"), (130, 10, 0, 8, "last")]
    assert listed(report(import_trace(cli, calls)), "longest-gaps") == [["30 us", "from long to last", "100 us"]]


def test_calls_that_overlap_on_one_stream_do_not_hide_each_other(cli, report):
    page = report(import_trace(cli, [(0, 100, 0, 7, "a"), (10, 50, 0, 7, "b"), (100, 10, 0, 7, "c")]))
    assert lanes(page) == ["stream 7", "stream 7 (2)"]
    assert traces(page, "timeline")[0]["y"] == [0, 0, 1]


def test_each_gpu_has_its_own_lanes_and_its_own_gaps(cli, report):
    page = report(import_trace(cli, [(0, 10, 0, 7, "a"), (20, 70, 1, 7, "b"), (100, 10, 0, 7, "c")]))
    assert lanes(page) == ["GPU 0, stream 7", "GPU 1, stream 7"]
    assert traces(page, "timeline")[0]["y"] == [0, 0, 1]
    assert listed(page, "longest-gaps") == [["90 us", "from a to c (GPU 0)", "10 us"]]


def test_the_quietest_of_many_streams_share_a_lane_and_lose_no_call(cli, report):
    page = report(import_trace(cli, [(100 * stream, 1 + stream, 0, stream, "k") for stream in range(50)]))
    assert lanes(page) == [*(f"stream {stream}" for stream in range(19, 50)), "the other 19 lanes"]
    assert len(traces(page, "timeline")[0]["x"]) == 50


def test_each_rank_has_its_own_lanes_and_its_own_gaps(cli, report):
    for rank, (first, second) in enumerate([(0, 110), (5000, 5400)]):
        calls = [f'{start},100,64,256,"Card (0)","7","k"\n' for start in (first, second)]
        Path(f"n1_rank{rank}.csv").write_text(HEADER + "".join(calls))
    cli("import", "n1_rank0.csv", "n1_rank1.csv", "--path", "n{n}_rank{rank}.csv", "--out", "o")
    page = report("o")
    assert lanes(page) == ["rank 0, stream 7", "rank 1, stream 7"]
    assert listed(page, "longest-gaps") == [
        ["300 us", "from k to k (rank 1)", "100 us"],
        ["10 us", "from k to k (rank 0)", "100 us"],
    ]


def test_a_mouse_zooms_on_a_touch_screen_too(cli, browser):
    page = browser.new_context(has_touch=True).new_page()
    page.goto(Path(cli("report", import_trace(cli, bursts())).out.strip()).absolute().as_uri())
    area = plot_area(page)
    whole = view(page)
    y = area["y"] + area["height"] / 2
    page.mouse.move(area["x"] + area["width"] * 0.5, y)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] * 0.75, y, steps=4)
    page.mouse.up()
    page.wait_for_function("document.querySelector('#timeline-figure span').textContent.startsWith('0 of the 200')")
    assert view(page) == pytest.approx([205, 309.5], abs=3)
    page.wait_for_timeout(500)  # so that the end of the drag is not taken for one of the clicks
    page.mouse.dblclick(area["x"] + area["width"] / 2, y)
    page.wait_for_function("document.querySelector('#timeline-figure span').textContent.startsWith('All 200')")
    assert view(page) == whole
    page.context.close()


def test_on_a_phone_the_timeline_follows_its_buttons_a_pinch_and_a_swipe(cli, report_on_phone):
    page = report_on_phone(import_trace(cli, bursts()))
    left, right = view(page)
    page.tap("button:text('Zoom in')")
    assert view(page) == pytest.approx([left + (right - left) / 3, right - (right - left) / 3])
    page.tap("button:text-is('All')")
    assert view(page) == [left, right]

    area = plot_area(page)
    session = page.context.new_cdp_session(page)

    def move_fingers(*steps):
        """Touch at the first of some lists of fractions of the plot's width, and move through the others."""
        y = area["y"] + area["height"] / 2
        for number, fractions in enumerate(steps):
            points = [{"x": area["x"] + area["width"] * fraction, "y": y} for fraction in fractions]
            session.send(
                "Input.dispatchTouchEvent", {"type": "touchMove" if number else "touchStart", "touchPoints": points}
            )
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.wait_for_timeout(200)

    move_fingers([0.4, 0.6], [0.3, 0.7], [0.2, 0.8], [0.1, 0.9])
    width = (right - left) / 4
    middle = (left + right) / 2
    assert view(page) == pytest.approx([middle - width / 2, middle + width / 2], abs=3)
    move_fingers([0.8], [0.6], [0.45], [0.3])
    assert view(page) == pytest.approx([middle, middle + width], abs=3)


def test_on_a_phone_a_tap_on_a_bar_shows_its_label(cli, report_on_phone):
    page = report_on_phone(import_trace(cli, [(0, 100, 0, 7, "first"), (100, 10, 0, 7, "second")]))
    area = plot_area(page)
    page.touchscreen.tap(area["x"] + area["width"] / 2, area["y"] + area["height"] / 2)
    assert "duration: 100 us" in page.locator("#timeline .hovertext").text_content(timeout=5000)


BENCHED = """
import time
import sweeper

def two_kernels():
    sweeper.bench(lambda: print("KERNEL a 5000\\nKERNEL b 7000") or time.sleep(0.005))
"""


@pytest.mark.parametrize(("profiler", "names"), [("none", ["two_kernels"]), ("nsys", ["b", "a"])])
def test_the_distributions_have_every_call_of_a_bench_and_the_timeline_has_one(report, machine, profiler, names):
    machine(tools=["nsys"])
    Path("benched.py").write_text(BENCHED)
    table = sweeper.run({"function": "benched.py:two_kernels", "profiler": profiler, "passes": ["summary"]}, out="o")
    page = report("o")
    labels = page.evaluate("document.getElementById('distributions').layout.yaxis.ticktext")
    assert [label.strip() for label in labels] == [f"{name} ({table['bench_calls'][0]:.0f})" for name in names]
    if profiler == "nsys":
        assert len(listed(page, "slowest-calls")) == 2
        assert listed(page, "longest-gaps") == []
