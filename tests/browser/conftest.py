"""A real Chromium, signed in to a real server that holds the demo."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.server import Site
from tests.support.shared import unavailable

CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
# No other host can be reached. Intercepting requests would do that too, but turns the cache off.
CHROMIUM_FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"]
PATIENCE_MS = 120_000


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """Shared by every browser test: give your agents names of their own, and leave the demo in place."""
    with Site(tmp_path_factory.mktemp("browser-site")) as site:
        yield site.serve("--demo").settle()


# Not for the whole session: while Playwright's event loop runs, Django refuses database calls.
@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None) or unavailable("no Chromium on PATH")
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE_MS)
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="package")
def admin_cookies():
    """Filled by the first test that signs in, since the link works only once."""
    return []


@pytest.fixture
def faults():
    """Console errors and foreign requests. A test that expects one takes it out of this list."""
    found = []
    yield found
    assert not found


@pytest.fixture
def new_page(browser, site, faults):
    """Makes a signed-out page in a browser profile of its own. Options go to Playwright's `new_context`."""
    contexts = []

    def note_console(message):
        if message.type == "error":
            faults.append(f"console: {message.text}")

    def note_request(request):
        address = urlsplit(request.url)
        if address.scheme in ("http", "https") and address.hostname != "127.0.0.1":
            faults.append(f"request to another host: {request.url}")

    def make(**options):
        options = {"base_url": site.url, "viewport": {"width": 1280, "height": 900}} | options
        context = browser.new_context(**options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", note_console)
        context.on("weberror", lambda error: faults.append(f"uncaught: {error.error}"))
        context.on("request", note_request)
        return context.new_page()

    yield make
    for context in contexts:
        context.close()


@pytest.fixture
def new_admin_page(new_page, site, admin_cookies):
    def make(**options):
        page = new_page(**options)
        if admin_cookies:
            page.context.add_cookies(admin_cookies)
        else:
            page.goto(site.sign_in_link)
            page.wait_for_url("/")
            admin_cookies.extend(page.context.cookies())
        return page

    return make


@pytest.fixture
def page(new_admin_page):
    return new_admin_page()
