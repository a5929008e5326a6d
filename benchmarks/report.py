"""This benchmark measures the report for 20,000 points: the time to build it, its size, and the time to open it."""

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


def main() -> None:
    prepare_with([sys.executable, "-m", "benchmarks.filler", "store", str(ROWS), str(COLUMNS)])
    costs = side_by_side({"report": [*SWEEPER, "report", "store"]})
    print_figure("seconds to build", costs["report"].seconds, target=10)

    report = Path("store/report.html").absolute()
    print_figure("MB", report.stat().st_size / 1e6, target=15)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        seconds = [_seconds_to_open(browser, report) for _ in range(OPENINGS)]
    print_figure("seconds to open", statistics.median(seconds), target=3)


def _seconds_to_open(browser: Browser, report: Path) -> float:
    """Return how long a new page takes to load the report and draw its heat map."""
    page = browser.new_page()
    began = time.perf_counter()
    page.goto(report.as_uri())
    page.wait_for_selector("#heat-map image")
    seconds = time.perf_counter() - began
    page.close()
    return seconds
