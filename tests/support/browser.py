import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.servers import missing


@contextmanager
def browser_page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium) as browser,
    ):
        yield browser.new_page()
