"""Each view of the dashboard, in a real browser and against a real server."""

import re

import httpx
from playwright.sync_api import expect

from app.schemas.records import Interaction
from app.schemas.roles import StoredRole
from app.settings import Settings
from app.store import jobs, search, totals, workers
from app.store.event_types import store_role
from app.store.interactions import add_interactions
from tests.support.browser import in_both_browsers, on_both_databases
from tests.support.dashboard import add_filter, card, choose, listed, run_curl, visit
from tests.support.lists import history, ids, ok, post, top
from tests.support.planted import group_of
from tests.support.servers import api_server
from training.engine.progress import Progress

AWKWARD = [
    ".",
    "..",
    "A/B",
    "%2F",
    "顧客 1",
    'it\'s "$(echo x)" `echo y` \\ #&?+',
    "<img src=x><b>",
]


def test_an_empty_installation_shows_the_next_step_with_a_command_that_works(api, page):
    visit(page, api, "overview")
    step = card(page, "Next: bring in your events")
    expect(step).to_contain_text("deepcf import")
    expect(card(page, "Events over time")).to_contain_text("No events")
    assert run_curl(step)["stored"] == 1
    page.reload()
    expect(card(page, "Next: bring in more events")).to_contain_text(
        "50 positive events (there is 1), 10 users with two or more items (there are 0)"
    )
    for view, text in (
        ("Explore", "mug"),
        ("Playground", "no model is being served"),
        ("Models", "No model yet"),
        ("Data", "purchase"),
    ):
        page.get_by_role("navigation").get_by_role("link", name=view).click()
        expect(page.get_by_role("main")).to_contain_text(text)


@in_both_browsers
@on_both_databases
def test_the_overview_shows_what_is_stored_and_served(shop, page, monkeypatch):
    monkeypatch.setattr(totals, "ROWS_PER_PAGE", 18)
    days = ok(shop.get("/overview/days"))["days"]
    visit(page, shop, "overview")
    for title, figure in (("Events", "2,880"), ("Users", "240"), ("Items", "120")):
        expect(card(page, title).locator(".figure")).to_have_text(figure)
    expect(card(page, "Active model")).to_contain_text("is better than showing best-sellers")

    over_time = card(page, "Events over time")
    expect(over_time.locator("rect")).to_have_count(30)
    over_time.get_by_label("Range").select_option("All time")
    expect(over_time.locator("rect")).to_have_count(101)
    over_time.get_by_role("group").press("ArrowLeft")
    expect(over_time.locator(".tip strong")).to_have_text(f"{days[1]['events']} events")

    # The page's own polling is not traffic.
    expect(card(page, "Request rate").locator(".figure")).to_have_text("0 a second")
    for _ in range(7):
        top(shop, "u1")
    expect(card(page, "Request rate")).to_contain_text(
        "7 requests on this chart: 0 refused, and 0 server errors"
    )
    expect(card(page, "Latency, 95th percentile")).to_contain_text(
        re.compile(r"Median (under )?[\d.]+ m?s")
    )


def test_a_long_span_is_drawn_in_weeks_and_untimed_events_are_owned_up_to(api, database, page):
    for item, day in enumerate(("2023-01-02", "2023-12-25", "2023-12-31")):
        post(api, "ann", item, timestamp=day)
    with database.write() as transaction:
        add_interactions(transaction, [[Interaction("ann", "mug")]], all_or_nothing=True)
    visit(page, api, "overview")
    over_time = card(page, "Events over time")
    expect(over_time.locator("rect")).to_have_count(52)
    over_time.get_by_role("group").focus()
    expect(over_time.locator(".tip")).to_have_text(re.compile(r"2 events25\W+31 Dec 2023"))
    expect(over_time).to_contain_text("1 event with no time")


