"""A real browser, for the tests of pages."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def chromium(*flags):
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    installed = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with playwright.sync_playwright() as driver:
        if not (installed or shutil.which(driver.chromium.executable_path)):
            pytest.skip("no browser: install chromium, or run `playwright install chromium`")
        launched = driver.chromium.launch(executable_path=installed, args=list(flags))
        yield launched
        launched.close()
