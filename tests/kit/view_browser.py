"""Fixtures that open the page in headless Chromium."""

import os
import shutil
import threading
from contextlib import ExitStack, contextmanager

import pytest

from memkraft.gateway.live import LocalPage
from memkraft.gateway.server import Server
from memkraft.gateway.settings import Settings
from memkraft.view.live import answer
from memkraft.view.page import render

FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip
PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
both = pytest.mark.parametrize("live", [False, True], ids=["snapshot", "live"])
_REFUSAL = "the server responded with a status of 4"


@contextmanager
def serving(mk):
    """The live page on loopback. Yields its address."""
    page = LocalPage(mk)
    server = Server(page, "127.0.0.1", 0, Settings())
    server.timeout = 0.01
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.url + page.path
    finally:
        server.stop()
        thread.join()


def seen(mk, path):
    """What a step must say of the note that it acts on."""
    found = answer(mk, "note", {"path": path})
    return {"path": path, "version": found["notes"][found["note"]].get("version") if "note" in found else None}


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def await_polls(page):
    """Whatever the page had set out to do has happened by then."""
    for _ in range(2):
        page.wait_for_event("response", lambda response: "/summary" in response.url)


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser")


# Per module, since Playwright holds the thread's event loop for as long as it runs.
@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    api = pytest.importorskip("playwright.sync_api")
    if not chromium_path():
        pytest.skip("chromium is not on PATH")
    home = str(tmp_path_factory.mktemp("browser-home"))
    with api.sync_playwright() as playwright:
        environment = {**os.environ, "HOME": home, "XDG_CONFIG_HOME": home, "XDG_CACHE_HOME": home}
        yield playwright.chromium.launch(executable_path=chromium_path(), args=FLAGS, env=environment)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a memory's snapshot, or its `live` page.

    The test fails if the page logs an error, opens a dialog or requests anything from elsewhere.
    """
    pages, trouble, servers = [], [], ExitStack()

    def open_page(mk, address="", *, live=False, **options):
        file = tmp_path / f"page-{len(pages)}.html"
        if not live:
            file.write_bytes(render(mk, local=True, private=True).encode())
        home = servers.enter_context(serving(mk)) if live else file.as_uri()
        page = browser.new_page(**{"viewport": {"width": 1360, "height": 820}, **options})
        page.set_default_timeout(15_000)
        pages.append(page)
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("console", lambda message: _REFUSAL in message.text or trouble.append(message.text))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(home) or trouble.append(request.url))
        page.goto(home + address)
        page.wait_for_selector("#built:not(:empty)", state="attached")
        return page

    yield open_page
    for page in pages:
        page.close()
    servers.close()
    assert trouble == []
