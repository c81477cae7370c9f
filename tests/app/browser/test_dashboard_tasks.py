"""What people come to the dashboard for can be finished, by mouse, keyboard or touch."""

import re
import socket

import pytest
from playwright.sync_api import expect

from app.store import jobs, workers
from tests.support.browser import in_both_browsers, on_both_databases
from tests.support.dashboard import add_filter, card, choose, listed, visit
from tests.support.lists import ids, ok, post, top
from training.engine.progress import Progress

PICTURE = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/>"


@in_both_browsers
@on_both_databases
def test_search_ignores_case_and_accents_puts_exact_matches_first_and_offers_the_rest(api, page):
    titles = ["HEART T-LIGHT HOLDER", "Éclair à la Crème"]
    titles += [f"HEART T-LIGHT HOLDER {at}" for at in range(30)]
    ok(api.put("/items", json=[{"item_id": f"i{at}", "title": t} for at, t in enumerate(titles)]))
    for user in ("12", "512"):
        post(api, user, "i0")
    visit(page, api, "explore")
    box, options = page.get_by_role("combobox"), page.get_by_role("option")
    box.fill("éclair CREME")
    expect(options).to_have_text([re.compile("Éclair à la Crème")])
    box.fill("heart t-light holder")
    expect(options.first).to_have_text("HEART T-LIGHT HOLDERi0Item")
    options.filter(has_text="More matches").click()
    expect(options).to_have_count(31)
    choose(page, "Find a user or an item", "12 ")
    expect(page.get_by_role("heading", level=1)).to_have_text("User 12")


@in_both_browsers
@on_both_databases
def test_filters_are_offered_from_the_catalogue_and_live_in_the_address(shop, page):
    best = ids(top(shop, "u1", k=8))
    details = {"categories": ["Tea > Green"], "attributes": {"price": 4.5, "image": PICTURE}}
    ok(shop.patch("/items", json=[{"item_id": one, **details} for one in best[1:]]))
    visit(page, shop, "explore", user="u1")
    expect(page.locator("datalist option")).to_have_count(2)
    add_filter(page, "In category", "Tee")
    expect(card(page, "Recommendations")).to_contain_text("no item has the category “Tee”")
    page.get_by_label("Remove Tee").click()
    add_filter(page, "At least", "price", "4")
    page.get_by_label("Length").select_option("Top 5")
    expect(listed(page)).to_have_text(best[1:6])
    row = card(page, "Recommendations").locator(".ranked li").first
    expect(row).to_contain_text("4.50 · Tea > Green")
    expect(row.locator("img")).to_have_js_property("naturalWidth", 9)

    page.get_by_label("Seen items").select_option("Seen or not")
    wanted = ids(top(shop, "u1", k=5, seen="include", min="price:4"))
    expect(listed(page)).to_have_text(wanted)
    listed(page).first.click()
    expect(card(page, "Entry")).to_be_visible()
    for again in ("history.back()", "location.reload()"):
        page.evaluate(again)
        expect(listed(page)).to_have_text(wanted)
        expect(page.get_by_label("Seen items")).to_have_value("include")


def test_a_refresh_keeps_a_pressed_button_the_focus_and_a_charts_chosen_point(api, database, page):
    ok(api.post("/jobs"))
    with database.write() as transaction:
        lease = jobs.claim(transaction, jobs.next_job(transaction), "itemknn")

    def advance(share):
        with database.write() as transaction:
            workers.beat(transaction.connection, "a worker", lease.job_id)
            jobs.renew(transaction, lease, Progress("fitting", share))
        expect(card(page, "Trainings")).to_contain_text(f"{share:.0%}")

    visit(page, api, "models")
    advance(0.1)
    page.get_by_role("button", name="Cancel").hover()
    page.mouse.down()
    advance(0.2)
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    page.mouse.up()
    expect(card(page, "Trainings")).to_contain_text("Cancelled on request")

    visit(page, api, "overview")
    rate = card(page, "Request rate")
    expect(rate.locator(".line")).to_have_attribute("d", re.compile("L"))
    rate.get_by_role("group").press("ArrowLeft")
    chosen = rate.locator(".tip").text_content()
    top(api, "ann")
    expect(rate).to_contain_text("1 request on this chart")
    expect(rate.get_by_role("group")).to_be_focused()
    expect(rate.locator(".tip")).to_have_text(chosen)


