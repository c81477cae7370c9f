"""What a person does in the dashboard."""

import json
import subprocess
from urllib.parse import urlencode


def visit(page, api, view, **parameters):
    page.goto(f"{api.base_url}/#/{view}?{urlencode(parameters, doseq=True)}")


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def listed(page, title="Recommendations"):
    return card(page, title).locator(".rows .label a")


def choose(page, box, text):
    page.get_by_role("combobox", name=box).fill(text)
    page.keyboard.press("Enter")


def add_filter(page, kind, *parts):
    page.get_by_label("Filter", exact=True).select_option(kind)
    for at, text in enumerate(parts):
        part = page.locator(".rule .parts > *").nth(at)
        is_select = part.evaluate("node => node.tagName") == "SELECT"
        (part.select_option if is_select else part.fill)(text)
    page.get_by_role("button", name="Add", exact=True).click()


def ask_why_not(page, item_id):
    choose(page, "Ask about an item", item_id)
    return card(page, "Why not this item?")


def run_shown(part, at=-1, **variables):
    """Runs a command that the page shows, from a folder that has nothing of the server's."""
    command = part.locator(".command code").nth(at).text_content()
    done = subprocess.run(
        command, shell=True, cwd="/", env=variables or None, capture_output=True, check=True
    )
    return done.stdout.decode()


def run_curl(part, **variables):
    return json.loads(run_shown(part, **variables))
