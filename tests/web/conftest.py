import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.photos import QUERIES, SUPPORT
from tests.servers import KEY
from tests.web.visitor import Visitor

TIMEOUT_MS = 120_000


# Not for the session: Playwright keeps an event loop running, and other tests start their own.
@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("FEWSIGHT_TEST_STRICT") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=camera)


@pytest.fixture
def visit(browser, server):
    """Opens the page. Any script error, alert, policy violation or outside request fails the test."""
    contexts, faults = [], []

    def note(fault, when=True):
        if when:
            faults.append(fault)

    def open_page(*, key=KEY, before=lambda page: None, **options):
        contexts.append(browser.new_context(base_url=server.url, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(TIMEOUT_MS)
        own = (f"{server.url}/", f"blob:{server.url}/")
        page.on("pageerror", lambda error: note(error))
        page.on(
            "dialog", lambda dialog: note(dialog.message, dialog.type != "beforeunload") or dialog.accept()
        )
        page.on("console", lambda line: note(line.text, "Content Security Policy" in line.text))
        page.on("request", lambda request: note(request.url, not request.url.startswith(own)))
        if key:
            page.add_init_script(f"sessionStorage.setItem('fewsight-api-key', {key!r})")
        before(page)
        page.goto("/")
        return Visitor(page)

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def user(visit):
    return visit()


@pytest.fixture
def folders(tmp_path):
    """`examples` holds three class folders; `photos` holds a flower, a person and a pagoda, as a, b and c."""
    files = {f"examples/{name}/{name}.jpg": data for name, data in SUPPORT.items()}
    files |= {f"photos/{name}.jpg": data for name, data in zip("abc", QUERIES, strict=True)}
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    return tmp_path