@in_both_browsers
def test_a_users_history_list_filters_and_why_not(shop, page, monkeypatch):
    monkeypatch.setattr(search, "KEYS_PER_PAGE", 40)
    best, seen = ids(top(shop, "u1", k=20)), history(shop, "u1")[-1]["item_id"]
    changes = [
        {"item_id": best[0], "available": False},
        {"item_id": best[5], "categories": ["mugs"]},
        {"item_id": "never-sold", "title": "A brand new thing"},
    ]
    ok(shop.patch("/items", json=changes))
    visit(page, shop, "explore")
    choose(page, "Find a user or an item", "u1")
    expect(listed(page, "History").first).to_have_text(seen)
    expect(listed(page)).to_have_text(best[1:11])
    expect(card(page, "Recommendations")).to_contain_text("Because of g1-")
    assert ids(run_curl(card(page, "Recommendations"))) == best[1:11]

    answer = card(page, "Why not this item?").locator(".spread .badge")
    for text, verdict in {
        seen: "Seen",
        best[0]: "Sold out",
        "no such thing": "Unknown id",
        best[12]: "Rank 12",
    }.items():
        choose(page, "Ask about an item", text)
        expect(answer).to_have_text(verdict)
    add_filter(page, "In category", "mugs")
    expect(listed(page)).to_have_text([best[5]])
    expect(answer).to_have_text("Filtered")

    page.goto(f"{page.url}&max=cheap")
    expect(card(page, "Recommendations").get_by_role("alert")).to_contain_text("name:number")
    page.get_by_label("Remove cheap").click()
    listed(page).click()
    expect(card(page, "Entry")).to_contain_text("mugs")
    expect(listed(page, "Similar items")).to_have_text(
        ids(ok(shop.get(f"/items/{best[5]}/similar")))
    )


@in_both_browsers
def test_the_playground_follows_the_picks_and_stores_nothing(shop, page):
    before = ok(shop.get("/overview/totals"))
    visit(page, shop, "playground")
    expect(listed(page)).to_have_text(ids(ok(shop.get("/trending"))))
    choose(page, "Add an item", "g3-1")
    following = ids(ok(shop.post("/recommendations", json={"history": ["g3-1"]})))
    expect(listed(page)).to_have_text(following)
    assert group_of(following[0]) == 3
    page.get_by_label(f"Pick {following[0]}", exact=True).click()
    page.get_by_label("Remove g3-1", exact=True).click()
    page.reload()
    expect(listed(page, "Picked items")).to_have_text(following[:1])
    expect(listed(page)).to_have_text(
        ids(ok(shop.post("/recommendations", json={"history": following[:1]})))
    )
    assert ok(shop.get("/overview/totals")) == before


def test_any_id_or_title_stays_text_and_works_in_the_shown_curl(api, database, page):
    def set_role(name):
        with database.write() as transaction:
            store_role(transaction, StoredRole(name, "consumed"))

    ok(api.put("/items", json=[{"item_id": name, "title": f"{name}!"} for name in AWKWARD]))
    for name in AWKWARD:
        post(api, name, name, type=name)
        set_role(name)
    visit(page, api, "explore")
    for name in AWKWARD:
        others = sorted(set(AWKWARD) - {name})
        choose(page, "Find a user or an item", name)
        expect(page.get_by_role("heading", level=1)).to_have_text(f"User {name}")
        expect(listed(page)).to_have_count(len(others))
        assert sorted(ids(run_curl(card(page, "Recommendations")))) == others
        assert run_curl(card(page, "History"))["interactions"][0]["user_id"] == name
        listed(page, "History").click()
        expect(card(page, "Entry")).to_contain_text(f"{name}!")
        choose(page, "Ask about an item", name)
        assert run_curl(card(page, "Why not this item?"))["item_id"] == name
        assert sorted(ids(run_curl(card(page, "Similar items")))) == others
        assert page.locator("main img, main b").count() == 0


