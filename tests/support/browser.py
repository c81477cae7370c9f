import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.support.servers import missing

in_both_browsers = pytest.mark.parametrize("engine", ["chromium", "firefox"])
on_both_databases = pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)


def launch(playwright, engine):
    """The system's own browser. Playwright drives Firefox by WebDriver BiDi."""
    names = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
    program = next(filter(None, map(shutil.which, names[engine])), None) or missing(engine)
    channel = "moz-firefox" if engine == "firefox" else None
    return playwright[engine].launch(executable_path=program, channel=channel)


@contextmanager
def browser_page():
    with sync_playwright() as playwright, launch(playwright, "chromium") as browser:
        yield browser.new_page()
