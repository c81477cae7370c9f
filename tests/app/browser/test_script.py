"""`/deepcf.js` on a site with another origin, and the demo's storefront."""

import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from app.demo.shop import seed_demo
from app.settings import Settings
from tests.support.browser import in_both_browsers
from tests.support.credentials import SECRET, token_for
from tests.support.lists import history, ids, ok, top
from tests.support.processes import wait_for
from tests.support.servers import api_server
from tests.support.typescript import TYPES, generated_types, node_modules

HOME = '<deepcf-row placement="home" heading="For you" url="/other.html?id={id}"></deepcf-row>'
STORED = "localStorage.length + sessionStorage.length + document.cookie.length"


@pytest.fixture
def site(tmp_path):
    (folder := tmp_path / "site").mkdir()
    (folder / "other.html").write_text("<!doctype html><h1>Another page</h1>")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def more_settings(site):
    return {"cors_origins": site[1]}


@pytest.fixture
def show(site, guarded, page):
    def show(body, options=""):
        folder, origin = site
        script = f'<script defer src="{guarded.base_url}/deepcf.js" {options}></script>'
        file = folder / f"{len(list(folder.iterdir()))}.html"
        file.write_text(f'<!doctype html><html lang="en"><meta charset="utf-8">{script}{body}')
        page.goto(f"{origin}/{file.name}")
        return page.locator(".deepcf-title")

    return show


def events_in_all(api):
    return ok(api.get("/overview/totals"))["events"]["count"]


@in_both_browsers
def test_a_visitor_consents_clicks_away_and_logs_in(guarded, show, page):
    before = events_in_all(guarded)
    titles = show(HOME, 'data-view="g2-1"')
    expect(titles).to_have_text(ids(ok(guarded.get("/trending?k=4"))))
    expect(page.get_by_role("region", name="For you").get_by_role("link")).to_have_count(4)
    assert (page.evaluate(STORED), events_in_all(guarded)) == (0, before)

    page.evaluate("deepcf.consent(true)")
    visitor = page.evaluate("deepcf.userId()")
    page.evaluate("addEventListener('deepcf-drawn', (event) => (window.drawn = event.detail))")
    page.evaluate("deepcf.refresh()")
    expect(titles).to_have_text(ids(top(guarded, visitor, k=4)))
    clicked, list_id = titles.first.text_content(), page.evaluate("drawn.list_id")
    titles.first.click()
    expect(page.get_by_role("heading")).to_have_text("Another page")
    wait_for(lambda: len(history(guarded, visitor)) == 2)

    titles = show(
        HOME, f'data-consent="true" data-token="{token_for("顧客")}" data-view="{clicked}"'
    )
    expect(titles).to_have_count(4)
    wait_for(lambda: len(history(guarded, "顧客")) == 3)
    assert [
        (one["type"], one["item_id"], one.get("list_id")) for one in history(guarded, "顧客")
    ] == [
        ("view", "g2-1", None),
        ("click", clicked, list_id),
        ("view", clicked, None),
    ]
    page.evaluate("deepcf.logout()")
    assert page.evaluate("deepcf.userId()") not in (visitor, "顧客")
    page.evaluate("deepcf.consent(false)")
    assert page.evaluate(STORED) == 0


def test_catalogue_text_stays_text_in_a_card_and_in_a_template(guarded, show, page):
    hostile = {"url": " Java\tScript:alert(1)", "image": "javascript:alert(1)", "price": "<b>1</b>"}
    entries = [
        {"item_id": "bad", "title": "<img src=x onerror=alert(1)>", "attributes": hostile},
        {"item_id": "good", "title": "Mug", "attributes": {"url": "/mug", "price": 9.5}},
    ]
    ok(guarded.put("/items", json=entries))
    pins = [{"item_id": one, "position": 1} for one in ("bad", "good")]
    ok(guarded.put("/placements/home", json={"k": 2, "pins": pins}))
    template = '<template><a data-field="url"><i data-field="title"></i></a> <u data-field="price">'
    for inside in ("", f"{template}</u></template>"):
        show(f'<deepcf-row placement="home">{inside}</deepcf-row>', 'data-currency="EUR"')
        space = " " * bool(inside)
        expect(page.locator(".deepcf-card")).to_have_text(
            [f"<img src=x onerror=alert(1)>{space}<b>1</b>", f"Mug{space}€9.50"]
        )
        expect(page.locator("a[href]")).to_have_attribute("href", "/mug")
        assert page.locator("img, b").count() == 0


def test_rows_share_no_item_and_a_failure_leaves_the_rest_of_the_page(guarded, show, page):
    for name, kind in (("second", "trending"), ("alike", "similar")):
        ok(guarded.put(f"/placements/{name}", json={"k": 30, "kind": kind}))
    rows = ['"home"', '"mistyped"', '"second"', '"alike" item="g0-1"']
    body = "".join(f"<deepcf-row placement={row}></deepcf-row>" for row in rows) + "<p>The rest</p>"
    titles = show(body, f'data-token="{token_for("u1", seconds=-1)}"')
    expect(titles).to_have_count(64)
    assert len(set(titles.all_text_contents())) == 64

    page.route("**/visitors", lambda route: route.abort())
    show(body, 'data-consent="true" data-view="g0-1"')
    expect(page.locator("[state=failed]")).to_have_count(4)
    assert page.locator("body").inner_text() == "The rest"


def test_the_script_is_small_and_the_types_are_current_and_compile(api, tmp_path):
    assert len(api.get("/deepcf.js").content) < 10_000
    assert api.get("/deepcf.d.ts").text == TYPES.read_text() == generated_types(), "run make types"
    (tmp_path / "deepcf.d.ts").write_text(TYPES.read_text())
    (tmp_path / "use.ts").write_text("""
import type { components } from "./deepcf";
type Schemas = components["schemas"];
const row: Schemas["Definition"] = { kind: "similar", rules: { cap: ["category:2"] } };
// @ts-expect-error
const wrong: Schemas["Definition"] = { kind: "alike" };
const first = (list: Schemas["PlacementList"]): string => list.items[0].item_id + list.list_id;
""")
    subprocess.run([node_modules() / ".bin/tsc", "--strict", "--noEmit", "use.ts"], check=True)


def test_browsing_and_buying_change_the_storefronts_rows(settings, database, page):
    seed_demo(database)
    with api_server(Settings(home=settings.home, token_secret=SECRET), demo=True) as api:

        def row(name):
            return page.get_by_role("region", name=name).locator(".deepcf-title")

        page.goto(f"{api.base_url}/shop/")
        expect(row("For you")).to_have_count(8)
        before = row("For you").all_text_contents()
        page.get_by_role("link", name="Drawing").click()
        bought = row("Our drawing picks").first.text_content()
        row("Our drawing picks").first.click()
        expect(row("Alternatives")).to_have_count(6)
        looked_at = row("Alternatives").first.text_content()
        page.get_by_role("button", name="Add to cart").click()
        expect(row("Goes with it")).to_have_count(4)
        page.go_back()
        row("Alternatives").filter(has_text=looked_at).click()
        page.get_by_role("link", name="Cart (1)").click()
        page.get_by_role("button", name="Buy").click()
        expect(row("Buy it again")).to_have_text([bought])
        expect(row("You looked at")).to_have_text([looked_at])
        expect(row("For you")).to_have_count(8)
        assert row("For you").all_text_contents() != before
