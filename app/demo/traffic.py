"""Two weeks of simulated visitors, so that the demo has results to show.

Each looks at one product, gets real lists from the active model, and clicks and buys mostly within
that product's department.
"""

import numpy as np

from app.demo.shop import synthetic_shop
from app.registry.checkpoints import Checkpoints
from app.results import crediting, experiments
from app.schemas.experiments import ExperimentDefinition
from app.schemas.fields import now
from app.schemas.placements import Context, PageQuery
from app.schemas.records import Interaction
from app.serving.recommender import Recommender
from app.settings import Settings
from app.store.engine.database import Database
from app.store.interactions import add_interactions
from app.store.results.experiments import all_experiments
from deepcf.data.events import DAY

# The storefront does not show this placement, so its own rows stay personal and can be edited.
EXPERIMENT, TESTED = "simulated-against-best-sellers", "email"
PLACEMENTS = ["product", TESTED, "home"]
DAYS, VISITORS_A_DAY = 14, 80
CLICKED, CLICKED_ELSEWHERE, BOUGHT = 0.12, 0.01, 0.4


def simulate_traffic(database: Database, settings: Settings) -> None:
    """Does nothing if the demo has had an experiment already."""
    with database.read() as transaction:
        version, start = transaction.state.active_model, now() - DAYS * DAY
        if version is None or all_experiments(transaction):
            return
    arms = {"best-sellers": {"kind": "trending"}, "model": {}}
    definition = ExperimentDefinition.model_validate({"placements": [TESTED], "arms": arms})
    experiments.start(database, settings, EXPERIMENT, definition, start)
    recommender, rng = Recommender(database, settings, None), np.random.default_rng(0)
    recommender.refresh()
    recommender.use({version: recommender.prepare(Checkpoints(settings).load(version))}, version)
    departments = {item.item_id: item.categories for item in synthetic_shop()[0]}
    for day in range(DAYS):
        moment = start + day * DAY
        looks = {
            f"simulated-{day}-{at}": str(rng.choice([*departments])) for at in range(VISITORS_A_DAY)
        }
        _store(database, [Interaction(user, item, "view", moment) for user, item in looks.items()])
        pages = [
            PageQuery([name], Context(item_id=item), user)
            for user, item in looks.items()
            for name in PLACEMENTS
        ]
        events = []
        for query, page in zip(pages, recommender.recommend(pages), strict=True):
            (listed,) = page["results"].values()  # type: ignore[index,typeddict-item]
            for item in (entry["item_id"] for entry in listed["items"]):
                suits = departments.get(item) == departments[query.context.item_id or ""]
                if rng.random() < (CLICKED if suits else CLICKED_ELSEWHERE):
                    click = Interaction(
                        query.user_id, item, "click", moment + 1, list_id=listed["list_id"]
                    )
                    purchase = Interaction(query.user_id, item, "purchase", moment + 2)
                    events += [click, purchase] if rng.random() < BOUGHT else [click]
        crediting.record(database, [one._replace(time=moment) for one in recommender.served])
        recommender.served.clear()
        _store(database, events)
        crediting.catch_up(database, settings.roles)
        crediting.sum_experiments(database, moment)
    recommender.poller.close()


def _store(database: Database, events: list[Interaction]) -> None:
    with database.write() as transaction:
        add_interactions(transaction, [events], all_or_nothing=True)
