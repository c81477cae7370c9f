"""The dashboard says nothing that is not so."""

import re
import signal
from datetime import date, timedelta

import httpx
from playwright.sync_api import expect
from sqlalchemy import update

from app.settings import Settings
from app.store import jobs, models, schema, workers
from tests.support.browser import on_both_databases
from tests.support.dashboard import (
    add_filter,
    ask_why_not,
    card,
    listed,
    run_shown,
    visit,
)
from tests.support.lists import ids, ok, post, top
from tests.support.processes import wait_for
from tests.support.servers import api_server


def change_version(database, version, **changes):
    with database.write() as transaction:
        scores = models.get_version(transaction, version).scores | changes.pop("scores", {})
        which = update(schema.models).where(schema.models.c.version == version)
        transaction.connection.execute(which.values(scores=scores, **changes))


def test_a_model_that_does_not_load_is_not_shown_as_served(settings, activate, page):
    version = activate("itemknn")
    away = settings.checkpoints.rename(settings.home / "away")
    with api_server(settings) as api:
        visit(page, api, "overview")
        warning = page.locator(".warning")
        expect(warning).to_contain_text(f"cannot load the active model, {version}")
        expect(warning).to_contain_text("deepcf train")
        expect(card(page, "Active model")).to_contain_text("is not loaded")
        visit(page, api, "models")
        expect(card(page, "Versions").locator(".badge").last).to_have_text("Not served")
        metrics = api.get("/metrics").text
        assert ("deepcf_active_model_served 0" in metrics, version in metrics) == (True, False)

        away.rename(settings.checkpoints)
        expect(card(page, "Versions").locator(".badge").last).to_have_text("Active")
        expect(warning).to_be_hidden()
        assert version in api.get("/metrics").text


def test_a_killed_worker_is_noticed(api, planted, shell, page, monkeypatch):
    monkeypatch.setattr(workers, "SILENT_SECONDS", 3)
    visit(page, api, "models")
    trainings = card(page, "Trainings")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(trainings).to_contain_text("No worker is answering")
    with shell.start("worker"):
        expect(trainings.locator(".badge")).to_have_text("Running")
        expect(trainings).not_to_contain_text("No worker is answering")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(trainings.locator(".badge")).to_have_text(["Queued", "Interrupted"])
    expect(trainings).to_contain_text(re.compile("No worker is answering.*deepcf worker"))


def test_a_stopped_server_is_said_not_to_answer(shell, page):
    with shell.serve() as (api, process):
        visit(page, api, "overview")
        expect(card(page, "Events").locator(".figure")).to_have_text("0")
        process.send_signal(signal.SIGSTOP)
        expect(page.locator(".warning")).to_contain_text("does not answer")
        expect(card(page, "Events")).to_have_count(0)
        process.send_signal(signal.SIGCONT)
        expect(page.get_by_role("alert")).to_have_count(0)


@on_both_databases
def test_the_shown_command_reaches_this_servers_data(api, planted, page):
    visit(page, api, "overview")
    step = card(page, "Next: train a model")
    expect(step).to_contain_text("No worker is running")
    step.locator("code").evaluate("node => node.append(' --model itemknn --force')")
    run_shown(step)
    assert [one["active"] for one in ok(api.get("/models"))["models"]] == [True]


def test_why_not_names_the_cap_the_boost_or_the_filter_and_refreshes_the_list(shop, page):
    best = ids(top(shop, "u1", k=12))
    entries = [{"item_id": one, "categories": ["tea"], "attributes": {"price": 9}} for one in best]
    ok(shop.patch("/items", json=entries))
    visit(page, shop, "explore", user="u1", cap="category:2")
    answer = ask_why_not(page, best[3])
    expect(answer).to_contain_text(re.compile("Capped.*Cap category:2"))
    page.get_by_label("Remove category:2").click()
    expect(answer).to_contain_text("Rank 4")
    add_filter(page, "Boost", "category", "tea", "0.00001")
    expect(answer).to_contain_text("It would be in the list without: Boost category:tea:1e-05")
    add_filter(page, "In category", "tea")
    add_filter(page, "At most", "price", "5")
    expect(answer).to_contain_text("It does not pass: At most price:5")

    visit(page, shop, "explore", user="u1")
    best = ids(top(shop, "u1"))
    expect(listed(page)).to_have_text(best)
    for change, verdict in (
        ({"available": False}, "Sold out"),
        ({"available": True, "expires": "2020-01-01"}, "Expired"),
    ):
        ok(shop.patch("/items", json=[{"item_id": best[0], **change}]))
        expect(ask_why_not(page, best[0]).locator(".spread .badge")).to_have_text(verdict)
        expect(listed(page)).to_have_text(ids(top(shop, "u1")))
    ok(shop.delete(f"/items/{best[0]}"))
    expect(ask_why_not(page, best[0]).locator(".spread .badge")).to_have_text("Deleted")
    visit(page, shop, "playground", item=[best[1], "no-such-thing"])
    expect(card(page, "Picked items").locator(".badge")).to_have_text(["Unknown or deleted"])