@in_both_browsers
def test_models_are_compared_trained_activated_and_rolled_back(shop, activate, database, page):
    first, second = ok(shop.get("/health/ready"))["model_version"], activate("itemknn")
    visit(page, shop, "models", version=first)
    scored = ok(shop.get("/models"))["models"][1]["scores"]["models"]
    for name, label in (("deepcf-a-live", "deepcf-a-live"), ("trending", "Best-sellers")):
        row = card(page, "Scores").get_by_role("row", name=label)
        expect(row).to_contain_text(f"{scored[name]['views']['new']['ndcg']['value']:.4f}")
    expect(card(page, "Training curves").locator("path.line").first).to_be_visible()

    active = (
        card(page, "Versions")
        .get_by_role("listitem")
        .filter(has=page.get_by_text("Active", exact=True))
    )
    page.get_by_role("button", name=f"Roll back to {first}").click()
    expect(active).to_contain_text(first)
    expect(page.get_by_role("button", name="Roll back")).to_have_count(0)
    page.get_by_label(f"Activate {second}").click()
    expect(active).to_contain_text(second)

    trainings = card(page, "Trainings")
    page.get_by_label("Model to train").select_option("bpr")
    page.get_by_label("Activate even if worse").check()
    page.get_by_role("button", name="Train", exact=True).click()
    expect(trainings).to_contain_text("deepcf worker")
    with database.write() as transaction:  # as a worker does, but it stays at this point
        lease = jobs.claim(transaction, jobs.next_job(transaction), "itemknn")
        workers.beat(transaction.connection, "a worker", lease.job_id)
        jobs.renew(transaction, lease, Progress("fitting", 0.4, 1.25))
    assert (lease.spec.model, lease.spec.force) == ("bpr", True)
    expect(trainings).to_contain_text("Fitting · 40% · loss 1.250")
    trainings.get_by_role("button", name="Cancel").click()
    expect(trainings).to_contain_text("Cancelled on request")


def test_it_asks_for_the_key_and_never_shows_it(tmp_path, page):
    with api_server(Settings(home=tmp_path, api_key="sésame", client_key="lists")) as api:
        visit(page, api, "explore", user="ann")
        for key, reason in (("wrong", "not right"), ("lists", "client key")):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert").filter(has_text=reason)).to_be_visible()
        page.get_by_label("API key").fill("sésame")
        page.keyboard.press("Enter")
        expect(card(page, "History")).to_contain_text("No events")
        page.reload()
        assert run_curl(card(page, "History"), DEEPCF_API_KEY="sésame")["total"] == 0
        assert "sésame" not in page.content()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("API key")).to_be_focused()


def test_behind_a_prefix_on_a_phone_every_view_fits_and_asks_nothing_elsewhere(shop, page):
    prefix, elsewhere = f"{shop.base_url}/shop/deepcf/", []

    def proxy(route):
        if route.request.url.startswith(prefix):
            return route.continue_(url=route.request.url.replace(prefix, f"{shop.base_url}/"))
        elsewhere.append(route.request.url)
        return route.abort()

    long = "x" * 256
    post(shop, long, long, type=long)
    described = {"categories": [long], "attributes": {long: long}}
    ok(shop.patch("/items", json=[{"item_id": one, **described} for one in (long, "g0-0")]))
    ok(shop.put("/placements/home", json={"pins": [{"item_id": long, "position": 1}]}))
    ok(shop.get("/placements/home/items"))
    page.route("**/*", proxy)
    page.set_viewport_size({"width": 360, "height": 740})
    for view in (
        "overview",
        "explore",
        f"explore?user={long}",
        f"explore?item={long}",
        f"playground?item={long}",
        f"explore?user=u0&seen=include&category={long}&cap={long}y:1",
        "models",
        "data",
        "results",
        "placements",
        "placements?name=home",
    ):
        page.goto(f"{prefix}#/{view}")
        expect(page).to_have_title(re.compile(view.partition("?")[0], re.I))
        expect(page.locator(".command").last).to_contain_text(prefix)
        expect(page.locator(".skeleton, [role=alert]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view
    page.goto(f"{prefix}docs")
    page.get_by_text("/health/live", exact=True).click()
    page.set_viewport_size({"width": 1000, "height": 740})
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"status": "live"')
    assert elsewhere == []


def test_it_says_when_the_server_is_away_and_recovers(api, page):
    page.route("**/overview/history*", lambda route: route.abort(), times=1)
    visit(page, api, "explore", user="ann")
    expect(card(page, "History").get_by_role("alert")).to_contain_text("does not answer")
    page.get_by_role("button", name="Try again").click()
    expect(card(page, "History")).to_contain_text("No events")


def test_only_its_own_files_are_served_and_under_a_strict_policy(api):
    policy = api.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    for path in (b"/static/../__init__.py", b"/static/%2E%2E/__init__.py", b"/static/kit"):
        assert api.get("/", extensions={"target": path}).status_code == httpx.codes.NOT_FOUND
