"""A real browser for the page and the report.

Chromium is the one named in BRIERKIT_CHROMIUM, or the one on PATH. Without it these tests skip,
unless BRIERKIT_REQUIRE_BROWSER=1, when they fail.
"""

import os
import shutil
from urllib.parse import urlsplit

import pytest
from serving import serving

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def unavailable(reason):
    if os.environ.get("BRIERKIT_REQUIRE_BROWSER") == "1":
        pytest.fail(f"BRIERKIT_REQUIRE_BROWSER is set, but {reason}", pytrace=False)
    pytest.skip(reason)


# Playwright holds the thread's event loop while it runs, so it stops with each module.
@pytest.fixture(scope="module")
def browser():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("Playwright is not installed")
    names = [chosen] if (chosen := os.environ.get("BRIERKIT_CHROMIUM")) else NAMES
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        unavailable(f"{names[0]} was not found: put it on PATH, or name it in BRIERKIT_CHROMIUM")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def window(browser):
    """A tab opens far quicker than a window does."""
    context = browser.new_context()
    context.new_page()  # keeps the window open
    return context


@pytest.fixture
def new_page(browser, window):
    """Makes pages, given a `viewport`, `scripts=False` or media such as `color_scheme`.

    Each has `errors` (console errors, exceptions and dialogs) and `requests` (addresses, other
    than data: and blob:). An error that is still listed when the test ends fails it.
    """
    pages = []

    def make(viewport=None, scripts=True, **media):
        page = (window if scripts else browser.new_context(java_script_enabled=False)).new_page()
        page.emulate_media(**media)
        if viewport:
            page.set_viewport_size(viewport)
        page.set_default_timeout(20_000)
        page.errors, page.requests = [], []

        def on_console(message):
            if message.type == "error":
                page.errors.append(message.text)

        def on_dialog(dialog):
            page.errors.append(f"dialog: {dialog.message}")
            dialog.dismiss()

        def on_request(request):
            if urlsplit(request.url).scheme not in ("data", "blob", "about"):
                page.requests.append(request.url)

        page.on("console", on_console)
        page.on("dialog", on_dialog)
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", on_request)
        pages.append(page)
        return page

    yield make
    for page in pages:
        page.close()
    window.set_offline(False)
    assert [error for page in pages for error in page.errors] == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture(scope="session")
def address():
    with serving("--max-upload", "1") as address:
        yield address


@pytest.fixture(scope="module")
def expect(browser):
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    return expect


@pytest.fixture
def served_page(new_page, address):
    """The page as `brierkit serve` gives it, which may ask nothing of any other address."""
    page = new_page(reduced_motion="reduce")
    page.goto(address)
    page.wait_for_selector("#score")
    yield page
    page.evaluate("localStorage.clear()")  # the next test's tab shares it
    assert [url for url in page.requests if not url.startswith(address)] == []
