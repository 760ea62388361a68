"""Headless browsers, for previews and for the tests of the built site."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from playwright.sync_api import Browser, Page, sync_playwright

from transformer_lab.errors import LabError

DESKTOP, PHONE = 1280, 390  # widths in pixels


def find_chromium() -> str:
    names = ("chromium", "chromium-browser", "google-chrome")
    for name in (os.environ.get("CHROMIUM", ""), *names):
        if path := shutil.which(name):
            return path
    raise LabError(
        "Chromium was not found. Install it (on Debian: apt-get install "
        "chromium), or set CHROMIUM to the path of Chromium or Chrome."
    )


def find_firefox() -> str:
    for name in (os.environ.get("FIREFOX", ""), "firefox-esr", "firefox"):
        if path := shutil.which(name):
            return path
    raise LabError(
        "Firefox was not found. Install it (on Debian: apt-get install "
        "firefox-esr), or set FIREFOX to its path."
    )


@contextmanager
def firefox() -> Iterator[Browser]:
    """Mozilla's own build, driven by WebDriver BiDi."""
    with sync_playwright() as playwright:
        yield playwright.firefox.launch(
            channel="moz-firefox", executable_path=find_firefox()
        )


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=find_chromium(), args=["--disable-gpu"]
        )


def visit(page: Page, address: str) -> None:
    """Load a page, and wait until its maths is typeset."""
    page.set_default_timeout(300_000)  # a busy machine needs over 30 seconds
    page.goto(address)
    page.evaluate("window.MathJax?.startup?.promise")
    page.evaluate("document.fonts.ready.then(() => null)")


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def served(folder: Path) -> Iterator[str]:
    """A static host for `folder` on this machine. Gives its address."""
    handler = partial(_Quiet, directory=str(folder))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