@on_both_databases
def test_every_bar_is_a_whole_week_and_returns_are_not_purchases(api, page):
    days = [str(date(2024, 12, 31) - timedelta(ago)) for ago in range(400)]
    events = [{"user_id": "bob", "item_id": "mug", "timestamp": day} for day in days]
    ok(api.post("/interactions", json=events))
    for kind, value in (("return", None), ("refund", None), ("purchase", -1), ("poke", None)):
        post(api, "ann", "mug", type=kind, value=value, timestamp=days[0])
    visit(page, api, "overview")
    over_time = card(page, "Events over time")
    expect(over_time.locator("rect")).to_have_count(58)
    over_time.get_by_label("Range").select_option("1 year")
    expect(over_time.locator("rect")).to_have_count(53)
    over_time.get_by_role("group").focus()
    expect(over_time.locator(".tip strong")).to_have_text("8 events")
    over_time.locator("rect").first.hover()
    expect(over_time.locator(".tip")).to_have_text(re.compile(r"7 events27 Dec 2023\W+2 Jan 2024"))
    visit(page, api, "explore", user="ann")
    expect(card(page, "History").locator(".badge")).to_have_text(
        ["poke (no role)", "Return", "refund", "return"]
    )


def test_latency_is_a_range_that_holds_it_and_refusals_are_counted(tmp_path, page):
    with api_server(Settings(home=tmp_path, api_key="key")) as api:
        page.add_init_script("sessionStorage.setItem('deepcf-key /', 'key')")
        visit(page, api, "overview")
        expect(card(page, "Request rate").locator(".figure")).to_have_text("0 a second")

        def slowly():
            yield b"["
            page.wait_for_timeout(2_640)
            yield b"]"

        ok(api.post("/interactions", content=slowly(), headers={"Authorization": "Bearer key"}))
        latency = card(page, "Latency, 95th percentile").locator(".figure")
        expect(latency).to_have_text("2.5 s to 5 s")
        for path in ("/trending", "/models", "/no-such-route"):
            assert api.get(path).status_code == httpx.codes.UNAUTHORIZED
        expect(card(page, "Request rate")).to_contain_text(
            "4 requests on this chart: 3 refused (3 for a missing or wrong key)"
        )


def test_a_refused_version_leads_with_the_reason_and_no_activation_is_claimed_for_long(
    shop, activate, database, page
):
    first, second = ok(shop.get("/health/ready"))["model_version"], activate("itemknn")
    lead = {"value": -0.02, "low": -0.03, "high": -0.01}
    lost = {"against_active": {"version": first, "users": 50, "ndcg": 0.1, "lead": lead}}
    change_version(database, second, refusal="It is better, but.", scores=lost)
    visit(page, shop, "models", version=second)
    page.get_by_label(f"Activate {first}").click()
    row = card(page, "Versions").get_by_role("listitem").first
    expect(row.locator(".badge")).to_have_text(["Refused"])
    expect(row).to_contain_text(
        f"Worse than {first} on the same events of 50 users: NDCG@10 0.1000 against 0.1200"
    )
    expect(card(page, "Scores")).to_contain_text(
        re.compile(rf"{second}Refused\. It is worse than the active model.*Train again")
    )

    newest = activate("itemknn")
    expect(page.get_by_role("button", name=f"Roll back to {first}")).to_be_visible()
    expect(page.get_by_role("main")).not_to_contain_text("is now active")
    change_version(database, newest, previous=None)
    expect(page.get_by_role("button", name="Roll back")).to_have_count(0)
    visit(page, shop, "models", version="20200101-000000-abcd")
    expect(card(page, "Scores")).to_contain_text("There is no version 20200101-000000-abcd")
    expect(page.get_by_role("table")).to_have_count(0)


def test_an_idle_worker_is_counted_until_it_stops_and_raises_no_revision(api, database, shell):
    def answering():
        return ok(api.get("/overview/status"))["workers"]["answering"]

    with shell.start("worker") as worker:
        wait_for(answering)
        with database.read() as transaction:
            assert (transaction.state.revision, jobs.next_job(transaction)) == (0, None)
        assert "deepcf_workers 1" in api.get("/metrics").text
        worker.terminate()
        worker.wait()
    assert answering() == 0
