import re

from playwright.sync_api import expect

from tests.support.browser import in_both_browsers
from tests.support.dashboard import add_filter, card, choose, listed, run_curl, visit
from tests.support.lists import ids, ok, top


@in_both_browsers
def test_a_placement_is_added_previewed_saved_and_restored(shop, page):
    best = ids(top(shop, "u1", k=8))
    ok(shop.patch("/items", json=[{"item_id": best[0], "attributes": {"brand": "acme"}}]))
    visit(page, shop, "placements")
    page.get_by_label("Preset").select_option("email")
    page.get_by_role("button", name="Add").click()
    choose(page, "Preview for", "u1")
    expect(listed(page, "Preview")).to_have_text(best[:6])

    for _ in range(3):  # in Firefox, `fill` now and then appends to a number
        page.get_by_label("Length").press("ArrowDown")
    add_filter(page, "Without attribute", "brand", "acme")
    choose(page, "Pin an item", "g0-7")
    page.get_by_label("Position").press("ArrowUp")
    page.get_by_label("Ends before").fill("2999-03-01")
    page.get_by_label("Position").focus()
    wanted = [best[1], "g0-7", best[2]]
    expect(listed(page, "Preview")).to_have_text(wanted)
    assert ids(ok(shop.get("/placements/email/items?user_id=u1"))) == best[:6]
    page.get_by_role("button", name="Save").click()
    expect(card(page, "History")).to_contain_text(
        "Added k=3 · exclude_attribute=brand:acme · pin g0-7 at 2 until 2999-03-01"
    )
    assert ids(ok(shop.get("/placements/email/items?user_id=u1"))) == wanted
    expect(card(page, "On your site")).to_contain_text('<deepcf-row placement="email">')
    assert ids(run_curl(card(page, "On your site")))[1] == "g0-7"

    page.get_by_label("Restore version 1").click()
    expect(listed(page, "Preview")).to_have_text(best[:6])
    add_filter(page, "In category", "Typo")
    expect(card(page, "Preview")).to_contain_text("no item has the category “Typo”")
    page.get_by_label("Kind").select_option("Similar items")
    expect(card(page, "Preview")).to_contain_text("It needs an item")
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("main")).to_contain_text(re.compile("No placements yet"))
