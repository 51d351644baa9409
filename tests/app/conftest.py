import os
from urllib.parse import urlsplit

import pytest
from app_server import PATIENCE_MS, Server, find_chromium, launch
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("farm"))
    yield server
    server.kill()


@pytest.fixture
def server(shared_server):
    """One server for all tests, so give your files names of their own. It must print no traceback."""
    shared_server.errors()
    yield shared_server
    assert "Traceback" not in (errors := shared_server.errors()), errors


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop, which other tests may need.
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, or if it so much as tries to load from elsewhere."""
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(PATIENCE_MS)
    faults = []

    def check(request):
        address = urlsplit(request.url)
        if address.scheme not in ("data", "blob") and address.hostname != "127.0.0.1":
            faults.append(request.url)

    context.on("request", check)
    context.on("weberror", lambda error: faults.append(str(error.error)))
    context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    yield context.new_page()
    context.close()
    assert not faults