def test_a_double_click_picks_or_removes_one_item(shop, page):
    def double_click(button, left):
        button.hover()
        page.mouse.down(), page.mouse.up()
        expect(listed(page, "Picked items")).to_have_text(left)
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        page.mouse.down(click_count=2), page.mouse.up(click_count=2)
        assert page.url.count("item=") == len(left)

    visit(page, shop, "playground", item=["g0-0", "g0-1"])
    expect(listed(page)).to_have_count(10)
    first = listed(page).first.text_content()
    double_click(page.get_by_role("button", name="Pick ").first, ["g0-0", "g0-1", first])
    double_click(page.get_by_label("Remove g0-0", exact=True), ["g0-1", first])


def test_choosing_a_version_shows_its_scores_and_the_header_hides_no_focused_row(
    shop, activate, page
):
    first = ok(shop.get("/health/ready"))["model_version"]
    activate("itemknn")
    page.set_viewport_size({"width": 1000, "height": 400})
    visit(page, shop, "models")
    page.get_by_role("link", name=first).click()
    expect(card(page, "Scores").locator("header")).to_contain_text(first)
    expect(card(page, "Scores").locator("header")).to_be_in_viewport()
    assert first in page.url

    visit(page, shop, "explore", user="u1")
    listed(page).last.focus()
    header = page.locator(".top").bounding_box()["height"]
    for _ in range(9):
        page.keyboard.press("Shift+Tab")
        assert page.locator(":focus").bounding_box()["y"] >= header


@pytest.mark.parametrize(
    "context_options",
    [{"has_touch": True, "viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}],
)
def test_on_a_phone_a_tap_reads_that_bar_and_nothing_is_out_of_sight(shop, page):
    oldest = ok(shop.get("/overview/days"))["days"][-1]
    visit(page, shop, "overview")
    over_time = card(page, "Events over time")
    over_time.locator("rect").first.tap()
    expect(over_time.locator(".tip")).to_have_css("opacity", "1")
    expect(over_time.locator(".tip")).to_contain_text(f"{int(oldest['day'][-2:])} ")
    expect(over_time.locator(".tip strong")).to_contain_text(f"{oldest['events']} event")

    cut_off = "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth + 1).length"
    for view, query, parts in (("models", {}, "table"), ("explore", {"user": "u1"}, ".reason p")):
        visit(page, shop, view, **query)
        expect(page.locator(parts).first).to_be_visible()
        assert page.locator(parts).evaluate_all(cut_off) == 0
    page.get_by_role("combobox", name="Find a user").fill("u1")
    chosen = page.get_by_role("option", selected=True).first
    expect(chosen).to_have_css("background-color", "rgb(54, 58, 107)")


@on_both_databases
def test_an_unknown_type_gets_its_role_and_imports_are_listed(api, shell, page):
    (shell.folder / "orders.csv").write_text("user_id,item_id\nann,mug\nbob,pot\n")
    shell.run("import", "orders.csv")
    post(api, "ann", "pot", type="stars/10", value=9)
    visit(page, api, "data")
    expect(card(page, "Recent imports")).to_contain_text(re.compile("orders.csv.*2 events.*Done"))
    expect(card(page, "Event types")).to_contain_text("without any effect: 1 event")
    page.get_by_label("Role of stars/10", exact=True).select_option("Rated")
    page.get_by_label("Top rating").fill("10")
    page.get_by_role("button", name="Set the role").click()
    expect(card(page, "Event types")).not_to_contain_text("without any effect")
    stored = ok(api.get("/types"))["types"][1]
    assert (stored["name"], stored["role"], stored["scale"]) == ("stars/10", "rated", 10)


def test_a_taken_port_is_one_sentence_before_anything_is_done(shell):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for command in ("demo", "serve"):
            said = shell.run(command, "--port", taken.getsockname()[1], status=1).stderr
            assert ("Address already in use" in said, "Open" in said, "{" in said) == (1, 0, 0)
    assert list(shell.folder.iterdir()) == []
