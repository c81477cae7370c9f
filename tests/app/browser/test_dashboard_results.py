import re

from playwright.sync_api import expect

from app.demo.shop import seed_demo
from app.demo.traffic import EXPERIMENT, simulate_traffic
from app.jobs.train import TrainRequest, train_and_register
from tests.support.dashboard import card, visit
from tests.support.lists import ok
from tests.support.servers import api_server
from training.engine.progress import silent
from training.hyperparams.options import Options


def test_the_demos_results_are_shown_and_an_experiment_is_started_and_adopted(
    settings, database, page
):
    seed_demo(database)
    train_and_register(
        database, settings, TrainRequest("itemknn", "cpu", Options(), force=True), silent
    )
    simulate_traffic(database, settings)
    with api_server(settings, demo=True) as api:
        visit(page, api, "results")
        revenue = card(page, "Credited revenue")
        expect(revenue).to_contain_text(re.compile("simulated.*not extra revenue"))
        best = ok(api.get("/reports/placements"))["placements"][0]
        expect(revenue.get_by_role("row").nth(1)).to_contain_text(
            re.compile(f"{best['name']}.*{best['revenue']:,.2f}")
        )
        page.get_by_label("Group by").select_option("Position")
        expect(revenue.get_by_role("row")).to_have_count(9)
        simulated = card(page, EXPERIMENT)
        expect(simulated.locator(".lead")).to_have_text(
            ok(api.get(f"/experiments/{EXPERIMENT}"))["verdict"]
        )
        expect(simulated.locator(".band")).to_have_count(2)

        page.get_by_label("Placement to test").select_option("home")
        page.get_by_role("button", name="Start against best-sellers").click()
        started = card(page, "home-against-best-sellers")
        expect(started).to_contain_text("Keep it running")
        started.get_by_label("Adopt best-sellers").click()
        expect(started).to_contain_text("Adopted")
        assert ok(api.get("/placements/home"))["kind"] == "trending"
