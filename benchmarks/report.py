"""This benchmark measures the time to build a report, its size and the time to open it: of many points, and calls."""

import shutil
import statistics
import sys
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks.figures import print_figure
from benchmarks.measuring import SWEEPER, prepare_with, side_by_side

ROWS = 50
COLUMNS = 400
OPENINGS = 3
CALLS = 1_000_000
STREAMS = 3


def main() -> None:
    prepare_with([sys.executable, "-m", "benchmarks.filler", "points", str(ROWS), str(COLUMNS)])
    _write_trace(Path("trace.csv"))
    prepare_with([*SWEEPER, "import", "trace.csv", "--out", "calls"])
    costs = side_by_side({store: [*SWEEPER, "report", store] for store in ("points", "calls")})

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for store, drawn in (("points", "#heat-map image"), ("calls", "#timeline .point")):
            report = Path(store, "report.html").absolute()
            seconds = [_seconds_to_open(browser, report, drawn) for _ in range(OPENINGS)]
            print_figure(f"{store}: seconds to build", costs[store].seconds, target=10)
            print_figure(f"{store}: MB", report.stat().st_size / 1e6, target=15)
            print_figure(f"{store}: seconds to open", statistics.median(seconds), target=3)


def _write_trace(path: Path) -> None:
    """Write a made-up trace of nvprof's, with a call every 10 us."""
    with path.open("w") as file:
        file.write('"Start","Duration","Grid X","Block X","Device","Stream","Name"\nus,us,,,,,\n')
        for call in range(CALLS):
            file.write(f'{10 * call},{4 + call % 5},64,256,"Card (0)","{call % STREAMS}","step"\n')


def _seconds_to_open(browser: Browser, report: Path, drawn: str) -> float:
    """Return how long a new page takes to load the report and draw the element that `drawn` selects."""
    page = browser.new_page()
    began = time.perf_counter()
    page.goto(report.as_uri())
    page.wait_for_selector(drawn, state="attached")
    seconds = time.perf_counter() - began
    page.close()
    return seconds
