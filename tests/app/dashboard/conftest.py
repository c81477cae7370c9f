import pytest
from playwright.sync_api import expect

from tests.support.browser import browser_page


@pytest.fixture
def database_url():
    return None


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, no other test could start an event loop."""
    expect.set_options(timeout=20_000)
    with browser_page() as first:
        yield first.context.browser


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, or on anything that the security policy blocks."""
    problems = []
    with browser.new_context() as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: problems.append(str(error)))
        opened.on("console", lambda message: problems.append(message.text))
        opened.on("dialog", lambda dialog: dialog.accept())
        yield opened
    assert [text for text in problems if "Failed to load resource" not in text] == []
