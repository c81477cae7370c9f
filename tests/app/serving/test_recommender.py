import asyncio
from contextlib import closing

import pytest

from app.registry.checkpoints import Checkpoints
from app.schemas.placements import Context
from app.schemas.recommendations import Filters, RecommendQuery
from app.schemas.records import Interaction, ItemChange
from app.serving.export import lister, lists_for_all
from app.serving.recommender import Recommender
from app.serving.service import Service
from app.store.interactions import add_interactions
from app.store.items import change_items
from app.store.users import USERS_PER_PAGE
from tests.support.lists import ids


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_two_models_serve_one_batch_and_both_follow_the_catalogue(database, settings, activate):
    versions, recommender = [activate("pairs"), activate()], Recommender(database, settings, None)
    with closing(recommender.poller):
        recommender.refresh()
        models = {one: recommender.prepare(Checkpoints(settings).load(one)) for one in versions}
        recommender.use(models, versions[1])
        with database.write() as transaction:
            changes = [ItemChange(item_id=item, categories=["mugs"]) for item in ("g1-0", "new")]
            change_items(transaction, changes, replace=True)
        filters = Filters(category=["mugs"], exclude=["g1-0"])
        lists = recommender.recommend(
            [RecommendQuery(filters, "u1", model_version=one) for one in (*versions, None)]
        )
    assert [one["model_version"] for one in lists] == [*versions, versions[1]]
    first, second, default = (one["items"][0]["score"] for one in lists)
    assert None not in (first, second)
    assert first != second == default


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_everyones_lists_span_several_pages_of_users(database, settings):
    names = [f"u{number}" for number in range(2 * USERS_PER_PAGE + 1)]
    with database.write() as transaction:
        rows = [Interaction(name, str(at % 3)) for at, name in enumerate(names)]
        add_interactions(transaction, [rows], all_or_nothing=True)

    async def everyone():
        async with Service.running(database, settings, online=False) as service:
            lists = lists_for_all(service, lister(service, None, Context()), lambda *_: None)
            return [(name, set(ids(one))) async for name, one in lists]

    expected = [(name, set("012") - {str(at % 3)}) for at, name in enumerate(names)]
    assert asyncio.run(everyone()) == expected
