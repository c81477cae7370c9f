from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import launch


@pytest.fixture(scope="module")
def browsers():
    """Not for the session: while Playwright runs, no other test could start an event loop."""
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield cache(lambda engine: launch(playwright, engine))


@pytest.fixture
def engine():
    return "chromium"


@pytest.fixture
def context_options():
    return {}


@pytest.fixture
def page(browsers, engine, context_options):
    """Fails the test on a script's error, or on anything that the security policy blocks."""
    problems = []
    with browsers(engine).new_context(**context_options) as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: problems.append(str(error)))
        opened.on("console", lambda message: problems.append(message.text))
        opened.on("dialog", lambda dialog: dialog.accept())
        yield opened
    expected = ("Failed to load resource", "DeepCF:")  # the second is the script's own warning
    assert [text for text in problems if not text.startswith(expected)] == []


@pytest.fixture
def database_url(request):
    """SQLite, unless a test asks for both: the API's own tests show that the two answer alike."""
    on_postgres = getattr(request, "param", None) == "postgresql"
    return request.getfixturevalue("postgres_url") if on_postgres else None


def pytest_collection_modifyitems(items):
    """What Firefox does cannot depend on the database."""
    items[:] = [one for one in items if not ("postgresql" in one.name and "firefox" in one.name)]
