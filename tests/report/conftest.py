"""These fixtures open a report in Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser(real):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=real("chromium"))


@pytest.fixture
def report(cli, browser):
    """Give a function that opens a store's report on a desktop."""
    yield from _visitor(cli, browser.new_context())


@pytest.fixture
def report_on_phone(cli, browser):
    """Give a function that opens a store's report on a narrow touch screen."""
    yield from _visitor(
        cli, browser.new_context(has_touch=True, is_mobile=True, viewport={"width": 380, "height": 700})
    )


def _visitor(cli, context):
    """Yield a function that opens a store's report, and afterwards check that it made no error and no request."""
    page = context.new_page()
    complaints = []

    def note_console_error(message):
        if message.type == "error":
            complaints.append(message.text)

    def note_outside_request(request):
        if not request.url.startswith(("file:", "data:", "blob:")):
            complaints.append(request.url)

    page.on("console", note_console_error)
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", note_outside_request)

    def visit(store):
        page.goto(Path(cli("report", store).out.strip()).absolute().as_uri())
        page.wait_for_selector("body[data-ready]", timeout=10_000)
        return page

    yield visit
    context.close()
    assert complaints == []
